//! Tightens the x86-64 code that Cranelift has made, with what its instruction selector cannot say or does not know.
//!
//! The code is decoded into blocks, changed by the steps in [`run`], and encoded again. Registers stay as they were
//! allocated, and so does the frame.
//!
//! Invariants: calls and accesses to the heap stay in their order, though a load may merge with the next instruction and
//! a test for null with the next access. Cranelift sets the flags just before it tests them, so an instruction that
//! changes any of them ends the life of all.

mod decode;
mod encode;
mod fold;
mod instruction;
mod layout;
mod liveness;
mod loads;
mod masks;
mod null_checks;
mod redundancy;
mod shorten;
#[cfg(test)]
mod tests;

use std::ops::Range;

use cranelift_codegen::MachBufferFrameLayout;
use cranelift_codegen::ir::Function;
use cranelift_entity::{PrimaryMap, entity_impl};
use iced_x86::Code;

use self::instruction::{Instruction, Registers};
use crate::assembly::Assembly;
use crate::code::PcDescriptor;
use crate::lower::{Lowered, SourceLocation};

pub struct Context<'a> {
    locations: &'a [SourceLocation],
    descriptors: &'a [PcDescriptor],
    /// At this offset from the stack pointer and above, the frame holds only what the register allocator has spilled.
    first_spill: u32,
    returns_value: bool,
}

impl<'a> Context<'a> {
    pub fn new(function: &Function, frame: &MachBufferFrameLayout, lowered: &'a Lowered) -> Self {
        let ends = function.sized_stack_slots.iter().map(|(slot, data)| frame.stackslots[slot].offset + data.size);
        Self {
            locations: &lowered.source_locations,
            descriptors: &lowered.descriptors,
            first_spill: ends.max().expect("a frame has slots"),
            returns_value: !function.signature.returns.is_empty(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Label(u32);
entity_impl!(Label);

const ENTRY: Label = Label(0);

/// In the order in which Cranelift has put them.
type Blocks = PrimaryMap<Label, Block>;

#[derive(Default)]
struct Block {
    instructions: Vec<Instruction>,
    exit: Exit,
    /// The source location of the exit.
    location: Option<u32>,
    /// Unknown for the moves that Cranelift puts on an edge.
    frequency: Option<f32>,
    is_cold: bool,
    /// The edges that lead here. The method's entry counts as one.
    predecessors: u32,
    live_in: Registers,
}

#[derive(Default)]
enum Exit {
    /// The last instruction returns or traps.
    #[default]
    None,
    Jump(Label),
    /// Goes to the first label if the `jcc` is taken.
    Branch(Code, [Label; 2]),
    /// The last instruction jumps through a table that follows it.
    Table(Vec<Label>),
}

impl Exit {
    fn successors(&self) -> &[Label] {
        match self {
            Self::None => &[],
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
            Self::Table(targets) => targets,
        }
    }

    fn successors_mut(&mut self) -> &mut [Label] {
        match self {
            Self::None => &mut [],
            Self::Jump(target) => std::slice::from_mut(target),
            Self::Branch(_, targets) => targets,
            Self::Table(targets) => targets,
        }
    }
}

fn bytes_in(assembly: &Assembly, range: Range<u32>) -> &[u8] {
    &assembly.bytes[range.start as usize..range.end as usize]
}

/// The error says what is in the code that Cranelift is not known to make.
pub fn run(assembly: &Assembly, context: &Context) -> Result<Assembly, String> {
    let mut blocks = decode::run(assembly, context)?;
    redundancy::run(&mut blocks, context);
    liveness::run(&mut blocks);
    fold::run(&mut blocks, context);
    shorten::run(&mut blocks);
    masks::run(&mut blocks, context).map_err(|error| error.to_string())?;
    null_checks::run(&mut blocks, context);
    encode::run(&blocks, &layout::run(&blocks), assembly)
}
