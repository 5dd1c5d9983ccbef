//! The `escape` pass: scalar replacement, and allocation only where an object escapes.

use davit_ir::Graph;
use davit_ir::op::Op;
use davit_ir::state::Place;
use davit_testkit::Program;

use crate::support::{around, assert_counts, assert_pass, assert_pass_in_loops, returned};

/// Makes a `Point` in local 2 whose `x` is the first of two `int` parameters, runs `code`, and returns that `x`.
fn with_point(code: &str) -> Program {
    let code = format!(
        "new Point, astore_2, aload_2, iload_0, putfield Point.x I, {code}, aload_2, getfield Point.x I, ireturn"
    );
    Program::new("(II)I", &code)
}

#[test]
fn a_local_object_becomes_its_fields_and_loses_its_lock() {
    let [before, after] = around(&with_point("aload_2, monitorenter, aload_2, monitorexit"), "escape");
    assert_counts(&before, &[("New", 1), ("Lock", 1)]);
    assert_counts(&after, &[("New", 0), ("Lock", 0), ("Unlock", 0), ("Store", 0)]);
    assert_eq!(returned(&after), "a");
}

#[test]
fn an_object_that_escapes_is_allocated() {
    assert_pass(&with_point("aload_2, putstatic Point.escaped LPoint;"), "escape", "New", [1, 1]);
}

#[test]
fn an_object_is_allocated_only_on_the_path_where_it_escapes() {
    let program =
        with_point("iload_1, ifeq stays, aload_2, putstatic Point.escaped LPoint;, iconst_0, ireturn, stays: nop");
    let allocates_at_once = |graph: &Graph| graph[Graph::ENTRY].nodes.iter().any(|&value| graph[value].op.allocates());
    let [before, after] = around(&program, "escape");
    assert!(allocates_at_once(&before) && !allocates_at_once(&after), "{after}");
    assert_counts(&after, &[("New", 1), ("Fence(StoreStore)", 1)]);
}

#[test]
fn an_allocation_does_not_move_out_of_its_handlers_range() {
    let code = "from: new Point, astore_1, to: iload_0, ifeq done, aload_1, putstatic Point.escaped LPoint;
                done: return, caught: return, .catch from to caught";
    let [_, after] = around(&Program::new("(I)V", code), "escape");
    assert!(after[Graph::ENTRY].nodes.iter().any(|&value| after[value].op.allocates()), "{after}");
}

#[test]
fn a_field_that_differs_between_paths_becomes_a_parameter() {
    let [_, after] =
        around(&with_point("iload_1, ifeq join, aload_2, iconst_5, putfield Point.x I, join: nop"), "escape");
    assert_counts(&after, &[("New", 0), ("Load", 0)]);
    assert_eq!(returned(&after), "phi");
}

#[test]
fn arrays_of_one_length_stay_virtual_where_they_meet() {
    for (length, arrays) in [(2, 0), (3, 2)] {
        let code = format!(
            "iload_0, ifeq other, iconst_2, newarray int, dup, iconst_0, iload_0, iastore, goto join
             other: iconst_{length}, newarray int
             join: iconst_0, iaload, ireturn"
        );
        assert_pass(&Program::new("(I)I", &code), "escape", "NewArray", [2, arrays]);
    }
}

#[test]
fn an_object_that_each_iteration_replaces_stays_virtual() {
    let program = with_point(
        "head: iload_1, ifle done
         new Point, dup, aload_2, getfield Point.x I, iconst_3, imul, putfield Point.x I, astore_2
         iinc 1 -1, goto head
         done: nop",
    );
    assert_pass_in_loops(&program, "escape", "New", [1, 0]);
    assert_pass(&program, "escape", "New", [2, 0]);
}

#[test]
fn a_frame_state_describes_a_virtual_object() {
    let program = with_point("iload_1, ifeq rare @taken=0 @not_taken=100, goto join, rare: iinc 0 1, join: nop");
    let [_, after] = around(&program, "escape");
    let guard = &after[after[Graph::ENTRY].nodes[0]];
    let entries = &guard.state.as_ref().expect("the guard deoptimizes").entries;
    assert!(entries.iter().any(|&(_, value)| after[value].op == Op::Virtual(0)), "{after}");
    let fields: Vec<_> =
        entries.iter().filter(|entry| matches!(entry.0, Place::Field { object: 0, offset: 12, .. })).collect();
    assert_eq!(fields.iter().map(|entry| entry.1).collect::<Vec<_>>(), [after[Graph::ENTRY].params[0]]);
}

#[test]
fn an_array_is_replaced_only_if_it_is_short_and_its_indices_are_constant() {
    let program = |length, index| {
        let code = format!("bipush {length}, newarray int, dup, iconst_1, iload_0, iastore, {index}, iaload, ireturn");
        Program::new("(I)I", &code)
    };
    assert_pass(&program(16, "iconst_1"), "escape", "NewArray", [1, 0]);
    assert_pass(&program(17, "iconst_1"), "escape", "NewArray", [1, 1]);
    assert_pass(&program(16, "iload_0"), "escape", "NewArray", [1, 1]);
}

#[test]
fn two_boxes_are_allocated_to_be_compared_since_they_may_be_cached() {
    let boxed = "invokestatic java/lang/Integer.valueOf (I)Ljava/lang/Integer;";
    let code =
        format!("iload_0, {boxed}, iload_1, {boxed}, if_acmpeq same, iconst_0, ireturn, same: iconst_1, ireturn");
    let [_, after] = around(&Program::new("(II)Z", &code), "escape");
    assert_counts(&after, &[("Box", 2), ("Return", 2)]);
}
