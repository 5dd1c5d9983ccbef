//! What moves lanes: to and from memory and scalars, among one another, and into other types.

use super::{Arguments, Outcome, masks};
use crate::build::Builder;
use crate::edit::Editor;
use crate::edit::vectors::{PART_BYTES, Species, Vector};
use crate::op::{Binary, Lanes, Op, Type, Unary};
use crate::{Element, Value};

// The JDK's numbers for conversions. The first API has no unsigned one, and that number for reinterpreting.
const CAST: i64 = 17;
const UNSIGNED_CAST: i64 = 18;
const REINTERPRET: i64 = 19;
/// Its number for making a mask of a bit for each lane.
const FROM_MASK_BITS: i64 = 1;

/// The API passes every lane as the bits in a `long`.
pub(super) fn bits_of_lane(edit: &mut Editor, lane: Value) -> Value {
    let ty = edit.graph[lane].ty;
    let integer = if ty.is_wide() { Type::Long } else { Type::Int };
    let bits = if ty.is_float() { edit.unary(Unary::Reinterpret, integer, lane) } else { lane };
    if ty.is_wide() { bits } else { edit.unary(Unary::Convert, Type::Long, bits) }
}

/// The reverse of [`bits_of_lane`].
pub(super) fn lane_of_bits(edit: &mut Editor, element: Element, bits: Value) -> Value {
    let ty = Type::from(element);
    let bits = if ty.is_wide() { bits } else { edit.unary(Unary::Convert, Type::Int, bits) };
    if ty.is_float() { edit.unary(Unary::Reinterpret, ty, bits) } else { bits }
}

pub(super) fn from_bits(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (species, bits, edit) = (Species::of(arguments.class(builder, 0)?.1), arguments.operands[0], &mut builder.edit);
    if !arguments.is_of_first_api && edit.graph.as_integer(arguments.operands[1])? == FROM_MASK_BITS {
        return Some(Outcome::Lanes(masks::from_bits(edit, species, bits)));
    }
    let lane = if edit.graph.as_integer(bits).is_some() { bits } else { lane_of_bits(edit, species.element, bits) };
    Some(Outcome::Lanes(edit.splat(species, lane)))
}

/// The first two operands are a base and an offset, which the API has checked.
pub(super) fn load(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let payload = arguments.class(builder, 0)?.1;
    Some(Outcome::Lanes(builder.edit.load_lanes(payload, arguments.operands[0], arguments.operands[1])))
}

/// The index of the first object after the base and the offset, which in later JDKs a flag precedes.
fn after_address(builder: &Builder, arguments: &Arguments) -> usize {
    if builder.edit.graph[arguments.operands[2]].ty == Type::Reference { 2 } else { 3 }
}

/// Only where the API says that the lanes which the mask leaves out are in range too.
pub(super) fn load_masked(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (payload, index) = (arguments.class(builder, 0)?.1, after_address(builder, arguments));
    if builder.edit.graph.as_integer(arguments.operands[index + 1])? != 1 {
        return None;
    }
    let (mask, edit) = (arguments.operand(builder, index, 1)?, &mut builder.edit);
    let all = edit.load_lanes(payload, arguments.operands[0], arguments.operands[1]);
    let zero = edit.integers(all.species, |_| 0);
    Some(Outcome::Lanes(edit.blend(&mask, &all, &zero)))
}

pub(super) fn store(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (payload, vector) =
        (arguments.class(builder, 0)?.1, arguments.operand(builder, after_address(builder, arguments), 0)?);
    builder.edit.store_lanes(payload, arguments.operands[0], arguments.operands[1], &vector);
    Some(Outcome::Nothing)
}

fn constant_lane(edit: &Editor, index: Value, species: Species) -> Option<usize> {
    usize::try_from(edit.graph.as_integer(index)?).ok().filter(|&index| index < species.lanes)
}

pub(super) fn extract(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (is_mask, index) = (arguments.class(builder, 0)?.1.is_mask, arguments.operands[1]);
    let (vector, edit) = (arguments.operand(builder, 0, 0)?, &mut builder.edit);
    if is_mask {
        let bits = masks::to_bits(edit, &vector);
        let shifted = edit.binary(Binary::Ushr, bits, index);
        return Some(Outcome::Scalar(edit.binary_with(Binary::And, shifted, 1)));
    }
    let lane = edit.lane(&vector, constant_lane(edit, index, vector.species)?);
    Some(Outcome::Scalar(bits_of_lane(edit, lane)))
}

pub(super) fn insert(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (mut vector, edit) = (arguments.operand(builder, 0, 0)?, &mut builder.edit);
    let index = constant_lane(edit, arguments.operands[1], vector.species)?;
    let lane = lane_of_bits(edit, vector.species.element, arguments.operands[2]);
    edit.set_lane(&mut vector, index, lane);
    Some(Outcome::Lanes(vector))
}

/// The lanes of `source` at these indices, which wrap around. Those are integers of any size.
fn gather(edit: &mut Editor, source: &Vector, indices: &Vector) -> Vector {
    let (species, index_size) = (source.species, indices.species.lane_size());
    let (size, bytes) = (species.lane_size(), edit.cast(source, Element::Byte));
    let wrapped = edit.lanewise_with(Binary::And, indices, species.lanes as i64 - 1);
    let starts = if size == 1 { wrapped } else { edit.lanewise_with(Binary::Shl, &wrapped, size.ilog2().into()) };
    let starts = edit.permute(&starts, bytes.species, |byte| Some(byte / size * index_size));
    let taken = bytes.parts.iter().enumerate().map(|(number, &part)| {
        let within = edit.integers(bytes.species, |byte| (byte % size) as i64 - (number * PART_BYTES) as i64);
        let origins = edit.lanewise(Binary::Add, &starts, &within);
        let swizzle = |edit: &mut Editor, index| {
            edit.pure(Op::Lanes(Lanes::Swizzle), bytes.species.part_type(), &[part, origins.parts[index]])
        };
        edit.vector(bytes.species, swizzle)
    });
    let taken: Vec<_> = taken.collect();
    let gathered = taken.into_iter().reduce(|left, right| edit.lanewise(Binary::Or, &left, &right));
    edit.cast(&gathered.expect("a vector has a part"), species.element)
}

/// The lanes that a mask leaves out are zero.
fn zero_unless(edit: &mut Editor, mask: Option<Vector>, vector: Vector) -> Option<Outcome> {
    let Some(mask) = mask else { return Some(Outcome::Lanes(vector)) };
    let zero = edit.integers(vector.species, |_| 0);
    Some(Outcome::Lanes(edit.blend(&mask, &vector, &zero)))
}

pub(super) fn rearrange(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (source, shuffle) = (arguments.operand(builder, 0, 0)?, arguments.operand(builder, 1, 1)?);
    let (mask, gathered) = (arguments.mask(builder, 2, 2)?, gather(&mut builder.edit, &source, &shuffle));
    zero_unless(&mut builder.edit, mask, gathered)
}

pub(super) fn select_from(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (indices, source) = (arguments.operand(builder, 0, 0)?, arguments.operand(builder, 1, 0)?);
    let (mask, edit) = (arguments.mask(builder, 2, 1)?, &mut builder.edit);
    let indices = converted(edit, &indices, indices.species.integral());
    let gathered = gather(edit, &source, &indices);
    zero_unless(edit, mask, gathered)
}

/// Changes as many lanes as both have. Lanes that the source lacks are zero.
fn with_species(
    edit: &mut Editor,
    source: &Vector,
    species: Species,
    change: impl FnOnce(&mut Editor, &Vector) -> Vector,
) -> Vector {
    let common = Species { lanes: species.lanes.min(source.species.lanes), ..source.species };
    let changed = change(edit, &Vector { species: common, parts: source.parts[..common.parts()].into() });
    if common.lanes == species.lanes { changed } else { edit.permute(&changed, species, Some) }
}

/// Java's cast of each lane.
fn converted(edit: &mut Editor, source: &Vector, species: Species) -> Vector {
    with_species(edit, source, species, |edit, source| {
        edit.convert_lanes(source, species.element).unwrap_or_else(|| {
            let mut result = edit.integers(source.species.with(species.element), |_| 0);
            for index in 0..source.species.lanes {
                let lane = edit.lane(source, index);
                let lane = edit.unary(Unary::Convert, species.element.into(), lane);
                edit.set_lane(&mut result, index, lane);
            }
            result
        })
    })
}

/// The shuffle is the last of what precede the length.
pub(super) fn shuffle_to_vector(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (species, shuffle) = (Species::of(arguments.class(builder, 0)?.1), arguments.class(builder, 2)?.0);
    let indices = builder.unpack(arguments.classes[3], shuffle)?;
    Some(Outcome::Lanes(converted(&mut builder.edit, &indices, species)))
}

/// The result's class, element type and length come before the operand.
pub(super) fn convert(builder: &mut Builder, arguments: &Arguments) -> Option<Outcome> {
    let (from, to) = (arguments.class(builder, 0)?.1, arguments.class(builder, 2)?.1);
    let (source, species, edit) = (arguments.operand(builder, 3, 0)?, Species::of(to), &mut builder.edit);
    let operator = arguments.operator?;
    if from.is_mask || to.is_mask {
        let is_plain = from.is_mask && to.is_mask && from.lanes == to.lanes && operator == CAST;
        return is_plain.then(|| Outcome::Lanes(edit.resize(&source, to.element, true)));
    }
    Some(Outcome::Lanes(match operator {
        CAST => converted(edit, &source, species),
        UNSIGNED_CAST if !arguments.is_of_first_api => {
            with_species(edit, &source, species, |edit, source| edit.resize(source, to.element, false))
        }
        UNSIGNED_CAST | REINTERPRET => edit.permute(&source, species, Some),
        _ => return None,
    }))
}
