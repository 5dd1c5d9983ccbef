//! The `memory` pass: redundant loads and dead stores.

use davit_testkit::Program;

use crate::support::{around, assert_pass, returned};

/// Reads `a.x`, runs `between` with the parameters `Point a, Point b, int[] c`, and reads `a.x` again.
#[track_caller]
fn assert_loads_around(between: &str, loads_left: usize) {
    let code = format!("aload_0, getfield Point.x I, {between}, aload_0, getfield Point.x I, iadd, ireturn");
    assert_pass(&Program::new("(LPoint;LPoint;[I)I", &code), "memory", "Load Int Field { id: field1,", [2, loads_left]);
}

#[test]
fn a_load_is_reused_across_what_cannot_change_it() {
    assert_loads_around("nop", 1);
    assert_loads_around("aload_1, iconst_1, putfield Point.y I", 1);
    assert_loads_around("aload_2, iconst_0, iconst_1, iastore", 1);
}

#[test]
fn a_load_is_repeated_after_what_may_change_it() {
    assert_loads_around("aload_1, iconst_1, putfield Point.x I", 2);
    assert_loads_around("invokestatic Point.opaque ()V", 2);
    assert_loads_around("aload_1, getfield Point.flag I, pop", 2);
    assert_loads_around("aload_1, monitorenter, aload_1, monitorexit", 2);
    assert_loads_around("aload_1, ifnull join, invokestatic Point.opaque ()V, join: nop", 2);
}

#[test]
fn a_stored_value_is_forwarded_as_it_would_read_back() {
    let forwarded = |descriptor, store, load| {
        let code = format!("aload_0, iconst_0, iload_1, {store}, aload_0, iconst_0, {load}, ireturn");
        returned(&around(&Program::new(descriptor, &code), "memory")[1])
    };
    assert_eq!(forwarded("([II)I", "iastore", "iaload"), "b");
    assert_eq!(forwarded("([SI)I", "sastore", "saload"), "Narrow(Short)(b)");
}

#[test]
fn elements_are_apart_only_if_their_indices_must_differ() {
    let program = |other_index| {
        let code = format!(
            "aload_0, iload_1, iconst_5, iastore, aload_0, {other_index}, iconst_0, iastore
                            aload_0, iload_1, iaload, ireturn"
        );
        Program::new("([III)I", &code)
    };
    assert_pass(&program("iload_1, iconst_1, iadd"), "memory", "Load", [1, 0]);
    assert_pass(&program("iload_2"), "memory", "Load", [1, 1]);
}

#[test]
fn a_store_is_dead_only_if_nothing_can_see_it() {
    let program = |between| {
        let code =
            format!("aload_0, iconst_1, putfield Point.x I, {between}, aload_0, iconst_2, putfield Point.x I, return");
        Program::new("(LPoint;I)V", &code)
    };
    assert_pass(&program("nop"), "memory", "Store", [2, 1]);
    assert_pass(&program("invokestatic Point.opaque ()V"), "memory", "Store", [2, 2]);
    // The division may throw, and then the first value stays.
    assert_pass(&program("iconst_1, iload_1, idiv, pop"), "memory", "Store", [2, 2]);
}

#[test]
fn a_field_that_a_loop_writes_is_read_in_each_iteration() {
    let code = "aload_0, iconst_0, putfield Point.x I
                head: aload_0, getfield Point.x I, dup, iload_1, if_icmpge done
                iconst_1, iadd, aload_0, swap, putfield Point.x I, goto head
                done: ireturn";
    assert_pass(&Program::new("(LPoint;I)I", code), "memory", "Load", [1, 1]);
}
