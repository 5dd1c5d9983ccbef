//! The heap's sizes and places, and what the VM tells of its collector.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{compile, davit, succeed};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("heap"));

fn output(arguments: &[&str]) -> String {
    succeed(davit().current_dir(&*CLASSES).args(arguments))
}

#[test]
fn a_large_heap_starts_and_tells_the_truth_about_its_layout() {
    for (gigabytes, alignment) in [(31, 8), (32, 8), (48, 16), (128, 32)] {
        let expected = format!("{gigabytes} GB, aligned to {alignment}, compressed true, scale 4, sum 4999950000\n");
        assert_eq!(output(&[&format!("-Xmx{gigabytes}g"), "Main", "layout"]), expected);
    }
}

#[test]
fn a_cycle_shows_in_the_log_and_the_beans() {
    let log = output(&["-Xmx200m", "-Xlog:gc,safepoint", "Main", "cycle"]);
    let parts = [
        "Pause Young (Concurrent Start) (",
        "Pause Remark (Old Generation Occupancy) ",
        ") Concurrent Mark ",
        ") Concurrent Sweep ",
        r#"[safepoint] Safepoint "Collect", Reaching safepoint: "#,
        "\nfull collections: 0\n",
    ];
    for part in parts {
        assert!(log.contains(part), "{part} is not in {log}");
    }
}

#[test]
fn a_loop_that_was_short_when_it_was_compiled_still_stops_for_a_collection() {
    assert_eq!(output(&["-Xbatch", "Main", "loop"]), "collected during the loop: true\n");
}
