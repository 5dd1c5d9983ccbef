//! Arithmetic that takes more than one node or applies only to some arguments, boxing, and checks of indices.

use super::{Expansion, gives, result_type};
use crate::build::Builder;
use crate::environment::{KnownField, MethodInfo};
use crate::op::{Binary, Condition, Constant, Op, Reason, Relation, Type, Unary};
use crate::state::Resume;
use crate::{Kind, Value};

/// `Math.pow` with a constant exponent of two.
pub(super) fn square(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    if builder.edit.graph.as_constant(args[1]) != Some(Constant::Double(2f64.to_bits())) {
        return None;
    }
    gives(builder.edit.binary(Binary::Mul, args[0], args[0]))
}

pub(super) fn multiply_exact(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    if !builder.may_speculate(Reason::Intrinsic) {
        return None;
    }
    let low = builder.edit.binary(Binary::Mul, args[0], args[1]);
    let high = builder.edit.binary(Binary::MulHigh, args[0], args[1]);
    let sign = builder.edit.binary_with(Binary::Shr, low, 63);
    builder.gives_if(Condition::new(Relation::Equal, high, sign), low)
}

pub(super) fn fused_multiply_add(builder: &mut Builder, method: &MethodInfo, args: &[Value]) -> Expansion {
    gives(builder.edit.pure(Op::FusedMultiplyAdd, result_type(method), args))
}

/// Reverses the bytes of a `char` or `short`.
pub(super) fn reverse_two_bytes(builder: &mut Builder, method: &MethodInfo, args: &[Value]) -> Expansion {
    let element = method.result?.element;
    let reversed = builder.edit.unary(Unary::ReverseBytes, Type::Int, args[0]);
    let low_half = builder.edit.binary_with(Binary::Shr, reversed, 16);
    gives(builder.edit.as_stored(element, low_half))
}

/// `Integer.valueOf` and `Long.valueOf`, as a node that escape analysis can remove.
pub(super) fn box_value(builder: &mut Builder, method: &MethodInfo, args: &[Value]) -> Expansion {
    if !builder.options.optimizes {
        return None;
    }
    let (kind, field) = match builder.edit.graph[args[0]].ty {
        Type::Int => (Kind::Int, KnownField::IntegerValue),
        _ => (Kind::Long, KnownField::LongValue),
    };
    let cache = builder.edit.graph.constant(Constant::Object(builder.env.box_cache(kind)?));
    let op = Op::Box(method.holder, builder.env.known_field(field).access());
    gives(builder.safepoint(op, Type::Reference, &[args[0], cache], Resume::At))
}

pub(super) fn check_index(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    if !builder.may_speculate(Reason::Intrinsic) {
        return None;
    }
    let (index, length) = (args[0], args[1]);
    let is_negative = builder.edit.compared_with(Relation::Less, length, 0);
    if let Err(ended) = builder.guard(!is_negative, Reason::Intrinsic) {
        return Some(Err(ended));
    }
    builder.gives_if(Condition::new(Relation::Below, index, length), index)
}
