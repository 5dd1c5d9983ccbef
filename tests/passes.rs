//! Golden tests: a method's SSA before and after the pass that it is named for. `INSTA_UPDATE=always` renews them.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{compile, davit, fresh_folder, succeed};

static DUMPS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = fresh_folder("passes-dumps");
    let mut command = davit();
    command.args(["-Xbatch", "-XX:Tier4BackEdgeThreshold=1000000000", "--dump-ssa=Main::*"]);
    command.args([
        "-XX:CompileCommand=compileonly,Main*::*",
        "-XX:CompileCommand=compileonly,java.lang.Integer::intValue",
    ]);
    command.args(["-XX:CompileCommand=exclude,Main::main", "-XX:CompileCommand=dontinline,Main::opaque"]);
    succeed(command.arg(format!("--dump-dir={}", folder.display())).arg("-cp").arg(compile("passes")).arg("Main"));
    folder
});

fn before_and_after(method: &str, pass: &str) -> String {
    let mut dumps = DUMPS.read_dir().unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let dump = dumps
        .find(|dump| dump.starts_with(&format!("; Main::{method}, optimizing tier, entered at its start")))
        .expect("it is optimized");
    let stages: Vec<_> = dump.split("; after ").skip(1).map(|stage| stage.split_once('\n').unwrap()).collect();
    let index = stages.iter().position(|stage| stage.0 == pass).expect("the pass has run");
    let (before, after) = (stages[index - 1].1, stages[index].1);
    assert_ne!(before, after, "{pass} has changed nothing");
    format!("{before}\n; becomes\n\n{after}").lines().map(without_static_offset).collect()
}

/// A class's static fields follow those of `java.lang.Class`, which differ between JDKs.
fn without_static_offset(line: &str) -> String {
    let parts = line.split_once(", offset: ").and_then(|(start, rest)| Some((start, rest.split_once(" } Object(")?.1)));
    parts.map_or_else(|| format!("{line}\n"), |(start, end)| format!("{start} }} Object({end}\n"))
}

macro_rules! goldens {
    ($($test:ident $method:literal $pass:literal;)*) => {$(
        #[test]
        fn $test() {
            insta::with_settings!({ snapshot_path => "passes", prepend_module_to_snapshot => false }, {
                insta::assert_snapshot!($pass, before_and_after($method, $pass), $method);
            });
        }
    )*};
}

goldens! {
    tidy "tidy" "tidy";
    dead_code "deadCode" "dead-code";
    counters "counters" "counters";
    private_stores "privateStores" "private-stores";
    memory "memory" "memory";
    escape "escape" "escape";
    selects "selects" "selects";
    hoist "hoist" "hoist";
    range_checks "rangeChecks" "range-checks";
    empty_loops "emptyLoops" "empty-loops";
    polls "polls" "polls";
    vectorize "vectorize" "vectorize";
    unroll "unroll" "unroll";
    sums "unroll" "sums";
    long_counters "longCounters" "long-counters";
    constant_objects "constantObjects" "constant-objects";
    late_polls "latePolls" "late-polls";
    locks "locks" "locks";
    fences "fences" "fences";
    barriers "barriers" "barriers";
    states "states" "states";
}
