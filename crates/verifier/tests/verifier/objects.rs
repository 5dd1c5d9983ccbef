//! Uninitialized objects (JVMS 4.10.2.4) and protected members (JVMS 4.10.1.8).

use crate::support::{by_both, by_inference, by_stack_maps};

const SUPER: &str = "aload_0, invokespecial other/Base.<init> ()V";

#[test]
fn a_constructor_initializes_every_copy_of_its_object() {
    by_both("static run ()LCat;", "new Cat, dup, astore_0, invokespecial Cat.<init> ()V, aload_0, areturn", "accepted");
}

#[test]
fn an_uninitialized_object_cannot_be_used() {
    let found = "found the uninitialized object from offset 0";
    by_both("static run ()LCat;", "new Cat, areturn", &format!("@3 areturn: Bad return type: expected 'Cat', {found}"));
    by_both(
        "static run ()I",
        "new Cat, getfield Cat.lives I, ireturn",
        &format!("@3 getfield: Bad type on operand stack: expected 'Cat', {found}"),
    );
}

#[test]
fn a_constructor_initializes_only_the_object_of_one_new() {
    by_both(
        "static run ()LCat;",
        "new Cat, new Cat, invokespecial Cat.<init> ()V, areturn",
        "@9 areturn: Bad return type: expected 'Cat', found the uninitialized object from offset 0",
    );
}

#[test]
fn an_object_is_constructed_once_and_by_its_own_class() {
    by_both(
        "static run ()V",
        "new Cat, invokespecial Animal.<init> ()V, return",
        "@3 invokespecial: Call to wrong <init> method: expected 'Animal', found 'Cat'",
    );
    by_both(
        "static run (LCat;)V",
        "aload_0, invokespecial Cat.<init> ()V, return",
        "@1 invokespecial: Bad operand type when invoking <init>: expected an uninitialized object, found 'Cat'",
    );
}

#[test]
fn an_uninitialized_object_may_cross_a_branch() {
    let code = "made: new Cat, dup, goto join, join: .frame / new=made new=made, invokespecial Cat.<init> ()V, areturn";
    by_both("static run ()LCat;", code, "accepted");
}

#[test]
fn a_new_must_not_find_its_earlier_object_on_the_stack() {
    by_stack_maps(
        "static run ()V",
        "return, made: .frame / new=made, new Cat, return",
        "@1 new: Uninitialized object exists on backward branch",
    );
}

#[test]
fn a_constructor_must_call_one_of_its_own_class_or_its_superclass() {
    by_both("<init> ()V", &format!("{SUPER}, return"), "accepted");
    by_both("<init> ()V", "aload_0, iconst_0, invokespecial Test.<init> (I)V, return", "accepted");
    by_both("<init> ()V", "return", "@0 return: Constructor must call super() or this() before return");
    by_both(
        "<init> ()V",
        "aload_0, invokespecial java/lang/Object.<init> ()V, return",
        "@1 invokespecial: Bad <init> method call: java/lang/Object is neither this class nor its superclass",
    );
}

#[test]
fn no_path_may_skip_that_call() {
    let code = format!("iload_1, ifeq end, {SUPER}, end: .frame, return");
    by_inference("<init> (Z)V", &code, "@8 return: Constructor must call super() or this() before return");
    by_stack_maps(
        "<init> (Z)V",
        &code,
        "@1 ifeq: Inconsistent stackmap frames at branch target 8: this is not initialized yet",
    );
}

#[test]
fn before_that_call_a_constructor_may_only_set_its_own_fields() {
    let before_super = |code| format!("aload_0, {code}, {SUPER}, return");
    let rejected = "Bad type on operand stack: expected 'Test', found uninitialized this";
    by_both("<init> ()V", &before_super("iconst_0, putfield Test.own I"), "accepted");
    by_both("<init> ()V", &before_super("iconst_0, putfield Test.inherited I"), &format!("@2 putfield: {rejected}"));
    by_both("<init> ()V", &before_super("getfield Test.own I, pop"), &format!("@1 getfield: {rejected}"));
}

#[test]
fn a_protected_member_of_another_package_needs_a_receiver_of_this_class() {
    for (instruction, descriptor) in [("getfield", "I"), ("invokevirtual", "()I")] {
        let code = format!("aload_0, {instruction} other/Base.secret {descriptor}, ireturn");
        by_both("static run (LTest;)I", &code, "accepted");
        by_both("static run (LSubTest;)I", &code, "accepted");
        by_both(
            "static run (Lother/Base;)I",
            &code,
            &format!("@1 {instruction}: Bad access to protected data: expected 'Test', found 'other.Base'"),
        );
    }
    by_both("static run (Lother/Base;)I", "aload_0, getfield other/Base.open I, ireturn", "accepted");
}

#[test]
fn a_protected_constructor_of_another_package_makes_no_new_object() {
    by_both(
        "static run ()V",
        "new other/Base, invokespecial other/Base.<init> ()V, return",
        "@3 invokespecial: Bad access to protected data: expected 'Test', found 'other.Base'",
    );
}

#[test]
fn clone_is_public_only_on_arrays() {
    let code = "aload_0, invokevirtual java/lang/Object.clone ()Ljava/lang/Object;, return";
    by_both("static run ([I)V", code, "accepted");
    by_both(
        "static run (LCat;)V",
        code,
        "@1 invokevirtual: Bad access to protected data: expected 'Test', found 'Cat'",
    );
}

#[test]
fn invokespecial_reaches_only_supertypes_and_only_on_this_class() {
    by_both("run ()V", "aload_0, invokespecial other/Base.work ()V, return", "accepted");
    by_both(
        "run ()V",
        "aload_0, invokespecial Cat.purr ()V, return",
        "@1 invokespecial: Bad invokespecial instruction: expected 'Cat', found 'Test'",
    );
    by_both(
        "run (Lother/Base;)V",
        "aload_1, invokespecial other/Base.work ()V, return",
        "@1 invokespecial: Bad type on operand stack: expected 'Test', found 'other.Base'",
    );
}
