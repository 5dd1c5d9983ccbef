//! The records that make up a thread's Java stack, newest first.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::{RootCell, Slot};
use davit_loader::MethodRef;
use davit_platform::stubs::{Link, Stub};

use super::{JavaStack, Mutator};
use crate::object::Obj;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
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
#[non_exhaustive]
pub struct Frame {
    pub previous: *mut Frame,
    pub method: Option<MethodRef>,
    pub locals: *mut Slot,
    /// Where the caller goes on after a normal return.
    pub return_pc: *const AtomicU32,
    /// The current instruction in the method's cells, while this frame is not executing. In a native frame it is null
    /// until a stub has taken the method's lock, of which there is no other record.
    pub pc: *const AtomicU32,
    /// Just past the operands that this frame still owns: a callee owns its arguments.
    pub sp: *mut Slot,
    pub kind: FrameKind,
}

/// A run of compiled frames, on a stack that does not change during `'a`.
#[derive(Clone, Copy)]
pub struct CompiledRun<'a>(usize, PhantomData<&'a JavaStack>);

impl CompiledRun<'_> {
    /// The address of the frame record from which the newest frame is found.
    #[inline]
    pub fn frame_pointer(self) -> usize {
        self.0
    }

    #[inline]
    fn link(self) -> Link {
        // SAFETY: a run starts at a frame record, on a stack that stands still.
        unsafe { Link::at(self.0) }
    }

    /// Where the newest frame goes on, unless it has been diverted. That is outside compiled code if the run is empty.
    #[inline]
    pub(super) fn place(self) -> Option<usize> {
        Some(self.link().return_address()).filter(|&address| address != Stub::Returned.address())
    }

    /// # Safety
    /// The run has a frame.
    #[inline]
    pub(super) unsafe fn without_newest(self) -> Self {
        Self(self.link().caller().address(), PhantomData)
    }
}

/// A lock taken by an interpreted frame, or by a synchronized native method that no stub has called.
pub(super) struct HeldLock {
    pub frame: *const Frame,
    pub object: Slot,
}

impl Frame {
    pub const SLOTS: usize = size_of::<Self>() / size_of::<Slot>();

    /// A record for something other than an interpreted method.
    ///
    /// # Safety
    /// For as long as the record is in use, its fields are what its kind says that they are.
    #[inline]
    pub unsafe fn record(stack: &JavaStack, kind: FrameKind, method: Option<MethodRef>, locals: *mut Slot) -> Self {
        let previous = stack.top_frame.get();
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
        let cells = self.method().interpreter_code(Relaxed);
        ((self.pc as usize - cells as usize) / size_of::<AtomicU32>()) as u32
    }

    #[inline]
    pub(super) fn is_locked_by_stub(&self) -> bool {
        self.kind == FrameKind::Native && !self.pc.is_null()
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

    #[inline]
    pub(super) fn compiled_run(&self) -> CompiledRun<'_> {
        assert_eq!(self.kind, FrameKind::Compiled);
        CompiledRun(self.locals as usize, PhantomData)
    }
}

impl JavaStack {
    /// The newest frame record, or null.
    #[inline(always)]
    pub fn top_frame(&self) -> *mut Frame {
        self.top_frame.get()
    }

    /// The first free slot of the interpreter's stack, while the interpreter is not running.
    #[inline(always)]
    pub fn free_slots(&self) -> *mut Slot {
        self.free_slots.get()
    }

    /// The records, newest first.
    pub(super) fn records(&self) -> impl Iterator<Item = &Frame> {
        // SAFETY: a record is unlinked before its memory goes, and the list does not change while it is borrowed.
        std::iter::successors(unsafe { self.top_frame.get().as_ref() }, |frame| unsafe { frame.previous.as_ref() })
    }

    /// The runs of compiled frames, newest first.
    pub fn compiled_runs(&self) -> impl Iterator<Item = CompiledRun<'_>> {
        self.records().filter(|record| record.kind == FrameKind::Compiled).map(Frame::compiled_run)
    }

    /// The object that a synchronized native method locks.
    #[inline]
    pub(crate) fn lock_of_native(&self, frame: &Frame) -> Obj<'_> {
        assert_eq!(frame.kind, FrameKind::Native);
        let method = frame.method();
        // SAFETY: a native frame has its arguments, and the receiver's word is a root, as the mirror's cell is.
        let object = unsafe {
            let cell = if method.access.is_static() { &*method.holder.mirror.cell() } else { &*frame.locals.cast() };
            cell.get().map(|object| Obj::from_raw(object))
        };
        object.expect("a method is called on an object, or on a class that has a mirror")
    }

    /// Whether the cell is the receiver of the native method on top, and the only record of its lock.
    #[inline]
    pub fn is_cell_of_lock(&self, cell: &RootCell) -> bool {
        self.records().next().is_some_and(|top| top.is_locked_by_stub() && ptr::eq(top.locals.cast(), cell))
    }

    /// The objects that the top frame has locked, oldest first. A synchronized method's own lock is the first.
    pub fn locks_of(&self, frame: &Frame) -> Vec<Slot> {
        let locks = self.locks.borrow();
        let count = locks.iter().rev().take_while(|lock| ptr::eq(lock.frame, frame)).count();
        locks[locks.len() - count..].iter().map(|lock| lock.object).collect()
    }
}

impl Mutator<'_> {
    /// # Safety
    /// `frame` is null, or a record whose list is whole. Each of them stays in place for as long as it is on the list.
    #[inline(always)]
    pub unsafe fn set_top_frame(&self, frame: *mut Frame) {
        self.top_frame.set(frame);
    }

    /// # Safety
    /// `slots` lies on the interpreter's stack, above all that frames own.
    #[inline(always)]
    pub unsafe fn set_free_slots(&self, slots: *mut Slot) {
        self.free_slots.set(slots);
    }

    /// Runs a call out of compiled code, in a scope of its own.
    ///
    /// # Safety
    /// `frame_pointer` is the address of a frame record that returns to the newest of this stack's compiled frames.
    #[inline(always)]
    pub unsafe fn with_compiled_frames<R>(
        &mut self,
        frame_pointer: usize,
        action: impl FnOnce(&mut Mutator<'_>) -> R,
    ) -> R {
        // SAFETY: the caller vouches for the frame pointer.
        let mut record = unsafe { Frame::record(self, FrameKind::Compiled, None, frame_pointer as *mut Slot) };
        self.top_frame.set(&raw mut record);
        let result = self.scope(action);
        self.top_frame.set(record.previous);
        result
    }

    /// Records that the top frame has locked `object`.
    #[inline]
    pub fn push_lock(&self, frame: *const Frame, object: Obj<'_>) {
        self.locks.borrow_mut().push(HeldLock { frame, object: object.slot() });
    }

    /// Takes the top frame's newest lock off the record, without releasing it.
    #[inline]
    pub fn pop_lock(&self, frame: *const Frame) -> Option<Obj<'_>> {
        let lock = self.locks.borrow_mut().pop_if(|lock| lock.frame == frame)?;
        // SAFETY: the recorded locks are roots.
        unsafe { Obj::from_slot(lock.object) }
    }

    /// Takes the top frame's newest lock of `object` off the record, and says whether there was one.
    pub(crate) fn remove_lock(&self, frame: *const Frame, object: Obj<'_>) -> bool {
        let mut locks = self.locks.borrow_mut();
        let mut own = locks.iter().rev().take_while(|lock| lock.frame == frame);
        let Some(depth) = own.position(|lock| lock.object == object.slot()) else { return false };
        let position = locks.len() - 1 - depth;
        locks.remove(position);
        true
    }
}
