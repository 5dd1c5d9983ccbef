//! Turns Cranelift's code back into blocks.
//!
//! Cranelift puts a jump table right after its jump, and all constants after the last instruction.

use cranelift_codegen::isa::CallConv;
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Register};

use super::instruction::{Data, Effects, Instruction, Registers};
use super::{Block, Blocks, Context, ENTRY, Exit, Label, bytes_in};
use crate::assembly::Assembly;
use crate::lower::CallKind;

/// Cranelift's own calls, which stand in for instructions that the CPU lacks.
const LIBRARY_CALL: CallKind = CallKind { convention: CallConv::SystemV, arguments: 6 };

pub(super) fn run(assembly: &Assembly, context: &Context) -> Result<Blocks, String> {
    let (instructions, mut tables) = sweep(assembly, context)?;
    let mut starts = vec![0];
    for instruction in &instructions {
        match instruction.operation.flow_control() {
            FlowControl::Next | FlowControl::IndirectCall => {}
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch => {
                starts.extend([target_of(instruction), instruction.operation.next_ip32()]);
            }
            FlowControl::IndirectBranch => {}
            _ => starts.push(instruction.operation.next_ip32()),
        }
    }
    starts.extend(tables.iter().flat_map(|table| table.targets.iter().chain([&table.end])));
    starts.sort_unstable();
    starts.dedup();
    let label_at = |offset: u32| Label(starts.partition_point(|&start| start < offset) as u32);

    let mut blocks: Blocks = starts.iter().map(|_| Block::default()).collect();
    let (mut label, mut tables) = (ENTRY, tables.drain(..));
    for instruction in instructions {
        if starts.get(label.0 as usize + 1) == Some(&instruction.operation.ip32()) {
            label.0 += 1;
        }
        let (block, next) = (&mut blocks[label], Label(label.0 + 1));
        if let Some(location) = instruction.location {
            let place = context.locations[location as usize].place;
            (block.location, block.frequency, block.is_cold) = (Some(location), Some(place.frequency), place.is_cold);
        }
        block.is_cold |= instruction.code() == Code::Ud2;
        let flow = instruction.operation.flow_control();
        block.exit = match flow {
            FlowControl::Next | FlowControl::IndirectCall => Exit::Jump(next),
            FlowControl::ConditionalBranch => {
                Exit::Branch(instruction.code(), [label_at(target_of(&instruction)), next])
            }
            FlowControl::UnconditionalBranch => Exit::Jump(label_at(target_of(&instruction))),
            FlowControl::IndirectBranch => {
                Exit::Table(tables.next().expect("each was read").targets.into_iter().map(label_at).collect())
            }
            FlowControl::Return | FlowControl::Exception => Exit::None,
            _ => return Err(format!("unexpected flow of control at {:#x}", instruction.operation.ip())),
        };
        if !matches!(flow, FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch) {
            block.instructions.push(instruction);
        }
    }
    skip_empty_blocks(&mut blocks);
    count_predecessors(&mut blocks);
    Ok(blocks)
}

fn target_of(branch: &Instruction) -> u32 {
    branch.operation.near_branch64() as u32
}

struct Table {
    targets: Vec<u32>,
    end: u32,
}

/// Decodes until nothing leads any further.
fn sweep(assembly: &Assembly, context: &Context) -> Result<(Vec<Instruction>, Vec<Table>), String> {
    let mut decoder = Decoder::new(64, &assembly.bytes, DecoderOptions::NONE);
    let mut factory = InstructionInfoFactory::new();
    let mut locations = assembly.locations.iter().peekable();
    let (mut descriptors, mut relocations) =
        (assembly.descriptors.iter().peekable(), assembly.relocations.iter().peekable());
    let (mut instructions, mut tables) = (Vec::<Instruction>::with_capacity(assembly.bytes.len() / 4), Vec::new());
    let mut furthest = 0;
    while decoder.ip() <= u64::from(furthest) {
        let operation = decoder.decode();
        let (start, end) = (operation.ip32(), operation.next_ip32());
        if operation.is_invalid() {
            return Err(format!("no instruction at {start:#x}"));
        }
        while locations.next_if(|(range, _)| range.end <= start).is_some() {}
        let location = locations.peek().filter(|(range, _)| range.start <= start);
        let data = operation.is_ip_rel_memory_operand().then(|| {
            let displacement = decoder.get_constant_offsets(&operation).displacement_offset();
            (displacement as u8, Data::Constant(operation.ip_rel_memory_address() as u32))
        });
        let mut instruction = Instruction {
            operation,
            original: Some(start..end),
            location: location.map(|&&(_, location)| location),
            descriptor: descriptors.next_if(|(offset, _)| *offset <= end).map(|&(_, descriptor)| descriptor),
            symbol: relocations.next_if(|relocation| relocation.offset < end).map(|relocation| relocation.symbol),
            data,
            effects: Effects::of(&operation, &mut factory),
            ..Instruction::default()
        };
        match operation.flow_control() {
            FlowControl::Next => furthest = furthest.max(end),
            FlowControl::IndirectCall => {
                let call = instruction.location.and_then(|location| context.locations[location as usize].call);
                instruction.effects.add_call(call.unwrap_or(LIBRARY_CALL));
                furthest = furthest.max(end);
            }
            FlowControl::ConditionalBranch => furthest = furthest.max(end).max(target_of(&instruction)),
            FlowControl::UnconditionalBranch => furthest = furthest.max(target_of(&instruction)),
            FlowControl::Return if context.returns_value => instruction.effects.reads |= Registers::of(Register::RAX),
            FlowControl::IndirectBranch => {
                let table_end = location.ok_or("a jump table has no source location")?.0.end;
                let entries = bytes_in(assembly, end..table_end).as_chunks().0.iter();
                let targets: Vec<_> = entries.map(|&entry| end.wrapping_add(u32::from_le_bytes(entry))).collect();
                furthest = targets.iter().copied().fold(furthest, u32::max);
                tables.push(Table { targets, end: table_end });
                let address = instructions.iter_mut().rev().find_map(|earlier| earlier.data.as_mut());
                address.ok_or("nothing names a jump table")?.1 = Data::Table;
                decoder.set_position(table_end as usize).map_err(|error| error.to_string())?;
                decoder.set_ip(table_end.into());
            }
            _ => {}
        }
        instructions.push(instruction);
    }
    Ok((instructions, tables))
}

fn skip_empty_blocks(blocks: &mut Blocks) {
    for label in blocks.keys() {
        let mut exit = std::mem::take(&mut blocks[label].exit);
        for target in exit.successors_mut() {
            // Cranelift has already threaded longer chains.
            if let (Exit::Jump(next), []) = (&blocks[*target].exit, &blocks[*target].instructions[..]) {
                *target = *next;
            }
        }
        blocks[label].exit = exit;
    }
}

/// Also empties the blocks that nothing leads to.
fn count_predecessors(blocks: &mut Blocks) {
    let mut edges = vec![ENTRY];
    while let Some(label) = edges.pop() {
        blocks[label].predecessors += 1;
        if blocks[label].predecessors == 1 {
            edges.extend(blocks[label].exit.successors());
        }
    }
    for block in blocks.values_mut().filter(|block| block.predecessors == 0) {
        *block = Block::default();
    }
}
