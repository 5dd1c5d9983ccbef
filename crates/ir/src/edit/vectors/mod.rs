//! Vectors of any length, as the 128-bit values that make them up.

mod arithmetic;
mod conversions;
mod memory;

use smallvec::SmallVec;

use super::Editor;
use crate::environment::Payload;
use crate::op::{Binary, Lanes, Op, Relation, Type, Unary, basic_type};
use crate::{Element, Value};

pub const PART_BYTES: usize = 16;

pub fn size_of_lane(element: Element) -> usize {
    basic_type(element).size() as usize
}

/// The integers that have this many bytes.
pub fn integers_of_size(bytes: usize) -> Element {
    [Element::Byte, Element::Short, Element::Int, Element::Long][bytes.ilog2() as usize]
}

/// The lanes that a vector has.
#[derive(Clone, Copy, PartialEq)]
pub struct Species {
    pub element: Element,
    pub lanes: usize,
}

impl Species {
    pub fn of(payload: Payload) -> Self {
        Self { element: payload.element, lanes: payload.lanes.into() }
    }

    pub fn with(self, element: Element) -> Self {
        Self { element, ..self }
    }

    /// That of its masks.
    pub fn integral(self) -> Self {
        self.with(integers_of_size(self.lane_size()))
    }

    pub fn lane_size(self) -> usize {
        size_of_lane(self.element)
    }

    pub fn lane_bits(self) -> i64 {
        8 * self.lane_size() as i64
    }

    pub fn bytes(self) -> usize {
        self.lanes * self.lane_size()
    }

    pub fn parts(self) -> usize {
        self.bytes().div_ceil(PART_BYTES)
    }

    pub fn part_type(self) -> Type {
        Type::Vector(self.element)
    }

    pub fn is_float(self) -> bool {
        self.part_type().is_float()
    }
}

/// If it is shorter than its one part, the rest of that has no meaning.
#[derive(Clone)]
pub struct Vector {
    pub species: Species,
    pub parts: SmallVec<[Value; 4]>,
}

impl Editor<'_> {
    /// The vector whose parts `make` gives, by their index.
    pub fn vector(&mut self, species: Species, mut make: impl FnMut(&mut Self, usize) -> Value) -> Vector {
        Vector { species, parts: (0..species.parts()).map(|index| make(self, index)).collect() }
    }

    /// A pure operation on the same part of each operand.
    pub fn by_parts(&mut self, op: Op, species: Species, operands: &[&Vector]) -> Vector {
        self.vector(species, |edit, index| {
            let args: SmallVec<[_; 3]> = operands.iter().map(|operand| operand.parts[index]).collect();
            edit.pure(op, species.part_type(), &args)
        })
    }

    pub fn lanewise(&mut self, op: Binary, left: &Vector, right: &Vector) -> Vector {
        self.by_parts(Op::Binary(op), left.species, &[left, right])
    }

    pub fn lanewise_with(&mut self, op: Binary, left: &Vector, right: i64) -> Vector {
        if op.is_shift() {
            let count = self.graph.int(right as i32);
            return self.shift(op, left, count);
        }
        let right = self.integers(left.species, |_| right);
        self.lanewise(op, left, &right)
    }

    /// Shifts each lane by one count, which is less than its bits.
    pub fn shift(&mut self, op: Binary, vector: &Vector, count: Value) -> Vector {
        self.vector(vector.species, |edit, index| edit.binary(op, vector.parts[index], count))
    }

    pub fn compare_lanes(&mut self, relation: Relation, left: &Vector, right: &Vector) -> Vector {
        self.by_parts(Op::Lanes(Lanes::Compare(relation)), left.species.integral(), &[left, right])
    }

    pub fn blend(&mut self, mask: &Vector, set: &Vector, unset: &Vector) -> Vector {
        let mask = self.cast(mask, set.species.element);
        self.by_parts(Op::Lanes(Lanes::Blend), set.species, &[&mask, set, unset])
    }

    /// The same bits as other elements.
    pub fn cast(&mut self, vector: &Vector, element: Element) -> Vector {
        let species = Species { element, lanes: vector.species.bytes().div_ceil(size_of_lane(element)) };
        self.by_parts(Op::Lanes(Lanes::Cast), species, &[vector])
    }

    pub(super) fn fold_cast(&mut self, ty: Type, part: Value) -> Option<Value> {
        let node = &self.graph[part];
        let inner = node.args.clone();
        match node.op {
            _ if node.ty == ty => Some(part),
            op @ Op::Lanes(Lanes::Cast | Lanes::FromHalves) => Some(self.pure(op, ty, &inner)),
            _ => None,
        }
    }

    fn constant_part(&mut self, element: Element, bytes: [u8; PART_BYTES]) -> Value {
        let bits = u128::from_le_bytes(bytes);
        let halves = [bits, bits >> 64].map(|half| self.graph.integer(Type::Long, half as i64));
        self.pure(Op::Lanes(Lanes::FromHalves), Type::Vector(element), &halves)
    }

    /// The constant whose lanes have the low bits of what `bits` gives for their index.
    pub fn integers(&mut self, species: Species, bits: impl Fn(usize) -> i64) -> Vector {
        let size = species.lane_size();
        self.vector(species, |edit, part| {
            let byte = |index: usize| bits((part * PART_BYTES + index) / size).to_le_bytes()[index % size];
            edit.constant_part(species.element, std::array::from_fn(byte))
        })
    }

    /// A vector with the same scalar in each lane.
    pub fn splat(&mut self, species: Species, scalar: Value) -> Vector {
        match self.graph.as_integer(scalar) {
            Some(constant) => self.integers(species, |_| constant),
            None => self.vector(species, |edit, _| edit.unary(Unary::Splat, species.part_type(), scalar)),
        }
    }

    pub fn lane(&mut self, vector: &Vector, index: usize) -> Value {
        let in_part = PART_BYTES / vector.species.lane_size();
        let op = Op::Lanes(Lanes::Extract((index % in_part) as u8));
        self.pure(op, vector.species.element.into(), &[vector.parts[index / in_part]])
    }

    pub fn set_lane(&mut self, vector: &mut Vector, index: usize, value: Value) {
        let in_part = PART_BYTES / vector.species.lane_size();
        let part = &mut vector.parts[index / in_part];
        *part =
            self.pure(Op::Lanes(Lanes::Insert((index % in_part) as u8)), vector.species.part_type(), &[*part, value]);
    }

    pub fn reverse_bytes(&mut self, vector: &Vector) -> Vector {
        self.permute(vector, vector.species, |byte| Some(byte ^ (vector.species.lane_size() - 1)))
    }

    /// The vector each of whose bytes is the one of `source` that `origin` names, or else zero.
    pub fn permute(&mut self, source: &Vector, species: Species, origin: impl Fn(usize) -> Option<usize>) -> Vector {
        const BYTES: Type = Type::Vector(Element::Byte);
        let (bytes, is_within) = (self.cast(source, Element::Byte), |&from: &usize| from < source.species.bytes());
        self.vector(species, |edit, part| {
            let origins: [_; PART_BYTES] =
                std::array::from_fn(|index| origin(part * PART_BYTES + index).filter(is_within));
            let mut gathered = None;
            for (number, &from) in bytes.parts.iter().enumerate() {
                let in_this =
                    |origin: Option<usize>| origin?.checked_sub(number * PART_BYTES).filter(|&at| at < PART_BYTES);
                let indices = origins.map(|origin| in_this(origin).map_or(u8::MAX, |at| at as u8));
                let taken = match indices {
                    _ if indices == [u8::MAX; PART_BYTES] => continue,
                    _ if indices == std::array::from_fn(|index| index as u8) => from,
                    _ => {
                        let indices = edit.constant_part(Element::Byte, indices);
                        edit.pure(Op::Lanes(Lanes::Swizzle), BYTES, &[from, indices])
                    }
                };
                gathered = Some(gathered.map_or(taken, |earlier| edit.binary(Binary::Or, earlier, taken)));
            }
            let gathered = gathered.unwrap_or_else(|| edit.constant_part(Element::Byte, [0; PART_BYTES]));
            edit.pure(Op::Lanes(Lanes::Cast), species.part_type(), &[gathered])
        })
    }
}
