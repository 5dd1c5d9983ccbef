//! Loads the constant objects that an inner loop works on before that loop.
//!
//! A collection may move such an object, so elsewhere each use loads it from its root.

use smallvec::SmallVec;

use super::Context;
use super::loops::{LoopContext, for_each_loop};
use crate::op::{Op, Type};
use crate::{Graph, Value};

/// More than this many would crowd other values out of their registers.
const MOST_OBJECTS: usize = 4;
const MIN_TRIP_COUNT: f32 = 4.0;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, load_before_loop)
}

/// The constant object that a node accesses, if it does.
fn base_of(graph: &Graph, value: Value) -> Option<Value> {
    let is_access = matches!(graph[value].op, Op::Load(_) | Op::Store { .. } | Op::Atomic(..));
    graph[value].args.first().copied().filter(|&base| is_access && graph.as_object(base).is_some())
}

fn load_before_loop(cx: &mut LoopContext) -> bool {
    if !cx.has_bounded_iteration_cost() || cx.average_trip_count() < MIN_TRIP_COUNT {
        return false;
    }
    let (graph, nodes): (_, Vec<_>) = (&*cx.edit.graph, cx.nodes().collect());
    let mut uses = SmallVec::<[(Value, f32); 8]>::new();
    for (object, value) in nodes.iter().filter_map(|&value| Some((base_of(graph, value)?, value))) {
        let frequency = graph[graph[value].block].frequency;
        match uses.iter_mut().find(|known| known.0 == object) {
            Some(known) => known.1 += frequency,
            None => uses.push((object, frequency)),
        }
    }
    uses.retain(|known| known.1 >= graph[cx.shape.header].frequency / 2.0);
    uses.sort_by(|a, b| b.1.total_cmp(&a.1));
    for &(object, _) in uses.iter().take(MOST_OBJECTS) {
        let known = cx.edit.known(object);
        let loaded = cx.edit.append(Op::Held, Type::Reference, &[object]);
        cx.edit.graph[loaded].known = known;
        for &value in &nodes {
            if base_of(cx.edit.graph, value) == Some(object) {
                cx.edit.graph[value].args[0] = loaded;
            }
        }
    }
    !uses.is_empty()
}
