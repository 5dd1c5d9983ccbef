//! Leaves a test for null to the access that follows it, if null leads to an exit that has the code made again.
//!
//! The access faults before it has any effect, and the signal's handler sends the thread on to the exit.

use iced_x86::{Code, Register};

use super::instruction::{Instruction, Registers};
use super::{Blocks, Context, Exit, Label};
use crate::code::PcKind;
use crate::lower::TRAPPING_OFFSET;

/// How many instructions may come between the test and the access.
const REACH: usize = 4;

pub(super) fn run(blocks: &mut Blocks, context: &Context) {
    for label in blocks.keys() {
        let Some((reference, [if_null, next])) = null_test(blocks, label) else { continue };
        let needed = blocks[if_null].live_in;
        let reads_flags = (needed | blocks[next].live_in).meets(Registers::FLAGS);
        if blocks[next].predecessors != 1 || reads_flags || !is_rare_exit(blocks, if_null, context) {
            continue;
        }
        let mut following = blocks[next].instructions.iter_mut().take(REACH + 1);
        let first = following.find(|instruction| !is_harmless(instruction, reference, needed));
        if let Some(access) = first.filter(|access| faults_if_null(access, reference)) {
            access.detour = Some(if_null);
            blocks[label].instructions.pop();
            blocks[label].exit = Exit::Jump(next);
        }
    }
}

/// The register whose test for zero ends the block, where zero leads, and where the rest does.
fn null_test(blocks: &Blocks, label: Label) -> Option<(Register, [Label; 2])> {
    let targets = match blocks[label].exit {
        Exit::Branch(Code::Je_rel32_64, [if_null, next]) | Exit::Branch(Code::Jne_rel32_64, [next, if_null]) => {
            [if_null, next]
        }
        _ => return None,
    };
    let test = blocks[label].instructions.last().filter(|test| test.code() == Code::Test_rm64_r64)?;
    Some((test.register(0).filter(|&register| test.register(1) == Some(register))?, targets))
}

/// Whether the block deoptimizes or traps, perhaps after the moves of an edge.
fn is_rare_exit(blocks: &Blocks, label: Label, context: &Context) -> bool {
    let last = if let Exit::Jump(next) = blocks[label].exit { next } else { label };
    match &blocks[last].instructions[..] {
        [trap] => trap.code() == Code::Ud2 && trap.descriptor.is_some(),
        [.., call, trap] => {
            let kind = call.descriptor.map(|descriptor| context.descriptors[descriptor as usize].kind);
            trap.code() == Code::Ud2 && matches!(kind, Some(PcKind::Exit(_)))
        }
        [] => false,
    }
}

/// Whether it can run even if the reference is null, and leaves the exit all that it needs.
fn is_harmless(instruction: &Instruction, reference: Register, needed: Registers) -> bool {
    let is_plain = instruction.as_move().is_some()
        || instruction.as_load().is_some() && instruction.has_safe_address()
        || matches!(instruction.code(), Code::Mov_r32_imm32 | Code::Mov_r64_imm64 | Code::Lea_r32_m | Code::Lea_r64_m);
    is_plain && !instruction.effects.writes.meets(needed | Registers::of(reference))
}

fn faults_if_null(access: &Instruction, reference: Register) -> bool {
    let (operation, effects) = (&access.operation, access.effects);
    let address = [operation.memory_base(), operation.memory_index()];
    (effects.reads_memory || effects.writes_memory)
        && (address == [reference, Register::None] || address == [Register::None, reference])
        && operation.memory_displacement64() < TRAPPING_OFFSET.into()
        && access.descriptor.is_none()
}
