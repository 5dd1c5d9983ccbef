//! The smaller passes, and the table that orders them all.

use davit_ir::passes;
use davit_testkit::{BASELINE, Program};

use crate::support::{around, assert_pass, count, returned};

fn passes_run(program: &Program) -> Vec<String> {
    let mut names = Vec::new();
    program.compile_observing(|name, _| names.push(name.to_owned()));
    names
}

#[test]
fn the_baseline_tier_only_cleans_up() {
    assert_eq!(passes_run(&Program::new("()V", "return").with(BASELINE)), ["build", "tidy", "dead-code"]);
}

#[test]
fn each_optional_pass_can_be_disabled() {
    for pass in passes::optional() {
        let mut program = Program::new("()V", "return");
        assert!(passes_run(&program).contains(&pass.into()), "{pass}");
        program.disabled.push(pass.into());
        assert!(!passes_run(&program).contains(&pass.into()), "{pass}");
    }
}

#[test]
fn tidy_drops_a_loop_parameter_only_if_it_never_changes() {
    let result = |step| {
        let code = format!("head: iload_0, ifle done, iinc 0 -1, iinc 1 {step}, goto head, done: iload_1, ireturn");
        around(&Program::new("(II)I", &code), "tidy").map(|graph| returned(&graph))
    };
    assert_eq!(result(0), ["phi", "b"]);
    assert_eq!(result(1), ["phi", "phi"]);
}

#[test]
fn dead_code_drops_an_unused_value_and_keeps_its_check() {
    let program = Program::new("(II)V", "iload_0, iload_1, idiv, pop, return");
    assert_pass(&program, "dead-code", "= Div", [1, 0]);
    assert_pass(&program, "dead-code", "Throw(DivisionByZero)", [1, 1]);
}

#[test]
fn dead_code_keeps_what_a_frame_state_needs() {
    let code = "iload_0, iload_0, imul, istore_2, iload_1, ifeq rare @taken=0 @not_taken=100, iconst_0, ireturn
                rare: iload_2, ireturn";
    assert_pass(&Program::new("(II)I", code), "dead-code", "Mul", [1, 1]);
}

/// `return (a == 0 ? b + 3 : other) + 1`
fn choice(profile: &str, other: &str) -> Program {
    let code = format!(
        "iload_0, ifeq zero {profile}, {other}, goto join, zero: iload_1, iconst_3, iadd
                        join: iconst_1, iadd, ireturn"
    );
    Program::new("(II)I", &code)
}

#[test]
fn an_unpredictable_choice_of_cheap_values_becomes_a_select() {
    let program = choice("@taken=50 @not_taken=50", "iload_1, ineg");
    assert_pass(&program, "selects", "Select", [0, 1]);
    assert_pass(&program, "selects", "Branch", [1, 0]);
}

#[test]
fn a_choice_of_floats_becomes_a_select_only_if_it_is_of_the_lesser() {
    for (other, selects) in [("fload_1", 1), ("fload_2", 0)] {
        let code = format!(
            "fload_0, fload_1, fcmpg, ifge other @taken=50 @not_taken=50, fload_0, goto done, other: {other}
             done: fneg, freturn"
        );
        assert_pass(&Program::new("(FFF)F", &code), "selects", "Select", [0, selects]);
    }
}

#[test]
fn a_branch_stays_if_it_is_predictable_or_protects_a_division() {
    assert_pass(&choice("@taken=2 @not_taken=98", "iload_1, ineg"), "selects", "Branch", [1, 1]);
    assert_pass(&choice("@taken=50 @not_taken=50", "iload_1, iload_0, idiv"), "selects", "Branch", [1, 1]);
}

#[test]
fn locked_regions_merge_only_if_they_are_adjacent_and_of_one_object() {
    let program = |between, second| {
        let code = format!(
            "aload_1, getfield Point.x I, pop, aload_0, monitorenter, aload_0, monitorexit, {between}
                            {second}, monitorenter, {second}, monitorexit, return"
        );
        Program::new("(LPoint;LPoint;)V", &code)
    };
    assert_pass(&program("aload_0, iconst_1, putfield Point.x I", "aload_0"), "locks", "Unlock", [2, 1]);
    assert_pass(&program("invokestatic Point.opaque ()V", "aload_0"), "locks", "Unlock", [2, 2]);
    assert_pass(&program("nop", "aload_1"), "locks", "Unlock", [2, 2]);
}

#[test]
fn a_volatile_store_is_plain_only_while_nothing_refers_to_the_object() {
    const STORE: &str = "aload_2, iconst_1, putfield Point.flag I";
    const PUBLISH: &str = "aload_0, aload_2, putfield Point.next LPoint;";
    for (code, exchanges) in [
        (format!("{STORE}, {PUBLISH}"), 0),
        (format!("{PUBLISH}, {STORE}"), 1),
        (format!("iload_1, ifeq skip, {PUBLISH}, skip: {STORE}"), 1),
        (format!("iload_1, ifeq skip, {PUBLISH}, return, skip: {STORE}"), 0),
        (format!("again: {STORE}, {PUBLISH}, iinc 1 -1, iload_1, ifne again"), 1),
        ("aload_0, iconst_1, putfield Point.flag I".into(), 1),
    ] {
        let program = Program::new("(LPoint;I)V", &format!("new Point, astore_2, {code}, return"));
        assert_pass(&program, "private-stores", "Exchange", [1, exchanges]);
    }
}

#[test]
fn a_volatile_store_keeps_its_fence_unless_every_path_has_another_before_a_volatile_load() {
    const STORE: &str = "aload_0, iconst_1, putfield Point.flag I";
    const LOAD: &str = "aload_0, getfield Point.flag I, pop";
    for (code, dropped) in [
        (format!("{STORE}, {STORE}, {STORE}"), 2),
        (format!("{STORE}, {LOAD}, {STORE}"), 0),
        (format!("{STORE}, iload_1, ifeq skip, {STORE}, skip: nop"), 0),
        (format!("{STORE}, iload_1, ifeq skip, {STORE}, return, skip: {STORE}"), 1),
        (format!("{STORE}, iload_1, ifeq skip, {LOAD}, skip: {STORE}"), 0),
        (format!("again: {LOAD}, {STORE}, iinc 1 -1, iload_1, ifne again, {STORE}"), 0),
    ] {
        let program = Program::new("(LPoint;I)V", &format!("{code}, return"));
        assert_pass(&program, "fences", "StoreBeforeFence", [0, dropped]);
    }
}

#[test]
fn only_an_object_made_since_the_last_safepoint_needs_no_card_mark() {
    let program = |between| {
        let code = format!("new Point, dup, {between}, aload_0, putfield Point.next LPoint;, areturn");
        let mut program = Program::new("(LPoint;)LPoint;", &code);
        // Escape analysis would move the allocation past the call.
        program.disabled.push("escape".into());
        program
    };
    assert_pass(&program("nop"), "barriers", "mark its card", [1, 0]);
    assert_pass(&program("invokestatic Point.opaque ()V"), "barriers", "mark its card", [1, 1]);
}

#[test]
fn a_new_object_needs_no_card_mark_after_a_merge_unless_a_path_has_a_safepoint() {
    for (on_one_path, marks) in [("aload_0, iconst_1, putfield Point.x I", 0), ("invokestatic Point.opaque ()V", 1)] {
        let code = format!(
            "new Point, astore_2, iload_1, ifeq join, {on_one_path}
             join: aload_2, aload_0, putfield Point.next LPoint;, aload_2, areturn"
        );
        let mut program = Program::new("(LPoint;I)LPoint;", &code);
        program.disabled.push("escape".into());
        assert_pass(&program, "barriers", "mark its card", [1, marks]);
    }
}

#[test]
fn a_long_new_array_keeps_its_card_marks() {
    let program = |length| {
        let code = format!("sipush {length}, anewarray Point, dup, iconst_0, aload_0, aastore, areturn");
        Program::new("(LPoint;)[LPoint;", &code)
    };
    assert_pass(&program(passes::LONGEST_UNMARKED_ARRAY), "barriers", "mark its card", [1, 0]);
    assert_pass(&program(passes::LONGEST_UNMARKED_ARRAY + 1), "barriers", "mark its card", [1, 1]);
}

#[test]
fn a_call_keeps_its_frame_state_only_for_an_assumption_or_a_handler() {
    const STATE: &str = " @";
    let program = |code| Program::new("(LPoint;)V", code);
    assert_pass(&program("invokestatic Point.opaque ()V, return"), "states", STATE, [1, 0]);
    let assuming = program("invokestatic Point.opaque ()V, aload_0, invokevirtual Point.getX ()I, pop, return");
    assert_pass(&assuming, "states", STATE, [1, 1]);
    let catching = program("from: invokestatic Point.opaque ()V, to: return, caught: return, .catch from to caught");
    assert_pass(&catching, "states", STATE, [1, 1]);
}

#[test]
fn stress_adds_a_failing_guard_for_some_seeds_and_none_without_one() {
    let mut program = Program::new("(I)V", "iload_0, ifeq rare @taken=0 @not_taken=100, return, rare: return");
    let mut added_guards = |seed| {
        program.stress_seed = seed;
        count(&program.compile(), "Deoptimize(Stress)")
    };
    assert_eq!(added_guards(None), 0);
    // About one guard in twenty gets one.
    let added: usize = (0..400).map(|seed| added_guards(Some(seed))).sum();
    assert!((5..60).contains(&added), "{added}");
}
