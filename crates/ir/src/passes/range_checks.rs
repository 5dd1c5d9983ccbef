//! Loop predication: replaces a check on a value that moves in step with a counted loop by checks of its first and last
//! values.
//!
//! Those are made in 64 bits, and only for values that cannot wrap there. A loop whose checks have all gone is bounded
//! by an array's length, and most arrays are short, so if it is small and calls nothing it may lose its poll too.

use super::Context;
use super::loops::{Bound, Counted, EntryState, LoopContext, for_each_loop};
use crate::edit::range_of;
use crate::op::{Binary, Condition, Op, Reason, Relation, Type, Unary};
use crate::{Graph, Terminator, Value};

/// The checks before a loop cost about as much as those of this many iterations.
const MIN_TRIP_COUNT: f32 = 3.5;
const MAX_DEPTH: u32 = 5;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    let has_exposed_exits = for_each_loop(graph, context, |cx| cx.shape.is_innermost && cx.expose_exit());
    let has_predicated = for_each_loop(graph, context, predicate);
    has_exposed_exits || has_predicated
}

impl LoopContext<'_> {
    /// A bound on the magnitude of the exact result of `value` in any iteration, if that is a linear function of the
    /// number of iterations and no step of it can leave 64 bits.
    fn linear_bound(&self, value: Value, counted: &Counted, depth: u32) -> Option<i64> {
        let node = &self.edit.graph[value];
        if node.ty != Type::Int || depth > MAX_DEPTH {
            return None;
        }
        let magnitude = |value| {
            let (low, high) = range_of(self.edit.graph, value).into_inner();
            low.abs().max(high.abs())
        };
        let arg = |index: usize| self.linear_bound(node.args[index], counted, depth + 1);
        match node.op {
            _ if self.is_invariant(value) => Some(magnitude(value)),
            // The loop's test keeps it from wrapping.
            Op::Parameter if value == counted.counter && counted.test_offset == 0 => Some(1 << 31),
            Op::Parameter => {
                let max_trip_count = (1 << 32) / counted.step.abs();
                Some(self.step_of(value)?.abs() * max_trip_count + magnitude(self.initial(value)))
            }
            Op::Binary(Binary::Add | Binary::Sub) => arg(0)?.checked_add(arg(1)?),
            Op::Binary(Binary::Mul) if node.args.iter().any(|&factor| self.is_invariant(factor)) => {
                arg(0)?.checked_mul(arg(1)?)
            }
            Op::Binary(Binary::Shl) => {
                let (_, count) = self.edit.as_binary_with_constant(Binary::Shl, value)?;
                arg(0)?.checked_mul(1 << count)
            }
            _ => None,
        }
    }

    /// The exact result of a linear value after this many iterations.
    fn value_after(&mut self, value: Value, iterations: Value) -> Value {
        let (op, args) = (self.edit.graph[value].op, self.edit.graph[value].args.clone());
        match op {
            _ if self.is_invariant(value) && self.edit.graph[value].ty == Type::Long => value,
            _ if self.is_invariant(value) => self.widen(value),
            Op::Unary(Unary::Convert) => self.value_after(args[0], iterations),
            _ if let Some((shifted, count)) = self.edit.as_binary_with_constant(Binary::Shl, value) => {
                let shifted = self.value_after(shifted, iterations);
                self.edit.binary_with(Binary::Shl, shifted, count)
            }
            Op::Binary(op) => {
                let [left, right] = [0, 1].map(|index| self.value_after(args[index], iterations));
                self.edit.binary(op, left, right)
            }
            _ => {
                let (step, first) =
                    (self.step_of(value).expect("the value is linear"), self.widen(self.initial(value)));
                let travelled = self.edit.binary_with(Binary::Mul, iterations, step);
                self.edit.binary(Binary::Add, first, travelled)
            }
        }
    }

    /// Whether a `Long` is the counter, perhaps scaled a little, as an offset into a memory segment is.
    fn is_wide_offset(&self, value: Value, counted: &Counted) -> bool {
        let scaled = self.edit.as_binary_with_constant(Binary::Shl, value).filter(|&(_, count)| count < 16);
        let node = &self.edit.graph[scaled.map_or(value, |scaled| scaled.0)];
        (node.op, node.ty) == (Op::Unary(Unary::Convert), Type::Long)
            && node.args[0] == counted.counter
            && counted.test_offset == 0
    }

    fn can_predicate(&self, guard: Value, counted: &Counted) -> bool {
        let node = &self.edit.graph[guard];
        let (Op::Guard(..), Some(Condition { test, args })) = (node.op, node.condition()) else {
            return false;
        };
        let is_monotonic = match test.relation {
            Relation::Below => !test.negated && self.is_invariant(args[1]),
            relation => relation == Relation::Less,
        };
        // A check that only some iterations make may well be what keeps the others in bounds.
        let is_usual =
            self.runs_every_iteration(node.block) || test.relation == Relation::Below && args[0] == counted.counter;
        is_monotonic
            && is_usual
            && node.block != self.shape.header
            && (args.iter().all(|&arg| self.linear_bound(arg, counted, 0).is_some())
                || test.relation == Relation::Below && self.is_wide_offset(args[0], counted))
    }

    fn guard_fits_int(&mut self, entry: &EntryState, exact: Value) {
        let low_half = self.edit.unary(Unary::Convert, Type::Int, exact);
        let wrapped = self.widen(low_half);
        self.guard_entry(entry, Condition::new(Relation::Equal, wrapped, exact));
    }

    fn guard_after(
        &mut self,
        entry: &EntryState,
        Condition { test, args }: Condition,
        iterations: Value,
        counted: &Counted,
    ) {
        let exact = args.map(|arg| self.value_after(arg, iterations));
        if test.relation == Relation::Below && *range_of(self.edit.graph, args[1]).start() < 0 {
            let is_negative = self.edit.compared_with(Relation::Less, args[1], 0);
            self.guard_entry(entry, !is_negative);
        }
        for (arg, exact) in args.into_iter().zip(exact) {
            let is_tested = self.split(arg) == (counted.counter, counted.test_offset) && counted.test_offset == 0;
            if test.relation == Relation::Less && !is_tested {
                self.guard_fits_int(entry, exact);
            }
        }
        self.guard_entry(entry, Condition { test, args: exact });
    }

    /// Makes sure that the counter reaches its limit without wrapping around.
    pub(super) fn guard_termination(&mut self, entry: &EntryState, counted: &Counted) {
        if counted.bound == Bound::Exact {
            let distance = self.distance(counted);
            let is_past = self.edit.compared_with(Relation::Less, distance, 0);
            self.guard_entry(entry, !is_past);
            let Terminator::Branch(differs, [yes, _]) = &mut self.edit.graph[self.shape.header].terminator else {
                return;
            };
            let tested = differs.args[usize::from(differs.args[0] == counted.limit)];
            let [low, high] = if counted.step > 0 { [tested, counted.limit] } else { [counted.limit, tested] };
            *differs = Condition::new(Relation::Less, low, high).negated_if(*yes != counted.body);
        } else if !self.cannot_wrap(counted) {
            let (limit, overshoot) =
                (self.widen(counted.limit), counted.step.abs() - i64::from(counted.bound == Bound::Exclusive));
            let furthest = self.edit.binary_with(Binary::Add, limit, overshoot * counted.step.signum());
            self.guard_fits_int(entry, furthest);
        }
    }
}

fn predicate(cx: &mut LoopContext) -> bool {
    let Some(counted) = cx.counted() else { return false };
    let Some(entry) = cx.entry_state(Reason::HoistedRange) else { return false };
    let guards: Vec<_> = cx.nodes().filter(|&value| cx.can_predicate(value, &counted)).collect();
    if guards.is_empty() || !cx.shape.is_innermost || cx.average_trip_count() < MIN_TRIP_COUNT {
        return false;
    }
    cx.edit.position = entry.position;
    cx.guard_termination(&entry, &counted);

    let (preheader, distance) = (cx.shape.preheader, cx.distance(&counted));
    let frequency = cx.edit.graph[preheader].frequency;
    let [checks, skip, joined] = [0.9, 0.1, 1.0].map(|share| cx.add_block(preheader, frequency * share));
    cx.edit.block = checks;
    let (first, rest) = (cx.edit.graph.integer(Type::Long, 0), cx.edit.binary_with(Binary::Add, distance, -1));
    let last = cx.edit.binary_with(Binary::Div, rest, counted.step.abs());
    let mut is_bounded = false;
    for &guard in &guards {
        let condition = cx.edit.graph[guard].condition().expect("a guard has a condition");
        for iterations in [first, last] {
            cx.guard_after(&entry, condition, iterations, &counted);
        }
        let is_index = condition.test.relation == Relation::Below && cx.edit.graph[condition.args[1]].ty == Type::Int;
        is_bounded |= is_index || cx.edit.graph[condition.args[1]].op == Op::Length;
        let block = cx.edit.graph[guard].block;
        cx.edit.graph[block].nodes.retain(|&value| value != guard);
    }
    if is_bounded && cx.has_bounded_iteration_cost() {
        cx.drop_poll_if_likely_short(&counted, distance);
    }
    let graph = &mut *cx.edit.graph;
    let is_entered = Terminator::Branch(Condition::new(Relation::Less, first, distance), [checks, skip]);
    graph[joined].terminator = std::mem::replace(&mut graph[preheader].terminator, is_entered);
    for block in [checks, skip] {
        graph[block].terminator = Terminator::Jump(joined, Default::default());
    }
    true
}
