//! Comparisons, and what is done with the masks that they give.

use super::{Arguments, Outcome};
use crate::build::Builder;
use crate::edit::Editor;
use crate::edit::vectors::{PART_BYTES, Species, Vector};
use crate::op::{Binary, Lanes, Op, Relation, Type, Unary};
use crate::{Element, Value};

// The JDK's numbers for comparisons. Two of them also name the tests of a mask.
const EQUAL: i64 = 0;
const GREATER: i64 = 1;
const ALL_TRUE: i64 = 2;
const LESS: i64 = 3;
const NOT_EQUAL: i64 = 4;
const ANY_TRUE: i64 = NOT_EQUAL;
const LESS_OR_EQUAL: i64 = 5;
const GREATER_OR_EQUAL: i64 = 7;
const UNSIGNED: i64 = 16;

// Its numbers for reductions of a mask. Each is one less in the first API.
const TRUE_COUNT: i64 = 20;
const FIRST_TRUE: i64 = 21;
const LAST_TRUE: i64 = 22;
const TO_LONG: i64 = 23;

pub(super) fn compare(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (a, b) = (&arguments.operand(builder, 0, 0)?, &arguments.operand(builder, 1, 0)?);
    let (operator, mask, edit) = (arguments.operator?, arguments.mask(builder, 2, 1)?, &mut builder.edit);
    let is_float = a.species.is_float();
    let (relation, [left, right], is_negated) = match operator & !UNSIGNED {
        EQUAL | NOT_EQUAL => (Relation::Equal, [a, b], operator & !UNSIGNED == NOT_EQUAL),
        LESS => (Relation::Less, [a, b], false),
        GREATER => (Relation::Less, [b, a], false),
        LESS_OR_EQUAL if is_float => (Relation::LessOrEqual, [a, b], false),
        GREATER_OR_EQUAL if is_float => (Relation::LessOrEqual, [b, a], false),
        LESS_OR_EQUAL => (Relation::Less, [b, a], true),
        GREATER_OR_EQUAL => (Relation::Less, [a, b], true),
        _ => return None,
    };
    let is_unsigned = operator & UNSIGNED != 0 && relation == Relation::Less && !is_float;
    let holds = if is_unsigned { edit.below(left, right) } else { edit.compare_lanes(relation, left, right) };
    let holds = if is_negated { edit.not(&holds) } else { holds };
    Some(Outcome::Lanes(mask.map_or(holds.clone(), |mask| edit.lanewise(Binary::And, &holds, &mask))))
}

pub(super) fn blend(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let [unset, set, mask] = [(0, 0), (1, 0), (2, 1)].map(|(index, class)| arguments.operand(builder, index, class));
    Some(Outcome::Lanes(builder.edit.blend(&mask?, &set?, &unset?)))
}

/// The mask as a `Long` with a bit for each lane.
pub(super) fn to_bits(edit: &mut Editor, mask: &Vector) -> Value {
    let (in_part, mut bits) = (PART_BYTES / mask.species.lane_size(), edit.graph.integer(Type::Long, 0));
    for (index, parts) in mask.parts.chunks(2).enumerate() {
        let signs = edit.pure(Op::Lanes(Lanes::SignBits), Type::Long, parts);
        let placed = edit.binary_with(Binary::Shl, signs, (2 * index * in_part) as i64);
        bits = edit.binary(Binary::Or, placed, bits);
    }
    if mask.species.lanes < in_part { edit.binary_with(Binary::And, bits, all_lanes(mask.species)) } else { bits }
}

/// The reverse of [`to_bits`].
pub(super) fn from_bits(edit: &mut Editor, species: Species, bits: Value) -> Vector {
    let (size, word) = (species.lane_size(), edit.splat(Species { element: Element::Long, lanes: 1 }, bits));
    let bytes = Species { element: Element::Byte, lanes: species.bytes() };
    let spread = edit.permute(&word, bytes, |byte| Some(byte / size / 8));
    let own_bits = edit.integers(bytes, |byte| 1 << (byte / size % 8));
    let chosen = edit.lanewise(Binary::And, &spread, &own_bits);
    let mask = edit.compare_lanes(Relation::Equal, &chosen, &own_bits);
    edit.cast(&mask, species.element)
}

fn all_lanes(species: Species) -> i64 {
    (u64::MAX >> (64 - species.lanes)) as i64
}

/// The second operand is always a mask of all lanes.
pub(super) fn test(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (mask, edit) = (arguments.operand(builder, 0, 0)?, &mut builder.edit);
    let wants_all = match arguments.operator? {
        ALL_TRUE => true,
        ANY_TRUE => false,
        _ => return None,
    };
    let part = edit.fold_parts(if wants_all { Binary::And } else { Binary::Or }, &mask, 1);
    let bits = to_bits(edit, &part);
    let is_equal = edit.compared_with(Relation::Equal, bits, if wants_all { all_lanes(part.species) } else { 0 });
    Some(Outcome::Scalar(edit.as_boolean(is_equal.negated_if(!wants_all))))
}

pub(super) fn reduce(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (mask, edit) = (arguments.operand(builder, 0, 0)?, &mut builder.edit);
    let bits = to_bits(edit, &mask);
    let count = match arguments.operator? + i64::from(arguments.is_of_first_api) {
        TO_LONG => return Some(Outcome::Scalar(bits)),
        TRUE_COUNT => edit.unary(Unary::BitCount, Type::Int, bits),
        FIRST_TRUE => {
            let with_end = edit.binary_with(Binary::Or, bits, !all_lanes(mask.species));
            edit.unary(Unary::TrailingZeros, Type::Int, with_end)
        }
        LAST_TRUE => {
            let (top, zeros) = (edit.graph.int(63), edit.unary(Unary::LeadingZeros, Type::Int, bits));
            edit.binary(Binary::Sub, top, zeros)
        }
        _ => return None,
    };
    Some(Outcome::Scalar(if arguments.is_of_first_api { count } else { edit.unary(Unary::Convert, Type::Long, count) }))
}

/// The mask of the lanes from an offset up to a limit, which the API has found to be some of them and not all.
pub(super) fn first_lanes(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (species, edit) = (Species::of(arguments.class(builder, 0)?.1), &mut builder.edit);
    let count = edit.binary(Binary::Sub, arguments.operands[1], arguments.operands[0]);
    let count = super::moves::lane_of_bits(edit, species.element, count);
    let (indices, counts) = (edit.integers(species, |lane| lane as i64), edit.splat(species, count));
    Some(Outcome::Lanes(edit.compare_lanes(Relation::Less, &indices, &counts)))
}
