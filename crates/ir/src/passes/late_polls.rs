//! Moves the poll of a loop that mostly ends at once to its back edges, so that entering it costs none.
//!
//! The passes that look for a loop's poll in its header come before this one.

use super::Context;
use super::loops::{LoopContext, for_each_loop};
use crate::Graph;

/// With more iterations than this, the one poll that is saved does not repay a copy for each back edge.
const MAX_TRIP_COUNT: f32 = 4.0;
const MAX_BACK_EDGES: usize = 3;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, move_poll);
    false
}

fn move_poll(cx: &mut LoopContext) -> bool {
    let is_brief = cx.average_trip_count() <= MAX_TRIP_COUNT && cx.shape.latches.len() <= MAX_BACK_EDGES;
    let Some(poll) = cx.poll().filter(|_| is_brief) else { return false };
    let (graph, header) = (&mut *cx.edit.graph, cx.shape.header);
    graph[header].nodes.remove(0);
    let params = graph[header].params.clone();
    for &latch in &cx.shape.latches {
        let (node, next) = (graph[poll].clone(), graph[latch].terminator.uses().to_vec());
        let copy = graph.append(latch, node.position, node.op, node.ty, &node.args);
        graph[copy].state = node.state;
        graph
            .map_uses(copy, |_, used| params.iter().position(|&param| param == used).map_or(used, |index| next[index]));
    }
    true
}
