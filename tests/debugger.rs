//! Debugs a program through JDI and the JDK's `libjdwp`, and compares what the debugger sees with HotSpot.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Outcome, assert_same, compile, davit, jdk_tool, run, runs_on, sources, succeed};

const PARTS: &str = "breakpoint,stepping,locals,exceptions,watches,methods,dropping,hotSwap";

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = compile("debugger");
    succeed(jdk_tool("javac").args(["-g", "-d"]).arg(&folder).arg(sources("debugger/Debuggee.java")));
    folder
});

static ON_HOTSPOT: LazyLock<Outcome> = LazyLock::new(|| debug(jdk_tool("java"), &[], PARTS));

/// The debugger itself always runs on HotSpot.
fn debug(vm: Command, options: &[&str], parts: &str) -> Outcome {
    let mut debugger = jdk_tool("java");
    debugger.current_dir(&*FOLDER).args(["-XX:TieredStopAtLevel=1", "Debugger"]).arg(sources("debugger/Debuggee.java"));
    run(debugger.arg(parts).arg(vm.get_program()).args(vm.get_args()).args(options))
}

#[test]
fn interpreted() {
    assert_same(&debug(davit(), &["-Xint"], PARTS), &ON_HOTSPOT);
}

#[test]
fn optimized() {
    assert_same(&debug(davit(), &["-Xbatch"], PARTS), &ON_HOTSPOT);
}

#[test]
fn stressed() {
    assert_same(&debug(davit(), &["--stress=gc,deopt"], PARTS), &ON_HOTSPOT);
}

#[test]
fn by_default() {
    assert_same(&debug(davit(), &[], PARTS), &ON_HOTSPOT);
}

#[test]
fn virtual_threads() {
    if runs_on(21..=25) {
        let expected = debug(jdk_tool("java"), &[], "virtualThreads");
        for mode in ["-Xint", "-Xbatch"] {
            assert_same(&debug(davit(), &[mode], "virtualThreads"), &expected);
        }
    }
}
