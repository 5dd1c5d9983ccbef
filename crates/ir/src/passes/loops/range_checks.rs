//! Replaces a check on a value that moves in step with a counted loop by checks of its first and last values.
//!
//! Those are made in 64 bits, and only for values that cannot wrap there. A loop whose checks have all gone is bounded
//! by an array's length, as an array copy is, so if it is small and calls nothing it loses its poll too.

use super::counted::{Bound, Counted};
use super::{Entry, Site, for_each_loop};
use crate::edit::range_of;
use crate::op::{Binary, Condition, Op, Reason, Relation, Type, Unary};
use crate::passes::Context;
use crate::{Graph, Terminator, Value};

/// The checks before a loop cost about as much as those of this many turns.
const LEAST_TURNS: f32 = 3.5;
const MAX_DEPTH: u32 = 5;

pub(in crate::passes) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, |site| site.shape.is_innermost.then(|| site.expose_exit())?)
        | for_each_loop(graph, context, predicate)
}

impl Site<'_> {
    /// A bound on the magnitude of the exact result of `value` in any turn, if that is a linear function of the number
    /// of turns and no step of it can leave 64 bits.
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
            Op::Parameter if value == counted.counter && counted.lead == 0 => Some(1 << 31),
            Op::Parameter => {
                let most_turns = (1 << 32) / counted.step.abs();
                Some(self.step_of(value)?.abs() * most_turns + magnitude(self.initial(value)))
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

    /// The exact result of a linear value after this many turns.
    fn after(&mut self, value: Value, turns: Value) -> Value {
        let (op, args) = (self.edit.graph[value].op, self.edit.graph[value].args.clone());
        match op {
            _ if self.is_invariant(value) && self.edit.graph[value].ty == Type::Long => value,
            _ if self.is_invariant(value) => self.widen(value),
            Op::Unary(Unary::Convert) => self.after(args[0], turns),
            _ if let Some((shifted, count)) = self.edit.as_binary_with_constant(Binary::Shl, value) => {
                let shifted = self.after(shifted, turns);
                self.edit.binary_with(Binary::Shl, shifted, count)
            }
            Op::Binary(op) => {
                let [left, right] = [0, 1].map(|index| self.after(args[index], turns));
                self.edit.binary(op, left, right)
            }
            _ => {
                let (step, first) =
                    (self.step_of(value).expect("the value is linear"), self.widen(self.initial(value)));
                let travelled = self.edit.binary_with(Binary::Mul, turns, step);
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
            && counted.lead == 0
    }

    fn is_predictable(&self, guard: Value, counted: &Counted) -> bool {
        let node = &self.edit.graph[guard];
        let Some(Condition { test, args }) = node.condition().filter(|_| matches!(node.op, Op::Guard(..))) else {
            return false;
        };
        let is_monotonic = match test.relation {
            Relation::Below => !test.negated && self.is_invariant(args[1]),
            relation => relation == Relation::Less,
        };
        // A check that only some turns make may well be what keeps the others in bounds.
        let is_usual =
            self.runs_every_turn(node.block) || test.relation == Relation::Below && args[0] == counted.counter;
        is_monotonic
            && is_usual
            && node.block != self.shape.header
            && (args.iter().all(|&arg| self.linear_bound(arg, counted, 0).is_some())
                || test.relation == Relation::Below && self.is_wide_offset(args[0], counted))
    }

    fn require_int(&mut self, entry: &Entry, exact: Value) {
        let low_half = self.edit.unary(Unary::Convert, Type::Int, exact);
        let wrapped = self.widen(low_half);
        self.require(entry, Condition::new(Relation::Equal, wrapped, exact));
    }

    fn require_after(&mut self, entry: &Entry, Condition { test, args }: Condition, turns: Value, counted: &Counted) {
        let exact = args.map(|arg| self.after(arg, turns));
        if test.relation == Relation::Below && *range_of(self.edit.graph, args[1]).start() < 0 {
            let is_negative = self.edit.compared_with(Relation::Less, args[1], 0);
            self.require(entry, !is_negative);
        }
        for (arg, exact) in args.into_iter().zip(exact) {
            let is_tested = self.split(arg) == (counted.counter, counted.lead) && counted.lead == 0;
            if test.relation == Relation::Less && !is_tested {
                self.require_int(entry, exact);
            }
        }
        self.require(entry, Condition { test, args: exact });
    }

    /// Makes sure that the counter reaches its limit without wrapping around.
    fn require_end(&mut self, entry: &Entry, counted: &Counted) {
        if counted.bound == Bound::Exact {
            let distance = self.distance(counted);
            let is_past = self.edit.compared_with(Relation::Less, distance, 0);
            self.require(entry, !is_past);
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
            self.require_int(entry, furthest);
        }
    }
}

fn predicate(site: &mut Site) -> Option<()> {
    let (counted, entry) = (site.counted()?, site.entry(Reason::HoistedRange)?);
    let guards: Vec<_> = site.nodes().filter(|&value| site.is_predictable(value, &counted)).collect();
    (!guards.is_empty() && site.shape.is_innermost && site.usual_turns() >= LEAST_TURNS).then_some(())?;
    site.edit.position = entry.position;
    site.require_end(&entry, &counted);

    let (preheader, distance) = (site.shape.preheader, site.distance(&counted));
    let frequency = site.edit.graph[preheader].frequency;
    let [checks, skip, joined] = [0.9, 0.1, 1.0].map(|share| site.add_block(preheader, frequency * share));
    site.edit.block = checks;
    let (first, rest) = (site.edit.graph.integer(Type::Long, 0), site.edit.binary_with(Binary::Add, distance, -1));
    let last = site.edit.binary_with(Binary::Div, rest, counted.step.abs());
    let mut is_bounded = false;
    for &guard in &guards {
        let condition = site.edit.graph[guard].condition()?;
        [first, last].into_iter().for_each(|turns| site.require_after(&entry, condition, turns, &counted));
        let is_index = condition.test.relation == Relation::Below && site.edit.graph[condition.args[1]].ty == Type::Int;
        is_bounded |= is_index || site.edit.graph[condition.args[1]].op == Op::Length;
        let block = site.edit.graph[guard].block;
        site.edit.graph[block].nodes.retain(|&value| value != guard);
    }
    if is_bounded && site.is_brisk() {
        site.edit.graph[site.shape.header].nodes.remove(0);
    }
    let graph = &mut *site.edit.graph;
    let is_entered = Terminator::Branch(Condition::new(Relation::Less, first, distance), [checks, skip]);
    graph[joined].terminator = std::mem::replace(&mut graph[preheader].terminator, is_entered);
    [checks, skip].into_iter().for_each(|block| graph[block].terminator = Terminator::Jump(joined, Default::default()));
    Some(())
}
