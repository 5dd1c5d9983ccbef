//! Gives a loop that counts in a `long` an `int` counter, so that it is a counted loop to the passes that follow.
//!
//! A guard at the entry checks that the counter's first value and its limit are small enough.

use super::Context;
use super::loops::{LoopContext, MAX_STEP, for_each_loop};
use crate::op::{Binary, Condition, Failure, Op, Reason, Relation, Type, Unary};
use crate::state::Place;
use crate::{Block, Graph, Terminator, Value};

/// Within this of zero, a counter can pass its limit by a step and still be an `int`.
const REACH: i64 = i32::MAX as i64 - 2 * MAX_STEP;
const MIN_TRIP_COUNT: f32 = 4.0;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, narrow)
}

struct LongCounter {
    /// Its index among the header's parameters.
    index: usize,
    step: i64,
    limit: Value,
}

/// The conditions on which the header lets an iteration begin.
fn tests_of_header(cx: &LoopContext) -> Vec<Condition> {
    let (graph, header) = (&*cx.edit.graph, cx.shape.header);
    let nodes = graph[header].nodes.iter().map(|&value| &graph[value]);
    let guards = nodes.filter(|node| matches!(node.op, Op::Guard(_, Failure::Deoptimize(Reason::Unreached))));
    cx.continue_condition(header)
        .map(|arm| arm.0)
        .into_iter()
        .chain(guards.filter_map(|node| node.condition()))
        .collect()
}

fn counter_of(cx: &LoopContext, stays: Condition) -> Option<LongCounter> {
    let graph = &*cx.edit.graph;
    let is_left = cx.is_invariant(stays.args[1]);
    let (counter, limit) = (stays.args[usize::from(!is_left)], stays.args[usize::from(is_left)]);
    let index = graph[cx.shape.header].params.iter().position(|&param| param == counter)?;
    let mut updates = cx.shape.latches.iter().map(|&latch| cx.split(graph[latch].terminator.uses()[index]));
    let (base, step) = updates.next()?;
    let is_steady =
        base == counter && step != 0 && step.unsigned_abs() <= MAX_STEP as u64 && updates.all(|it| it == (base, step));
    let is_capped = stays.test.relation == Relation::Less && (is_left == (step > 0)) != stays.test.negated;
    // Only a local can stand in a frame state as an `int`.
    let mut at_poll = graph[cx.poll()?].state.iter().flat_map(|state| &state.entries);
    let is_local = at_poll.all(|&(place, value)| value != counter || matches!(place, Place::Local { .. }));
    (graph[counter].ty == Type::Long && is_steady && is_capped && is_local && cx.is_invariant(limit))
        .then_some(LongCounter { index, step, limit })
}

fn narrow(cx: &mut LoopContext) -> bool {
    if !cx.has_bounded_iteration_cost() || cx.average_trip_count() < MIN_TRIP_COUNT {
        return false;
    }
    let Some(counter) = tests_of_header(cx).into_iter().find_map(|stays| counter_of(cx, stays)) else { return false };
    let Some(entry) = cx.entry_state(Reason::HoistedRange) else { return false };
    let (header, LongCounter { index, step, limit }) = (cx.shape.header, counter);
    let wide = cx.edit.graph[header].params[index];
    cx.edit.position = entry.position;
    let [first, narrow_limit] = [cx.initial(wide), limit].map(|value| {
        let shifted = cx.edit.binary_with(Binary::Add, value, REACH);
        let is_small = cx.edit.compared_with(Relation::Below, shifted, 2 * REACH);
        cx.guard_entry(&entry, is_small);
        cx.edit.unary(Unary::Convert, Type::Int, value)
    });

    let graph = &mut *cx.edit.graph;
    let narrow = graph.create(header, Graph::START, Op::Parameter, Type::Int, &[]);
    graph[header].params[index] = narrow;
    graph[cx.shape.preheader].terminator.jump_args()[index] = first;
    for &latch in &cx.shape.latches {
        let step = graph.int(step as i32);
        let next = graph.append(latch, entry.position, Op::Binary(Binary::Add), Type::Int, &[narrow, step]);
        graph[latch].terminator.jump_args()[index] = next;
    }
    let change = Change { wide, narrow, limit, narrow_limit };
    for block in graph.blocks.keys() {
        change.apply(graph, block);
    }
    true
}

struct Change {
    wide: Value,
    narrow: Value,
    limit: Value,
    narrow_limit: Value,
}

impl Change {
    /// Compares `int`s where the counter is compared with its limit.
    fn narrow_test(&self, args: &mut [Value]) {
        if args[..2] == [self.wide, self.limit] {
            args[..2].copy_from_slice(&[self.narrow, self.narrow_limit]);
        } else if args[..2] == [self.limit, self.wide] {
            args[..2].copy_from_slice(&[self.narrow_limit, self.narrow]);
        }
    }

    /// Has whatever still needs the `long` in a block use the `int`, widened there.
    fn apply(&self, graph: &mut Graph, block: Block) {
        let mut widened = None;
        let mut widen = |graph: &mut Graph| {
            let widen = || graph.append(block, Graph::START, Op::Unary(Unary::Convert), Type::Long, &[self.narrow]);
            *widened.get_or_insert_with(widen)
        };
        for value in std::mem::take(&mut graph[block].nodes) {
            let node = &mut graph[value];
            if matches!(node.op, Op::Guard(test, Failure::Deoptimize(_)) if test.relation == Relation::Less) {
                self.narrow_test(&mut node.args);
            }
            for (place, content) in node.state.iter_mut().flat_map(|state| &mut state.entries) {
                if let (Place::Local { frame, index }, true) = (*place, *content == self.wide) {
                    (*place, *content) = (Place::WidenedLocal { frame, index }, self.narrow);
                }
            }
            if node.uses().any(|used| used == self.wide) {
                let widened = widen(graph);
                graph.map_uses(value, |_, used| if used == self.wide { widened } else { used });
            }
            graph[block].nodes.push(value);
        }
        if let Terminator::Branch(condition, _) = &mut graph[block].terminator
            && condition.test.relation == Relation::Less
        {
            self.narrow_test(&mut condition.args);
        }
        if graph[block].terminator.uses().contains(&self.wide) {
            let widened = widen(graph);
            for used in graph[block].terminator.uses_mut().iter_mut().filter(|used| **used == self.wide) {
                *used = widened;
            }
        }
    }
}
