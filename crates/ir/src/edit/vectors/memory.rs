//! Loads and stores of vectors at a base and an offset.

use super::{PART_BYTES, Species, Vector, integers_of_size};
use crate::edit::Editor;
use crate::environment::Payload;
use crate::op::{Access, Binary, Lanes, Location, Op, Relation, Type, Unary};
use crate::{Element, Value};

impl Editor<'_> {
    /// Loads from a primitive array, or with no base from native memory. A mask lies there as booleans.
    pub fn load_lanes(&mut self, payload: Payload, base: Value, offset: Value) -> Vector {
        let species = stored_species(payload);
        let loaded = self.vector(species, |edit, part| {
            let offset = edit.binary_with(Binary::Add, offset, (part * PART_BYTES) as i64);
            let Some(short) = short_access(species) else {
                return edit.append(Op::Load(raw(species.element)), species.part_type(), &[base, offset]);
            };
            let bits = edit.append(Op::Load(short), short.element.into(), &[base, offset]);
            let spread = edit.unary(Unary::Splat, Type::Vector(short.element), bits);
            edit.pure(Op::Lanes(Lanes::Cast), species.part_type(), &[spread])
        });
        if !payload.is_mask {
            return loaded;
        }
        let zero = self.integers(species, |_| 0);
        let is_unset = self.compare_lanes(Relation::Equal, &loaded, &zero);
        let is_set = self.not(&is_unset);
        self.resize(&is_set, payload.element, true)
    }

    /// The reverse of [`Self::load_lanes`].
    pub fn store_lanes(&mut self, payload: Payload, base: Value, offset: Value, vector: &Vector) {
        let (species, mut stored) = (stored_species(payload), vector.clone());
        if payload.is_mask {
            let bytes = self.resize(vector, Element::Byte, true);
            stored = self.lanewise_with(Binary::And, &bytes, 1);
        }
        for (index, &part) in stored.parts.iter().enumerate() {
            let offset = self.binary_with(Binary::Add, offset, (index * PART_BYTES) as i64);
            let (access, value) = short_access(species).map_or((raw(species.element), part), |short| {
                let whole = self.cast(&stored, short.element);
                (short, self.lane(&whole, 0))
            });
            self.append(Op::Store { access, marks_card: false }, Type::Void, &[base, offset, value]);
        }
    }
}

fn stored_species(payload: Payload) -> Species {
    Species::of(payload).with(if payload.is_mask { Element::Byte } else { payload.element })
}

fn raw(element: Element) -> Access {
    Access { location: Location::RawData, element }
}

/// The scalar access that covers a vector which is shorter than a part.
fn short_access(species: Species) -> Option<Access> {
    (species.bytes() < PART_BYTES).then(|| raw(integers_of_size(species.bytes())))
}
