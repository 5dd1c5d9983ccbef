//! Joins the machine code with what lowering recorded.

use cranelift_codegen::MachBufferFrameLayout;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use davit_ir::graph::PositionData;
use davit_ir::{Graph, Position};
use rustc_hash::FxHashSet;

use crate::assembly::Assembly;
use crate::code::{MachineCode, PcDescriptor, Symbol};
use crate::lower::{Lowered, SourceLocation};
use crate::placement::{CACHE_LINE, CodeRange, best_offset};
use crate::{Error, MAX_FRAME_BYTES, wide};

pub fn finish(
    assembly: Assembly,
    layout: &MachBufferFrameLayout,
    lowered: Lowered,
    graph: &Graph,
) -> Result<MachineCode, Error> {
    let Lowered { source_locations, descriptors, slots, mut frames, routines, .. } = lowered;
    // Frame states name removed objects and constants by 16-bit indices.
    let longest_table = graph.virtuals.len().max(frames.constants.len());
    if layout.frame_to_fp_offset > MAX_FRAME_BYTES || longest_table > u16::MAX.into() {
        return Err(Error::FrameTooLarge);
    }
    frames.slots_offset = layout.stackslots[slots].offset as i32 - layout.frame_to_fp_offset as i32;

    let mut kept = SecondaryMap::new();
    frames.descriptors.reserve_exact(assembly.descriptors.len());
    for &(offset, descriptor) in &assembly.descriptors {
        let descriptor = &descriptors[descriptor as usize];
        let position = keep_position(descriptor.position, graph, &mut kept, &mut frames.positions);
        frames.descriptors.push(PcDescriptor { offset, position, ..descriptor.clone() });
    }
    frames.index_descriptors();
    frames.virtuals.clone_from(&graph.virtuals);
    frames.entries.shrink_to_fit();
    frames.live_slots.shrink_to_fit();

    let line_offset = best_offset(&hot_ranges(&assembly, &source_locations, graph), assembly.alignment);
    let Assembly { mut bytes, mut relocations, detours, .. } = assembly;
    frames.detours = detours.into();
    if !routines.is_empty() {
        let start = (line_offset as usize + bytes.len()).next_multiple_of(wide::ALIGNMENT) - line_offset as usize;
        bytes.resize(start, wide::PADDING);
        bytes.extend(routines);
        for relocation in &mut relocations {
            if let Symbol::Own(offset) = &mut relocation.symbol {
                *offset += start as u32;
            }
        }
    }
    Ok(MachineCode { bytes, line_offset, relocations, frames, clif: None, listings: None })
}

/// The start of the method, and the first range of each inner loop. A loop's later ranges are its cold paths.
fn hot_ranges(assembly: &Assembly, source_locations: &[SourceLocation], graph: &Graph) -> Vec<CodeRange> {
    let header_of = |location: u32| source_locations[location as usize].place.inner_loop;
    let mut seen = FxHashSet::default();
    let mut ranges = Vec::new();
    for run in assembly.locations.chunk_by(|a, b| header_of(a.1) == header_of(b.1)) {
        if let Some(header) = header_of(run[0].1)
            && seen.insert(header)
        {
            let bytes = run[0].0.start..run[run.len() - 1].0.end;
            ranges.push(CodeRange { bytes, frequency: graph[header].frequency });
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
