//! Verification by type checking (JVMS 4.10.1): one pass over the code, against its stack map.

use davit_classfile::bytecode::instructions;
use smallvec::SmallVec;

use crate::Verifier;
use crate::error::{Result, fault, require};
use crate::frame::Frame;
use crate::handlers::Coverage;
use crate::stack_map::StackMapFrame;
use crate::structure::InstructionStarts;
use crate::types::Type;

impl Verifier<'_, '_, '_> {
    pub(crate) fn check_types(&mut self, starts: &InstructionStarts) -> Result<()> {
        self.check_variable_ranges(starts)?;
        let mut frame = self.entry_frame();
        let map = self.read_stack_map(starts, &frame.locals)?;
        let mut coverage = Coverage::new(self)?;
        let mut upcoming = map.iter().peekable();
        let mut is_reached = true;
        for (bci, instruction) in instructions(self.code.bytecode) {
            self.bci = bci;
            if let Some(declared) = upcoming.next_if(|declared| declared.bci == bci) {
                if is_reached {
                    self.check_flow(&frame, &frame.stack, declared)?;
                }
                self.charge(declared.locals.len())?;
                declared.locals[..].clone_into(&mut frame.locals);
                frame.stack.clone_from(&declared.stack);
                (frame.is_this_uninitialized, frame.locals_changed) = (declared.is_this_uninitialized, true);
            } else {
                require!(is_reached, "Expecting a stack map frame: the instruction before does not lead here");
            }
            for &(target, caught) in coverage.pending(self, &mut frame)? {
                self.check_flow(&frame, &[caught], declared_at(&map, target)?)?;
            }
            self.execute(&mut frame, instruction)?;
            let mut targets = SmallVec::<[u32; 4]>::new();
            instruction.for_each_target(|target| targets.push(target));
            for target in targets {
                self.check_flow(&frame, &frame.stack, declared_at(&map, target)?)?;
            }
            is_reached = instruction.falls_through();
        }
        require!(!is_reached, "Control flow falls through code end");
        Ok(())
    }

    /// Checks that the locals of `frame`, with `stack`, fit a declared frame.
    fn check_flow(&mut self, frame: &Frame, stack: &[Type], declared: &StackMapFrame) -> Result<()> {
        let summary = || format!("Inconsistent stackmap frames at branch target {}", declared.bci);
        self.charge(declared.locals.len() + stack.len() + 1)?;
        let (expected, found) = (declared.stack.len(), stack.len());
        require!(expected == found, "{}: expected {expected} operand slots, found {found}", summary());
        require!(
            !frame.is_this_uninitialized || declared.is_this_uninitialized,
            "{}: this is not initialized yet",
            summary()
        );
        for (place, actual, declared) in
            [("locals", &frame.locals[..], &declared.locals[..]), ("stack", stack, &declared.stack)]
        {
            for (index, &expected) in declared.iter().enumerate() {
                let found = actual.get(index).copied().unwrap_or(Type::Top);
                if !self.types.is_assignable(found, expected)? {
                    let expected = format!("{} in {place}[{index}]", self.types.describe(expected));
                    return Err(self.mismatch(&summary(), &expected, found));
                }
            }
        }
        Ok(())
    }
}

fn declared_at(map: &[StackMapFrame], bci: u32) -> Result<&StackMapFrame> {
    let index = map.binary_search_by_key(&bci, |declared| declared.bci);
    index.map(|index| &map[index]).map_err(|_| fault!("Expecting a stackmap frame at branch target {bci}"))
}
