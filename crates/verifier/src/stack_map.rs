//! Reads the `StackMapTable` attribute (JVMS 4.7.4).

use std::rc::Rc;

use davit_classfile::bytecode::opcode::NEW;
use davit_classfile::{Attribute, FormatError, Reader};

use crate::error::{Fault, Result, require};
use crate::frame::push_slots;
use crate::structure::InstructionStarts;
use crate::types::Type;
use crate::{Error, Verifier};

/// What the class file declares about the frame at one offset.
pub(crate) struct StackMapFrame {
    pub bci: u32,
    /// Shared with the frame before, if that has the same.
    pub locals: Rc<[Type]>,
    pub stack: Vec<Type>,
    pub is_this_uninitialized: bool,
}

fn malformed(reason: &str) -> Fault {
    Fault::new(Error::Malformed(format!("StackMapTable format error: {reason}")))
}

impl From<FormatError> for Fault {
    fn from(_: FormatError) -> Self {
        malformed("it is cut short")
    }
}

impl Verifier<'_, '_, '_> {
    /// The declared frames, in order of offset.
    pub(crate) fn read_stack_map(
        &mut self,
        starts: &InstructionStarts,
        entry_locals: &[Type],
    ) -> Result<Vec<StackMapFrame>> {
        let Some(body) = self.code.attributes.find(self.class.pool, Attribute::StackMapTable) else {
            return Ok(Vec::new());
        };
        let reader = &mut Reader::new(body);
        let mut frames: Vec<StackMapFrame> = Vec::new();
        let mut locals: Rc<[Type]> = entry_locals.into();
        let mut is_this_uninitialized = locals.contains(&Type::UninitializedThis);
        for _ in 0..reader.u16()? {
            let tag = reader.u8()?;
            let delta = match tag {
                0..128 => u16::from(tag % 64),
                128..247 => return Err(malformed("reserved frame type")),
                _ => reader.u16()?,
            };
            if let Some(changed) = self.read_locals(reader, starts, tag, &locals)? {
                self.charge_memory(changed.len())?;
                is_this_uninitialized = changed.contains(&Type::UninitializedThis);
                locals = changed.into();
            }
            let mut stack = Vec::new();
            let count = if tag == 255 { reader.u16()? } else { matches!(tag, 64..128 | 247).into() };
            self.read_types(reader, starts, count, &mut stack)?;
            if locals.len() > self.code.max_locals.into() || stack.len() > self.code.max_stack.into() {
                return Err(malformed("a frame exceeds max_locals or max_stack"));
            }
            let bci = frames.last().map_or(0, |previous| previous.bci + 1) + u32::from(delta);
            require!(starts.contains(bci), "StackMapTable error: no instruction starts at offset {bci}");
            let is_this_uninitialized = is_this_uninitialized || stack.contains(&Type::UninitializedThis);
            frames.push(StackMapFrame { bci, locals: locals.clone(), stack, is_this_uninitialized });
        }
        if reader.rest().is_empty() { Ok(frames) } else { Err(malformed("wrong attribute size")) }
    }

    /// The locals of a frame, unless they are those of the one before.
    fn read_locals(
        &mut self,
        reader: &mut Reader,
        starts: &InstructionStarts,
        tag: u8,
        previous: &[Type],
    ) -> Result<Option<Vec<Type>>> {
        const SAME: u8 = 251;
        let (mut locals, count) = match tag {
            0..=247 | SAME => return Ok(None),
            255 => (Vec::new(), reader.u16()?),
            _ => (previous.to_vec(), tag.saturating_sub(SAME).into()),
        };
        for _ in tag..SAME {
            if locals.pop().ok_or_else(|| malformed("it chops more locals than there are"))? == Type::SecondHalf {
                locals.pop();
            }
        }
        self.read_types(reader, starts, count, &mut locals)?;
        Ok(Some(locals))
    }

    fn read_types(
        &mut self,
        reader: &mut Reader,
        starts: &InstructionStarts,
        count: u16,
        slots: &mut Vec<Type>,
    ) -> Result<()> {
        use Type::{Double, Float, Int, Long, Null, Top, UninitializedThis};
        for _ in 0..count {
            let value = match reader.u8()? {
                tag @ 0..7 => [Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)],
                7 => self.types.of_constant(reader.u16()?).map_err(|_| malformed("bad class index"))?,
                8 => match reader.u16()? {
                    bci if starts.contains(bci.into()) && self.code.bytecode[usize::from(bci)] == NEW => {
                        Type::Uninitialized(bci)
                    }
                    _ => return Err(malformed("bad offset for Uninitialized")),
                },
                _ => return Err(malformed("bad verification type")),
            };
            push_slots(slots, value);
        }
        Ok(())
    }
}
