//! Runs a C library of our own, which calls every family of JNI functions.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Outcome, assert_same, build_library, compile, davit, jdk_tool, run};

/// Holds the classes, and a build of the library for each VM, since they may be for different CPUs.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = compile("jni");
    build_library("cc", "jni/exercise.c", &folder.join("hotspot"));
    build_library(&std::env::var("DAVIT_TEST_CC").unwrap_or("cc".into()), "jni/exercise.c", &folder.join("davit"));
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
fn a_crash_is_reported_with_its_thread_frames_and_flags() {
    for (how, cause) in [("fault", "at address 0x18 in native code"), ("fatal", "in a native method: giving up")] {
        let outcome = run_on(&mut davit(), "davit", &["Crash", how]);
        let parts = [cause, "MaxHeapSize=33554432", "Thread: main", "Crash::crash @ 0 (native)", "(interpreted)"];
        assert!(outcome.status == Some(134) && parts.iter().all(|part| outcome.errors.contains(part)), "{outcome:?}");
    }
}
