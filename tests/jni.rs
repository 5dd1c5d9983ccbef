//! Runs a C library of our own, which calls every family of JNI functions.

use std::env::consts::{DLL_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{JAVA_HOME, Outcome, assert_same, compile, davit, jdk_tool, run, sources, succeed};

/// Holds the classes, and a build of the library for each VM, since they may be for different CPUs.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = compile("jni");
    build_library("cc", &folder.join("hotspot"));
    build_library(&std::env::var("DAVIT_TEST_CC").unwrap_or("cc".into()), &folder.join("davit"));
    folder
});

fn build_library(compiler: &str, folder: &Path) {
    let mut compiler = Command::new(compiler);
    compiler.args(["-shared", "-fPIC", "-O2", "-pthread", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]);
    for headers in ["", if OS == "macos" { "darwin" } else { OS }] {
        compiler.arg("-I").arg(JAVA_HOME.join("include").join(headers));
    }
    fs::create_dir(folder).unwrap();
    succeed(compiler.arg(sources("jni/exercise.c")).arg("-o").arg(folder.join(format!("libexercise{DLL_SUFFIX}"))));
}

fn run_on(vm: &mut Command, libraries: &str, arguments: &[&str]) -> Outcome {
    run(vm.current_dir(&*FOLDER).args(["-Xmx32m", &format!("-Djava.library.path={libraries}")]).args(arguments))
}

#[test]
fn a_c_library_sees_what_it_sees_on_hotspot() {
    let expected = run_on(&mut jdk_tool("java"), "hotspot", &["Main"]);
    for mode in ["-Xmixed", "-Xcomp", "--stress=gc"] {
        assert_same(&run_on(&mut davit(), "davit", &[mode, "Main"]), &expected);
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
