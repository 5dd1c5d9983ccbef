//! The records that make up a thread's Java stack, newest first.

use std::ptr;
use std::sync::atomic::AtomicU32;

use davit_layout::Slot;
use davit_loader::MethodRef;

use crate::{Obj, Thread, monitor, profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    Interpreted,
    /// An interpreted frame whose state now belongs to compiled code. Walkers and the collector skip it.
    Replaced,
    /// Where Rust code entered the interpreter. It stands in for the caller, and receives the result.
    Entry,
    /// A native method. `locals` points to its arguments, one word each.
    Native,
    /// A run of compiled frames. `locals` is the frame pointer from which the newest is found.
    Compiled,
}

/// One record. An interpreted one lies on the interpreter's stack, and its first locals are the caller's last operands:
///
/// ```text
/// | locals | Frame | operands ->
/// ```
#[repr(C)]
pub struct Frame {
    pub previous: *mut Frame,
    pub method: Option<MethodRef>,
    pub locals: *mut Slot,
    /// Where the caller goes on after a normal return.
    pub return_pc: *const AtomicU32,
    /// The current instruction in the method's [cells](crate::profile), while this frame is not executing.
    pub pc: *const AtomicU32,
    /// Just past the operands that this frame still owns: a callee owns its arguments.
    pub sp: *mut Slot,
    pub kind: FrameKind,
}

/// A lock taken by an interpreted frame or a synchronized native method.
pub(crate) struct HeldLock {
    pub frame: *const Frame,
    pub object: Slot,
}

impl Frame {
    pub const SLOTS: usize = size_of::<Self>() / size_of::<Slot>();

    /// A record for something other than an interpreted method.
    #[inline]
    pub fn record(thread: &Thread, kind: FrameKind, method: Option<MethodRef>, locals: *mut Slot) -> Self {
        let previous = thread.top_frame.get();
        Self { previous, method, locals, return_pc: ptr::null(), pc: ptr::null(), sp: locals, kind }
    }

    /// The method of an interpreted or native frame.
    #[inline]
    pub fn method(&self) -> MethodRef {
        self.method.expect("this kind of frame has a method")
    }

    /// The bytecode offset of an interpreted frame's current instruction.
    #[inline]
    pub fn bci(&self) -> u32 {
        ((self.pc as usize - profile::instruction_cells(self.method()) as usize) / size_of::<AtomicU32>()) as u32
    }

    /// Where an interpreted frame's operands begin.
    #[inline]
    pub fn operand_base(&self) -> *mut Slot {
        self.locals.wrapping_add(usize::from(self.method().max_locals) + Self::SLOTS)
    }

    /// The locals of an interpreted frame.
    pub fn locals(&self) -> &[Slot] {
        assert_eq!(self.kind, FrameKind::Interpreted);
        // SAFETY: the interpreter gives each frame this many locals.
        unsafe { std::slice::from_raw_parts(self.locals, self.method().max_locals.into()) }
    }

    /// The operands of an interpreted frame, bottom first.
    pub fn operands(&self) -> &[Slot] {
        assert_eq!(self.kind, FrameKind::Interpreted);
        let base = self.operand_base();
        // SAFETY: `sp` lies at or above the base, on the same stack.
        unsafe { std::slice::from_raw_parts(base, self.sp.offset_from_unsigned(base)) }
    }

    /// Hands the top frame over to compiled code, which has copied its locals, operands and [locks](Thread::locks_of).
    pub fn mark_replaced(&mut self, thread: &Thread) {
        while thread.pop_lock(self).is_some() {}
        self.kind = FrameKind::Replaced;
    }
}

impl Thread {
    /// Runs a call out of compiled code, whose frames are found from `frame_pointer`.
    #[inline]
    pub fn with_compiled_frames<R>(&mut self, frame_pointer: usize, action: impl FnOnce(&mut Self) -> R) -> R {
        let mut record = Frame::record(self, FrameKind::Compiled, None, frame_pointer as *mut Slot);
        self.top_frame.set(&raw mut record);
        let result = self.scope(action);
        self.top_frame.set(record.previous);
        result
    }

    /// This thread's records, newest first. It must be stopped, or be the caller.
    pub(crate) fn records(&self) -> impl Iterator<Item = &Frame> {
        // SAFETY: a record is unlinked before its memory goes, and the list does not change while it is borrowed.
        std::iter::successors(unsafe { self.top_frame.get().as_ref() }, |frame| unsafe { frame.previous.as_ref() })
    }

    /// Where each run of this thread's compiled frames is found. It must be stopped, or be the caller.
    pub fn compiled_runs(&self) -> impl Iterator<Item = usize> {
        self.records().filter(|record| record.kind == FrameKind::Compiled).map(|record| record.locals as usize)
    }

    /// The objects that the top frame has locked, oldest first. A synchronized method's own lock is the first.
    pub fn locks_of(&self, frame: &Frame) -> Vec<Slot> {
        let locks = self.locks.borrow();
        let count = locks.iter().rev().take_while(|lock| ptr::eq(lock.frame, frame)).count();
        locks[locks.len() - count..].iter().map(|lock| lock.object).collect()
    }

    /// Records that the top frame has locked `object`.
    #[inline]
    pub fn push_lock(&self, frame: *const Frame, object: Obj<'_>) {
        self.locks.borrow_mut().push(HeldLock { frame, object: object.slot() });
    }

    /// Locks `object` for the top frame, if that needs no waiting.
    #[inline(never)]
    pub fn try_enter_lock(&self, frame: *const Frame, object: Obj<'_>) -> bool {
        monitor::try_enter(self, object).then(|| self.push_lock(frame, object)).is_some()
    }

    /// Takes the top frame's newest lock off the record, without releasing it.
    #[inline]
    pub fn pop_lock(&self, frame: *const Frame) -> Option<Obj<'_>> {
        let lock = self.locks.borrow_mut().pop_if(|lock| lock.frame == frame)?;
        // SAFETY: the recorded locks are roots.
        unsafe { Obj::from_slot(lock.object) }
    }

    /// Releases the top frame's newest lock of `object`, and takes it off the record. Returns false if it has none.
    pub fn exit_lock(&self, frame: *const Frame, object: Obj<'_>) -> bool {
        let mut locks = self.locks.borrow_mut();
        let mut own = locks.iter().enumerate().rev().take_while(|(_, lock)| lock.frame == frame);
        let position = own.find(|(_, lock)| lock.object == object.slot()).map(|(position, _)| position);
        position.map(|position| locks.remove(position)).is_some() && monitor::try_exit(self, object)
    }
}
