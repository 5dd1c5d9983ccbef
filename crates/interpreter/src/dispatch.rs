//! Dispatch. It runs whatever needs no help from the runtime, and so never meets a collection.
//!
//! Each opcode has a handler, which ends by calling the next instruction's. An optimizing build makes that call a jump,
//! so the state stays in machine registers and each handler has an indirect branch of its own. Any other build goes
//! round a loop instead. Were a jump missed, the poll at the next call or back edge would trap and so unwind the stack.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Acquire;

use davit_layout::Slot;
use davit_runtime::{Frame, Mutator};

use crate::fusion::{OPCODES, RUNS, Run};
use crate::op::Op;
use crate::registers::{Registers, Step, Trap};
use crate::steps::step_of;

/// Returns `Ok` only in a build that has no tail calls. Either way it has saved the registers.
type Handler = unsafe fn(&Mutator, *mut Frame, *const AtomicU32, *mut Slot) -> Step;

/// Runs the thread's top frame, with its callees and callers, up to the next trap.
///
/// # Safety
/// As for [`Registers::load`].
#[inline(always)]
pub unsafe fn run(thread: &Mutator) -> Trap {
    loop {
        // SAFETY: the top frame stands at an instruction with its operands, and each handler leaves it at another.
        if let Err(trap) = unsafe { next(Registers::load(thread)) } {
            return trap;
        }
    }
}

#[inline(always)]
unsafe fn next(Registers { thread, frame, pc, sp }: Registers<'_>) -> Step {
    // SAFETY: `pc` is at an instruction's first cell, which has an opcode. Acquiring it makes the others visible.
    unsafe {
        let opcode = usize::from((*pc).load(Acquire) as u16);
        (&raw const HANDLERS).cast::<Handler>().add(opcode).read()(thread, frame, pc, sp)
    }
}

const ROW_LENGTH: usize = 32;

/// The handler of the opcode that has this place in [`HANDLERS`].
unsafe fn handler<const ROW: usize, const COLUMN: usize>(
    thread: &Mutator,
    frame: *mut Frame,
    pc: *const AtomicU32,
    sp: *mut Slot,
) -> Step {
    const fn run_at(row: usize, column: usize) -> Run {
        if row * ROW_LENGTH + column < OPCODES { RUNS[row * ROW_LENGTH + column] } else { RUNS[0] }
    }
    let mut registers = Registers { thread, frame, pc, sp };
    macro_rules! perform {
        ($($position:literal)*) => {$(
            if const { $position == 0 || !matches!(run_at(ROW, COLUMN)[$position], Op::Untranslated) }
                && let Err(trap) = const { step_of(run_at(ROW, COLUMN)[$position]) }(&mut registers)
            {
                registers.save();
                return Err(trap);
            }
        )*};
    }
    perform!(0 1 2);
    if cfg!(tail_calls) {
        // SAFETY: each step leaves the registers at another instruction.
        return unsafe { next(registers) };
    }
    registers.save();
    Ok(())
}

macro_rules! handlers {
    ([$($row:literal)*] $columns:tt) => { [$(handlers!($row $columns)),*] };
    ($row:literal [$($column:literal)*]) => { [$(handler::<$row, $column>),*] };
}

static HANDLERS: [[Handler; ROW_LENGTH]; OPCODES.div_ceil(ROW_LENGTH)] = handlers!(
    [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20]
    [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31]
);
