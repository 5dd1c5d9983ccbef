//! The shape of the graphs that the builder makes: merges, loops, checks, speculation, handlers and monitors.

use davit_ir::build::{LoopEntry, Options};
use davit_ir::op::Reason;
use davit_testkit::{BASELINE, OPTIMIZING, Program};

use crate::support::{assert_counts, built, count, loop_count, returned};

/// `for (i = 0; i < limit; i++) sum += i`, where `limit` is an instruction.
fn sum_up_to(limit: &str) -> Program {
    let code = format!(
        "iconst_0, istore_1, iconst_0, istore_2
         head: iload_2, {limit}, if_icmpge done
         iload_1, iload_2, iadd, istore_1, iinc 2 1, goto head
         done: iload_1, ireturn"
    );
    Program::new("(I)I", &code)
}

#[test]
fn a_merge_has_parameters_only_for_live_values_that_differ() {
    let code = "iload_0, ifeq other, iconst_1, istore_1, iconst_5, istore_2, iconst_3, istore_3, goto join
                other: iconst_2, istore_1, iconst_5, istore_2, iconst_4, istore_3
                join: iload_1, iload_2, iadd, ireturn";
    let graph = built(&Program::new("(I)I", code));
    assert_eq!(returned(&graph), "Add(phi, Int(5))");
    assert_eq!(graph.blocks.values().skip(1).map(|block| block.params.len()).sum::<usize>(), 1);
}

#[test]
fn a_null_that_is_kept_and_then_tested_takes_no_second_branch() {
    let code = "iload_0, ifeq none, new Point, goto join
                none: aconst_null
                join: astore_1, aload_1, ifnull absent, iconst_1, ireturn
                absent: iconst_0, ireturn";
    assert_counts(&built(&Program::new("(I)I", code)), &[("Branch", 1)]);
}

#[test]
fn a_loop_polls_in_its_header() {
    let graph = built(&sum_up_to("iload_0"));
    assert_eq!((loop_count(&graph), count(&graph, "Poll")), (1, 1));
}

#[test]
fn a_loop_of_up_to_four_iterations_is_unrolled_in_full() {
    assert_eq!(returned(&built(&sum_up_to("iconst_4"))), "Int(6)");
    assert_eq!(loop_count(&built(&sum_up_to("iconst_5"))), 1);
    assert_eq!(loop_count(&built(&sum_up_to("iconst_4").with(BASELINE))), 1);
}

#[test]
fn a_loop_with_two_entries_becomes_reducible() {
    let code = "iload_0, ifeq second
                first: iinc 1 1
                second: iinc 1 2, iload_1, iload_0, if_icmplt first
                iload_1, ireturn";
    // The validator rejects an irreducible graph.
    assert_ne!(loop_count(&built(&Program::new("(II)I", code))), 0);
}

#[test]
fn on_stack_replacement_reads_only_the_live_locals() {
    let graph = built(
        &sum_up_to("bipush 100").with(Options { loop_entry: Some(LoopEntry { bci: 4, monitors: 0 }), ..OPTIMIZING }),
    );
    assert_counts(&graph, &[("FrameSlot(0)", 0), ("FrameSlot(1)", 1), ("FrameSlot(2)", 1)]);
}

#[test]
fn a_switch_has_one_edge_for_each_target_and_folds_on_a_constant() {
    let cases = "lookupswitch other 1=odd 2=even 3=odd
                 odd: iconst_1, ireturn, even: iconst_2, ireturn, other: iconst_0, ireturn";
    let graph = built(&Program::new("(I)I", &format!("iload_0, {cases}")));
    assert_counts(&graph, &[("[(1, 1), (2, 2), (3, 1)]", 1), ("Return", 3)]);
    assert_eq!(returned(&built(&Program::new("()I", &format!("iconst_2, {cases}")))), "Int(2)");
}

#[test]
fn each_check_is_made_once() {
    let graph = built(&Program::new("([II)I", "aload_0, iload_1, iaload, aload_0, iload_1, iaload, idiv, ireturn"));
    assert_counts(&graph, &[("Throw(NullPointer)", 1), ("Throw(IndexOutOfBounds)", 1), ("Throw(DivisionByZero)", 1)]);
}

#[test]
fn a_masked_index_needs_no_check_if_the_mask_fits() {
    let checks = |mask| {
        let code = format!("bipush 8, newarray int, iload_0, bipush {mask}, iand, iaload, ireturn");
        count(&built(&Program::new("(I)I", &code)), "IndexOutOfBounds")
    };
    assert_eq!([checks(7), checks(8)], [0, 1]);
}

fn never_taken_branch() -> Program {
    Program::new("(I)I", "iload_0, ifeq rare @taken=0 @not_taken=100, iconst_1, ireturn, rare: iconst_2, ireturn")
}

#[test]
fn a_path_never_taken_becomes_a_guard() {
    let graph = built(&never_taken_branch());
    assert_counts(&graph, &[("Guard !Equal(v0, Int(0)) else Deoptimize(Unreached)", 1), ("Branch", 0)]);
    assert_eq!(returned(&graph), "Int(1)");
}

#[test]
fn a_speculation_that_keeps_failing_is_not_made() {
    let mut program = never_taken_branch();
    program.env.failing.push(Reason::Unreached);
    assert_counts(&built(&program), &[("Guard", 0), ("Return", 2)]);
}

#[test]
fn the_baseline_tier_counts_both_edges_and_prunes_neither() {
    assert_counts(&built(&never_taken_branch().with(BASELINE)), &[("Guard", 0), ("Count", 2), ("Return", 2)]);
}

#[test]
fn an_unresolved_instruction_deoptimizes_until_that_keeps_happening() {
    let mut program = Program::new("()I", "getstatic Missing.value I, ireturn");
    assert_counts(&built(&program), &[("Deoptimize(Unresolved)", 1), ("Return", 0)]);
    program.env.failing.push(Reason::Unresolved);
    assert_eq!(returned(&built(&program)), "Call(Site(site0))");
}

#[test]
fn the_runtime_allocates_for_a_class_that_is_not_initialized() {
    let mut program = Program::new("()LPoint;", "new Point, areturn");
    assert_eq!(returned(&built(&program)), "New()");
    program.env.uninitialized.push("Point");
    assert_eq!(returned(&built(&program)), "Call(Site(site0))");
}

#[test]
fn a_handler_is_compiled_only_once_something_has_thrown() {
    let divide = |note| {
        let code = format!(
            "from: iload_0, iload_1, idiv {note}, to: ireturn, caught: pop, iconst_m1, ireturn, .catch from to caught"
        );
        built(&Program::new("(II)I", &code))
    };
    assert_counts(&divide(""), &[("Deoptimize(Exception)", 1), ("Raise", 0), ("Return", 1)]);
    assert_eq!(returned(&divide("@threw")), "Div(a, b) or Int(-1)");
}

#[test]
fn a_nested_lock_of_the_same_object_is_elided() {
    let code = "aload_0, monitorenter, aload_0, monitorenter, aload_0, monitorexit, aload_0, monitorexit, return";
    assert_counts(&built(&Program::new("(LPoint;)V", code)), &[("Lock", 1), ("Unlock", 1)]);
}

#[test]
fn a_return_with_a_lock_held_is_left_to_the_interpreter() {
    let graph = built(&Program::new("(LPoint;)V", "aload_0, monitorenter, return"));
    assert_counts(&graph, &[("Deoptimize(UnstructuredLocking)", 1), ("Return", 0)]);
}

#[test]
fn volatile_and_final_fields_get_their_fences() {
    let graph = |code| built(&Program::new("(LPoint;)V", code));
    assert_counts(&graph("aload_0, getfield Point.flag I, pop, return"), &[("Fence(Acquire)", 1)]);
    assert_counts(&graph("aload_0, iconst_1, putfield Point.flag I, return"), &[("Atomic(Exchange", 1), ("Store", 0)]);
    assert_counts(&graph("aload_0, aload_0, putfield Point.origin LPoint;, return"), &[("Fence(StoreStore)", 1)]);
    assert_counts(&graph("aload_0, aload_0, putfield Point.next LPoint;, return"), &[("Fence", 0)]);
}
