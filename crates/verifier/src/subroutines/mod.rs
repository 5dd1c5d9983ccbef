//! Inlines subroutines: each `jsr` gets its own copy of the code that it calls, in which `ret` is a plain jump.
//!
//! A `jsr` leaves a null where its return address was. The verifier is told of these [remnants](Remnant), so it checks
//! the use of return addresses as strictly as in the original.

mod copies;
mod emit;

use davit_classfile::bytecode::opcode::{JSR, JSR_W};
use davit_classfile::bytecode::{Instruction, instructions};
use davit_classfile::{Code, ConstantPool, Member};
use rustc_hash::FxHashMap;

use crate::TRANSITIONAL_VERSION;
use crate::error::Fault;
use crate::structure::Starts;

/// What an instruction of the inlined code stands for. Calls are numbered.
#[derive(Clone, Copy)]
pub(crate) enum Remnant {
    Jsr { call: u16 },
    Ret { call: u16, local: u16 },
}

#[derive(Default)]
pub(crate) struct Inlined {
    /// The body of the new `Code` attribute.
    pub attribute: Vec<u8>,
    remnants: FxHashMap<u32, Remnant>,
    /// The new and the old offset of each instruction that was copied, in order of the first.
    origins: Vec<(u32, u32)>,
}

impl Inlined {
    pub fn remnant_at(&self, bci: u32) -> Option<Remnant> {
        self.remnants.get(&bci).copied()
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

/// A fault comes with its offset.
pub(crate) fn inline(pool: &ConstantPool, code: &Code) -> Result<Option<Inlined>, (Fault, u32)> {
    let has_subroutines = (code.bytecode.contains(&JSR) || code.bytecode.contains(&JSR_W))
        && instructions(code.bytecode).any(|(_, instruction)| matches!(instruction, Instruction::Jsr(_)));
    if !has_subroutines {
        return Ok(None);
    }
    let mut bci = 0;
    let copies = Starts::find(code, &mut bci, |_, _| Ok(())).and_then(|_| copies::plan(code, &mut bci));
    copies.and_then(|copies| emit::emit(pool, code, &copies, &mut bci)).map(Some).map_err(|fault| (fault, bci))
}
