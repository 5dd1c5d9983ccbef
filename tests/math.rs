//! `Math`'s elementary functions, against their specification. HotSpot is no model, since its last bits may differ.

use crate::support::{compile, davit, succeed};

#[test]
fn elementary_functions_keep_their_bounds_and_agree_in_every_tier() {
    let classes = compile("math");
    let run = |arguments: &[&str]| succeed(davit().current_dir(&classes).args(arguments));
    let verdicts = ["sin", "cos", "tan", "exp", "log", "log10", "pow"].map(|name| format!("{name}: 0 faults\n"));
    assert_eq!(run(&["Bounds"]), verdicts.concat());
    let interpreted = run(&["-Xint", "Digest"]);
    assert_eq!(interpreted.lines().count(), verdicts.len());
    for limit in ["-XX:TieredStopAtLevel=1", "-XX:TieredStopAtLevel=4"] {
        assert_eq!(run(&["-Xbatch", "-XX:CompileThresholdScaling=0.01", limit, "Digest"]), interpreted, "{limit}");
    }
}
