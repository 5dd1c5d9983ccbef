//! `jsr` and `ret`: how they are checked, and the code that replaces them.

use davit_classfile::bytecode::{Instruction, Kind, instructions};
use davit_classfile::{ClassFile, Code, Reader};
use davit_verifier::inline_subroutines;

use crate::support::{INFERENCE, TRANSITIONAL, assemble, by_inference, by_stack_maps, verdict};

const CALL_TWICE: &str = "jsr add, jsr add, return, add: astore_1, iinc 0 1, ret 1";

/// The body of the `Code` attribute without its subroutines, if it has any.
fn inlined(code: &str) -> Option<Vec<u8>> {
    let bytes = assemble(INFERENCE, "static run (I)V", code);
    let file = ClassFile::parse(&bytes).unwrap();
    inline_subroutines(&file.pool, &file.methods[0])
}

#[test]
fn only_old_classes_may_have_subroutines() {
    by_inference("static run (I)V", CALL_TWICE, "accepted");
    assert_eq!(verdict(TRANSITIONAL, "static run (I)V", CALL_TWICE), "accepted");
    by_stack_maps("static run (I)V", CALL_TWICE, "@0 jsr: Bad instruction: subroutines cannot be type-checked");
}

#[test]
fn each_caller_keeps_the_types_of_its_own_locals() {
    let code = "iconst_0, istore_0, jsr empty, iload_0, i2f, fstore_0, jsr empty, fload_0, freturn
                empty: astore_1, ret 1";
    by_inference("static run ()F", code, "accepted");
}

#[test]
fn an_error_in_a_subroutine_is_reported_at_its_original_offset() {
    by_inference("static run (F)V", CALL_TWICE, "@8 iinc: Bad local variable type: expected int, found float");
}

#[test]
fn a_return_address_is_no_reference_and_nothing_else_is_a_return_address() {
    by_inference(
        "static run ()V",
        "jsr sub, return, sub: astore_0, aload_0, return",
        "@5 aload_0: Bad local variable type: expected a reference, found a return address",
    );
    by_inference(
        "static run ()V",
        "jsr sub, return, sub: astore_0, aconst_null, astore_0, ret 0",
        "@7 ret: Bad local variable type: expected this subroutine's return address, found null",
    );
}

#[test]
fn a_nested_subroutine_may_return_from_the_outer_one() {
    let code = "jsr outer, return, outer: astore_0, jsr inner, ret 0, inner: astore_1, ret 0";
    by_inference("static run ()V", code, "accepted");
}

#[test]
fn a_subroutine_must_not_call_itself() {
    by_inference(
        "static run ()V",
        "jsr sub, return, sub: astore_0, jsr sub, ret 0",
        "@5 jsr: Recursive call to jsr entry",
    );
}

#[test]
fn ret_needs_a_call_to_return_from() {
    by_inference("static run ()V", "jsr sub, ret 0, sub: astore_0, ret 0", "@3 ret: Illegal return from subroutine");
}

#[test]
fn code_that_would_grow_past_the_limit_is_refused() {
    // Each subroutine calls the next twice, so there would be a million copies of the last.
    let mut code = ".locals 21, jsr level0, return".to_owned();
    for level in 0..20 {
        code += &format!("\nlevel{level}: astore {level}, jsr level{0}, jsr level{0}, ret {level}", level + 1);
    }
    code += "\nlevel20: astore 20, ret 20";
    let verdict = verdict(INFERENCE, "static run ()V", &code);
    assert!(verdict.ends_with(": Method is too large once its subroutines are inlined"), "{verdict}");
}

#[test]
fn each_call_gets_a_copy_that_jumps_back() {
    use Instruction::{Goto, Increment, Null, Return, Store};
    let attribute = inlined(CALL_TWICE).unwrap();
    let code = Code::parse(&mut Reader::new(&attribute)).unwrap();
    let (store, add) = (Store(Kind::Reference, 1), Increment { local: 0, by: 1 });
    let caller = [(0, Null), (1, Goto(9)), (4, Null), (5, Goto(16)), (8, Return(None))];
    let copies = [(9, store), (10, add), (13, Goto(4)), (16, store), (17, add), (20, Goto(8))];
    assert_eq!(instructions(code.bytecode).collect::<Vec<_>>(), [&caller[..], &copies].concat());
}

#[test]
fn a_handler_covers_each_copy_of_its_range() {
    let attribute =
        inlined("jsr add, jsr add, caught: return, add: astore_1, from: iinc 0 1, to: ret 1, .catch from to caught")
            .unwrap();
    let code = Code::parse(&mut Reader::new(&attribute)).unwrap();
    let handlers: Vec<_> = code.handlers().map(|handler| (handler.start, handler.end, handler.target)).collect();
    assert_eq!(handlers, [(10, 13, 8), (17, 20, 8)]);
}

#[test]
fn an_operand_that_looks_like_jsr_is_left_alone() {
    assert_eq!(inlined("sipush 168, return"), None);
}
