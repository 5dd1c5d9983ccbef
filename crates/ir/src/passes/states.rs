//! Drops the frame states of calls and polls from code that assumes nothing, and so is never invalidated.

use super::Context;
use crate::Graph;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    if context.env.has_assumptions() || context.choices.stress_seed.is_some() {
        return false;
    }
    for node in graph.nodes.values_mut() {
        if node.op.is_safepoint() && node.state.as_ref().is_some_and(|state| !state.catches) {
            node.state = None;
        }
    }
    true
}
