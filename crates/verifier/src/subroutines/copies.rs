//! Decides which instructions each call of a subroutine gets a copy of.
//!
//! A copy has what its entry reaches, less what its callers reach without it. So a jump or an exception that leaves a
//! subroutine goes back into its caller's code.

use std::collections::BTreeMap;

use davit_classfile::Code;
use davit_classfile::bytecode::{Instruction, Kind, decode};

use crate::error::{Result, fault, require};

const MAX_NESTING: usize = 64;
/// Bounds the instructions copied, times the handlers that each is tested against.
const MAX_STEPS: usize = 1 << 26;

/// The method's own code, which is copy zero, or a subroutine as called by one `jsr`.
pub(super) struct Copy<'c> {
    pub entry: u32,
    /// The copy that makes the call, and the offset after its `jsr`.
    pub caller: Option<(usize, u32)>,
    /// The local in which the subroutine's first instruction stores the return address.
    address_local: Option<u16>,
    /// Each instruction by offset, with the offset of the next.
    pub instructions: BTreeMap<u32, (Instruction<'c>, u32)>,
    /// The copy that the `jsr` at each offset calls.
    pub callees: BTreeMap<u32, usize>,
}

pub(super) struct Copies<'c>(pub Vec<Copy<'c>>);

impl Copies<'_> {
    /// `copy`, and then its callers.
    fn chain(&self, copy: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(copy), |&copy| self.0[copy].caller.map(|(caller, _)| caller))
    }

    /// The copy that a jump from `copy` to `bci` goes to.
    pub fn owner(&self, copy: usize, bci: u32) -> Option<usize> {
        self.chain(copy).find(|&copy| self.0[copy].instructions.contains_key(&bci))
    }

    /// The call that a `ret` in `copy` returns from, which may be an outer one.
    pub fn returning_call(&self, copy: usize, local: u16) -> usize {
        self.chain(copy).find(|&copy| self.0[copy].address_local == Some(local)).unwrap_or(copy)
    }
}

pub(super) fn plan<'c>(code: &Code<'c>, bci: &mut u32) -> Result<Copies<'c>> {
    let new_copy = |entry, caller: Option<_>| {
        let address_local = match decode(code.bytecode, entry) {
            Ok((Instruction::Store(Kind::Reference, local), _)) if caller.is_some() => Some(local),
            _ => None,
        };
        Copy { entry, caller, address_local, instructions: BTreeMap::new(), callees: BTreeMap::new() }
    };
    let mut copies = Copies(vec![new_copy(0, None)]);
    let (mut copy, mut copied) = (0, 0);
    while copy < copies.0.len() {
        let mut pending = vec![copies.0[copy].entry];
        while let Some(start) = pending.pop() {
            if copies.owner(copy, start).is_some() {
                continue;
            }
            let (instruction, next) =
                decode(code.bytecode, start).map_err(|_| fault!("Falling off the end of the code"))?;
            *bci = start;
            copied += 1;
            let fits = copied <= usize::from(u16::MAX) && copied * code.handlers().len() <= MAX_STEPS;
            require!(fits, "Method is too large once its subroutines are inlined");
            copies.0[copy].instructions.insert(start, (instruction, next));
            let handlers = code.handlers().filter(|handler| handler.covers(start)).map(|handler| handler.target);
            pending.extend(handlers.filter(|&target| copies.owner(copy, target).is_none()));
            if let Instruction::Jsr(entry) = instruction {
                let is_recursive = copies.chain(copy).any(|outer| outer != 0 && copies.0[outer].entry == entry);
                require!(!is_recursive, "Recursive call to jsr entry");
                require!(
                    copies.chain(copy).count() <= MAX_NESTING,
                    "Subroutines are nested more than {MAX_NESTING} deep"
                );
                let callee = copies.0.len();
                copies.0[copy].callees.insert(start, callee);
                copies.0.push(new_copy(entry, Some((copy, next))));
                if (next as usize) < code.bytecode.len() {
                    pending.push(next);
                }
            } else {
                instruction.for_each_target(|target| pending.push(target));
                if instruction.falls_through() {
                    pending.push(next);
                }
            }
        }
        copy += 1;
    }
    Ok(copies)
}
