//! Machine code with the offsets that mean something, as Cranelift has made it or as [`crate::peephole`] has.

use std::ops::Range;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{CompiledCode, FinalizedRelocTarget};

use crate::code::{Detour, Relocation, Symbol};
use crate::lower::{Lowered, NULL_TRAP, PREFETCH_TRAP};
use crate::target_info::FULL_FENCE;
use crate::{Error, TargetInfo};

/// All lists are sorted by offset.
#[derive(Default)]
pub struct Assembly {
    pub bytes: Vec<u8>,
    pub alignment: u32,
    /// Ranges of instructions, each with an index into [`Lowered::source_locations`].
    pub locations: Vec<(Range<u32>, u32)>,
    /// The offset of each PC descriptor, and its index in [`Lowered::descriptors`].
    pub descriptors: Vec<(u32, u32)>,
    pub relocations: Vec<Relocation>,
    pub detours: Vec<Detour>,
}

impl Assembly {
    pub fn new(compiled: &CompiledCode, lowered: &Lowered, target: TargetInfo) -> Result<Self, Error> {
        let buffer = &compiled.buffer;
        let ranges = buffer.get_srclocs_sorted().iter().filter(|range| !range.loc.is_default());
        let mut assembly = Self {
            bytes: buffer.data().to_vec(),
            alignment: buffer.alignment.max(4),
            locations: ranges.map(|range| (range.start..range.end, range.loc.bits())).collect(),
            relocations: relocations(compiled, lowered)?,
            ..Self::default()
        };
        assembly.descriptors = assembly.find_descriptors(compiled, lowered);
        for load in buffer.traps().iter().filter(|trap| trap.code == PREFETCH_TRAP) {
            target.turn_into_prefetch(&mut assembly.bytes[load.offset as usize..]);
        }
        if target.is_weakly_ordered() {
            assembly.weaken_fences(lowered);
        }
        Ok(assembly)
    }

    fn find_descriptors(&self, compiled: &CompiledCode, lowered: &Lowered) -> Vec<(u32, u32)> {
        let location_at =
            |offset: u32| self.locations[self.locations.partition_point(|(range, _)| range.end <= offset)].1 as usize;
        let (buffer, locations) = (&compiled.buffer, &lowered.source_locations);
        let calls = buffer
            .call_sites()
            .filter_map(|call| Some((call.ret_addr, locations[location_at(call.ret_addr - 1)].descriptor?)));
        // A trapping load may have been folded into a later instruction, whose source location it then has. That is
        // never a branch, so no exit's descriptor comes between the two.
        let traps = buffer.traps().iter().filter(|trap| trap.code == NULL_TRAP).map(|trap| {
            let descriptor = locations[..=location_at(trap.offset)].iter().rev().find_map(|it| it.descriptor);
            (trap.offset + 1, descriptor.expect("a null trap has a descriptor"))
        });
        let mut descriptors: Vec<_> = calls.chain(traps).collect();
        descriptors.sort_unstable();
        descriptors
    }

    fn weaken_fences(&mut self, lowered: &Lowered) {
        for (range, location) in &self.locations {
            if let Some(fence) = lowered.source_locations[*location as usize].replacement {
                // Moves and jumps next to the fence may share its source location.
                let words = self.bytes[range.start as usize..range.end as usize].as_chunks_mut().0;
                for word in words.iter_mut().filter(|word| **word == FULL_FENCE) {
                    *word = fence.encoding();
                }
            }
        }
    }
}

fn relocations(compiled: &CompiledCode, lowered: &Lowered) -> Result<Vec<Relocation>, Error> {
    let relocations = compiled.buffer.relocs().iter().map(|relocation| {
        let symbol = match (relocation.kind, &relocation.target, relocation.addend) {
            (Reloc::Abs8, FinalizedRelocTarget::ExternalName(ExternalName::User(name)), 0) => {
                lowered.symbols[cranelift_entity::EntityRef::index(*name)]
            }
            (Reloc::Abs8, FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)), 0) => Symbol::Library(*call),
            _ => return Err(Error::Cranelift(format!("unexpected {relocation:?}"))),
        };
        Ok(Relocation { offset: relocation.offset, width: 8, symbol })
    });
    relocations.collect()
}
