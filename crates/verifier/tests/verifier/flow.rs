//! Where paths meet: declared frames for type checking, and merged ones for inference.

use crate::support::{STACK_MAPS, TRANSITIONAL, by_both, by_inference, by_stack_maps, verdict};

const COUNT_DOWN: &str = "head: .frame int, iload_0, ifeq done, iinc 0 -1, goto head, done: .frame int, return";

#[test]
fn a_loop_with_true_frames_is_accepted() {
    by_both("static run (I)V", COUNT_DOWN, "accepted");
}

#[test]
fn only_old_classes_may_lack_frames() {
    let code = COUNT_DOWN.replace(".frame int", "");
    by_inference("static run (I)V", &code, "accepted");
    assert_eq!(verdict(TRANSITIONAL, "static run (I)V", &code), "accepted");
    assert_eq!(
        verdict(TRANSITIONAL + 1, "static run (I)V", &code),
        "@1 ifeq: Expecting a stackmap frame at branch target 10"
    );
}

#[test]
fn a_transitional_class_that_fails_both_ways_is_rejected() {
    let code = "fconst_0, ireturn";
    assert_eq!(
        verdict(TRANSITIONAL, "static run ()I", code),
        "@1 ireturn: Bad type on operand stack: expected int, found float"
    );
}

#[test]
fn a_frame_must_fit_what_reaches_it() {
    let at_target = "@0 goto: Inconsistent stackmap frames at branch target 3";
    by_stack_maps(
        "static run (I)V",
        "goto end, end: .frame float, return",
        &format!("{at_target}: expected float in locals[0], found int"),
    );
    by_stack_maps(
        "static run (I)V",
        "goto end, end: .frame int / int, return",
        &format!("{at_target}: expected 1 operand slots, found 0"),
    );
}

#[test]
fn a_frame_forgets_what_it_does_not_declare() {
    let code = "goto end, end: .frame Animal, aload_0, areturn";
    by_stack_maps("static run (LCat;)LCat;", code, "@4 areturn: Bad return type: expected 'Cat', found 'Animal'");
    by_inference("static run (LCat;)LCat;", code, "accepted");
}

#[test]
fn dead_code_is_checked_only_against_a_stack_map() {
    by_inference("static run ()V", "return, iadd, return", "accepted");
    by_stack_maps(
        "static run ()V",
        "return, iadd, return",
        "@1 iadd: Expecting a stack map frame: the instruction before does not lead here",
    );
    by_stack_maps(
        "static run ()V",
        "return, .frame, iadd, return",
        "@1 iadd: Operand stack underflow: the stack is empty",
    );
}

#[test]
fn a_stack_map_that_does_not_fit_the_code_is_a_format_error() {
    by_stack_maps(
        "static run ()V",
        ".locals 1, nop, .frame long, return",
        "malformed @0 nop: StackMapTable format error: a frame exceeds max_locals or max_stack",
    );
    by_stack_maps(
        "static run ()V",
        "start: nop, .frame new=start, return",
        "malformed @0 nop: StackMapTable format error: bad offset for Uninitialized",
    );
}

#[test]
fn control_must_not_fall_off_the_end() {
    assert_eq!(verdict(STACK_MAPS, "static run ()V", "nop"), "@0 nop: Control flow falls through code end");
    by_inference("static run ()V", "nop", "@0 nop: Falling off the end of the code");
}

/// Returns the second or the third parameter.
const CHOOSE: &str = "iload_0, ifeq other, aload_1, goto join, other: aload_2, join: areturn";

#[test]
fn references_merge_to_their_common_superclass() {
    by_inference("static run (ZLCat;LDog;)LAnimal;", CHOOSE, "accepted");
    by_inference(
        "static run (ZLCat;LDog;)LCat;",
        CHOOSE,
        "@9 areturn: Bad return type: expected 'Cat', found 'Animal'",
    );
    by_inference("static run (Z[LCat;[LDog;)[LAnimal;", CHOOSE, "accepted");
    by_inference(
        "static run (Z[I[J)[I",
        CHOOSE,
        "@9 areturn: Bad return type: expected 'int[]', found 'java.lang.Object'",
    );
}

#[test]
fn stacks_must_merge() {
    by_inference(
        "static run (Z)V",
        "iload_0, ifeq join, iconst_0, join: return",
        "@4 iconst_0: Inconsistent stack height: expected 0 at offset 5, found 1",
    );
    by_inference(
        "static run (Z)V",
        "iload_0, ifeq other, iconst_0, goto join, other: fconst_0, join: return",
        "@8 fconst_0: Mismatched stack types: expected int, found float",
    );
}

#[test]
fn a_local_that_does_not_merge_is_an_error_only_if_it_is_read() {
    let code = "iload_0, ifeq join, fconst_0, fstore_0, join:";
    by_inference("static run (I)V", &format!("{code} return"), "accepted");
    by_inference(
        "static run (I)I",
        &format!("{code} iload_0, ireturn"),
        "@6 iload_0: Bad local variable type: expected int, found an unusable value",
    );
}

#[test]
fn a_back_edge_has_the_loop_checked_again() {
    let code = "head: aload_0, invokevirtual Cat.purr ()V, aload_1, astore_0, goto head";
    by_inference("static run (LCat;LCat;)V", code, "accepted");
    by_inference(
        "static run (LCat;LDog;)V",
        code,
        "@1 invokevirtual: Bad type on operand stack: expected 'Cat', found 'Animal'",
    );
}
