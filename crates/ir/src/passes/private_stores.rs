//! Makes a plain store of a volatile one into a new object that nothing refers to yet.
//!
//! No other thread can read the field before the object is published, so later loads need not wait for the store. It
//! stays after all that came before it, and before the publication. Escape analysis can then remove such objects too.

use rustc_hash::FxHashSet;

use super::Context;
use crate::cfg::Cfg;
use crate::op::{Access, Atomic, Fence, Location, Op, Type};
use crate::{Element, Graph, Node, Value};

/// A store that is further than this from its allocation stays as it is.
const MAX_BLOCKS: usize = 64;

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    let nodes = graph.blocks.values().flat_map(|block| &block.nodes).copied();
    let mut stores: Vec<_> = nodes.filter_map(|value| Some((value, volatile_store(graph, &graph[value])?))).collect();
    if stores.is_empty() {
        return false;
    }
    let cfg = Cfg::new(graph);
    stores.retain(|&(store, _)| is_private_at(graph, &cfg, store));
    for &(store, access) in &stores {
        let marks_card = access.element == Element::Reference && !graph.is_null(graph[store].args[1]);
        graph[store].op = Op::Store { access, marks_card };
        let (block, position) = (graph[store].block, graph[store].position);
        let [before, after] =
            [Fence::Release, Fence::StoreStore].map(|it| graph.create(block, position, Op::Fence(it), Type::Void, &[]));
        let index = index_in_block(graph, store);
        graph[block].nodes.splice(index..=index, [before, store, after]);
    }
    !stores.is_empty()
}

/// The field, if the node is a volatile store into an object that this code has made.
fn volatile_store(graph: &Graph, node: &Node) -> Option<Access> {
    let Op::Atomic(Atomic::Exchange, access @ Access { location: Location::Field { .. }, .. }) = node.op else {
        return None;
    };
    (node.ty == Type::Void && matches!(graph[node.args[0]].op, Op::New(_))).then_some(access)
}

fn index_in_block(graph: &Graph, value: Value) -> usize {
    graph[graph[value].block].nodes.iter().position(|&node| node == value).expect("a node is in its block")
}

/// Whether nothing on any path from the allocation to the store lets the object out.
fn is_private_at(graph: &Graph, cfg: &Cfg, store: Value) -> bool {
    let (object, block) = (graph[store].args[0], graph[store].block);
    let (mut pending, mut seen) = (vec![(block, index_in_block(graph, store))], FxHashSet::default());
    while let Some((block, end)) = pending.pop() {
        // The allocation comes before every use, so those that are found here come after it.
        if graph[block].nodes[..end].iter().any(|&value| lets_out(&graph[value], object)) {
            return false;
        }
        if block == graph[object].block {
            continue;
        }
        for &earlier in cfg.predecessors[block].iter().filter(|&&earlier| seen.insert(earlier)) {
            if graph[earlier].terminator.uses().contains(&object) {
                return false;
            }
            pending.push((earlier, graph[earlier].nodes.len()));
        }
        if seen.len() > MAX_BLOCKS {
            return false;
        }
    }
    true
}

fn lets_out(node: &Node, object: Value) -> bool {
    let is_access = matches!(node.op, Op::Load(_) | Op::Store { .. } | Op::Atomic(..));
    node.args[usize::from(is_access)..].contains(&object)
}
