//! Exception handlers.

use crate::support::{by_both, by_inference, by_stack_maps};

#[test]
fn a_handler_starts_with_the_caught_class_on_its_stack() {
    let code = |class| {
        format!("from: aconst_null, to: areturn, caught: .frame / {class}, areturn, .catch from to caught {class}")
    };
    by_both("static run ()LFailure;", &code("Failure"), "accepted");
    by_both(
        "static run ()LFailure;",
        &code("java/lang/Throwable"),
        "@2 areturn: Bad return type: expected 'Failure', found 'java.lang.Throwable'",
    );
}

#[test]
fn only_a_throwable_is_caught_or_thrown() {
    by_both(
        "static run ()V",
        "from: return, caught: .frame / Cat, return, .catch from caught caught Cat",
        "@1 return: Catch type is not a subclass of Throwable: expected 'java.lang.Throwable', found 'Cat'",
    );
    by_both("static run (LFailure;)V", "aload_0, athrow", "accepted");
    by_both(
        "static run (LCat;)V",
        "aload_0, athrow",
        "@1 athrow: Bad type on operand stack: expected 'java.lang.Throwable', found 'Cat'",
    );
}

/// Overwrites an `int` with a `float`, and has a handler that reads the `int` and covers the code up to `end`.
fn overwriting(end: &str) -> String {
    format!(
        "from: fconst_0, fstore_0, stored: iconst_0, later: ireturn
             caught: .frame int / java/lang/Throwable, iload_0, ireturn
             .catch from {end} caught"
    )
}

#[test]
fn a_handler_sees_the_locals_before_each_instruction_that_it_covers() {
    by_both("static run (I)I", &overwriting("stored"), "accepted");
    by_stack_maps(
        "static run (I)I",
        &overwriting("later"),
        "@2 iconst_0: Inconsistent stackmap frames at branch target 4: expected int in locals[0], found float",
    );
    by_inference(
        "static run (I)I",
        &overwriting("later"),
        "@4 iload_0: Bad local variable type: expected int, found an unusable value",
    );
}

#[test]
fn a_handler_needs_a_frame_and_room_for_its_exception() {
    let code = "from: return, caught: return, .catch from caught caught";
    by_stack_maps("static run ()V", code, "@0 return: Expecting a stackmap frame at branch target 1");
    by_inference(
        "static run ()V",
        &format!(".stack 0, {code}"),
        "@0 return: Operand stack overflow: a handler needs room for its exception",
    );
}

#[test]
fn a_range_must_not_end_inside_an_instruction() {
    by_both(
        "static run ()V",
        "from: bipush, to: .byte 0, caught: return, .catch from to caught",
        "malformed @0 bipush: Illegal exception table entry: it points into an instruction",
    );
}
