//! Lock coarsening: removes an unlock and the next lock of the same object, if only plain accesses and pure nodes lie
//! between.

use super::Context;
use crate::Graph;
use crate::op::Op;

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    for block in graph.blocks.keys() {
        let (mut kept, mut release) = (Vec::new(), None);
        for value in std::mem::take(&mut graph[block].nodes) {
            let node = &graph[value];
            match (node.op, release) {
                (Op::Lock, Some((index, object))) if node.args[0] == object => {
                    kept.remove(index);
                    release = None;
                    continue;
                }
                (Op::Unlock, _) => release = Some((kept.len(), node.args[0])),
                (Op::Load(_) | Op::Store { .. }, _) => {}
                (op, _) if op.is_pure() => {}
                _ => release = None,
            }
            kept.push(value);
        }
        graph[block].nodes = kept;
    }
    false
}
