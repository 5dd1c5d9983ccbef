//! Drops the fence of a volatile store if, on every path, another full fence comes before any volatile load.
//!
//! That fence is only there to keep later volatile loads from passing the store. A path that leaves the code at a guard
//! needs none, since the runtime begins with one.

use cranelift_entity::SecondaryMap;

use super::Context;
use crate::cfg::Cfg;
use crate::op::{Atomic, Fence, Op, Type};
use crate::{Block, Graph, Terminator};

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    let mut nodes = graph.blocks.values().flat_map(|block| &block.nodes);
    if !nodes.any(|&value| matches!(graph[value].op, Op::Atomic(Atomic::Exchange, _))) {
        return false;
    }
    // A loop's header comes after its back edges here, so they count as leading to no fence.
    let mut starts_with_fence = SecondaryMap::<Block, bool>::new();
    for &block in Cfg::new(graph).order.iter().rev() {
        let mut fence_follows = match &graph[block].terminator {
            Terminator::Return(_) => false,
            terminator => terminator.successors().iter().all(|&next| starts_with_fence[next]),
        };
        for index in (0..graph[block].nodes.len()).rev() {
            let value = graph[block].nodes[index];
            let node = &mut graph[value];
            match node.op {
                Op::Atomic(Atomic::Exchange, access) if node.ty == Type::Void && fence_follows => {
                    node.op = Op::Atomic(Atomic::StoreBeforeFence, access);
                }
                Op::Atomic(..) | Op::Fence(Fence::Full) | Op::Deoptimize(_) => fence_follows = true,
                Op::Fence(Fence::Acquire)
                | Op::Call { .. }
                | Op::Raise(_)
                | Op::NewException(_)
                | Op::Leaf(_)
                | Op::Unwind => {
                    fence_follows = false;
                }
                _ => {}
            }
        }
        starts_with_fence[block] = fence_follows;
    }
    false
}
