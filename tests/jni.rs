//! Runs a C library of our own, which calls every family of JNI functions.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{
    Outcome, RELEASE, assert_same, build_library, compile, davit, jdk_tool, run, runs_on, sources, succeed,
};

/// Holds the classes, and a build of the library for each VM, since they may be for different CPUs.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = compile("jni");
    let mut libraries = vec!["jni/exercise.c", "jni/pinning.c"];
    if *RELEASE >= 21 {
        let programs = ["Carriers", "Overflow"].map(|name| sources(&format!("jni/jdk21/{name}.java")));
        succeed(jdk_tool("javac").args(["-Xlint:all", "-Werror", "-d"]).arg(&folder).args(programs));
        libraries.push("jni/jdk21/carriers.c");
    }
    for library in libraries {
        build_library("cc", library, &folder.join("hotspot"));
        build_library(&std::env::var("DAVIT_TEST_CC").unwrap_or("cc".into()), library, &folder.join("davit"));
    }
    folder
});

fn run_on(vm: &mut Command, libraries: &str, arguments: &[&str]) -> Outcome {
    run(vm.current_dir(&*FOLDER).args(["-Xmx32m", &format!("-Djava.library.path={libraries}")]).args(arguments))
}

static EXPECTED: LazyLock<Outcome> = LazyLock::new(|| run_on(&mut jdk_tool("java"), "hotspot", &["Main"]));

#[test]
fn a_c_library_sees_what_it_sees_on_hotspot() {
    assert_same(&run_on(&mut davit(), "davit", &["Main"]), &EXPECTED);
}

#[test]
fn compiled_callers_and_collections_make_no_difference() {
    for mode in ["-Xcomp", "--stress=gc"] {
        assert_same(&run_on(&mut davit(), "davit", &[mode, "Main"]), &EXPECTED);
    }
}

#[test]
fn stubs_for_hot_calls_make_no_difference() {
    assert_same(
        &run_on(&mut davit(), "davit", &["-Xbatch", "Hot"]),
        &run_on(&mut jdk_tool("java"), "hotspot", &["Hot"]),
    );
}

/// HotSpot crashes here.
#[test]
fn a_synchronized_native_may_delete_its_receivers_reference() {
    assert_eq!(run_on(&mut davit(), "davit", &["-Xbatch", "Receiver"]).output, "still locked: [false]\n");
}

#[test]
fn a_critical_section_pins_its_array_while_other_threads_collect() {
    for mode in ["-Xmixed", "--stress=gc"] {
        let outcome = run_on(&mut davit(), "davit", &[mode, "Pinning"]);
        assert_eq!(outcome.output, "weak reference cleared: true\nwritten in place: true\n", "{outcome:?}");
    }
}

#[test]
fn a_crash_is_reported_with_its_thread_frames_and_flags() {
    for (how, cause) in [("fault", "at address 0x18 in native code"), ("fatal", "in a native method: giving up")] {
        let outcome = run_on(&mut davit(), "davit", &["Crash", how]);
        let parts = [cause, "MaxHeapSize=33554432", "Thread: main", "Crash::crash @ 0 (native)", "(interpreted)"];
        assert!(outcome.status == Some(134) && parts.iter().all(|part| outcome.errors.contains(part)), "{outcome:?}");
    }
}

#[test]
fn virtual_threads_share_the_env_of_their_carrier() {
    if runs_on(21..=25) {
        let expected = run_on(&mut jdk_tool("java"), "hotspot", &["Carriers"]);
        assert_same(&run_on(&mut davit(), "davit", &["Carriers"]), &expected);
    }
}

#[test]
fn native_code_that_overflows_a_virtual_thread_dies_before_it_reaches_another() {
    if runs_on(21..=25) {
        let outcome = run_on(&mut davit(), "davit", &["Overflow"]);
        assert!(
            outcome.output.starts_with("overflowing\n") && matches!(outcome.status, None | Some(134)),
            "{outcome:?}"
        );
    }
}
