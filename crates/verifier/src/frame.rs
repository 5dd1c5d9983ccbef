//! The types of a method's locals and operands at one instruction, and checked access to them.

use davit_classfile::MethodDescriptor;

use crate::Verifier;
use crate::error::{Fault, Result, fault, require};
use crate::types::Type;

#[derive(Clone, Default)]
pub(crate) struct Frame {
    /// The locals past the end are [`Type::Top`].
    pub locals: Vec<Type>,
    pub stack: Vec<Type>,
    /// Whether this is a constructor that has not called another yet.
    pub is_this_uninitialized: bool,
    /// Whether the locals or the flag have changed since the handlers last saw them.
    pub locals_changed: bool,
}

/// Appends the slots of one value.
pub(crate) fn push_slots(slots: &mut Vec<Type>, value: Type) {
    slots.push(value);
    if value.is_wide() {
        slots.push(Type::SecondHalf);
    }
}

impl Frame {
    pub fn local(&self, index: u16) -> Type {
        self.locals.get(usize::from(index)).copied().unwrap_or(Type::Top)
    }

    /// Stores a value, and invalidates any `long` or `double` that it partly overwrites.
    pub fn set_local(&mut self, index: u16, value: Type) {
        let (first, end) = (usize::from(index), usize::from(index) + 1 + usize::from(value.is_wide()));
        if self.local(index) == value {
            return;
        } else if self.locals.len() < end {
            self.locals.resize(end, Type::Top);
        }
        if first > 0 && self.locals[first - 1].is_wide() {
            self.locals[first - 1] = Type::Top;
        }
        if self.locals.get(end) == Some(&Type::SecondHalf) {
            self.locals[end] = Type::Top;
        }
        self.locals[end - 1] = Type::SecondHalf;
        self.locals[first] = value;
        self.locals_changed = true;
    }

    /// Replaces every occurrence of one type by another.
    pub fn substitute(&mut self, old: Type, new: Type) {
        self.locals_changed |= old == Type::UninitializedThis || self.locals.contains(&old);
        for slot in self.locals.iter_mut().chain(&mut self.stack) {
            if *slot == old {
                *slot = new;
            }
        }
    }

    pub fn size(&self) -> usize {
        self.locals.len() + self.stack.len()
    }
}

impl Verifier<'_, '_, '_> {
    pub(crate) fn entry_frame(&mut self) -> Frame {
        let mut frame = Frame { locals_changed: true, ..Frame::default() };
        if !self.method.access.is_static() {
            frame.is_this_uninitialized = self.method.name == "<init>" && self.class.super_name.is_some();
            frame.locals.push(if frame.is_this_uninitialized { Type::UninitializedThis } else { self.types.this });
        }
        for parameter in MethodDescriptor(self.method.descriptor).parameters() {
            push_slots(&mut frame.locals, self.types.of_field(parameter));
        }
        frame
    }

    #[cold]
    pub(crate) fn mismatch(&self, summary: &str, expected: &str, found: Type) -> Fault {
        fault!("{summary}: expected {expected}, found {}", self.types.describe(found))
    }

    pub(crate) fn check_assignable(&mut self, summary: &str, found: Type, expected: Type) -> Result<()> {
        if !self.types.is_assignable(found, expected)? {
            return Err(self.mismatch(summary, &self.types.describe(expected), found));
        }
        Ok(())
    }

    pub(crate) fn check_stack_size(&self, frame: &Frame) -> Result<()> {
        let limit = usize::from(self.code.max_stack);
        require!(frame.stack.len() <= limit, "Operand stack overflow: max_stack is {limit}");
        Ok(())
    }

    /// Pops a whole value.
    pub(crate) fn pop_any(&self, frame: &mut Frame) -> Result<Type> {
        let mut top = frame.stack.pop();
        if top == Some(Type::SecondHalf) {
            top = frame.stack.pop();
        }
        top.ok_or_else(|| fault!("Operand stack underflow: the stack is empty"))
    }

    /// Pops a value that can be assigned to `expected`, and returns its own type.
    pub(crate) fn pop(&mut self, frame: &mut Frame, expected: Type) -> Result<Type> {
        let found = self.pop_any(frame)?;
        self.check_assignable("Bad type on operand stack", found, expected)?;
        Ok(found)
    }

    pub(crate) fn pop_if(&self, frame: &mut Frame, expected: &str, fits: impl Fn(Type) -> bool) -> Result<Type> {
        let found = self.pop_any(frame)?;
        if fits(found) { Ok(found) } else { Err(self.mismatch("Bad type on operand stack", expected, found)) }
    }

    /// Checks that the top `depth` slots are there, and are whole values.
    pub(crate) fn check_boundary(&self, frame: &Frame, depth: u8) -> Result<usize> {
        let start = frame.stack.len().checked_sub(depth.into());
        let start = start
            .ok_or_else(|| fault!("Operand stack underflow: expected {depth} slots, found {}", frame.stack.len()))?;
        if frame.stack[start] == Type::SecondHalf || frame.stack[start..].contains(&Type::Top) {
            let found = if frame.stack[start] == Type::SecondHalf { Type::SecondHalf } else { Type::Top };
            return Err(self.mismatch("Bad type on operand stack", "a whole value", found));
        }
        Ok(start)
    }
}
