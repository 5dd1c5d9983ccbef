//! Removes the nodes and parameters on which no effect depends.

use cranelift_entity::EntitySet;

use super::Context;
use crate::cfg::Cfg;
use crate::op::Op;
use crate::{Graph, Terminator, Value};

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    let cfg = Cfg::new(graph);
    let (mut live, mut work) = (EntitySet::<Value>::with_capacity(graph.nodes.len()), Vec::new());
    for data in cfg.order.iter().map(|&block| &graph[block]) {
        work.extend(data.nodes.iter().filter(|&&value| !graph[value].op.is_removable()));
        if !matches!(data.terminator, Terminator::Jump(..)) {
            work.extend(data.terminator.uses());
        }
    }
    while let Some(value) = work.pop() {
        let node = &graph[value];
        if !live.insert(value) {
            continue;
        }
        work.extend(node.uses().filter(|&used| !live.contains(used)));
        if node.op == Op::Parameter {
            let index = graph[node.block].params.iter().position(|&param| param == value).expect("a listed parameter");
            work.extend(cfg.predecessors[node.block].iter().map(|&from| graph[from].terminator.uses()[index]));
        }
    }
    for &block in &cfg.order {
        graph[block].nodes.retain(|&value| live.contains(value));
        if block == Graph::ENTRY {
            continue;
        }
        for index in (0..graph[block].params.len()).rev() {
            if !live.contains(graph[block].params[index]) {
                graph.remove_param(block, index, &cfg.predecessors[block]);
            }
        }
    }
    true
}
