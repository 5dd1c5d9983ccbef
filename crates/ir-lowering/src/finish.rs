//! Joins Cranelift's output with what lowering recorded.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::ExternalName;
use cranelift_codegen::{CompiledCode, Final, FinalizedRelocTarget, MachSrcLoc};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use davit_ir::graph::PositionData;
use davit_ir::{Graph, Position};
use rustc_hash::FxHashSet;

use crate::code::{MachineCode, Symbol};
use crate::lower::{Lowered, NULL_TRAP, PREFETCH_TRAP, SourceLocation};
use crate::placement::{CACHE_LINE, CodeRange, best_offset};
use crate::target_info::FULL_FENCE;
use crate::{Error, MAX_FRAME_BYTES, TargetInfo, wide};

pub fn finish(
    compiled: &CompiledCode,
    lowered: Lowered,
    graph: &Graph,
    target: TargetInfo,
    clif: Option<String>,
) -> Result<MachineCode, Error> {
    let Lowered { source_locations, descriptors, mut symbols, slots, mut frames, routines } = lowered;
    let buffer = &compiled.buffer;
    let layout = buffer.frame_layout().expect("a compiled function has a frame");
    // Frame states name removed objects and constants by 16-bit indices.
    let longest_table = graph.virtuals.len().max(frames.constants.len());
    if layout.frame_to_fp_offset > MAX_FRAME_BYTES || longest_table > u16::MAX.into() {
        return Err(Error::FrameTooLarge);
    }
    frames.slots_offset = layout.stackslots[slots].offset as i32 - layout.frame_to_fp_offset as i32;

    let locations = buffer.get_srclocs_sorted();
    let location_at =
        |offset: u32| locations[locations.partition_point(|range| range.end <= offset)].loc.bits() as usize;
    let calls = buffer
        .call_sites()
        .filter_map(|call| Some((call.ret_addr, source_locations[location_at(call.ret_addr - 1)].descriptor?)));
    // A trapping load may have been folded into a later instruction, whose source location it then has.
    let traps = buffer.traps().iter().filter(|trap| trap.code == NULL_TRAP).map(|trap| {
        let descriptor =
            source_locations[..=location_at(trap.offset)].iter().rev().find_map(|location| location.descriptor);
        (trap.offset + 1, descriptor.expect("a null trap has a descriptor"))
    });
    let mut kept = SecondaryMap::new();
    for (offset, descriptor) in calls.chain(traps) {
        let descriptor = &descriptors[descriptor as usize];
        let position = keep_position(descriptor.position, graph, &mut kept, &mut frames.positions);
        frames.descriptors.push(crate::code::PcDescriptor { offset, position, ..descriptor.clone() });
    }
    frames.descriptors.sort_unstable_by_key(|descriptor| descriptor.offset);
    frames.virtuals.clone_from(&graph.virtuals);
    frames.descriptors.shrink_to_fit();
    frames.entries.shrink_to_fit();
    frames.live_slots.shrink_to_fit();

    let mut bytes = buffer.data().to_vec();
    for load in buffer.traps().iter().filter(|trap| trap.code == PREFETCH_TRAP) {
        target.turn_into_prefetch(&mut bytes[load.offset as usize..]);
    }
    for range in locations {
        if let Some(fence) = source_locations.get(range.loc.bits() as usize).and_then(|location| location.replacement) {
            // Moves and jumps next to the fence may share its source location.
            let words = bytes[range.start as usize..range.end as usize].as_chunks_mut().0;
            for word in words {
                if *word == FULL_FENCE {
                    *word = fence.encoding();
                }
            }
        }
    }
    let line_offset = best_offset(&hot_ranges(locations, &source_locations, graph), buffer.alignment.max(4));
    if !routines.is_empty() {
        let start = (line_offset as usize + bytes.len()).next_multiple_of(wide::ALIGNMENT) - line_offset as usize;
        bytes.resize(start, wide::PADDING);
        bytes.extend(routines);
        for symbol in &mut symbols {
            if let Symbol::Own(offset) = symbol {
                *offset += start as u32;
            }
        }
    }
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
    let relocations = relocations.collect::<Result<_, _>>()?;
    Ok(MachineCode { bytes, line_offset, relocations, frames, clif, listings: None })
}

/// The start of the method, and the first range of each inner loop. A loop's later ranges are its cold paths.
fn hot_ranges(locations: &[MachSrcLoc<Final>], source_locations: &[SourceLocation], graph: &Graph) -> Vec<CodeRange> {
    let header_of = |range: &MachSrcLoc<Final>| source_locations.get(range.loc.bits() as usize)?.inner_loop;
    let mut seen = FxHashSet::default();
    let mut ranges = Vec::new();
    for run in locations.chunk_by(|a, b| header_of(a) == header_of(b)) {
        if let Some(header) = header_of(&run[0])
            && seen.insert(header)
        {
            ranges.push(CodeRange { bytes: run[0].start..run[run.len() - 1].end, frequency: graph[header].frequency });
        }
    }
    ranges.push(CodeRange { bytes: 0..CACHE_LINE / 2, frequency: 1.0 });
    ranges
}

/// Copies a position and its callers, so that the code keeps only those that its PC descriptors need.
fn keep_position(
    position: Position,
    graph: &Graph,
    kept: &mut SecondaryMap<Position, Option<Position>>,
    positions: &mut PrimaryMap<Position, PositionData>,
) -> Position {
    if let Some(copy) = kept[position] {
        return copy;
    }
    let caller = graph[position].caller.map(|caller| keep_position(caller, graph, kept, positions));
    let copy = positions.push(PositionData { caller, ..graph[position] });
    kept[position] = Some(copy);
    copy
}
