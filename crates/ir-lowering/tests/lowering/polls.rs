//! Safepoint polls in loops.

use davit_testkit::{BASELINE, Program};

use crate::assert_golden;

#[test]
fn poll_keeps_references_in_slots_only_on_its_slow_path() {
    let code = "head: aload_0, ifnull done, aload_0, getfield Point.next LPoint;, astore_0, goto head, done: return";
    assert_golden("polls-poll_keeps_references_in_slots_only_on_its_slow_path", Program::new("(LPoint;)V", code));
}

#[test]
fn baseline_poll_counts_back_edges() {
    let code = "head: iload_0, ifeq done, iinc 0 -1, goto head, done: return";
    assert_golden("polls-baseline_poll_counts_back_edges", Program::new("(I)V", code).with(BASELINE));
}
