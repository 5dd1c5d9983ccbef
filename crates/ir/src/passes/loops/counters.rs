//! Finds the loop counters that are never negative, which is half of a bounds check.

use super::{Site, for_each_loop};
use crate::Graph;
use crate::Value;
use crate::edit::range_of;
use crate::op::{Condition, Op, Relation};
use crate::passes::Context;

pub(in crate::passes) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, |site| {
        for param in site.edit.graph[site.shape.header].params.clone() {
            if site.step_of(param) == Some(1)
                && *range_of(site.edit.graph, site.initial(param)).start() >= 0
                && is_capped(site, param)
            {
                site.edit.graph[param].known.non_negative = true;
            }
        }
        // Nothing needs cleaning up.
        None
    })
}

/// Whether every turn finds the counter to be less than something, so that adding one cannot wrap.
fn is_capped(site: &Site, counter: Value) -> bool {
    let graph = &*site.edit.graph;
    let caps = |holds: Condition| holds == Condition::new(Relation::Less, counter, holds.args[1]);
    site.shape.blocks.iter().filter(|&&block| site.runs_every_turn(block)).any(|&block| {
        let mut guards =
            graph[block].nodes.iter().map(|&value| &graph[value]).filter(|node| matches!(node.op, Op::Guard(..)));
        guards.any(|guard| guard.condition().is_some_and(caps)) || site.way_on(block).is_some_and(|way| caps(way.0))
    })
}
