//! Drops unreachable blocks and needless parameters, and joins blocks that always run together.

use super::Context;
use crate::cfg::Cfg;
use crate::op::Op;
use crate::{Block, Graph, Terminator};

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    let cfg = Cfg::new(graph);
    for (block, data) in graph.blocks.iter_mut() {
        if !cfg.is_reachable(block) {
            *data = Default::default();
        }
    }
    let mut has_pruned = true;
    while has_pruned {
        has_pruned = false;
        for &block in &cfg.order[1..] {
            has_pruned |= prune_params(graph, block, &cfg.predecessors[block]);
        }
    }
    for &block in &cfg.order {
        while let Terminator::Jump(next, _) = graph[block].terminator
            && cfg.predecessors[next].len() == 1
        {
            let absorbed = std::mem::take(&mut graph[next]);
            for &value in &absorbed.nodes {
                graph[value].block = block;
            }
            graph[block].nodes.extend(absorbed.nodes);
            (graph[block].terminator, graph[block].end) = (absorbed.terminator, absorbed.end);
        }
    }
    graph.resolve_aliases();
    true
}

/// Replaces each parameter that only ever has one value, and says whether there was any.
pub(super) fn prune_params(graph: &mut Graph, block: Block, predecessors: &[Block]) -> bool {
    let count = graph[block].params.len();
    for index in (0..count).rev() {
        let param = graph[block].params[index];
        let incoming = predecessors.iter().map(|&from| graph.resolve(graph[from].terminator.uses()[index]));
        let mut others = incoming.filter(|&value| value != param);
        if let Some(only) = others.next()
            && others.all(|other| other == only)
        {
            graph.replace(param, only);
            graph.remove_param(block, index, predecessors);
        }
    }
    debug_assert!(graph[block].params.iter().all(|&param| graph[param].op == Op::Parameter));
    graph[block].params.len() < count
}
