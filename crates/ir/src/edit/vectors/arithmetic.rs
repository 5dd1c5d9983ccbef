//! Operations on lanes that take several of the SSA's.

use super::{PART_BYTES, Species, Vector};
use crate::edit::Editor;
use crate::op::{Binary, Op, Relation, Unary};
use crate::{Element, Value};

impl Editor<'_> {
    pub fn not(&mut self, vector: &Vector) -> Vector {
        self.lanewise_with(Binary::Xor, vector, -1)
    }

    /// Unsigned less, for which not every processor has an instruction.
    pub fn below(&mut self, left: &Vector, right: &Vector) -> Vector {
        let sign = 1 << (left.species.lane_bits() - 1);
        let [left, right] = [left, right].map(|vector| self.lanewise_with(Binary::Xor, vector, sign));
        self.compare_lanes(Relation::Less, &left, &right)
    }

    pub fn bit_count(&mut self, vector: &Vector) -> Vector {
        let bytes = self.cast(vector, Element::Byte);
        let counts = self.by_parts(Op::Unary(Unary::BitCount), bytes.species, &[&bytes]);
        let mut sums = self.cast(&counts, vector.species.element);
        for shift in [8, 16, 32].into_iter().filter(|&shift| shift < vector.species.lane_bits()) {
            let upper = self.lanewise_with(Binary::Ushr, &sums, shift);
            sums = self.lanewise(Binary::Add, &sums, &upper);
        }
        self.lanewise_with(Binary::And, &sums, 0xff)
    }

    /// The vector that changes no other under this operation.
    pub fn identity(&mut self, op: Binary, species: Species) -> Vector {
        let float = |value: f32| match species.element {
            Element::Float => value.to_bits().into(),
            _ => f64::from(value).to_bits() as i64,
        };
        let greatest = i64::MAX >> (64 - species.lane_bits());
        let bits = match (op, species.is_float()) {
            (Binary::Add, true) => float(-0.0),
            (Binary::Mul, true) => float(1.0),
            (Binary::Min, true) => float(f32::INFINITY),
            (_, true) => float(f32::NEG_INFINITY),
            (Binary::Mul, false) => 1,
            (Binary::Min, false) => greatest,
            (Binary::Max, false) => !greatest,
            (Binary::And, false) => -1,
            (_, false) => 0,
        };
        self.integers(species, |_| bits)
    }

    /// Combines the halves of a vector until it has at most so many parts.
    pub fn fold_parts(&mut self, op: Binary, vector: &Vector, parts: usize) -> Vector {
        if vector.parts.len() <= parts {
            return vector.clone();
        }
        let half = Species { lanes: vector.species.lanes / 2, ..vector.species };
        let (low, high) = vector.parts.split_at(half.parts());
        let folded = self.vector(half, |edit, index| edit.binary(op, low[index], high[index]));
        self.fold_parts(op, &folded, parts)
    }

    /// Combines all lanes, in an order that must not matter.
    pub fn reduce(&mut self, op: Binary, vector: &Vector) -> Value {
        let (mut rest, mut bytes) = (self.fold_parts(op, vector, 1), vector.species.bytes().min(PART_BYTES));
        while bytes > vector.species.lane_size() {
            bytes /= 2;
            let upper = self.permute(&rest, rest.species, |byte| Some(byte + bytes));
            rest = self.lanewise(op, &rest, &upper);
        }
        self.lane(&rest, 0)
    }
}
