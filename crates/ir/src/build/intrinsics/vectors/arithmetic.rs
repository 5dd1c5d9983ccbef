//! Operations on each lane, and reductions. Each gives just what the API's own loop over the lanes does.

use super::moves::bits_of_lane;
use super::{Arguments, Outcome};
use crate::build::Builder;
use crate::edit::Editor;
use crate::edit::vectors::{Species, Vector};
use crate::op::{Binary, Op, Type, Unary};
use crate::{Element, Value};

// The JDK's numbers for the operators.
const ABS: i64 = 0;
const NEG: i64 = 1;
const SQRT: i64 = 2;
const BIT_COUNT: i64 = 3;
const ADD: i64 = 4;
const SUB: i64 = 5;
const MUL: i64 = 6;
const DIV: i64 = 7;
const MIN: i64 = 8;
const MAX: i64 = 9;
const AND: i64 = 10;
const OR: i64 = 11;
const XOR: i64 = 12;
const FMA: i64 = 13;
const LEFT_SHIFT: i64 = 14;
const RIGHT_SHIFT: i64 = 15;
const UNSIGNED_RIGHT_SHIFT: i64 = 16;
const LEFT_ROTATION: i64 = 24;
const RIGHT_ROTATION: i64 = 25;
const TRAILING_ZEROS: i64 = 29;
const LEADING_ZEROS: i64 = 30;
const REVERSE: i64 = 31;
const REVERSE_BYTES: i64 = 32;
const SATURATING_ADD: i64 = 119;
const SATURATING_SUB: i64 = 120;
const SATURATING_UNSIGNED_ADD: i64 = 121;
const SATURATING_UNSIGNED_SUB: i64 = 122;
const UNSIGNED_MIN: i64 = 123;
const UNSIGNED_MAX: i64 = 124;

/// The operator as one that the SSA has for vectors of this species.
fn plain_binary(operator: i64, species: Species) -> Option<Binary> {
    Some(match (operator, species.is_float()) {
        (ADD, _) => Binary::Add,
        (SUB, _) => Binary::Sub,
        (MUL, _) => Binary::Mul,
        (MIN, _) => Binary::Min,
        (MAX, _) => Binary::Max,
        (DIV, true) => Binary::Div,
        (AND, false) => Binary::And,
        (OR, false) => Binary::Or,
        (XOR, false) => Binary::Xor,
        _ => return None,
    })
}

/// The lanes that a mask leaves out keep the first operand's value.
fn masked(edit: &mut Editor, mask: Option<Vector>, result: Vector, first: &Vector) -> Option<Outcome> {
    Some(Outcome::Lanes(match mask {
        Some(mask) => edit.blend(&mask, &result, first),
        None => result,
    }))
}

fn integer_unary(edit: &mut Editor, operator: i64, vector: &Vector) -> Option<Vector> {
    Some(match operator {
        BIT_COUNT => edit.bit_count(vector),
        TRAILING_ZEROS => {
            let (lower, zeros) = (edit.lanewise_with(Binary::Add, vector, -1), edit.not(vector));
            let trailing = edit.lanewise(Binary::And, &lower, &zeros);
            edit.bit_count(&trailing)
        }
        LEADING_ZEROS => {
            let mut smeared = vector.clone();
            for power in 0..vector.species.lane_bits().ilog2() {
                let shifted = edit.lanewise_with(Binary::Ushr, &smeared, 1 << power);
                smeared = edit.lanewise(Binary::Or, &smeared, &shifted);
            }
            let leading = edit.not(&smeared);
            edit.bit_count(&leading)
        }
        REVERSE_BYTES => edit.reverse_bytes(vector),
        REVERSE => {
            let mut bits = edit.reverse_bytes(vector);
            for (shift, lower) in [(4, 0x0f0f_0f0f_0f0f_0f0f), (2, 0x3333_3333_3333_3333), (1, 0x5555_5555_5555_5555)] {
                let (low, high) =
                    (edit.lanewise_with(Binary::And, &bits, lower), edit.lanewise_with(Binary::Ushr, &bits, shift));
                let (up, down) =
                    (edit.lanewise_with(Binary::Shl, &low, shift), edit.lanewise_with(Binary::And, &high, lower));
                bits = edit.lanewise(Binary::Or, &up, &down);
            }
            bits
        }
        _ => return None,
    })
}

pub(super) fn unary(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (vector, mask) = (arguments.operand(builder, 0, 0)?, arguments.mask(builder, 1, 1)?);
    let edit = &mut builder.edit;
    let mut plain = |op| edit.by_parts(Op::Unary(op), vector.species, &[&vector]);
    let result = match (arguments.operator?, vector.species.is_float()) {
        (ABS, _) => plain(Unary::Abs),
        (NEG, _) => plain(Unary::Negate),
        (SQRT, true) => plain(Unary::Sqrt),
        (_, true) => return None,
        (operator, false) => integer_unary(edit, operator, &vector)?,
    };
    masked(edit, mask, result, &vector)
}

/// For what processors have no instruction in 128 bits.
fn lane_by_lane(edit: &mut Editor, op: Binary, left: &Vector, right: &Vector) -> Vector {
    let (species, mut result) = (left.species, left.clone());
    for index in 0..species.lanes {
        let (mut value, mut other) = (edit.lane(left, index), edit.lane(right, index));
        if op.is_shift() && species.element == Element::Long {
            other = edit.unary(Unary::Convert, Type::Int, other);
        }
        if op == Binary::Ushr && species.lane_size() < size_of::<i32>() {
            value = edit.binary_with(Binary::And, value, (1 << species.lane_bits()) - 1);
        }
        let value = edit.binary(op, value, other);
        edit.set_lane(&mut result, index, value);
    }
    result
}

/// `shift` is told the direction, and whether to shift by what the count lacks to a whole lane instead.
fn shifted(
    edit: &mut Editor,
    operator: i64,
    mut shift: impl FnMut(&mut Editor, Binary, bool) -> Vector,
) -> Option<Vector> {
    Some(match operator {
        LEFT_SHIFT => shift(edit, Binary::Shl, false),
        RIGHT_SHIFT => shift(edit, Binary::Shr, false),
        UNSIGNED_RIGHT_SHIFT => shift(edit, Binary::Ushr, false),
        LEFT_ROTATION | RIGHT_ROTATION => {
            let up = shift(edit, Binary::Shl, operator == RIGHT_ROTATION);
            let down = shift(edit, Binary::Ushr, operator == LEFT_ROTATION);
            edit.lanewise(Binary::Or, &up, &down)
        }
        _ => return None,
    })
}

fn saturating(edit: &mut Editor, op: Binary, left: &Vector, right: &Vector) -> Vector {
    let (wrapped, top) = (edit.lanewise(op, left, right), left.species.lane_bits() - 1);
    let has_changed_sign = edit.lanewise(Binary::Xor, left, &wrapped);
    let could_overflow = edit.lanewise(Binary::Xor, right, if op == Binary::Add { &wrapped } else { left });
    let overflow = edit.lanewise(Binary::And, &has_changed_sign, &could_overflow);
    let (has_overflowed, sign) =
        (edit.lanewise_with(Binary::Shr, &overflow, top), edit.lanewise_with(Binary::Shr, left, top));
    let limit = edit.lanewise_with(Binary::Xor, &sign, i64::MAX >> (63 - top));
    edit.blend(&has_overflowed, &limit, &wrapped)
}

fn integer_binary(edit: &mut Editor, operator: i64, left: &Vector, right: &Vector) -> Option<Vector> {
    Some(match operator {
        // The API has checked the divisors.
        DIV => lane_by_lane(edit, Binary::Div, left, right),
        SATURATING_ADD => saturating(edit, Binary::Add, left, right),
        SATURATING_SUB => saturating(edit, Binary::Sub, left, right),
        SATURATING_UNSIGNED_ADD => {
            let sum = edit.lanewise(Binary::Add, left, right);
            let has_wrapped = edit.below(&sum, left);
            edit.lanewise(Binary::Or, &sum, &has_wrapped)
        }
        SATURATING_UNSIGNED_SUB => {
            let (difference, is_positive) = (edit.lanewise(Binary::Sub, left, right), edit.below(right, left));
            edit.lanewise(Binary::And, &difference, &is_positive)
        }
        UNSIGNED_MIN | UNSIGNED_MAX => {
            let is_below = edit.below(left, right);
            if operator == UNSIGNED_MIN {
                edit.blend(&is_below, left, right)
            } else {
                edit.blend(&is_below, right, left)
            }
        }
        _ => shifted(edit, operator, |edit, op, is_opposite| {
            let opposite = edit.by_parts(Op::Unary(Unary::Negate), right.species, &[right]);
            let counts = edit.lanewise_with(
                Binary::And,
                if is_opposite { &opposite } else { right },
                left.species.lane_bits() - 1,
            );
            lane_by_lane(edit, op, left, &counts)
        })?,
    })
}

pub(super) fn binary(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (left, right) = (arguments.operand(builder, 0, 0)?, arguments.operand(builder, 1, 0)?);
    let (operator, mask, edit) = (arguments.operator?, arguments.mask(builder, 2, 1)?, &mut builder.edit);
    let result = match plain_binary(operator, left.species) {
        Some(op) => edit.lanewise(op, &left, &right),
        None if left.species.is_float() => return None,
        None => integer_binary(edit, operator, &left, &right)?,
    };
    masked(edit, mask, result, &left)
}

pub(super) fn ternary(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let [a, b, c] = [0, 1, 2].map(|index| arguments.operand(builder, index, 0));
    let (a, mask) =
        (a.filter(|a| arguments.operator == Some(FMA) && a.species.is_float())?, arguments.mask(builder, 3, 1)?);
    let result = builder.edit.by_parts(Op::FusedMultiplyAdd, a.species, &[&a, &b?, &c?]);
    masked(&mut builder.edit, mask, result, &a)
}

/// A shift or a rotation of every lane by one count, which the API has reduced to the bits of a lane.
pub(super) fn shift(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (vector, mask, count) =
        (arguments.operand(builder, 0, 0)?, arguments.mask(builder, 2, 1)?, arguments.operands[1]);
    let result = shifted(&mut builder.edit, arguments.operator?, |edit, op, is_opposite| {
        if !is_opposite {
            return edit.shift(op, &vector, count);
        }
        let negative = edit.binary_with(Binary::Mul, count, -1);
        let opposite = edit.binary_with(Binary::And, negative, vector.species.lane_bits() - 1);
        edit.shift(op, &vector, opposite)
    })?;
    masked(&mut builder.edit, mask, result, &vector)
}

/// Sums and products of floating-point numbers depend on their order, so they go from the first lane to the last.
fn reduce_in_order(edit: &mut Editor, op: Binary, vector: &Vector) -> Value {
    let start =
        if op == Binary::Add { edit.integers(vector.species, |_| 0) } else { edit.identity(op, vector.species) };
    (0..vector.species.lanes).fold(edit.lane(&start, 0), |sum, index| {
        let lane = edit.lane(vector, index);
        edit.binary(op, sum, lane)
    })
}

pub(super) fn reduce(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (mut vector, mask) = (arguments.operand(builder, 0, 0)?, arguments.mask(builder, 1, 1)?);
    let (species, edit) = (vector.species, &mut builder.edit);
    let op = plain_binary(arguments.operator?, species).filter(|op| op.commutes())?;
    if let Some(mask) = mask {
        let neutral = edit.identity(op, species);
        vector = edit.blend(&mask, &vector, &neutral);
    }
    let is_ordered = species.is_float() && matches!(op, Binary::Add | Binary::Mul);
    let lane = if is_ordered { reduce_in_order(edit, op, &vector) } else { edit.reduce(op, &vector) };
    Some(Outcome::Scalar(bits_of_lane(edit, lane)))
}
