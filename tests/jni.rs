//! Runs a C library of our own, which calls every family of JNI functions.

use std::env::consts::{DLL_SUFFIX, OS};
use std::process::Command;

use crate::support::{JAVA_HOME, assert_same, compile, davit, jdk_tool, run, sources, succeed};

#[test]
fn a_c_library_sees_what_it_sees_on_hotspot() {
    let classes = compile("jni");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-O2", "-pthread", "-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror"]);
    for folder in ["", if OS == "macos" { "darwin" } else { OS }] {
        compiler.arg("-I").arg(JAVA_HOME.join("include").join(folder));
    }
    succeed(compiler.arg(sources("jni/exercise.c")).arg("-o").arg(classes.join(format!("libexercise{DLL_SUFFIX}"))));

    let run_on = |vm: &mut Command| run(vm.current_dir(&classes).args(["-Xmx32m", "-Djava.library.path=.", "Main"]));
    let expected = run_on(&mut jdk_tool("java"));
    for mode in ["-Xmixed", "-Xcomp", "--stress=gc"] {
        assert_same(&run_on(davit().arg(mode)), &expected);
    }
}
