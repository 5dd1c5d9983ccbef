//! Joins Cranelift's output with what lowering recorded.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{CompiledCode, Final, FinalizedRelocTarget, MachSrcLoc};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use davit_ir::graph::PositionData;
use davit_ir::{Graph, Position};
use rustc_hash::FxHashSet;

use crate::code::{MachineCode, Symbol};
use crate::lower::{Lowered, Mark, NULL_TRAP, PREFETCH_TRAP};
use crate::placement::{CACHE_LINE, Stretch, best_offset};
use crate::target::FULL_FENCE;
use crate::{Error, MAX_FRAME_BYTES, Target};

pub fn finish(
    compiled: &CompiledCode,
    lowered: Lowered,
    graph: &Graph,
    target: &Target,
    clif: Option<String>,
) -> Result<MachineCode, Error> {
    let Lowered { marks, sites, symbols, slots, mut frames } = lowered;
    let buffer = &compiled.buffer;
    let layout = buffer.frame_layout().expect("a compiled function has a frame");
    // Frame states name removed objects and constants by 16-bit indices.
    let longest_table = graph.virtuals.len().max(frames.constants.len());
    if layout.frame_to_fp_offset > MAX_FRAME_BYTES || longest_table > u16::MAX.into() {
        return Err(Error::FrameTooLarge);
    }
    frames.slots_offset = layout.stackslots[slots].offset as i32 - layout.frame_to_fp_offset as i32;

    let locations = buffer.get_srclocs_sorted();
    let mark_at = |offset: u32| locations[locations.partition_point(|range| range.end <= offset)].loc.bits() as usize;
    let calls = buffer.call_sites().filter_map(|call| Some((call.ret_addr, marks[mark_at(call.ret_addr - 1)].site?)));
    // A trapping load may have been folded into a later instruction, whose mark it then has.
    let traps = buffer.traps().iter().filter(|trap| trap.code == NULL_TRAP).map(|trap| {
        let site = marks[..=mark_at(trap.offset)].iter().rev().find_map(|mark| mark.site);
        (trap.offset + 1, site.expect("a null trap has a site"))
    });
    let mut kept = SecondaryMap::new();
    for (offset, site) in calls.chain(traps) {
        let site = &sites[site as usize];
        let position = keep_position(site.position, graph, &mut kept, &mut frames.positions);
        frames.sites.push(crate::code::PcDescriptor { offset, position, ..site.clone() });
    }
    frames.sites.sort_unstable_by_key(|site| site.offset);
    frames.virtuals.clone_from(&graph.virtuals);
    frames.sites.shrink_to_fit();
    frames.entries.shrink_to_fit();
    frames.reference_slots.shrink_to_fit();

    let relocations =
        buffer.relocs().iter().map(|relocation| match (relocation.kind, &relocation.target, relocation.addend) {
            (Reloc::Abs8, FinalizedRelocTarget::ExternalName(ExternalName::User(name)), 0) => {
                Ok((relocation.offset, symbols[name.index()]))
            }
            (Reloc::Abs8, FinalizedRelocTarget::ExternalName(ExternalName::LibCall(call)), 0) => {
                Ok((relocation.offset, Symbol::Library(*call)))
            }
            _ => Err(Error::Cranelift(format!("unexpected {relocation:?}"))),
        });
    let mut bytes = buffer.data().to_vec();
    for load in buffer.traps().iter().filter(|trap| trap.code == PREFETCH_TRAP) {
        target.turn_into_prefetch(&mut bytes[load.offset as usize..]);
    }
    for range in locations {
        if let Some(instruction) = marks.get(range.loc.bits() as usize).and_then(|mark| mark.replacement) {
            // Moves and jumps next to the fence may share its mark.
            let words = bytes[range.start as usize..range.end as usize].as_chunks_mut().0;
            words.iter_mut().filter(|word| **word == FULL_FENCE).for_each(|word| *word = instruction);
        }
    }
    let line_offset = best_offset(&busy_stretches(locations, &marks, graph), buffer.alignment.max(4));
    let relocations = relocations.collect::<Result<_, _>>()?;
    Ok(MachineCode { bytes, line_offset, relocations, frames, clif, listings: None })
}

/// The start of the method, and the first stretch of each inner loop. Any later ones are its cold paths.
fn busy_stretches(locations: &[MachSrcLoc<Final>], marks: &[Mark], graph: &Graph) -> Vec<Stretch> {
    let header_of = |range: &MachSrcLoc<Final>| marks.get(range.loc.bits() as usize)?.inner_loop;
    let mut seen = FxHashSet::default();
    let loops = locations.chunk_by(|a, b| header_of(a) == header_of(b)).filter_map(|run| {
        let header = header_of(&run[0]).filter(|&header| seen.insert(header))?;
        Some(Stretch { bytes: run[0].start..run[run.len() - 1].end, frequency: graph[header].frequency })
    });
    loops.chain([Stretch { bytes: 0..CACHE_LINE / 2, frequency: 1.0 }]).collect()
}

/// Copies a position and its callers, so that the code keeps only those that its sites need.
fn keep_position(
    position: Position,
    graph: &Graph,
    kept: &mut SecondaryMap<Position, Option<Position>>,
    positions: &mut PrimaryMap<Position, PositionData>,
) -> Position {
    kept[position].unwrap_or_else(|| {
        let caller = graph[position].caller.map(|caller| keep_position(caller, graph, kept, positions));
        *kept[position].insert(positions.push(PositionData { caller, ..graph[position] }))
    })
}
