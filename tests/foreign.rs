//! Calls a C library of our own through the foreign function API, and is called back by it.

use std::process::Command;

use crate::support::{assert_same, build_library, compile, davit, jdk_tool, run, runs_on};

#[test]
fn calls_in_both_directions_give_what_they_give_on_hotspot() {
    if !runs_on(25..=25) {
        return;
    }
    let classes = compile("foreign");
    build_library("cc", "foreign/library.c", &classes);
    let run_on = |vm: &mut Command| run(vm.current_dir(&classes).args(["--enable-native-access=ALL-UNNAMED", "Main"]));
    let expected = run_on(&mut jdk_tool("java"));
    for mode in ["-Xbatch", "-Xcomp", "--stress=gc"] {
        assert_same(&run_on(davit().arg(mode)), &expected);
    }
}
