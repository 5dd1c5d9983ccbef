//! Java's casts, of each lane.

use super::{Vector, integers_of_size, size_of_lane};
use crate::Element;
use crate::edit::Editor;
use crate::op::{Lanes, Op, Type};

impl Editor<'_> {
    fn widen_once(&mut self, source: &Vector, element: Element, is_signed: bool) -> Vector {
        let species = source.species.with(element);
        self.vector(species, |edit, index| {
            let op = Lanes::Widen { is_upper: index % 2 == 1, is_signed };
            edit.pure(Op::Lanes(op), species.part_type(), &[source.parts[index / 2]])
        })
    }

    fn narrow_once(&mut self, source: &Vector, element: Element) -> Vector {
        let species = source.species.with(element);
        self.vector(species, |edit, index| {
            let low = source.parts[2 * index];
            let high = source.parts.get(2 * index + 1).copied().unwrap_or(low);
            edit.pure(Op::Lanes(Lanes::Narrow), species.part_type(), &[low, high])
        })
    }

    /// Integers or masks as ones of the size of `element`.
    pub fn resize(&mut self, source: &Vector, element: Element, is_signed: bool) -> Vector {
        let (mut vector, wanted) = (source.clone(), size_of_lane(element));
        while vector.species.lane_size() < wanted {
            vector = self.widen_once(&vector, integers_of_size(vector.species.lane_size() * 2), is_signed);
        }
        while vector.species.lane_size() > wanted {
            vector = self.narrow_once(&vector, integers_of_size(vector.species.lane_size() / 2));
        }
        vector
    }

    /// `None` for the casts for which not every processor has an instruction.
    pub fn convert_lanes(&mut self, source: &Vector, element: Element) -> Option<Vector> {
        let convert = |edit: &mut Self, vector: &Vector, element| {
            edit.by_parts(Op::Lanes(Lanes::Convert), vector.species.with(element), &[vector])
        };
        Some(match (Type::from(source.species.element), Type::from(element)) {
            (from, to) if from == to || from.is_integer() && to.is_integer() => self.resize(source, element, true),
            (Type::Int, Type::Float) => {
                let ints = self.resize(source, Element::Int, true);
                convert(self, &ints, element)
            }
            (Type::Int, Type::Double) => {
                let ints = self.resize(source, Element::Int, true);
                self.widen_once(&ints, element, true)
            }
            (Type::Float, Type::Int) => {
                let ints = convert(self, source, Element::Int);
                self.resize(&ints, element, true)
            }
            (Type::Float, Type::Double) => self.widen_once(source, element, true),
            (Type::Double, Type::Float) => self.narrow_once(source, element),
            _ => return None,
        })
    }
}
