//! Constant folding and algebra.

use super::Editor;
use super::ranges::{range_of, range_of_element, within};
use crate::op::{Binary, Constant, Op, Type, Unary};
use crate::{Element, Value};

fn bits_of(ty: Type) -> u32 {
    if ty == Type::Int { 32 } else { 64 }
}

/// The result in 64 bits, still to be wrapped to `ty`.
fn evaluate(op: Binary, ty: Type, left: i64, right: i64) -> Option<i64> {
    let count = right as u32 % bits_of(ty);
    Some(match op {
        Binary::Add => left.wrapping_add(right),
        Binary::Sub => left.wrapping_sub(right),
        Binary::Mul => left.wrapping_mul(right),
        Binary::Div if right != 0 => left.wrapping_div(right),
        Binary::Rem if right != 0 => left.wrapping_rem(right),
        Binary::Shl => left << count,
        Binary::Shr => left >> count,
        Binary::Ushr if ty == Type::Int => (left as u32 >> count).into(),
        Binary::Ushr => (left as u64 >> count) as i64,
        Binary::And => left & right,
        Binary::Or => left | right,
        Binary::Xor => left ^ right,
        Binary::Min => left.min(right),
        Binary::Max => left.max(right),
        Binary::Div | Binary::Rem | Binary::RotateLeft | Binary::MulHigh => return None,
    })
}

impl Editor<'_> {
    /// The left operand and constant right operand of `value`, if it is this operation. A shift's count is reduced to
    /// the bits that count.
    pub fn as_binary_with_constant(&self, op: Binary, value: Value) -> Option<(Value, i64)> {
        let node = &self.graph[value];
        if node.op != Op::Binary(op) {
            return None;
        }
        let constant = self.graph.as_integer(node.args[1])?;
        Some((node.args[0], if op.is_shift() { (constant as u32 % bits_of(node.ty)).into() } else { constant }))
    }

    pub(super) fn fold_binary(&mut self, op: Binary, ty: Type, left: Value, right: Value) -> Option<Value> {
        if !ty.is_integer() {
            return self.fold_float(op, left, right);
        }
        match (self.graph.as_integer(left), self.graph.as_integer(right)) {
            (Some(left), Some(right)) => evaluate(op, ty, left, right).map(|result| self.graph.integer(ty, result)),
            (Some(_), None) if op.commutes() => Some(self.binary(op, right, left)),
            (None, Some(constant)) => self.fold_with_constant(op, ty, left, constant),
            _ if left == right && matches!(op, Binary::And | Binary::Or | Binary::Min | Binary::Max) => Some(left),
            _ if left == right && matches!(op, Binary::Sub | Binary::Xor) => Some(self.graph.integer(ty, 0)),
            _ if matches!(op, Binary::Or | Binary::Xor) => {
                self.fold_rotation(left, right).or_else(|| self.fold_rotation(right, left))
            }
            _ => None,
        }
    }

    /// Division by a power of two is exactly multiplication by its reciprocal.
    fn fold_float(&mut self, op: Binary, left: Value, right: Value) -> Option<Value> {
        let reciprocal = match (op, self.graph.as_constant(right)?) {
            (Binary::Div, Constant::Double(bits)) if bits << 12 == 0 => Some(f64::from_bits(bits).recip())
                .filter(|exact| exact.is_normal())
                .map(|exact| Constant::Double(exact.to_bits())),
            (Binary::Div, Constant::Float(bits)) if bits << 9 == 0 => Some(f32::from_bits(bits).recip())
                .filter(|exact| exact.is_normal())
                .map(|exact| Constant::Float(exact.to_bits())),
            _ => None,
        }?;
        let reciprocal = self.graph.constant(reciprocal);
        Some(self.binary(Binary::Mul, left, reciprocal))
    }

    /// The other term of a sum, if one has been shifted beyond `mask`. That makes checks of alignment invariant.
    fn without_high_term(&self, sum: Value, mask: i64) -> Option<Value> {
        let node = &self.graph[sum];
        if node.op != Op::Binary(Binary::Add) {
            return None;
        }
        let is_high =
            |term| self.as_binary_with_constant(Binary::Shl, term).is_some_and(|(_, count)| mask >> count == 0);
        (0..2).find(|&index| is_high(node.args[index])).map(|index| node.args[1 - index])
    }

    fn fold_rotation(&mut self, high: Value, low: Value) -> Option<Value> {
        let (value, up) = self.as_binary_with_constant(Binary::Shl, high)?;
        let (same, down) = self.as_binary_with_constant(Binary::Ushr, low)?;
        if value != same || up + down != bits_of(self.graph[value].ty).into() {
            return None;
        }
        Some(self.binary_with(Binary::RotateLeft, value, up))
    }

    fn fold_with_constant(&mut self, op: Binary, ty: Type, value: Value, constant: i64) -> Option<Value> {
        use Binary::*;
        let count = i64::from(constant as u32 % bits_of(ty));
        let power = (constant > 0 && constant.count_ones() == 1).then_some(i64::from(constant.trailing_zeros()));
        let range = |editor: &Self| range_of(editor.graph, value);
        Some(match (op, constant) {
            (Add | Sub | Or | Xor | Shl | Shr | Ushr | RotateLeft, 0) | (Mul | Div, 1) | (And, -1) => value,
            (Mul | And, 0) | (Rem, 1 | -1) => self.graph.integer(ty, 0),
            (Mul | Div, -1) => self.unary(Unary::Negate, ty, value),
            (Sub, _) => self.binary_with(Add, value, constant.wrapping_neg()),
            _ if op.is_shift() && count != constant => self.binary_with(op, value, count),
            (Mul, _) if let Some(power) = power => self.binary_with(Shl, value, power),
            (Div, _)
                if let Some(power) = power
                    && *range(self).start() >= 0 =>
            {
                self.binary_with(Shr, value, power)
            }
            (Rem, _) if power.is_some() && *range(self).start() >= 0 => self.binary_with(And, value, constant - 1),
            (And, 1..) if constant & constant.wrapping_add(1) == 0 && within(&range(self), &(0..=constant)) => value,
            (And, 1..) if let Some(rest) = self.without_high_term(value, constant) => {
                self.binary_with(And, rest, constant)
            }
            (Add | Mul | And | Or | Xor, _) => {
                let (inner, first) = self.as_binary_with_constant(op, value)?;
                self.binary_with(op, inner, evaluate(op, ty, first, constant)?)
            }
            _ => return None,
        })
    }

    pub(super) fn fold_unary(&mut self, op: Unary, ty: Type, value: Value) -> Option<Value> {
        let node = &self.graph[value];
        if let Some(integer) = self.graph.as_integer(value) {
            let constant = match (op, ty) {
                (Unary::Convert, Type::Float) => Constant::Float((integer as f32).to_bits()),
                (Unary::Convert, Type::Double) => Constant::Double((integer as f64).to_bits()),
                _ => return evaluate_unary(op, node.ty, integer).map(|result| self.graph.integer(ty, result)),
            };
            return Some(self.graph.constant(constant));
        }
        let undone = node.args.first().copied().filter(|&inner| self.graph[inner].ty == ty);
        match (op, node.op) {
            (Unary::Convert, Op::Unary(Unary::Convert | Unary::ZeroExtend))
                if (ty, node.ty) == (Type::Int, Type::Long) =>
            {
                undone
            }
            // A `double` has so many more digits than a `float` that rounding a root twice gives what rounding it once does.
            (Unary::Convert, Op::Unary(Unary::Sqrt)) if ty == Type::Float => {
                let widened = &self.graph[node.args[0]];
                let narrow = widened.args.first().copied().filter(|_| widened.op == Op::Unary(Unary::Convert))?;
                (self.graph[narrow].ty == ty).then(|| self.unary(Unary::Sqrt, ty, narrow))
            }
            (Unary::Reinterpret, Op::Unary(Unary::Reinterpret)) => undone,
            (Unary::Narrow(element), _) => {
                within(&range_of(self.graph, value), &range_of_element(element)).then_some(value)
            }
            _ => None,
        }
    }
}

fn evaluate_unary(op: Unary, from: Type, value: i64) -> Option<i64> {
    Some(match op {
        Unary::Negate => value.wrapping_neg(),
        Unary::Convert => value,
        Unary::ZeroExtend => (value as u32).into(),
        Unary::LeadingZeros if from == Type::Int => (value as u32).leading_zeros().into(),
        Unary::Narrow(Element::Boolean) => value & 1,
        Unary::Narrow(Element::Byte) => (value as i8).into(),
        Unary::Narrow(Element::Char) => (value as u16).into(),
        Unary::Narrow(Element::Short) => (value as i16).into(),
        _ => return None,
    })
}
