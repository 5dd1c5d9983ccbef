//! Verification by type inference (JVMS 4.10.2): frames are merged where paths meet, until none changes.

use std::collections::BTreeSet;

use davit_classfile::bytecode::{decode, instructions};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Verifier;
use crate::error::{Result, fault, require};
use crate::frame::Frame;
use crate::handlers::Coverage;
use crate::types::Type;

#[derive(Default)]
struct Flow {
    /// The frame at each place where paths may meet, once one has come there.
    frames: FxHashMap<u32, Frame>,
    changed: BTreeSet<u32>,
}

impl Verifier<'_, '_, '_> {
    pub(crate) fn infer_types(&mut self) -> Result<()> {
        let code = self.code;
        let mut is_join = vec![false; code.bytecode.len()];
        for handler in code.handlers() {
            is_join[handler.target as usize] = true;
        }
        for (_, instruction) in instructions(code.bytecode) {
            instruction.for_each_target(|target| is_join[target as usize] = true);
        }

        let (mut flow, mut coverage) = (Flow::default(), Coverage::new(self)?);
        let entry = self.entry_frame();
        self.merge_into(&mut flow, 0, &entry, &[])?;
        while let Some(start) = flow.changed.pop_first() {
            let mut frame = Frame { locals_changed: true, ..flow.frames[&start].clone() };
            self.bci = start;
            self.charge(frame.size())?;
            while let Some(next) = self.step(&mut flow, &mut coverage, &mut frame)? {
                if *is_join.get(next as usize).ok_or_else(|| fault!("Falling off the end of the code"))? {
                    self.merge_into(&mut flow, next, &frame, &frame.stack)?;
                    break;
                }
                self.bci = next;
            }
        }
        Ok(())
    }

    /// Executes the current instruction, and returns the offset that it falls through to.
    fn step(&mut self, flow: &mut Flow, coverage: &mut Coverage, frame: &mut Frame) -> Result<Option<u32>> {
        self.charge(4)?;
        let (instruction, next) =
            decode(self.code.bytecode, self.bci).map_err(|error| fault!("Bad instruction: {error}"))?;
        for &(target, caught) in coverage.pending(self, frame)? {
            require!(self.code.max_stack > 0, "Operand stack overflow: a handler needs room for its exception");
            self.merge_into(flow, target, frame, &[caught])?;
        }
        self.execute(frame, instruction)?;
        let mut targets = SmallVec::<[u32; 4]>::new();
        instruction.for_each_target(|target| targets.push(target));
        for target in targets {
            self.merge_into(flow, target, frame, &frame.stack)?;
        }
        Ok(instruction.falls_through().then_some(next))
    }

    /// Merges the locals of `frame`, with `stack`, into what is known at `target`.
    fn merge_into(&mut self, flow: &mut Flow, target: u32, frame: &Frame, stack: &[Type]) -> Result<()> {
        let Some(known) = flow.frames.get_mut(&target) else {
            self.charge_memory(frame.locals.len() + stack.len())?;
            flow.frames.insert(target, Frame { locals: frame.locals.clone(), stack: stack.into(), ..*frame });
            flow.changed.insert(target);
            return Ok(());
        };
        self.charge(known.size() + 1)?;
        let (expected, found) = (known.stack.len(), stack.len());
        require!(expected == found, "Inconsistent stack height: expected {expected} at offset {target}, found {found}");
        let mut has_changed = frame.is_this_uninitialized && !known.is_this_uninitialized;
        known.is_this_uninitialized |= frame.is_this_uninitialized;
        for (slot, &incoming) in known.stack.iter_mut().zip(stack) {
            let merged = self.types.merge(*slot, incoming)?;
            if merged == Type::Top {
                return Err(self.mismatch("Mismatched stack types", &self.types.describe(*slot), incoming));
            }
            has_changed |= std::mem::replace(slot, merged) != merged;
        }
        for (index, slot) in known.locals.iter_mut().enumerate() {
            let merged = self.types.merge(*slot, frame.local(index as u16))?;
            has_changed |= std::mem::replace(slot, merged) != merged;
        }
        if has_changed {
            flow.changed.insert(target);
        }
        Ok(())
    }
}
