//! Loop unrolling: a small counted loop gets a main loop that does several iterations at once, and is left to do the
//! remainder.

use rustc_hash::FxHashMap;

use super::Context;
use super::loops::{LoopContext, for_each_loop};
use crate::graph::{Args, BlockData};
use crate::op::{Access, Binary, Location, Op, Type, Unary};
use crate::strides::Strides;
use crate::{Graph, Terminator, Value};

/// The most nodes that an unrolled body has.
const BUDGET: usize = 64;
const FACTOR: usize = 4;
/// Displacements stay below this.
const NEAR: u64 = 1 << 20;

pub(super) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, unroll)
}

/// The values that the copies of the body have made so far.
#[derive(Default)]
struct Copies {
    values: FxHashMap<Value, Value>,
    /// The first copy of each index that every iteration uses, and so is certain not to be negative.
    first_indices: FxHashMap<Value, Value>,
    /// The last copy of each access to a vector, and its index.
    vector_accesses: FxHashMap<Value, (Access, Value)>,
}

fn unroll(cx: &mut LoopContext) -> bool {
    let Some(counted) = cx.as_simple() else { return false };
    let shape = cx.shape;
    let factor = FACTOR.min(BUDGET / (cx.nodes().count() + shape.blocks.len() - 2).max(1)) & !1;
    if factor == 0 || cx.average_trip_count() < 4.0 * factor as f32 {
        return false;
    }
    let frequencies: Vec<_> =
        shape.blocks.iter().map(|&block| cx.edit.graph[block].frequency / factor as f32).collect();
    let stop = cx.stop_before(&counted, factor as i64);
    let main_loop = cx.add_main_loop(shape.preheader, factor as i64);
    let graph = &mut *cx.edit.graph;
    let own_params = graph[shape.header].params.clone();
    let mut current: Args =
        own_params.iter().map(|&param| graph.add_param(main_loop.header, graph[param].ty)).collect();
    graph[shape.preheader].terminator.successors_mut()[0] = main_loop.header;
    graph[main_loop.exit].terminator = Terminator::Jump(shape.header, current.clone());
    let counter = own_params.iter().position(|&param| param == counted.counter).expect("a parameter");
    cx.yield_to(&main_loop, &counted, current[counter], stop);
    cx.edit.block = main_loop.body;
    let mut copies = Copies::default();
    for _ in 0..factor {
        copies.values.extend(own_params.iter().copied().zip(current));
        current = copy_body(cx, &frequencies, &mut copies);
    }
    cx.edit.graph[cx.edit.block].terminator = Terminator::Jump(main_loop.header, current);
    true
}

/// Appends a copy of the body to the editor's block, and gives what that passes on to the next iteration.
fn copy_body(cx: &mut LoopContext, frequencies: &[f32], copies: &mut Copies) -> Args {
    let (shape, mut next_iteration) = (cx.shape, Args::new());
    let mut blocks = FxHashMap::from_iter([(shape.blocks[1], cx.edit.block)]);
    for (&block, &frequency) in shape.blocks.iter().zip(frequencies).skip(2) {
        blocks.insert(block, cx.add_block(blocks[&cx.dominators.parent(block)], frequency));
    }
    for &block in &shape.blocks[1..] {
        cx.edit.block = blocks[&block];
        let BlockData { params, nodes, mut terminator, .. } = cx.edit.graph[block].clone();
        for param in params {
            copies.values.insert(param, cx.edit.graph.add_param(cx.edit.block, cx.edit.graph[param].ty));
        }
        for value in nodes {
            let copy = copy_node(cx, value, copies);
            copies.values.insert(value, copy);
        }
        for used in terminator.uses_mut() {
            *used = *copies.values.get(used).unwrap_or(used);
        }
        if block == shape.latches[0] {
            next_iteration = terminator.uses().into();
        } else {
            for successor in terminator.successors_mut() {
                *successor = blocks[successor];
            }
            cx.edit.graph[cx.edit.block].terminator = terminator;
        }
    }
    next_iteration
}

fn copy_node(cx: &mut LoopContext, value: Value, copies: &mut Copies) -> Value {
    let mut node = cx.edit.graph[value].clone();
    let (index, is_usual) = (node.args.get(1).copied(), cx.runs_every_iteration(node.block));
    for used in node.uses_mut() {
        *used = *copies.values.get(used).unwrap_or(used);
    }
    (node.block, cx.edit.position) = (cx.edit.block, node.position);
    if let Op::Binary(op @ (Binary::Add | Binary::Sub)) = node.op {
        return cx.sum(op, node.args[0], node.args[1]);
    }
    if node.op.is_pure() {
        return cx.edit.pure(node.op, node.ty, &node.args);
    }
    let stride = cx.stride_of_vectors(value).filter(|_| is_usual);
    if let (Op::Load(access) | Op::Store { access, .. }, Some(stride)) = (&mut node.op, stride) {
        let earlier = copies.vector_accesses.get(&value).map(|&(last, index)| (last.displaced(stride), index));
        (*access, node.args[1]) = earlier.unwrap_or_else(|| cx.without_constant(*access, node.args[1]));
        copies.vector_accesses.insert(value, (*access, node.args[1]));
    } else if let (Op::Load(access) | Op::Store { access, .. }, Some(index)) = (&mut node.op, index)
        && access.location == Location::Element
    {
        if is_usual {
            copies.first_indices.entry(index).or_insert(node.args[1]);
        }
        if let Some(&first) = copies.first_indices.get(&index)
            && let Some(indexed) = cx.indexed(*access, node.args[1], first)
        {
            (*access, node.args[1]) = indexed;
        }
    }
    let copy = cx.edit.graph.nodes.push(node);
    cx.edit.graph[cx.edit.block].nodes.push(copy);
    copy
}

impl LoopContext<'_> {
    /// How many bytes an access to a vector moves on in each iteration. Its index is in bounds, and so does not wrap.
    fn stride_of_vectors(&self, access: Value) -> Option<i32> {
        let (graph, node) = (&*self.edit.graph, &self.edit.graph[access]);
        let is_vector = matches!(node.args.get(2).map_or(node.ty, |&stored| graph[stored].ty), Type::Vector(_));
        let stride = Strides { graph, blocks: &self.shape.blocks }.of_address(node)?;
        (is_vector && stride.unsigned_abs() < NEAR).then_some(stride as i32)
    }

    /// The access of a vector with its offset's constant term as a displacement.
    fn without_constant(&self, access: Access, offset: Value) -> (Access, Value) {
        match self.split(offset) {
            (rest, constant) if access.location == Location::RawData && constant.unsigned_abs() < NEAR => {
                (access.displaced(constant as i32), rest)
            }
            _ => (access, offset),
        }
    }

    /// An element's address. Indices that differ by a constant share one 64-bit value.
    fn indexed(&mut self, access: Access, index: Value, first: Value) -> Option<(Access, Value)> {
        let ((base, offset), (first_base, first_offset)) = (self.split(index), self.split(first));
        let displacement = i32::try_from(offset - first_offset)
            .ok()
            .filter(|near| u64::from(near.unsigned_abs()) < NEAR && base == first_base)?;
        Some((
            Access { location: Location::Indexed { displacement }, ..access },
            self.edit.unary(Unary::ZeroExtend, Type::Long, first),
        ))
    }

    /// Adds or subtracts, with the constant terms outermost, so that the copies of a sum share the rest.
    fn sum(&mut self, op: Binary, left: Value, right: Value) -> Value {
        if !self.edit.graph[left].ty.is_integer() {
            return self.edit.binary(op, left, right);
        }
        let ((left, first), (right, second)) = (self.split(left), self.split(right));
        let rest = self.edit.binary(op, left, right);
        self.edit.binary_with(
            Binary::Add,
            rest,
            if op == Binary::Add { first.wrapping_add(second) } else { first.wrapping_sub(second) },
        )
    }
}
