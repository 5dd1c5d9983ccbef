//! The VM as a process: its limits, its signals, its libraries and its end.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{JAVA_HOME, build_library, build_linked_library, compile, davit, run, succeed};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = compile("process");
    build_library("cc", "process/neighbour.c", &folder);
    build_library("cc", "process/fast_math.c", &folder);
    let [lib, server] = ["lib", "lib/server"].map(|path| format!("-L{}", JAVA_HOME.join(path).display()));
    build_linked_library("cc", "process/linked.c", &folder, &[&lib, &server, "-ljsig", "-ljvm"]);
    folder
});

/// Runs one of the cases in `Main`.
fn case(options: &[&str], name: &str) -> Command {
    let mut command = davit();
    command
        .current_dir(&*FOLDER)
        .args(["-Xbatch", "--enable-native-access=ALL-UNNAMED", "-Djava.library.path=."])
        .args(options)
        .args(["Main", name]);
    command
}

fn with_limit(mut command: Command, resource: i32, soft: u64, hard: u64) -> Command {
    let set = move || {
        // SAFETY: the pointer is to an `rlimit`.
        unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur: soft, rlim_max: hard }) };
        Ok(())
    };
    // SAFETY: `setrlimit` is only a system call.
    unsafe { command.pre_exec(set) };
    command
}

fn with_signals_blocked(mut command: Command) -> Command {
    let block = || {
        // SAFETY: the set is filled before it is read.
        unsafe {
            let mut all = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::sigprocmask(libc::SIG_BLOCK, &all, std::ptr::null_mut());
        }
        Ok(())
    };
    // SAFETY: both calls are async-signal-safe.
    unsafe { command.pre_exec(block) };
    command
}

#[test]
fn the_soft_limit_on_open_files_is_raised() {
    let opened = |options| succeed(&mut with_limit(case(options, "files"), libc::RLIMIT_NOFILE as _, 100, 1000));
    assert_eq!(opened(&[]), "opened 500 files: true\n");
    assert_eq!(opened(&["-XX:-MaxFDLimit"]), "opened 500 files: false\n");
}

#[cfg(target_os = "linux")]
#[test]
fn the_vm_fits_within_limits_on_address_space() {
    const LIMIT: u64 = 1 << 30;
    for resource in [libc::RLIMIT_AS, libc::RLIMIT_DATA] {
        let work = |option| run(&mut with_limit(case(&[option], "heap"), resource as _, LIMIT, LIMIT));
        let (chosen, lowered) = (work("-XX:MaxRAM=64g"), work("-Xmx8g"));
        assert_eq!((&*chosen.output, &*chosen.errors), ("384 MB, and then OutOfMemoryError\n", ""));
        assert_eq!(lowered.output, "480 MB, and then OutOfMemoryError\n", "{}", lowered.errors);
        assert!(lowered.errors.contains("lowered to 480 MB"), "{}", lowered.errors);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_thread_takes_two_mappings() {
    assert_eq!(succeed(case(&[], "mappings").env("MALLOC_ARENA_MAX", "1")), "mappings for each thread: 2\n");
}

#[test]
fn signals_that_the_parent_has_blocked_still_arrive() {
    assert_eq!(succeed(&mut with_signals_blocked(case(&[], "null"))), "NullPointerException\n");
    let outcome = run(&mut with_signals_blocked(case(&[], "terminate")));
    assert_eq!((outcome.status, &*outcome.output), (Some(143), "the hook ran\n"));
}

#[test]
fn a_thread_that_attaches_takes_faults_and_gets_its_mask_back() {
    assert_eq!(succeed(&mut case(&[], "attach")), "NullPointerException\nblocked again: true\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_librarys_handler_is_chained_through_libjsig() {
    let chained = |options| run(case(options, "chain").env("LD_PRELOAD", JAVA_HOME.join("lib/libjsig.so")));
    let outcome = chained(&[]);
    assert_eq!((outcome.status, &*outcome.output), (Some(0), "NullPointerException\nthe library recovered: true\n"));
    assert_eq!(outcome.errors, "");
    assert_eq!(chained(&["-XX:-UseSignalChaining", "-XX:+ErrorFileToStderr"]).status, Some(134));
}

#[test]
fn native_code_leaves_the_floating_point_mode_alone() {
    assert_eq!(succeed(&mut case(&[], "mode")), "after loading: true\nafter a call: false\n");
    assert_eq!(
        succeed(&mut case(&["-XX:+RestoreMXCSROnJNICalls"], "mode")),
        "after loading: true\nafter a call: true\n"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_library_finds_those_of_the_jdk_and_a_missing_function_throws() {
    let error = "java.lang.UnsatisfiedLinkError: native code called JVM_TotalMemory, which Davit does not provide";
    assert_eq!(succeed(&mut case(&[], "link")), format!("a second VM: -5\n{error}\n"));
}

#[test]
fn exit_handlers_meet_no_daemon_and_can_use_jni() {
    for (how, status, vms) in [("return", 0, 0), ("exit", 7, 1)] {
        let report =
            format!("the daemon runs: no\nGetEnv: -2\nattach: -1\ndetach: -1\nVMs: {vms}\na kept JNIEnv works: 42\n");
        let outcome = run(&mut case(&[], how));
        assert_eq!((outcome.status, &*outcome.output), (Some(status), &*report), "{}", outcome.errors);
    }
}

#[test]
fn a_closed_standard_stream_takes_no_files_place() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("gc.log");
    let mut command = case(&[&format!("-Xlog:gc:{}", log.display())], "null");
    let close = || {
        for descriptor in 0..3 {
            // SAFETY: the child has no other use for its standard streams.
            unsafe { libc::close(descriptor) };
        }
        Ok(())
    };
    // SAFETY: `close` is only a system call.
    assert!(unsafe { command.pre_exec(close) }.status().unwrap().success());
    assert_eq!(fs::read_to_string(log).unwrap(), "");
}

#[test]
fn a_crash_saves_its_report_and_runs_commands() {
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let options = [
        format!("-XX:ErrorFile={at}/crash%%.log"),
        format!("-XX:OnError=cd {at} && cp crash%%.log copy;echo %p >{at}/pid"),
    ];
    let mut child = case(&options.each_ref().map(String::as_str), "crash");
    let child = child.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
    let pid = child.id();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(134));
    assert!(fs::read_to_string(folder.path().join("copy")).unwrap().contains("Main::touch @ 0 (native)"));
    assert_eq!(fs::read_to_string(folder.path().join("pid")).unwrap(), format!("{pid}\n"));
}
