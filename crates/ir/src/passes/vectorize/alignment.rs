//! A scalar loop before the main one, which runs until the first store is aligned.
//!
//! A store that crosses a cache line takes twice as long, and elements are aligned only to eight bytes.

use rustc_hash::FxHashMap;

use super::body::Body;
use crate::edit::vectors::size_of_lane;
use crate::graph::{Args, BlockData};
use crate::op::{Binary, Condition, Relation, Type, Unary};
use crate::passes::loops::{Counted, LoopContext, remainder_of};
use crate::{Terminator, Value};

/// The size of a 256-bit store.
const ALIGNMENT: i64 = 32;
/// A loop that stores this many bytes can afford twice the alignment, which a 512-bit store needs.
const LONG_RUN: f32 = 4096.0;
/// In a loop over fewer vectors, the scalar iterations cost more than they save.
const MIN_VECTORS: f32 = 48.0;

/// The store that is worth aligning, if there is one.
pub fn store_to_align(cx: &LoopContext, counted: &Counted, body: &Body, lanes: usize) -> Option<Value> {
    let is_worthwhile = counted.step == 1 && !body.descends && cx.average_trip_count() >= MIN_VECTORS * lanes as f32;
    body.accesses.iter().copied().find(|&access| cx.edit.graph[access].ty == Type::Void).filter(|_| is_worthwhile)
}

/// Continues the editor's block with the loop, and leaves the editor after it. `store` begins at `offset` bytes from its
/// base. Gives what the parameters of the original loop then are.
pub fn add_loop(
    cx: &mut LoopContext,
    counted: &Counted,
    body: &Body,
    store: Value,
    offset: Value,
    stop: Value,
) -> Args {
    let (node, before) = (cx.edit.graph[store].clone(), cx.edit.block);
    let size = size_of_lane(node.op.access().expect("it is a store").element);
    let alignment = if cx.average_trip_count() * size as f32 >= LONG_RUN { 2 * ALIGNMENT } else { ALIGNMENT };
    let edit = &mut cx.edit;
    let (base, offset) =
        (edit.unary(Unary::Alignment, Type::Int, node.args[0]), edit.unary(Unary::Convert, Type::Int, offset));
    let address = edit.binary(Binary::Add, base, offset);
    let negated = edit.unary(Unary::Negate, Type::Int, address);
    let missing = edit.binary_with(Binary::And, negated, alignment - 1);
    let (iterations, first) =
        (edit.binary_with(Binary::Ushr, missing, size.ilog2().into()), cx.initial(counted.counter));
    let aligned = cx.edit.binary(Binary::Add, first, iterations);
    let end = cx.edit.binary(Binary::Min, aligned, stop);

    let (entries, trips) = (cx.edit.graph[before].frequency, remainder_of(alignment / size as i64));
    let header = cx.add_block(before, (1.0 + trips) * entries);
    let (repeated, after) = (cx.add_block(header, trips * entries), cx.add_block(header, entries));
    let own_params = cx.edit.graph[cx.shape.header].params.clone();
    let (initial, graph) = (own_params.iter().map(|&param| cx.initial(param)).collect(), &mut *cx.edit.graph);
    let params: Args = own_params.iter().map(|&param| graph.add_param(header, graph[param].ty)).collect();
    let mut copies: FxHashMap<_, _> = own_params.into_iter().zip(params.iter().copied()).collect();
    graph[before].terminator = Terminator::Jump(header, initial);
    graph[header].terminator =
        Terminator::Branch(Condition::new(Relation::Less, copies[&counted.counter], end), [repeated, after]);
    let BlockData { nodes, terminator, .. } = graph[body.blocks[1]].clone();
    let copies_of = |copies: &FxHashMap<_, _>, values: &[Value]| -> Args {
        values.iter().map(|value| *copies.get(value).unwrap_or(value)).collect()
    };
    for value in nodes {
        let (node, args) = (&graph[value], copies_of(&copies, &graph[value].args));
        copies.insert(value, graph.append(repeated, node.position, node.op, node.ty, &args));
    }
    graph[repeated].terminator = Terminator::Jump(header, copies_of(&copies, terminator.uses()));
    cx.edit.block = after;
    params
}
