//! Puts a loop that does several turns at once before a small counted loop, which is left to do the remainder.

use rustc_hash::FxHashMap;

use super::counted::{Bound, Counted};
use super::{Site, for_each_loop};
use crate::graph::{Args, BlockData};
use crate::op::{Access, Binary, Condition, Location, Op, Relation, Type, Unary};
use crate::passes::Context;
use crate::{Block, Graph, Terminator, Value};

/// The most nodes that an unrolled body has.
const BUDGET: usize = 64;
const FACTOR: usize = 4;

pub(in crate::passes) fn run(graph: &mut Graph, context: Context) -> bool {
    for_each_loop(graph, context, unroll)
}

/// A loop that is being built before the site's own.
pub(super) struct Leader {
    pub header: Block,
    pub body: Block,
    /// Leads on to the site's own loop.
    pub exit: Block,
}

impl Site<'_> {
    /// The loop, if it is counted, has only its test in its header, and has no safepoint and no other way out.
    fn simple(&self) -> Option<Counted> {
        let counted = self.counted().filter(|counted| counted.lead == 0 && counted.bound != Bound::Exact)?;
        let (graph, shape) = (&self.edit.graph, self.shape);
        let mut successors = shape.blocks[1..].iter().flat_map(|&block| graph[block].terminator.successors());
        let is_plain = shape.is_innermost && shape.latches.len() == 1 && graph[shape.header].nodes.is_empty();
        let is_closed = successors.all(|&successor| self.members.contains(successor));
        (is_plain && is_closed && !self.nodes().any(|value| graph[value].op.is_safepoint())).then_some(counted)
    }

    /// A [simple](Self::simple) loop with no branch in its body.
    pub(super) fn straight(&self) -> Option<Counted> {
        self.simple().filter(|_| self.shape.blocks.len() == 2)
    }

    /// The counter's value from which on fewer than `turns` turns are left.
    pub(super) fn stop_before(&mut self, counted: &Counted, turns: i64) -> Value {
        let spare =
            (turns - 1) * counted.step - if counted.bound == Bound::Inclusive { counted.step.signum() } else { 0 };
        let limit = self.widen(counted.limit);
        let exact = self.edit.binary_with(Binary::Sub, limit, spare);
        let (clamp, end) = if counted.step > 0 { (Binary::Max, i32::MIN) } else { (Binary::Min, i32::MAX) };
        let clamped = self.edit.binary_with(clamp, exact, end.into());
        self.edit.unary(Unary::Convert, Type::Int, clamped)
    }

    /// Starts a loop that does `turns` turns at once, from `initial`, while the counter is short of `stop`.
    pub(super) fn lead(&mut self, counted: &Counted, turns: i64, initial: Args, stop: Value) -> Leader {
        let (own, preheader) = (self.shape.header, self.shape.preheader);
        let (entries, runs) = (self.edit.graph[preheader].frequency, self.edit.graph[own].frequency / turns as f32);
        let header = self.add_block(preheader, runs + entries);
        let (body, exit) = (self.add_block(header, runs), self.add_block(header, entries));
        let graph = &mut *self.edit.graph;
        let params: Args = initial.iter().map(|&value| graph.add_param(header, graph[value].ty)).collect();
        let counter =
            params[graph[own].params.iter().position(|&param| param == counted.counter).expect("a parameter")];
        let [low, high] = if counted.step > 0 { [counter, stop] } else { [stop, counter] };
        graph[preheader].terminator = Terminator::Jump(header, initial);
        graph[header].terminator = Terminator::Branch(Condition::new(Relation::Less, low, high), [body, exit]);
        graph[exit].terminator = Terminator::Jump(own, params);
        // What is left for it is too little to be worth another pass's while.
        (graph[own].frequency, graph[counted.body].frequency) = (entries * 2.5, entries * 1.5);
        self.edit.block = body;
        Leader { header, body, exit }
    }

    /// An element's address. Indices that differ by a constant share one 64-bit value.
    pub(super) fn indexed(&mut self, access: Access, index: Value, first: Value) -> Option<(Access, Value)> {
        let ((base, offset), (first_base, first_offset)) = (self.split(index), self.split(first));
        let displacement =
            i32::try_from(offset - first_offset).ok().filter(|near| near.abs() < 1 << 20 && base == first_base)?;
        Some((
            Access { location: Location::Indexed { displacement }, ..access },
            self.edit.unary(Unary::ZeroExtend, Type::Long, first),
        ))
    }
}

/// What the turns that have been copied so far have made.
#[derive(Default)]
struct Copies {
    values: FxHashMap<Value, Value>,
    /// The first copy of each index that every turn uses, and so is certain not to be negative.
    first_indices: FxHashMap<Value, Value>,
}

fn unroll(site: &mut Site) -> Option<()> {
    let (counted, shape) = (site.simple()?, site.shape);
    let factor = FACTOR.min(BUDGET / (site.nodes().count() + shape.blocks.len() - 2).max(1)) & !1;
    let is_scalar = site.nodes().all(|value| !matches!(site.edit.graph[value].ty, Type::Vector(_)));
    (is_scalar && factor > 0 && site.usual_turns() >= 4.0 * factor as f32).then_some(())?;
    let frequencies: Vec<_> =
        shape.blocks.iter().map(|&block| site.edit.graph[block].frequency / factor as f32).collect();
    let stop = site.stop_before(&counted, factor as i64);
    let leader = site.lead(&counted, factor as i64, site.edit.graph[shape.preheader].terminator.uses().into(), stop);
    let (mut current, mut copies) = (site.edit.graph[leader.header].params.clone(), Copies::default());
    for _ in 0..factor {
        copies.values.extend(site.edit.graph[shape.header].params.iter().copied().zip(current));
        current = copy_turn(site, &frequencies, &mut copies);
    }
    site.edit.graph[site.edit.block].terminator = Terminator::Jump(leader.header, current);
    Some(())
}

/// Appends a copy of the body to the editor's block, and gives what that passes on to the next turn.
fn copy_turn(site: &mut Site, frequencies: &[f32], copies: &mut Copies) -> Args {
    let (shape, mut next_turn) = (site.shape, Args::new());
    let mut blocks = FxHashMap::from_iter([(shape.blocks[1], site.edit.block)]);
    for (&block, &frequency) in shape.blocks.iter().zip(frequencies).skip(2) {
        blocks.insert(block, site.add_block(blocks[&site.dominators.parent(block)], frequency));
    }
    for &block in &shape.blocks[1..] {
        site.edit.block = blocks[&block];
        let BlockData { params, nodes, mut terminator, .. } = site.edit.graph[block].clone();
        for param in params {
            copies.values.insert(param, site.edit.graph.add_param(site.edit.block, site.edit.graph[param].ty));
        }
        for value in nodes {
            let copy = copy_node(site, value, copies);
            copies.values.insert(value, copy);
        }
        terminator.uses_mut().iter_mut().for_each(|used| *used = *copies.values.get(used).unwrap_or(used));
        if block == shape.latches[0] {
            next_turn = terminator.uses().into();
        } else {
            terminator.successors_mut().iter_mut().for_each(|successor| *successor = blocks[successor]);
            site.edit.graph[site.edit.block].terminator = terminator;
        }
    }
    next_turn
}

fn copy_node(site: &mut Site, value: Value, copies: &mut Copies) -> Value {
    let mut node = site.edit.graph[value].clone();
    let (index, is_usual) = (node.args.get(1).copied(), site.runs_every_turn(node.block));
    node.uses_mut().for_each(|used| *used = *copies.values.get(used).unwrap_or(used));
    (node.block, site.edit.position) = (site.edit.block, node.position);
    if let Op::Binary(op @ (Binary::Add | Binary::Sub)) = node.op {
        return site.sum(op, node.args[0], node.args[1]);
    }
    if node.op.is_pure() {
        return site.edit.pure(node.op, node.ty, &node.args);
    }
    if let (Op::Load(access) | Op::Store { access, .. }, Some(index)) = (&mut node.op, index)
        && access.location == Location::Element
    {
        if is_usual {
            copies.first_indices.entry(index).or_insert(node.args[1]);
        }
        let indexed = copies.first_indices.get(&index).and_then(|&first| site.indexed(*access, node.args[1], first));
        (*access, node.args[1]) = indexed.unwrap_or((*access, node.args[1]));
    }
    let copy = site.edit.graph.nodes.push(node);
    site.edit.graph[site.edit.block].nodes.push(copy);
    copy
}

impl Site<'_> {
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
