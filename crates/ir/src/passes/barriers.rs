//! Leaves out the card mark of a store into an object that has been made since the last safepoint.
//!
//! Such an object is young, or else the runtime has marked all its cards.

use cranelift_entity::SecondaryMap;

use super::Context;
use crate::cfg::Cfg;
use crate::op::Op;
use crate::{Block, Graph, Value};

/// The runtime marks the cards of new arrays up to this length.
pub const LONGEST_UNMARKED_ARRAY: i64 = 128;

pub(super) fn run(graph: &mut Graph, _: Context) -> bool {
    let (cfg, mut newest_at_end) = (Cfg::new(graph), SecondaryMap::<Block, Option<Value>>::new());
    for &block in &cfg.order {
        let mut incoming = cfg.predecessors[block].iter().map(|&from| newest_at_end[from]);
        // A loop's back edge has yet to be visited, and so has none.
        let mut newest = incoming.next().flatten().filter(|&first| incoming.all(|other| other == Some(first)));
        for value in graph[block].nodes.clone() {
            let node = &graph[value];
            let is_short = || graph.as_integer(node.args[0]).is_some_and(|length| length <= LONGEST_UNMARKED_ARRAY);
            match node.op {
                Op::New(_) => newest = Some(value),
                Op::NewArray(_) if is_short() => newest = Some(value),
                Op::Store { access, .. } if newest == Some(node.args[0]) => {
                    graph[value].op = Op::Store { access, marks_card: false };
                }
                op if op.is_safepoint() => newest = None,
                _ => {}
            }
        }
        newest_at_end[block] = newest;
    }
    false
}
