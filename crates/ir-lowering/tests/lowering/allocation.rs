//! Allocation from the thread's buffer, with its slow path.

use davit_testkit::{BASELINE, Program};

use crate::assert_golden;

#[test]
fn new_instance() {
    let code = "new Point, areturn";
    assert_golden("allocation-new_instance", Program::new("()LPoint;", code));
}

#[test]
fn new_array_of_unknown_length() {
    let code = "iload_0, newarray int, areturn";
    assert_golden("allocation-new_array_of_unknown_length", Program::new("(I)[I", code));
}

#[test]
fn new_box_unless_it_is_cached() {
    let code = "iload_0, invokestatic java/lang/Integer.valueOf (I)Ljava/lang/Integer;, areturn";
    assert_golden("allocation-new_box_unless_it_is_cached", Program::new("(I)Ljava/lang/Integer;", code));
}

#[test]
fn slow_path_spills_live_references() {
    let code = "new Point, dup, aload_0, putfield Point.next LPoint;, areturn";
    assert_golden("allocation-slow_path_spills_live_references", Program::new("(LPoint;)LPoint;", code).with(BASELINE));
}
