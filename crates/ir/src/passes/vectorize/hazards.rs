//! The tests before a loop over vectors that it does just what the scalar loop would.

use davit_layout::SMALLEST_PAGE;
use rustc_hash::FxHashMap;

use super::body::Body;
use crate::edit::vectors::size_of_lane;
use crate::graph::Args;
use crate::op::{Binary, Condition, Location, Op, Relation, Type, Unary};
use crate::passes::loops::{Counted, LoopContext};
use crate::strides::Strides;
use crate::{Element, Value};

struct Hazards<'h, 'a> {
    cx: &'h mut LoopContext<'a>,
    body: &'h Body,
    /// How many the scalar loop would make, as a `Long`.
    iterations: Value,
    stop: Value,
    /// The stop that the counter has passed from the start.
    never: Value,
}

/// Where the accesses of one load or store begin.
#[derive(Clone, Copy)]
struct Stream {
    base: Value,
    offset: Value,
    element: Element,
    is_raw: bool,
    is_store: bool,
}

/// `stop`, or else one that has the main loop skipped. Also gives the first offset in bytes of each access.
pub fn stop_unless_unsafe(
    cx: &mut LoopContext,
    counted: &Counted,
    body: &Body,
    lanes: usize,
    stop: Value,
) -> (Value, FxHashMap<Value, Value>) {
    let (iterations, never) =
        (cx.distance(counted), cx.edit.graph.int(if counted.step > 0 { i32::MIN } else { i32::MAX }));
    let iterations = cx.edit.binary_with(Binary::Add, iterations, counted.step.abs() - 1);
    let iterations = cx.edit.binary_with(Binary::Div, iterations, counted.step.abs());
    let mut hazards = Hazards { cx, body, iterations, stop, never };
    let streams: Vec<_> = body.accesses.iter().map(|&access| hazards.stream(access)).collect();
    for (index, &earlier) in streams.iter().enumerate() {
        for &later in &streams[index + 1..] {
            hazards.keep_apart(earlier, later, lanes);
        }
    }
    (hazards.stop, body.accesses.iter().copied().zip(streams.iter().map(|stream| stream.offset)).collect())
}

impl Hazards<'_, '_> {
    fn strides(&self) -> Strides<'_> {
        Strides { graph: self.cx.edit.graph, blocks: &self.body.blocks }
    }

    fn stream(&mut self, value: Value) -> Stream {
        let node = self.cx.edit.graph[value].clone();
        let access = node.op.access().expect("a load or a store");
        let (mut offset, is_raw) = (self.first(node.args[1]), access.location != Location::Element);
        if !is_raw {
            let index = self.cx.widen(offset);
            let scaled = self.cx.edit.binary_with(Binary::Mul, index, size_of_lane(access.element) as i64);
            offset = self.cx.edit.binary_with(Binary::Add, scaled, davit_layout::object::ELEMENTS_OFFSET.into());
        }
        Stream { base: node.args[0], offset, element: access.element, is_raw, is_store: node.ty == Type::Void }
    }

    /// A part of an address as it is in the first iteration. No `int` that is widened in it may wrap around.
    fn first(&mut self, value: Value) -> Value {
        let node = self.cx.edit.graph[value].clone();
        if node.op == Op::Parameter || self.strides().is_invariant(value) {
            return self.cx.initial(value);
        }
        let args: Args = node.args.iter().map(|&arg| self.first(arg)).collect();
        if matches!(node.op, Op::Unary(Unary::Convert | Unary::ZeroExtend)) && node.ty == Type::Long {
            let (stride, first) = (self.strides().of(value).expect("an address has a stride"), self.cx.widen(args[0]));
            let edit = &mut self.cx.edit;
            let before_last = edit.binary_with(Binary::Add, self.iterations, -1);
            let travelled = edit.binary_with(Binary::Mul, before_last, stride);
            let last = edit.binary(Binary::Add, first, travelled);
            let either = edit.binary(Binary::Or, first, last);
            let is_natural = edit.compared_with(Relation::Below, either, 1 << 31);
            self.stop = edit.select(is_natural, self.stop, self.never);
        }
        self.cx.edit.pure(node.op, node.ty, &args)
    }

    /// A vector makes the earlier access of all its iterations before the later one of any.
    fn keep_apart(&mut self, earlier: Stream, later: Stream, lanes: usize) {
        let may_alias = earlier.is_raw || later.is_raw || earlier.element == later.element;
        let [size, other_size] = [earlier, later].map(|stream| size_of_lane(stream.element) as i64);
        let are_in_step = size == other_size && earlier.offset == later.offset;
        if !may_alias || are_in_step || !(earlier.is_store || later.is_store) {
            return;
        }
        let edit = &mut self.cx.edit;
        let [behind, ahead] = if self.body.descends { [later, earlier] } else { [earlier, later] };
        let gap = edit.binary(Binary::Sub, ahead.offset, behind.offset);
        let is_near = if size == other_size {
            // Two mappings of one file are a whole number of pages apart.
            let beyond = edit.binary_with(Binary::Add, gap, -1);
            let is_native = earlier.is_raw && later.is_raw;
            let beyond = if is_native { edit.binary_with(Binary::And, beyond, SMALLEST_PAGE - 1) } else { beyond };
            edit.compared_with(Relation::Below, beyond, lanes as i64 * size - 1)
        } else {
            let (gap, whole) =
                (edit.unary(Unary::Abs, Type::Long, gap), edit.binary_with(Binary::Add, self.iterations, 1));
            Condition::new(Relation::Less, gap, edit.binary_with(Binary::Mul, whole, size.max(other_size)))
        };
        let if_same = edit.select(is_near, self.never, self.stop);
        self.stop = edit.select(Condition::new(Relation::Equal, earlier.base, later.base), if_same, self.stop);
    }
}
