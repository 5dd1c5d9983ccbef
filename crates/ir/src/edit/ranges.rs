//! Bounds on integers that follow from how they are computed, wherever that is.

use std::ops::RangeInclusive;

use crate::op::{Access, Binary, Lanes, Op, Type, Unary};
use crate::{Element, Graph, Value};

type Range = RangeInclusive<i64>;

/// How many operations deep the search goes.
const DEPTH: u32 = 4;

pub fn range_of(graph: &Graph, value: Value) -> Range {
    search(graph, value, DEPTH)
}

pub fn range_of_element(element: Element) -> Range {
    match element {
        Element::Boolean => 0..=1,
        Element::Byte => i8::MIN.into()..=i8::MAX.into(),
        Element::Char => 0..=u16::MAX.into(),
        Element::Short => i16::MIN.into()..=i16::MAX.into(),
        Element::Int => i32::MIN.into()..=i32::MAX.into(),
        _ => i64::MIN..=i64::MAX,
    }
}

pub fn within(inner: &Range, outer: &Range) -> bool {
    outer.contains(inner.start()) && outer.contains(inner.end())
}

fn search(graph: &Graph, value: Value, depth: u32) -> Range {
    let whole = range_of_element(if graph[value].ty == Type::Int { Element::Int } else { Element::Long });
    let derived = depth.checked_sub(1).and_then(|depth| derive(graph, value, depth));
    let constant = graph.as_integer(value).map(|constant| constant..=constant);
    constant.or(derived).filter(|range| within(range, &whole)).unwrap_or(whole)
}

/// The range of the exact result, which may lie outside the type.
fn derive(graph: &Graph, value: Value, depth: u32) -> Option<Range> {
    let node = &graph[value];
    let arg = |index: usize| search(graph, node.args[index], depth).into_inner();
    Some(match node.op {
        Op::Parameter if node.known.non_negative => 0..=i32::MAX.into(),
        Op::Length => 0..=davit_layout::object::MAX_ARRAY_LENGTH.into(),
        // Unsafe can put any byte in a boolean.
        Op::Load(Access { element: Element::Boolean, .. }) => 0..=u8::MAX.into(),
        Op::Load(Access { element, .. })
        | Op::Call { result: Some(element), .. }
        | Op::Unary(Unary::Narrow(element)) => range_of_element(element),
        Op::Compare { .. } => -1..=1,
        Op::Lanes(Lanes::SignBits) => 0..=u32::MAX.into(),
        Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros | Unary::BitCount) => 0..=64,
        Op::Unary(Unary::ZeroExtend) => 0..=u32::MAX.into(),
        Op::Unary(Unary::Convert) if graph[node.args[0]].ty.is_integer() => search(graph, node.args[0], depth),
        Op::Select(_) => {
            let (yes, no) = (arg(2), arg(3));
            yes.0.min(no.0)..=yes.1.max(no.1)
        }
        Op::Binary(op) => {
            let ((low, high), (other_low, other_high)) = (arg(0), arg(1));
            let bits = if node.ty == Type::Int { 32 } else { 64 };
            let count = (other_low == other_high).then_some(other_low as u32 % bits);
            match op {
                Binary::Add => low.checked_add(other_low)?..=high.checked_add(other_high)?,
                Binary::Sub => low.checked_sub(other_high)?..=high.checked_sub(other_low)?,
                Binary::Mul if low >= 0 && other_low >= 0 => 0..=high.checked_mul(other_high)?,
                Binary::And if low >= 0 && other_low >= 0 => 0..=high.min(other_high),
                Binary::And if low >= 0 => 0..=high,
                Binary::And if other_low >= 0 => 0..=other_high,
                Binary::Or | Binary::Xor if low >= 0 && other_low >= 0 => {
                    0..=i64::MAX >> ((high | other_high | 1).leading_zeros() - 1)
                }
                Binary::Shl if low >= 0 => 0..=high.checked_mul(2i64.checked_pow(count?)?)?,
                Binary::Shr => low >> count?..=high >> count?,
                Binary::Ushr if low >= 0 => 0..=high >> count.unwrap_or(0),
                Binary::Ushr if count? > 0 => 0..=(u64::MAX >> (64 - bits) >> count?) as i64,
                Binary::Div if other_low > 0 => (low / other_low).min(0)..=(high / other_low).max(0),
                Binary::Rem if other_low > 0 => (if low >= 0 { 0 } else { 1 - other_high })..=other_high - 1,
                Binary::Min => low.min(other_low)..=high.min(other_high),
                Binary::Max => low.max(other_low)..=high.max(other_high),
                _ => return None,
            }
        }
        _ => return None,
    })
}
