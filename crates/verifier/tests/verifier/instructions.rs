//! Straight-line code: static constraints, and what each instruction needs of its operands.

use davit_verifier::Error;

use crate::support::{STACK_MAPS, by_both, verify};

#[test]
fn well_typed_code_is_accepted() {
    by_both("static run (IJ)D", "iload_0, i2l, lload_1, ladd, iload_0, lshl, l2d, dreturn", "accepted");
    by_both("static run (JI)J", "iload_2, lload_0, dup2_x1, pop2, pop, lreturn", "accepted");
}

#[test]
fn an_error_names_the_method_the_instruction_and_the_reason() {
    let message = "Bad type on operand stack\nException Details:\n  Location:\n    \
                   Test.run()I @1: ireturn\n  Reason:\n    expected int, found float\n";
    assert_eq!(verify(STACK_MAPS, "static run ()I", "fconst_0, ireturn"), Err(Error::Rejected(message.into())));
}

#[test]
fn the_stack_has_limits() {
    by_both("static run ()V", "iconst_0, iadd, return", "@1 iadd: Operand stack underflow: the stack is empty");
    by_both("static run ()V", ".stack 1, lconst_0, return", "@0 lconst_0: Operand stack overflow: max_stack is 1");
}

#[test]
fn a_local_must_exist_and_hold_the_right_type() {
    by_both(
        "static run ()V",
        ".locals 2, lconst_0, lstore_1, return",
        "@1 lstore_1: Illegal local variable number: 1, where max_locals is 2",
    );
    by_both(
        "static run ()I",
        "iload_0, ireturn",
        "@0 iload_0: Bad local variable type: expected int, found an unusable value",
    );
    by_both(
        "static run (I)V",
        "aload_0, return",
        "@0 aload_0: Bad local variable type: expected a reference, found int",
    );
}

#[test]
fn a_long_cannot_be_split() {
    by_both(
        "static run ()V",
        "lconst_0, pop, return",
        "@1 pop: Bad type on operand stack: expected a whole value, found half of a long or double",
    );
    by_both(
        "static run (J)J",
        "iconst_0, istore_1, lload_0, lreturn",
        "@2 lload_0: Bad local variable type: expected long, found an unusable value",
    );
}

#[test]
fn a_return_must_fit_the_descriptor() {
    by_both("static run ()I", "return", "@0 return: Method expects a return value: expected int, found none");
    by_both("static run ()V", "iconst_0, ireturn", "@1 ireturn: Method does not expect a return value");
    by_both("static run (LCat;)LAnimal;", "aload_0, areturn", "accepted");
    by_both(
        "static run (LAnimal;)LCat;",
        "aload_0, areturn",
        "@1 areturn: Bad return type: expected 'Cat', found 'Animal'",
    );
}

#[test]
fn any_class_but_no_array_passes_for_an_interface() {
    by_both("static run (LAnimal;)LPet;", "aload_0, areturn", "accepted");
    by_both("static run ([I)LPet;", "aload_0, areturn", "@1 areturn: Bad return type: expected 'Pet', found 'int[]'");
    by_both("static run ([I)Ljava/lang/Cloneable;", "aload_0, areturn", "accepted");
}

#[test]
fn arrays_are_covariant_only_in_references() {
    by_both("static run ([LCat;)[LAnimal;", "aload_0, areturn", "accepted");
    by_both("static run ([I)[J", "aload_0, areturn", "@1 areturn: Bad return type: expected 'long[]', found 'int[]'");
    by_both("static run ([Z)I", "aload_0, iconst_0, baload, ireturn", "accepted");
    by_both(
        "static run ([S)I",
        "aload_0, iconst_0, iaload, ireturn",
        "@2 iaload: Bad type on operand stack: expected 'int[]', found 'short[]'",
    );
}

#[test]
fn a_class_is_loaded_only_if_the_answer_depends_on_it() {
    by_both("static run (LMissing;)LMissing;", "aload_0, areturn", "accepted");
    by_both("static run (LMissing;)Ljava/lang/Object;", "aload_0, areturn", "accepted");
    by_both("static run (LMissing;)LAnimal;", "aload_0, areturn", "load failed");
}

#[test]
fn a_call_checks_its_arguments_and_its_receiver() {
    let code = "aload_0, iload_1, invokevirtual Cat.feed (I)V, return";
    by_both("static run (LCat;I)V", code, "accepted");
    by_both("static run (LDog;I)V", code, "@2 invokevirtual: Bad type on operand stack: expected 'Cat', found 'Dog'");
    by_both(
        "static run ()V",
        "fconst_0, invokestatic Cat.count (I)V, return",
        "@1 invokestatic: Bad type on operand stack: expected int, found float",
    );
}

#[test]
fn static_constraints_hold_in_unreachable_code_too() {
    by_both("static run ()V", "return, .byte 254", "@1 <none>: Bad instruction: bad opcode 0xfe");
    by_both("static run ()V", "return, new [I", "@1 new: Illegal new instruction: it names an array");
    by_both(
        "static run ()V",
        "return, invokestatic Cat.<init> ()V",
        "@1 invokestatic: Illegal call to internal method: <init>",
    );
    by_both(
        "static run ()V",
        "end: return, lookupswitch end 2=end 1=end",
        "@1 lookupswitch: Bad lookupswitch instruction: its keys are not in increasing order",
    );
}

#[test]
fn a_branch_must_lead_to_the_start_of_an_instruction() {
    by_both(
        "static run ()V",
        "goto operand, bipush, operand: .byte 0, return",
        "@0 goto: Illegal target of jump or branch: no instruction starts at 4",
    );
}
