//! Strip mining: a counted loop that calls nothing polls only once in many turns, and a short one not at all.

use super::counted::{Bound, Counted};
use super::{Site, for_each_loop};
use crate::edit::range_of;
use crate::op::{Binary, Condition, Op, Relation, Type, Unary};
use crate::passes::Context;
use crate::{Graph, Terminator};

const STRIP_TURNS: i64 = 4096;
/// In a loop with more nodes a poll is not noticed.
const MAX_NODES: usize = 120;
/// Fewer turns do not pay for setting up a strip.
const LEAST_TURNS: f32 = 16.0;

pub(in crate::passes) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, thin_out)
}

impl Site<'_> {
    /// Whether every turn is over soon.
    pub(super) fn is_brisk(&self) -> bool {
        let may_last =
            |op| matches!(op, Op::Call { .. } | Op::Leaf(_) | Op::CopyElements(_) | Op::NewArray(_) | Op::Lock);
        self.shape.is_innermost
            && self.nodes().count() <= MAX_NODES
            && !self.nodes().any(|value| may_last(self.edit.graph[value].op))
    }
}

fn thin_out(site: &mut Site) -> Option<()> {
    let (counted, poll) = (site.counted()?, site.poll()?);
    (site.is_brisk() && site.cannot_wrap(&counted)).then_some(())?;
    let distance = site.distance(&counted);
    let header = site.shape.header;
    // A pass over an array is as bounded as an array copy is.
    let is_over_array =
        site.edit.graph[counted.limit].op == Op::Length && site.edit.graph[counted.counter].known.non_negative;
    if is_over_array || *range_of(site.edit.graph, distance).end() <= STRIP_TURNS * counted.step.abs() {
        site.edit.graph[header].nodes.retain(|&value| value != poll);
        return Some(());
    }
    // The header runs twice where one strip follows another.
    let is_repeatable = site.edit.graph[header].nodes[1..].iter().all(|&value| site.edit.graph[value].op.is_pure());
    (is_repeatable && counted.lead == 0 && site.usual_turns() >= LEAST_TURNS).then(|| cut_into_strips(site, &counted))
}

fn cut_into_strips(site: &mut Site, counted: &Counted) {
    let (header, preheader) = (site.shape.header, site.shape.preheader);
    let (entries, params) = (site.edit.graph[preheader].frequency, site.edit.graph[header].params.clone());
    let [outer, strip_end, again] = [1.1, 1.1, 0.1].map(|share| site.add_block(preheader, entries * share));
    let graph = &mut *site.edit.graph;
    let outer_params: crate::graph::Args =
        params.iter().map(|&param| graph.add_param(outer, graph[param].ty)).collect();
    let outside = |value| params.iter().position(|&param| param == value).map_or(value, |index| outer_params[index]);
    let poll = graph[header].nodes.remove(0);
    graph.map_uses(poll, |_, used| outside(used));
    (graph[poll].block, graph[outer].nodes) = (outer, vec![poll]);
    graph[preheader].terminator.successors_mut()[0] = outer;
    graph[outer].terminator = Terminator::Jump(header, outer_params.clone());
    graph[again].terminator = Terminator::Jump(outer, params.clone());

    site.edit.block = outer;
    let (first, limit) = (site.widen(outside(counted.counter)), site.widen(counted.limit));
    let reach = site.edit.binary_with(Binary::Add, first, STRIP_TURNS * counted.step);
    let end = site.edit.binary_with(
        Binary::Add,
        limit,
        if counted.bound == Bound::Inclusive { counted.step.signum() } else { 0 },
    );
    let nearer = site.edit.binary(if counted.step > 0 { Binary::Min } else { Binary::Max }, reach, end);
    let stop = site.edit.unary(Unary::Convert, Type::Int, nearer);
    let [low, high] = if counted.step > 0 { [counted.counter, stop] } else { [stop, counted.counter] };
    let graph = &mut *site.edit.graph;
    let is_in_strip = Terminator::Branch(Condition::new(Relation::Less, low, high), [counted.body, strip_end]);
    let mut has_ended = std::mem::replace(&mut graph[header].terminator, is_in_strip);
    has_ended.successors_mut().iter_mut().filter(|way| **way == counted.body).for_each(|way| *way = again);
    graph[strip_end].terminator = has_ended;
}
