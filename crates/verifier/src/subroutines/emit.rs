//! Writes the copies of a method's subroutines out as one `Code` attribute, with its handlers and line numbers.

use std::collections::BTreeMap;

use davit_classfile::bytecode::opcode::{ACONST_NULL, GOTO, GOTO_W, IFEQ, IFNULL};
use davit_classfile::bytecode::{Instruction, Switch};
use davit_classfile::{Code, ConstantPool};

use super::copies::Copies;
use super::{Inlined, Marker};
use crate::error::{Result, fault, require};

/// An instruction of the original, in one copy.
type Place = (usize, u32);

/// A branch offset that is filled in once all code is placed.
struct Patch {
    position: usize,
    size: usize,
    branch: u32,
    target: Place,
}

struct Emitter<'e> {
    original: &'e Code<'e>,
    copies: &'e Copies<'e>,
    /// Whether the code is too long for two-byte branch offsets.
    is_far: bool,
    bytecode: Vec<u8>,
    /// The new offsets at which each instruction starts and ends.
    placed: BTreeMap<Place, (u32, u32)>,
    patches: Vec<Patch>,
    inlined: Inlined,
}

pub(super) fn emit(pool: &ConstantPool, original: &Code, copies: &Copies, bci: &mut u32) -> Result<Inlined> {
    let mut attempt = |is_far| -> Result<Emitter> {
        let (bytecode, placed, patches, inlined) = Default::default();
        let mut emitter = Emitter { original, copies, is_far, bytecode, placed, patches, inlined };
        emitter.emit_copies(bci)?;
        Ok(emitter)
    };
    let near = attempt(false)?;
    let emitter = if near.bytecode.len() <= i16::MAX as usize { near } else { attempt(true)? };
    emitter.finish(pool)
}

fn push_u16s(bytes: &mut Vec<u8>, values: impl IntoIterator<Item = u32>) {
    bytes.extend(values.into_iter().flat_map(|value| (value as u16).to_be_bytes()));
}

impl Emitter<'_> {
    fn here(&self) -> u32 {
        self.bytecode.len() as u32
    }

    fn emit_copies(&mut self, bci: &mut u32) -> Result<()> {
        for (number, copy) in self.copies.0.iter().enumerate() {
            for (&old, &(instruction, next)) in &copy.instructions {
                *bci = old;
                let start = self.here();
                self.emit_instruction((number, old), instruction, next)?;
                if instruction.falls_through() && !copy.instructions.contains_key(&next) {
                    self.goto((number, next))?;
                }
                require!(self.here() <= u16::MAX.into(), "Method is too large once its subroutines are inlined");
                self.placed.insert((number, old), (start, self.here()));
                self.inlined.origins.push((start, old));
            }
        }
        Ok(())
    }

    fn emit_instruction(&mut self, (copy, old): Place, instruction: Instruction, next: u32) -> Result<()> {
        let opcode = self.original.bytecode[old as usize];
        match instruction {
            Instruction::Jsr(entry) => {
                let callee = self.copies.0[copy].callees[&old];
                self.inlined.markers.insert(self.here(), Marker::Jsr { call: callee as u16 });
                self.bytecode.push(ACONST_NULL);
                self.goto((callee, entry))
            }
            Instruction::Ret { local } => {
                let call = self.copies.returning_call(copy, local);
                self.inlined.markers.insert(self.here(), Marker::Ret { call: call as u16, local });
                self.goto(self.copies.0[call].caller.ok_or_else(|| fault!("Illegal return from subroutine"))?)
            }
            Instruction::Goto(target) => self.goto((copy, target)),
            Instruction::IfZero(.., target) | Instruction::IfCompare(.., target) if self.is_far => {
                // The opposite condition, which is the other opcode of its pair, skips a `goto_w`.
                let first = if opcode >= IFNULL { IFNULL } else { IFEQ };
                self.bytecode.extend([first + ((opcode - first) ^ 1), 0, 8]);
                self.goto((copy, target))
            }
            Instruction::IfZero(.., target) | Instruction::IfCompare(.., target) => {
                self.branch(opcode, 2, (copy, target))
            }
            Instruction::Switch(switch) => self.switch(opcode, copy, switch),
            _ => {
                self.bytecode.extend(&self.original.bytecode[old as usize..next as usize]);
                Ok(())
            }
        }
    }

    fn goto(&mut self, target: Place) -> Result<()> {
        if self.is_far { self.branch(GOTO_W, 4, target) } else { self.branch(GOTO, 2, target) }
    }

    fn branch(&mut self, opcode: u8, size: usize, target: Place) -> Result<()> {
        self.bytecode.push(opcode);
        self.offset(self.here() - 1, size, target)
    }

    fn resolve(&self, (copy, bci): Place) -> Result<Place> {
        Ok((self.copies.owner(copy, bci).ok_or_else(|| fault!("Falling off the end of the code"))?, bci))
    }

    fn offset(&mut self, branch: u32, size: usize, target: Place) -> Result<()> {
        self.patches.push(Patch { position: self.bytecode.len(), size, branch, target: self.resolve(target)? });
        self.bytecode.extend(&[0; 4][..size]);
        Ok(())
    }

    fn switch(&mut self, opcode: u8, copy: usize, switch: Switch) -> Result<()> {
        let (branch, count) = (self.here(), switch.cases().len() as i32);
        self.bytecode.push(opcode);
        self.bytecode.resize(self.bytecode.len().next_multiple_of(4), 0);
        self.offset(branch, 4, (copy, switch.default))?;
        match switch.low {
            Some(low) => {
                self.bytecode.extend(low.to_be_bytes());
                self.bytecode.extend((low + (count - 1)).to_be_bytes());
            }
            None => self.bytecode.extend(count.to_be_bytes()),
        }
        for (key, target) in switch.cases() {
            if switch.low.is_none() {
                self.bytecode.extend(key.to_be_bytes());
            }
            self.offset(branch, 4, (copy, target))?;
        }
        Ok(())
    }

    fn finish(mut self, pool: &ConstantPool) -> Result<Inlined> {
        for Patch { position, size, branch, target } in &self.patches {
            let offset = self.placed[target].0.wrapping_sub(*branch).to_be_bytes();
            self.bytecode[*position..][..*size].copy_from_slice(&offset[4 - size..]);
        }
        let mut bytes = Vec::new();
        push_u16s(&mut bytes, [self.original.max_stack.into(), self.original.max_locals.into(), 0, self.here()]);
        bytes.extend(&self.bytecode);
        self.write_handlers(&mut bytes)?;
        self.write_lines(pool, &mut bytes);
        Ok(Inlined { attribute: bytes, ..self.inlined })
    }

    fn write_handlers(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let mut rows = Vec::new();
        for handler in self.original.handlers().filter(|handler| handler.start < handler.end) {
            for copy in 0..self.copies.0.len() {
                let mut covered = self.placed.range((copy, handler.start)..(copy, handler.end)).map(|(_, &span)| span);
                if let Some((start, end)) = covered.next() {
                    let target = self.placed[&self.resolve((copy, handler.target))?].0;
                    rows.push([
                        start,
                        covered.next_back().map_or(end, |(_, end)| end),
                        target,
                        handler.catch_type.into(),
                    ]);
                }
            }
            require!(rows.len() <= u16::MAX.into(), "Method has too many handlers once its subroutines are inlined");
        }
        push_u16s(bytes, [rows.len() as u32].into_iter().chain(rows.into_iter().flatten()));
        Ok(())
    }

    fn write_lines(&self, pool: &ConstantPool, bytes: &mut Vec<u8>) {
        let mut names = self.original.attributes.raw().map(|(name, _)| name);
        let Some(name) = names.find(|&name| pool.utf8(name).is_some_and(|name| name == "LineNumberTable")) else {
            return push_u16s(bytes, [0]);
        };
        let lines: BTreeMap<u32, u16> = self.original.lines(pool).collect();
        let line_of = |&(new, old): &(u32, u32)| Some([new, (*lines.range(..=old).next_back()?.1).into()]);
        let mut rows: Vec<_> = self.inlined.origins.iter().filter_map(line_of).collect();
        rows.dedup_by_key(|row| row[1]);
        push_u16s(bytes, [1, name.into()]);
        bytes.extend((2 + 4 * rows.len() as u32).to_be_bytes());
        push_u16s(bytes, [rows.len() as u32].into_iter().chain(rows.into_iter().flatten()));
    }
}
