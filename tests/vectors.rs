//! The vector API in optimized code, compared with its own loops over the lanes and with HotSpot.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Outcome, assert_same, davit, fresh_folder, jdk_tool, run, sources, succeed};

const MODULE: &str = "--add-modules=jdk.incubator.vector";
/// Optimizes each group of operations within its rounds.
const EAGER: [&str; 5] = [
    "-Xbatch",
    "-XX:Tier3InvocationThreshold=20",
    "-XX:Tier4InvocationThreshold=60",
    "-XX:CompileCommand=dontinline,Cases*::run",
    "-XX:CompileCommand=inline,Cases*::put",
];

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let (classes, files) = (fresh_folder("vectors"), ["Main", "Cases", "Loops"]);
    // The module's own warning cannot be silenced, so warnings are no errors here.
    let files = files.map(|name| sources(&format!("vectors/{name}.java")));
    succeed(jdk_tool("javac").args([MODULE, "-Xlint:all", "-d"]).arg(&classes).args(files));
    classes
});

fn run_on(vm: &mut Command, shapes: &[&str]) -> Outcome {
    run(vm.current_dir(&*CLASSES).args([MODULE, "Main"]).args(shapes))
}

fn compare(options: &[&str], shapes: &[&str]) {
    let expected = run_on(jdk_tool("java").arg("-XX:TieredStopAtLevel=1"), shapes);
    assert_same(&run_on(davit().args(EAGER).args(options), shapes), &expected);
}

#[test]
fn each_operation_agrees_at_64_and_512_bits() {
    compare(&[], &["64", "512"]);
}

#[test]
fn each_operation_agrees_at_128_and_256_bits() {
    compare(&[], &["128", "256"]);
}

#[test]
fn loops_make_no_objects() {
    compare(&["-DwithoutBoxes=true"], &[]);
}

#[test]
fn deoptimization_and_collections_keep_the_lanes() {
    // This mode drops all code many times a second, and would compile the rest of the JDK again each time.
    let only = ["Loops", "*.vector.*", "java.util.Objects"].map(|it| format!("-XX:CompileCommand=compileonly,{it}::*"));
    compare(&["--stress=gc,deopt", &only[0], &only[1], &only[2]], &[]);
}
