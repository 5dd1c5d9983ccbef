//! Finds the loop counters that are never negative, which is half of a bounds check.

use super::Context;
use super::loops::{LoopContext, for_each_loop};
use crate::Graph;
use crate::Value;
use crate::edit::range_of;
use crate::op::{Condition, Op, Relation};

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, mark_counters)
}

fn mark_counters(cx: &mut LoopContext) -> bool {
    for param in cx.edit.graph[cx.shape.header].params.clone() {
        if cx.step_of(param) == Some(1)
            && *range_of(cx.edit.graph, cx.initial(param)).start() >= 0
            && is_capped(cx, param)
        {
            cx.edit.graph[param].known.non_negative = true;
        }
    }
    // No node has changed, so nothing needs cleaning up.
    false
}

/// Whether every iteration finds the counter to be less than something, so that adding one cannot wrap.
fn is_capped(cx: &LoopContext, counter: Value) -> bool {
    let graph = &*cx.edit.graph;
    let caps = |holds: Condition| holds == Condition::new(Relation::Less, counter, holds.args[1]);
    cx.shape.blocks.iter().filter(|&&block| cx.runs_every_iteration(block)).any(|&block| {
        let mut guards =
            graph[block].nodes.iter().map(|&value| &graph[value]).filter(|node| matches!(node.op, Op::Guard(..)));
        guards.any(|guard| guard.condition().is_some_and(caps))
            || cx.continue_condition(block).is_some_and(|arm| caps(arm.0))
    })
}
