//! Strip mining: a counted loop that calls nothing polls only once in many iterations, and a short one not at all.

use super::Context;
use super::loops::{Bound, Counted, LoopContext, for_each_loop};
use crate::edit::{Decision, range_of};
use crate::op::{Binary, Condition, Op, Reason, Relation, Type, Unary};
use crate::{Graph, Terminator, Value};

/// Long enough that a vector loop's scalar start and end hardly count, and mostly well under a millisecond.
const STRIP_LENGTH: i64 = 1 << 15;

/// Fewer iterations do not pay for setting up a strip.
const MIN_TRIP_COUNT: f32 = 16.0;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, strip_mine)
}

fn strip_mine(cx: &mut LoopContext) -> bool {
    let (Some(counted), Some(poll)) = (cx.counted(), cx.poll()) else { return false };
    if !cx.has_bounded_iteration_cost() {
        return false;
    }
    let (header, cannot_wrap) = (cx.shape.header, cx.cannot_wrap(&counted));
    if cannot_wrap {
        let (distance, graph) = (cx.distance(&counted), &mut *cx.edit.graph);
        if *range_of(graph, distance).end() <= STRIP_LENGTH * counted.step.abs() {
            graph[header].nodes.retain(|&value| value != poll);
            return true;
        }
        let is_over_array = graph[counted.limit].op == Op::Length && graph[counted.counter].known.non_negative;
        let is_brief = cx.average_trip_count() < MIN_TRIP_COUNT;
        if (is_over_array || is_brief) && cx.drop_poll_if_likely_short(&counted, distance) {
            return true;
        }
    }
    // The header runs twice where one strip follows another.
    let is_repeatable = cx.edit.graph[header].nodes[1..].iter().all(|&value| cx.edit.graph[value].op.is_pure());
    if !is_repeatable || counted.test_offset != 0 || cx.average_trip_count() < MIN_TRIP_COUNT {
        return false;
    }
    if !cannot_wrap {
        let Some(entry) = cx.entry_state(Reason::HoistedRange).filter(|_| counted.bound != Bound::Exact) else {
            return false;
        };
        cx.guard_termination(&entry, &counted);
    }
    cut_into_strips(cx, &counted);
    true
}

impl LoopContext<'_> {
    /// Drops the poll behind a guard against a long run, unless the profile or such a guard has seen one.
    pub(super) fn drop_poll_if_likely_short(&mut self, counted: &Counted, distance: Value) -> bool {
        let is_likely = self.average_trip_count() < (STRIP_LENGTH / 2) as f32;
        let Some(entry) = self.entry_state(Reason::LongLoop).filter(|_| is_likely) else { return false };
        let is_short = self.edit.compared_with(Relation::Less, distance, 2 * STRIP_LENGTH * counted.step.abs());
        if matches!(self.edit.decide(is_short), Decision::Always(false)) {
            return false;
        }
        self.guard_entry(&entry, is_short);
        self.edit.graph[self.shape.header].nodes.remove(0);
        true
    }
}

fn cut_into_strips(cx: &mut LoopContext, counted: &Counted) {
    let (header, preheader) = (cx.shape.header, cx.shape.preheader);
    let (entries, params) = (cx.edit.graph[preheader].frequency, cx.edit.graph[header].params.clone());
    let [outer, strip_end, again] = [1.1, 1.1, 0.1].map(|share| cx.add_block(preheader, entries * share));
    let graph = &mut *cx.edit.graph;
    let outer_params: crate::graph::Args =
        params.iter().map(|&param| graph.add_param(outer, graph[param].ty)).collect();
    let outside = |value| params.iter().position(|&param| param == value).map_or(value, |index| outer_params[index]);
    let poll = graph[header].nodes.remove(0);
    graph.map_uses(poll, |_, used| outside(used));
    (graph[poll].block, graph[outer].nodes) = (outer, vec![poll]);
    graph[preheader].terminator.successors_mut()[0] = outer;
    graph[outer].terminator = Terminator::Jump(header, outer_params.clone());
    graph[again].terminator = Terminator::Jump(outer, params.clone());

    cx.edit.block = outer;
    let (first, limit) = (cx.widen(outside(counted.counter)), cx.widen(counted.limit));
    let reach = cx.edit.binary_with(Binary::Add, first, STRIP_LENGTH * counted.step);
    let end = cx.edit.binary_with(
        Binary::Add,
        limit,
        if counted.bound == Bound::Inclusive { counted.step.signum() } else { 0 },
    );
    let nearer = cx.edit.binary(if counted.step > 0 { Binary::Min } else { Binary::Max }, reach, end);
    let stop = cx.edit.unary(Unary::Convert, Type::Int, nearer);
    let [low, high] = if counted.step > 0 { [counted.counter, stop] } else { [stop, counted.counter] };
    let graph = &mut *cx.edit.graph;
    let is_in_strip = Terminator::Branch(Condition::new(Relation::Less, low, high), [counted.body, strip_end]);
    let mut has_ended = std::mem::replace(&mut graph[header].terminator, is_in_strip);
    for successor in has_ended.successors_mut() {
        if *successor == counted.body {
            *successor = again;
        }
    }
    graph[strip_end].terminator = has_ended;
}
