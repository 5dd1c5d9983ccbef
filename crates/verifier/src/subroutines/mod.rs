//! Inlines subroutines: each `jsr` gets its own copy of the code that it calls, in which `ret` is a plain jump.
//!
//! A `jsr` leaves a null where its return address was. A [marker](Marker) tells the verifier of each former `jsr` and
//! `ret`, so it checks the use of return addresses as strictly as in the original.
//!
//! Invariant: the new code has no subroutine, and keeps the handlers and the line numbers of the old.
//!
//! It may use `classfile` and the static checks, and knows nothing of types.

mod copies;
mod emit;

use davit_classfile::bytecode::opcode::{JSR, JSR_W};
use davit_classfile::bytecode::{Instruction, instructions};
use davit_classfile::{Code, ConstantPool, Member};
use rustc_hash::FxHashMap;

use crate::TRANSITIONAL_VERSION;
use crate::error::Fault;
use crate::structure::InstructionStarts;

/// What an instruction of the inlined code stands for. Calls are numbered.
#[derive(Clone, Copy)]
pub(crate) enum Marker {
    Jsr { call: u16 },
    Ret { call: u16, local: u16 },
}

#[derive(Default)]
pub(crate) struct Inlined {
    /// The body of the new `Code` attribute.
    pub attribute: Vec<u8>,
    markers: FxHashMap<u32, Marker>,
    /// The new and the old offset of each instruction that was copied, in order of the first.
    origins: Vec<(u32, u32)>,
}

impl Inlined {
    pub fn marker_at(&self, bci: u32) -> Option<Marker> {
        self.markers.get(&bci).copied()
    }

    pub fn original_offset(&self, bci: u32) -> u32 {
        self.origins[..self.origins.partition_point(|&(new, _)| new <= bci)].last().map_or(0, |&(_, old)| old)
    }
}

/// The body of a `Code` attribute that does what `method` does without subroutines. `None` if it has none, or if they
/// cannot be inlined, which verification then reports.
pub fn inline_subroutines(pool: &ConstantPool, method: &Member) -> Option<Vec<u8>> {
    if pool.major_version() > TRANSITIONAL_VERSION {
        return None;
    }
    inline(pool, &method.code(pool)?).ok().flatten().map(|inlined| inlined.attribute)
}

/// The code with its subroutines inlined, or `None` if it has none. An error holds the offset of the fault.
pub(crate) fn inline(pool: &ConstantPool, code: &Code) -> Result<Option<Inlined>, (Fault, u32)> {
    let has_subroutines = (code.bytecode.contains(&JSR) || code.bytecode.contains(&JSR_W))
        && instructions(code.bytecode).any(|(_, instruction)| matches!(instruction, Instruction::Jsr(_)));
    if !has_subroutines {
        return Ok(None);
    }
    let mut bci = 0;
    match copy_subroutines(pool, code, &mut bci) {
        Ok(inlined) => Ok(Some(inlined)),
        Err(fault) => Err((fault, bci)),
    }
}

fn copy_subroutines(pool: &ConstantPool, code: &Code, bci: &mut u32) -> Result<Inlined, Fault> {
    InstructionStarts::find(code, bci, |_, _| Ok(()))?;
    let copies = copies::plan(code, bci)?;
    emit::emit(pool, code, &copies, bci)
}
