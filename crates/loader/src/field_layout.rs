//! Where fields go. Each size is placed in turn, largest first, into the first hole that fits or else at the end.

use std::ops::Range;

use davit_classfile::Member;
use davit_layout::BasicType;
use davit_layout::compression::padded;
use davit_layout::klass::ReferenceRun;
use davit_layout::object::FIELDS_OFFSET;
use smallvec::SmallVec;

use crate::Symbol;

/// The name and descriptor of each field that the VM adds to a class of the bootstrap loader. Newer JDKs have some of
/// them among the `declared` ones.
pub(crate) fn injected_fields(
    class: Symbol,
    declared: &[Member],
) -> impl Iterator<Item = (&'static str, &'static str)> {
    needed_fields(class).iter().copied().filter(|(name, _)| declared.iter().all(|field| field.name != *name))
}

fn needed_fields(class: Symbol) -> &'static [(&'static str, &'static str)] {
    match class.0 {
        b"java/lang/Class" => &[
            ("klass", "J"),
            ("size", "I"),
            ("vm_modifiers", "C"),
            ("protectionDomain", "Ljava/lang/Object;"),
            ("signers", "Ljava/lang/Object;"),
        ],
        b"java/lang/ClassLoader" => &[("vm_loader", "J"), ("root_set", "J")],
        b"jdk/internal/vm/Continuation" => {
            &[("vm_fiber", "J"), ("vm_chunk", "Ljava/lang/Object;"), ("vm_lock_owner", "I"), ("vm_freezes", "I")]
        }
        b"java/security/ProtectionDomain" => &[("vm_id", "J")],
        b"java/lang/Module" => &[("vm_module", "J")],
        b"java/lang/invoke/MemberName" => &[("vmindex", "J")],
        b"java/lang/invoke/ResolvedMethodName" => {
            &[("vmtarget", "J"), ("vmholder", "Ljava/lang/Class;"), ("vm_anchor", "Ljava/lang/Object;")]
        }
        _ => &[],
    }
}

/// The room that is left in and after some fields.
#[derive(Clone)]
pub(crate) struct Room {
    end: u32,
    holes: SmallVec<[Range<u32>; 2]>,
}

impl Room {
    pub fn of_empty_instance() -> Self {
        Self::from(FIELDS_OFFSET)
    }

    pub fn from(offset: u32) -> Self {
        Self { end: offset, holes: SmallVec::new() }
    }

    /// The size of an object that ends here.
    pub fn object_size(&self) -> u32 {
        padded(self.end as usize) as u32
    }

    /// Keeps all later fields, a subclass's too, at least `width` bytes from the earlier ones.
    pub fn pad(&mut self, width: u32) {
        self.holes.clear();
        self.end += width;
    }

    fn take(&mut self, size: u32) -> u32 {
        let fitting = self.holes.iter().position(|hole| hole.start.next_multiple_of(size) + size <= hole.end);
        let start = fitting.map_or(self.end, |index| self.holes[index].start);
        let offset = start.next_multiple_of(size);
        match fitting {
            Some(index) => self.holes[index].start = offset + size,
            None => self.end = offset + size,
        }
        self.holes.push(start..offset);
        self.holes.retain(|hole| hole.start < hole.end);
        offset
    }

    /// Gives each field its offset. References come last, so that they tend to be adjacent.
    pub fn place(&mut self, fields: &mut [(BasicType, &mut u32)]) {
        fields.sort_by_key(|&(kind, _)| (kind == BasicType::Reference, std::cmp::Reverse(kind.size())));
        for (kind, offset) in fields.iter_mut() {
            **offset = self.take(kind.size());
        }
    }

    /// Like [`Self::place`], with all references in one run.
    pub fn place_statics(&mut self, fields: &mut [(BasicType, &mut u32)]) -> ReferenceRun {
        fields.sort_by_key(|&(kind, _)| (kind != BasicType::Reference, std::cmp::Reverse(kind.size())));
        let count = fields.iter().filter(|(kind, _)| *kind == BasicType::Reference).count() as u32;
        let run = ReferenceRun { offset: self.end, count };
        for (kind, offset) in fields.iter_mut() {
            **offset = self.take(kind.size());
        }
        run
    }
}

pub(crate) fn offsets_in(runs: &[ReferenceRun]) -> impl Iterator<Item = u32> {
    runs.iter().flat_map(|run| (0..run.count).map(|index| run.offset + index * BasicType::Reference.size()))
}

/// Joins the offsets of reference fields into runs.
pub(crate) fn runs_of(offsets: impl Iterator<Item = u32>) -> Box<[ReferenceRun]> {
    let mut offsets: SmallVec<[u32; 16]> = offsets.collect();
    offsets.sort_unstable();
    let runs = offsets.chunk_by(|first, second| first + BasicType::Reference.size() == *second);
    runs.map(|run| ReferenceRun { offset: run[0], count: run.len() as u32 }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use BasicType::*;

    fn place<const N: usize>(room: &mut Room, types: [BasicType; N]) -> [u32; N] {
        let mut offsets = [0; N];
        room.place(&mut types.into_iter().zip(&mut offsets).collect::<Vec<_>>());
        offsets
    }

    #[test]
    fn a_subclass_fills_its_superclass_holes() {
        let mut room = Room::of_empty_instance();
        assert_eq!(place(&mut room, [Byte, Long]), [12, 16]);
        assert_eq!(place(&mut room, [Reference, Boolean, Short, Reference]), [24, 13, 14, 28]);
        assert_eq!(room.object_size(), 32);
    }
}
