//! Calls of each kind, and the values that live across them.

use davit_testkit::{BASELINE, Program};

use crate::assert_golden;

#[test]
fn static_call_spills_what_is_live_after_it() {
    let code = "invokestatic Point.opaque ()V, aload_0, getfield Point.x I, iload_1, iadd, ireturn";
    assert_golden("calls-static_call_spills_what_is_live_after_it", Program::new("(LPoint;I)I", code));
}

#[test]
fn virtual_call_loads_from_the_vtable() {
    let code = "aload_0, invokevirtual Shape.sides ()I, ireturn";
    assert_golden("calls-virtual_call_loads_from_the_vtable", Program::new("(LShape;)I", code));
}

#[test]
fn interface_call_looks_in_the_selector_cache() {
    let code = "aload_0, invokeinterface Sized.size ()I, ireturn";
    assert_golden("calls-interface_call_looks_in_the_selector_cache", Program::new("(LSized;)I", code));
}

#[test]
fn baseline_call_goes_through_a_call_site() {
    let code = "aload_0, invokevirtual Shape.sides ()I, ireturn";
    assert_golden("calls-baseline_call_goes_through_a_call_site", Program::new("(LShape;)I", code).with(BASELINE));
}

#[test]
fn call_that_has_thrown_tests_for_an_exception() {
    let code = "from: invokestatic Point.opaque ()V @threw, to: iconst_0, ireturn
                caught: iconst_1, ireturn, .catch from to caught";
    assert_golden("calls-call_that_has_thrown_tests_for_an_exception", Program::new("()I", code));
}

#[test]
fn native_routine_takes_floats_as_words() {
    let code = "fload_0, fload_1, frem, freturn";
    assert_golden("calls-native_routine_takes_floats_as_words", Program::new("(FF)F", code));
}
