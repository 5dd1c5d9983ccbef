//! The passes over loops.

use davit_ir::op::Reason;
use davit_testkit::Program;

use crate::support::{around, assert_counts, assert_pass, assert_pass_in_loops, loop_count};

const CALL: &str = "invokestatic Point.opaque ()V";
/// `sum = sum * 31 + values[i]`
const HASH_ELEMENT: &str = "iload 5, bipush 31, imul, aload_0, iload 4, iaload, iadd, istore 5";
/// `sum += values[i]`
const ADD_ELEMENT: &str = "iload 5, aload_0, iload 4, iaload, iadd, istore 5";
/// `sum ^= i`
const MIX_COUNTER: &str = "iload 5, iload 4, ixor, istore 5";
/// `sum += point.x`
const ADD_FIELD: &str = "iload 5, aload_2, getfield Point.x I, iadd, istore 5";

/// `for (i = start; i < count; i++) body`, and then `return sum`.
///
/// The parameters are `int[] values, int count, Point point, float[] floats`. `i` is local 4 and `sum` is local 5.
struct Loop<'a> {
    start: &'a str,
    /// The branch that leaves the loop.
    exit: &'a str,
    /// The iterations for each call, by the profile.
    trip_count: u32,
    body: &'a str,
}

const LOOP: Loop = Loop { start: "iconst_0", exit: "if_icmpge", trip_count: 1000, body: MIX_COUNTER };

impl Loop<'_> {
    fn program(&self) -> Program {
        let Self { start, exit, trip_count, body } = self;
        let code = format!(
            "{start}, istore 4, iconst_0, istore 5
             head: iload 4, iload_1, {exit} done @taken=100 @not_taken={}
             {body}, iinc 4 1, goto head
             done: iload 5, ireturn",
            100 * trip_count
        );
        Program::new("([IILPoint;[F)I", &code)
    }
}

fn around_body(body: &str) -> Program {
    Loop { body, ..LOOP }.program()
}

#[test]
fn a_counter_is_not_negative_if_it_starts_so_and_cannot_wrap() {
    assert_pass(&LOOP.program(), "counters", ">= 0", [0, 1]);
    assert_pass(&Loop { start: "iconst_m1", ..LOOP }.program(), "counters", ">= 0", [0, 0]);
    // With `i <= count`, the counter wraps if `count` is the largest `int`.
    assert_pass(&Loop { exit: "if_icmpgt", ..LOOP }.program(), "counters", ">= 0", [0, 0]);
}

#[test]
fn an_invariant_load_is_hoisted_with_its_null_check() {
    let program = around_body(ADD_FIELD);
    assert_pass_in_loops(&program, "hoist", "Load", [1, 0]);
    assert_pass(&program, "hoist", "Deoptimize(HoistedCheck)", [0, 1]);
}

#[test]
fn a_load_stays_in_a_loop_that_may_write_its_field() {
    for write in [CALL, "aload_2, getfield Point.next LPoint;, iload 4, putfield Point.x I"] {
        assert_pass_in_loops(&around_body(&format!("{ADD_FIELD}, {write}")), "hoist", "Load Int", [1, 1]);
    }
}

#[test]
fn a_load_stays_behind_a_check_that_cannot_move() {
    let mut program = around_body(ADD_FIELD);
    program.env.failing.push(Reason::HoistedCheck);
    assert_pass_in_loops(&program, "hoist", "Load", [1, 1]);
}

#[test]
fn a_division_stays_behind_the_branch_that_protects_it() {
    let program = around_body("iload_1, ifeq skip, iload 5, bipush 100, iload_1, idiv, iadd, istore 5, skip: nop");
    assert_pass_in_loops(&program, "hoist", "Div", [1, 1]);
}

#[test]
fn a_linear_index_is_checked_before_the_loop() {
    let program = around_body(HASH_ELEMENT);
    assert_pass_in_loops(&program, "range-checks", "Guard", [1, 0]);
    assert_pass(&program, "range-checks", "Deoptimize(HoistedRange)", [0, 2]);
}

#[test]
fn a_range_check_stays_if_it_is_not_linear_or_not_worth_moving() {
    let squared = around_body("iload 5, aload_0, iload 4, iload 4, imul, iaload, iadd, istore 5");
    let short = Loop { body: HASH_ELEMENT, trip_count: 2, ..LOOP }.program();
    let mut failing = around_body(HASH_ELEMENT);
    failing.env.failing.push(Reason::HoistedRange);
    for program in [squared, short, failing] {
        assert_pass_in_loops(&program, "range-checks", "Guard Below", [1, 1]);
    }
}

/// The number of loops before the pass and after it.
fn loops_around(program: &Program, pass: &str) -> [usize; 2] {
    around(program, pass).map(|graph| loop_count(&graph))
}

#[test]
fn a_long_counted_loop_polls_once_for_each_strip() {
    assert_eq!(loops_around(&LOOP.program(), "polls"), [1, 2]);
    assert_pass(&LOOP.program(), "polls", "Poll", [1, 1]);
}

#[test]
fn a_loop_with_a_small_bound_does_not_poll() {
    let program = Loop { start: "iload_1, sipush 255, iand, istore_1, iconst_0", ..LOOP }.program();
    assert_pass(&program, "polls", "Poll", [1, 0]);
}

#[test]
fn a_loop_that_calls_or_may_never_end_polls_in_each_iteration() {
    let mut may_wrap = Loop { exit: "if_icmpgt", ..LOOP }.program();
    assert_eq!(loops_around(&may_wrap, "polls"), [1, 2]);
    may_wrap.env.failing.push(Reason::HoistedRange);
    for program in [around_body(CALL), may_wrap] {
        assert_eq!(loops_around(&program, "polls"), [1, 1]);
        assert_pass_in_loops(&program, "polls", "Poll", [1, 1]);
    }
}

#[test]
fn an_integer_sum_is_vectorized() {
    let [before, after] = around(&around_body(ADD_ELEMENT), "vectorize");
    assert_eq!([loop_count(&before), loop_count(&after)], [1, 2]);
    assert_counts(&after, &[("Vector(Int) = Load", 2), ("Extract(0)", 1)]);
}

#[test]
fn a_sum_that_only_some_iterations_add_to_is_vectorized() {
    let body = "aload_0, iload 4, iaload, ifle next @taken=99000 @not_taken=1000, iinc 5 1\n next: nop";
    assert_counts(&around(&around_body(body), "vectorize")[1], &[("Compare(Less)", 2), ("Blend", 2)]);
}

#[test]
fn a_store_that_only_some_iterations_make_is_not_vectorized() {
    let body = "aload_0, iload 4, iaload, ifge next @taken=50000 @not_taken=50000, aload_0, iload 4, iconst_0, iastore
                next: nop";
    assert_eq!(loops_around(&around_body(body), "vectorize"), [1, 1]);
}

#[test]
fn a_loop_whose_iterations_depend_on_their_order_is_not_vectorized() {
    assert_eq!(loops_around(&around_body(HASH_ELEMENT), "vectorize"), [1, 1]);
    let float_sum = Loop {
        start: "fconst_0, fstore 6, iconst_0",
        body: "fload 6, aload_3, iload 4, faload, fadd, fstore 6, aload_3, iload 4, fload 6, fastore",
        ..LOOP
    };
    assert_eq!(loops_around(&float_sum.program(), "vectorize"), [1, 1]);
}

#[test]
fn a_store_just_ahead_of_a_load_skips_the_vector_loop() {
    let copy_ahead = |distance| {
        let body = format!("aload_0, iload 4, bipush {distance}, iadd, aload_0, iload 4, iaload, iastore");
        let [_, after] = around(&around_body(&body), "vectorize");
        after
    };
    // No counter is below the least `int`.
    let is_skipped = |distance| {
        copy_ahead(distance)
            .to_string()
            .lines()
            .any(|line| line.contains("Branch Less") && line.contains("Int(-2147483648))"))
    };
    assert_eq!([is_skipped(7), is_skipped(8)], [true, false]);
    assert_counts(&copy_ahead(8), &[("Vector(Int) = Load", 2)]);
}

#[test]
fn a_small_loop_is_unrolled_four_times_and_keeps_a_post_loop() {
    let program = around_body(HASH_ELEMENT);
    assert_eq!(loops_around(&program, "unroll"), [1, 2]);
    assert_pass(&program, "unroll", "Load", [1, 5]);
}

#[test]
fn a_loop_that_is_short_or_has_a_safepoint_or_a_second_exit_is_not_unrolled() {
    let short = Loop { body: HASH_ELEMENT, trip_count: 8, ..LOOP }.program();
    let calling = around_body(&format!("{HASH_ELEMENT}, {CALL}"));
    let leaving = around_body(&format!("{HASH_ELEMENT}, iload 5, ifeq done @taken=1 @not_taken=100000"));
    for program in [short, calling, leaving] {
        assert_pass(&program, "unroll", "Load", [1, 1]);
    }
}
