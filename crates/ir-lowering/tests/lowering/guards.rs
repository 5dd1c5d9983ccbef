//! Checks that throw, and guards that deoptimize.

use davit_testkit::Program;

use crate::assert_golden;

#[test]
fn null_check_is_the_access_itself() {
    let code = "aload_0, getfield Point.x I, ireturn";
    assert_golden("guards-null_check_is_the_access_itself", Program::new("(LPoint;)I", code));
}

#[test]
fn range_check_throws_from_a_cold_block() {
    let code = "aload_0, iload_1, iaload, ireturn";
    assert_golden("guards-range_check_throws_from_a_cold_block", Program::new("([II)I", code));
}

#[test]
fn cast_to_a_class_reads_the_display() {
    let code = "aload_0, checkcast Shape, areturn";
    assert_golden(
        "guards-cast_to_a_class_reads_the_display",
        Program::new("(Ljava/lang/Object;)Ljava/lang/Object;", code),
    );
}

#[test]
fn cast_to_an_interface_reads_the_selector_cache() {
    let code = "aload_0, checkcast Sized, areturn";
    assert_golden(
        "guards-cast_to_an_interface_reads_the_selector_cache",
        Program::new("(Ljava/lang/Object;)Ljava/lang/Object;", code),
    );
}

#[test]
fn pruned_branch_deoptimizes_with_its_frame_state() {
    let code = "iload_1, ifeq rare @taken=0 @not_taken=100, aconst_null, areturn, rare: aload_0, areturn";
    assert_golden("guards-pruned_branch_deoptimizes_with_its_frame_state", Program::new("(LPoint;I)LPoint;", code));
}

#[test]
fn receiver_guard_compares_the_class() {
    let code = "aload_0, invokevirtual Shape.sides ()I @Square=100, ireturn";
    assert_golden("guards-receiver_guard_compares_the_class", Program::new("(LShape;)I", code));
}
