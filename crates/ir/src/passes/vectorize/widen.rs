//! Makes the vectors that have a lane for each of several iterations.
//!
//! Java computes in `int` or `long`, but an integer gets lanes only as large as its user needs. They hold its low bits.

use rustc_hash::FxHashMap;

use super::body::{Body, element_of};
use crate::edit::vectors::{PART_BYTES, Species, Vector, integers_of_size, size_of_lane};
use crate::edit::{Editor, range_of};
use crate::graph::Args;
use crate::op::{Access, Binary, Lanes, Location, Op, Relation, Test, Type, Unary};
use crate::passes::loops::{LoopContext, MainLoop};
use crate::strides::Strides;
use crate::{Block, Element, Graph, Node, Terminator, Value};

/// A sum is carried from one iteration to the next in at most so many parts.
const SUM_PARTS: usize = 2;

#[derive(Clone, Copy)]
pub struct Plan<'p> {
    /// Runs before the main loop, and makes its invariants.
    pub setup: Block,
    pub main_loop: MainLoop,
    /// What each parameter of the original loop is by then.
    pub starts: &'p FxHashMap<Value, Value>,
    pub lanes: usize,
    pub has_wide_vectors: bool,
}

struct Widening<'w, 'a> {
    cx: &'w mut LoopContext<'a>,
    body: &'w Body,
    plan: Plan<'w>,
    /// The scalars as they are in the first of the iterations.
    scalars: FxHashMap<Value, Value>,
    vectors: FxHashMap<(Value, Element), Vector>,
    /// What each of the main loop's parameters starts with, and what it gets next.
    initial: Args,
    updates: FxHashMap<Value, Value>,
}

/// Fills the blocks, and gives the main loop's parameter for each counter.
pub fn fill(cx: &mut LoopContext, body: &Body, plan: Plan) -> Option<FxHashMap<Value, Value>> {
    let (scalars, vectors, initial, updates) = Default::default();
    let mut widening = Widening { cx, body, plan, scalars, vectors, initial, updates };
    widening.cx.edit.block = plan.main_loop.body;
    for &(counter, step) in &body.counters {
        let param = widening.add_param(plan.starts[&counter]);
        widening.scalars.insert(counter, param);
        let next = widening.edit().binary_with(Binary::Add, param, step.wrapping_mul(plan.lanes as i64));
        widening.updates.insert(param, next);
    }
    for &access in &body.accesses {
        widening.access(access)?;
    }
    let mut results = widening.scalars.clone();
    for sum in &body.sums {
        let addend = widening.of(sum.update, sum.element)?;
        let addend = widening.edit().fold_parts(sum.op, &addend, SUM_PARTS);
        let identity = widening.before(|edit| edit.identity(sum.op, addend.species));
        let carried = widening.carry(&identity, |edit, carried| edit.lanewise(sum.op, carried, &addend));
        let start = plan.starts[&sum.param];
        let result = widening.within(plan.main_loop.exit, |edit| {
            let total = edit.reduce(sum.op, &carried);
            edit.binary(sum.op, start, total)
        });
        results.insert(sum.param, result);
    }
    let (graph, MainLoop { header, body: main_body, exit, .. }) = (&mut *widening.cx.edit.graph, plan.main_loop);
    let is_constant = |graph: &Graph, value: Value| graph[value].op == Op::Lanes(Lanes::FromHalves);
    for value in std::mem::take(&mut graph[main_body].nodes) {
        let block = if is_constant(graph, value) { plan.setup } else { main_body };
        graph[value].block = block;
        graph[block].nodes.push(value);
    }
    let updates = graph[header].params.iter().map(|param| widening.updates[param]).collect();
    let left = graph[body.blocks[0]].params.iter().map(|param| results[param]).collect();
    graph[plan.setup].terminator = Terminator::Jump(header, widening.initial);
    graph[main_body].terminator = Terminator::Jump(header, updates);
    graph[exit].terminator = Terminator::Jump(body.blocks[0], left);
    Some(results)
}

/// The element that vectors use for those of this size and kind.
fn lane_for(element: Element) -> Element {
    if Type::from(element).is_float() { element } else { integers_of_size(size_of_lane(element)) }
}

impl<'a> Widening<'_, 'a> {
    fn edit(&mut self) -> &mut Editor<'a> {
        &mut self.cx.edit
    }

    fn is_invariant(&self, value: Value) -> bool {
        Strides { graph: self.cx.edit.graph, blocks: &self.body.blocks }.is_invariant(value)
    }

    fn species(&self, element: Element) -> Species {
        Species { element, lanes: self.plan.lanes }
    }

    fn within<T>(&mut self, block: Block, make: impl FnOnce(&mut Editor) -> T) -> T {
        let usual = std::mem::replace(&mut self.cx.edit.block, block);
        let made = make(&mut self.cx.edit);
        self.cx.edit.block = usual;
        made
    }

    fn before<T>(&mut self, make: impl FnOnce(&mut Editor) -> T) -> T {
        self.within(self.plan.setup, make)
    }

    fn add_param(&mut self, initial: Value) -> Value {
        self.initial.push(initial);
        self.cx.edit.graph.add_param(self.plan.main_loop.header, self.cx.edit.graph[initial].ty)
    }

    /// A vector that passes from one iteration of the main loop to the next.
    fn carry(&mut self, initial: &Vector, update: impl FnOnce(&mut Editor, &Vector) -> Vector) -> Vector {
        let parts = initial.parts.iter().map(|&part| self.add_param(part)).collect();
        let carried = Vector { species: initial.species, parts };
        let next = update(&mut self.cx.edit, &carried);
        self.updates.extend(carried.parts.iter().copied().zip(next.parts));
        carried
    }

    /// A part of an address.
    fn scalar(&mut self, value: Value) -> Value {
        if let Some(&param) = self.scalars.get(&value) {
            return param;
        }
        if self.is_invariant(value) {
            return value;
        }
        let node = self.cx.edit.graph[value].clone();
        let args: Args = node.args.iter().map(|&arg| self.scalar(arg)).collect();
        self.edit().pure(node.op, node.ty, &args)
    }

    fn access(&mut self, value: Value) -> Option<()> {
        let node = self.cx.edit.graph[value].clone();
        let access = node.op.access()?;
        let (species, mut index) = (self.species(lane_for(access.element)), self.scalar(node.args[1]));
        let stored = if let Some(&stored) = node.args.get(2) { Some(self.of(stored, species.element)?) } else { None };
        self.cx.edit.position = node.position;
        if access.location == Location::Element {
            index = self.edit().unary(Unary::ZeroExtend, Type::Long, index);
        }
        let start = if self.body.descends { species.lane_size() as i32 - species.bytes() as i32 } else { 0 };
        let vector = self.edit().vector(species, |edit, part| {
            let access = access.displaced(start + (part * PART_BYTES) as i32);
            match &stored {
                Some(stored) => {
                    let args = [node.args[0], index, stored.parts[part]];
                    edit.append(Op::Store { access, marks_card: false }, Type::Void, &args)
                }
                None => edit.append(Op::Load(access), species.part_type(), &[node.args[0], index]),
            }
        });
        self.vectors.insert((value, species.element), vector);
        Some(())
    }

    /// The value in lanes of `element`, which is its own unless that is a smaller integer.
    fn of(&mut self, value: Value, element: Element) -> Option<Vector> {
        if let Some(vector) = self.vectors.get(&(value, element)) {
            return Some(vector.clone());
        }
        let (node, species) = (self.cx.edit.graph[value].clone(), self.species(element));
        let vector = match node.op {
            _ if self.is_invariant(value) => self.before(|edit| edit.splat(species, value)),
            Op::Parameter => self.parameter(value, species)?,
            Op::Load(Access { element: stored, .. }) => {
                let loaded = self.vectors[&(value, lane_for(stored))].clone();
                self.edit().resize(&loaded, element, !matches!(stored, Element::Boolean | Element::Char))
            }
            Op::Binary(op) if op.is_shift() => self.shift(value, op, &node, species)?,
            Op::Binary(op) => self.binary(value, op, &node, species)?,
            Op::Unary(op) => self.unary(value, op, &node, species)?,
            Op::FusedMultiplyAdd => self.plain(&node, species)?,
            Op::Select(test) => {
                let mask = self.compare(test, [node.args[0], node.args[1]], species)?;
                let (yes, no) = (self.of(node.args[2], element)?, self.of(node.args[3], element)?);
                let [set, unset] = if test.negated { [no, yes] } else { [yes, no] };
                self.edit().blend(&mask, &set, &unset)
            }
            _ => return None,
        };
        self.vectors.insert((value, element), vector.clone());
        Some(vector)
    }

    /// A sum counts as nothing, so that its update gives what the iterations add to it.
    fn parameter(&mut self, param: Value, species: Species) -> Option<Vector> {
        if let Some(sum) = self.body.sums.iter().find(|sum| sum.param == param) {
            return Some(self.before(|edit| edit.identity(sum.op, species)));
        }
        let &(_, step) = self.body.counters.iter().find(|counter| counter.0 == param)?;
        let (start, descends) = (self.plan.starts[&param], self.body.descends);
        let iteration = |lane: usize| if descends { species.lanes - 1 - lane } else { lane } as i64;
        let (first, steps) = self.before(|edit| {
            let (starts, offsets) =
                (edit.splat(species, start), edit.integers(species, |lane| step.wrapping_mul(iteration(lane))));
            let steps = edit.integers(species, |_| step.wrapping_mul(species.lanes as i64));
            (edit.lanewise(Binary::Add, &starts, &offsets), steps)
        });
        Some(self.carry(&first, |edit, carried| edit.lanewise(Binary::Add, carried, &steps)))
    }

    /// The node's own operation, on lanes of its operands.
    fn plain(&mut self, node: &Node, species: Species) -> Option<Vector> {
        let operands = node.args.iter().map(|&arg| self.of(arg, species.element)).collect::<Option<Vec<_>>>()?;
        Some(self.edit().by_parts(node.op, species, &operands.iter().collect::<Vec<_>>()))
    }

    /// Whether lanes of this size hold all of an integer, if they are read with or without a sign.
    fn fits(&self, value: Value, size: usize, is_signed: bool) -> bool {
        let (low, high) = range_of(self.cx.edit.graph, value).into_inner();
        let magnitude = 1i128 << (8 * size - usize::from(is_signed));
        i128::from(low) >= (if is_signed { -magnitude } else { 0 }) && i128::from(high) < magnitude
    }

    /// Computes in the next larger lanes, for an operation that looks at more than its operands' low bits.
    fn by_larger_lanes(&mut self, value: Value, species: Species) -> Option<Vector> {
        let size = 2 * species.lane_size();
        let is_possible = size <= size_of_lane(element_of(self.cx.edit.graph[value].ty)?);
        let larger = self.of(value, is_possible.then(|| integers_of_size(size))?)?;
        Some(self.edit().resize(&larger, species.element, true))
    }

    fn exact(&mut self, value: Value, node: &Node, species: Species) -> Option<Vector> {
        let is_whole = node.ty.is_float() || node.args.iter().all(|&arg| self.fits(arg, species.lane_size(), true));
        if is_whole { self.plain(node, species) } else { self.by_larger_lanes(value, species) }
    }

    fn binary(&mut self, value: Value, op: Binary, node: &Node, species: Species) -> Option<Vector> {
        let is_sum = |arg: Value| self.body.sums.iter().any(|sum| (sum.param, sum.op) == (arg, op));
        match op {
            _ if let Some(index) = node.args.iter().position(|&arg| is_sum(arg)) => {
                self.of(node.args[1 - index], species.element)
            }
            // Two at a time, such products take longer than as scalars.
            Binary::Mul if species.element == Element::Long && !self.plan.has_wide_vectors => None,
            Binary::Add | Binary::Sub | Binary::Mul | Binary::And | Binary::Or | Binary::Xor => {
                self.plain(node, species)
            }
            Binary::Div if node.ty.is_float() => self.plain(node, species),
            Binary::Min | Binary::Max => self.exact(value, node, species),
            _ => None,
        }
    }

    fn shift(&mut self, value: Value, op: Binary, node: &Node, species: Species) -> Option<Vector> {
        let (shifted, count, size) = (node.args[0], node.args[1], species.lane_size());
        let own_bits = self.species(element_of(node.ty)?).lane_bits();
        let constant = self.cx.edit.graph.as_integer(count).map(|count| count & (own_bits - 1));
        let in_lanes = match op {
            _ if !self.is_invariant(count) => return None,
            _ if species.lane_bits() == own_bits => op,
            _ if constant.is_none_or(|count| count >= species.lane_bits()) => {
                return self.by_larger_lanes(value, species);
            }
            Binary::Shl => op,
            Binary::Shr if self.fits(shifted, size, true) => op,
            Binary::Shr | Binary::Ushr if self.fits(shifted, size, false) => Binary::Ushr,
            _ => return self.by_larger_lanes(value, species),
        };
        let (vector, count) = (
            self.of(shifted, species.element)?,
            self.before(|edit| edit.binary_with(Binary::And, count, own_bits - 1)),
        );
        if op != Binary::RotateLeft {
            return Some(self.edit().shift(in_lanes, &vector, count));
        }
        let rest = self.before(|edit| {
            let negative = edit.unary(Unary::Negate, Type::Int, count);
            edit.binary_with(Binary::And, negative, own_bits - 1)
        });
        let (up, down) =
            (self.edit().shift(Binary::Shl, &vector, count), self.edit().shift(Binary::Ushr, &vector, rest));
        Some(self.edit().lanewise(Binary::Or, &up, &down))
    }

    fn unary(&mut self, value: Value, op: Unary, node: &Node, species: Species) -> Option<Vector> {
        let (arg, element) = (node.args[0], species.element);
        let from = element_of(self.cx.edit.graph[arg].ty)?;
        let is_between_integers = Type::from(from).is_integer() && node.ty.is_integer();
        match op {
            Unary::Negate | Unary::Sqrt | Unary::Floor | Unary::Ceil | Unary::Rint => return self.plain(node, species),
            Unary::Abs => return self.exact(value, node, species),
            Unary::Narrow(to) => return self.narrow(arg, to, species),
            Unary::Convert | Unary::ZeroExtend if is_between_integers && species.lane_size() <= size_of_lane(from) => {
                return self.of(arg, element);
            }
            _ => {}
        }
        let (whole, own, edit) = (self.of(arg, from)?, element_of(node.ty)?, &mut self.cx.edit);
        let result = match op {
            Unary::Convert => edit.convert_lanes(&whole, own)?,
            Unary::ZeroExtend => edit.resize(&whole, own, false),
            Unary::Reinterpret => edit.cast(&whole, own),
            Unary::ReverseBytes => edit.reverse_bytes(&whole),
            Unary::BitCount => edit.bit_count(&whole),
            _ => return None,
        };
        Some(edit.resize(&result, element, true))
    }

    /// An integer as it would read back from storage.
    fn narrow(&mut self, value: Value, stored: Element, species: Species) -> Option<Vector> {
        let (vector, excess) =
            (self.of(value, species.element)?, species.lane_bits() - self.species(stored).lane_bits());
        let mask = match stored {
            Element::Boolean => 1,
            _ if excess <= 0 => return Some(vector),
            Element::Char => u16::MAX.into(),
            _ => {
                let lifted = self.edit().lanewise_with(Binary::Shl, &vector, excess);
                return Some(self.edit().lanewise_with(Binary::Shr, &lifted, excess));
            }
        };
        Some(self.edit().lanewise_with(Binary::And, &vector, mask))
    }

    /// The mask for `species` of a test's relation.
    fn compare(&mut self, test: Test, args: [Value; 2], species: Species) -> Option<Vector> {
        let own = element_of(self.cx.edit.graph[args[0]].ty).filter(|_| !test.relation.reads_class())?;
        let all_fit = |size, is_signed| args.iter().all(|&arg| self.fits(arg, size, is_signed));
        let is_enough = |&size: &usize| {
            let fills_part = size * self.plan.lanes >= PART_BYTES;
            Type::from(own).is_integer()
                && size < size_of_lane(own)
                && fills_part
                && (all_fit(size, true) || all_fit(size, false))
        };
        let smaller = [1, 2, 4].into_iter().find(is_enough);
        let is_unsigned = test.relation == Relation::Below || smaller.is_some_and(|size| !all_fit(size, true));
        let element = smaller.map_or(own, integers_of_size);
        let (left, right, edit) = (self.of(args[0], element)?, self.of(args[1], element)?, &mut self.cx.edit);
        let mask = match test.relation {
            Relation::Less | Relation::Below if is_unsigned => edit.below(&left, &right),
            relation => edit.compare_lanes(relation, &left, &right),
        };
        Some(edit.resize(&mask, species.element, true))
    }
}
