//! Cases in which HotSpot is no reference, since it crashes, leaves locks held or departs from the specification.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::support::{compile, davit, succeed};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| compile("beyond_hotspot"));

fn assert_prints_in_each_tier(class: &str, expected: &str) {
    for tier in ["-Xint", "-XX:TieredStopAtLevel=1", "-Xbatch"] {
        let folder = tempfile::tempdir().unwrap();
        let output = succeed(davit().current_dir(&folder).args([tier, "-Xss256k", "-cp"]).arg(&*CLASSES).arg(class));
        assert_eq!(output, expected, "{tier}");
    }
}

#[test]
fn a_stack_overflow_leaves_no_lock_held() {
    assert_prints_in_each_tier("Overflow", "reentrant: 0 held\nread: 0 held\nwrite: 0 held\n");
}

#[test]
fn every_access_to_a_truncated_file_throws() {
    let plain = ["getInt", "getDouble", "byte as an index", "putLong", "bulk get", "bulk put", "swapping copy"];
    let others = ["crc32", "crc32c", "adler32", "mismatch", "getVolatile", "getAndAdd", "compareAndSet"];
    let errors = plain.iter().chain(&others).map(|access| format!("{access}: throws java.lang.InternalError\n"));
    assert_prints_in_each_tier("Truncated", &(errors.collect::<String>() + "a later store reaches the file: 1234\n"));
}

#[test]
fn code_that_got_hot_within_an_initializer_still_heeds_its_outcome() {
    let waited = "a subclass's method: 2\nthe superclass's constructor: 2\n";
    let failed = "an initializer: throws java.lang.ExceptionInInitializerError\nerrors from its handle: 300\n";
    assert_prints_in_each_tier("Initializing", &[waited, failed].concat());
}

#[test]
fn a_flag_opens_the_reserve_of_stack_to_any_class() {
    for (flag, expected) in [("-XX:+RestrictReservedStack", "torn\n"), ("-XX:-RestrictReservedStack", "whole\n")] {
        assert_eq!(succeed(davit().args([flag, "-Xint", "-Xss256k", "-cp"]).arg(&*CLASSES).arg("Reserved")), expected);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn virtual_threads_that_only_park_do_not_each_keep_a_stack() {
    if crate::support::runs_on(21..=25) {
        let options = ["-Xmn3m", "-Djdk.virtualThreadScheduler.parallelism=1", "-cp"];
        assert_eq!(succeed(davit().args(options).arg(&*CLASSES).arg("Backlog")), "few stacks: true\n");
    }
}
