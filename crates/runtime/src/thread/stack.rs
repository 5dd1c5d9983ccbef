//! A Java stack: the frames, handles and locks of one line of execution, and the roots among them.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use davit_flags::MIN_STACK_SIZE;
use davit_gc::{Root, RootVisitor};
use davit_layout::mark::{EPOCH, LockState, ONE_HOLD, OWNER, STATE};
use davit_layout::thread::RunState;
use davit_layout::{MarkWord, RootCell, Slot, ThreadBlock};
use davit_loader::Definitions;
use davit_platform::memory::Reservation;
use rustc_hash::FxHashSet;

use super::fiber::Links;
use super::frame::{Frame, HeldLock};
use super::handle::HandleStack;
use super::tracing::DebugState;
use super::{HandleMark, LockOwner, OsThread};
use crate::object::Obj;
use crate::vm::vm;

/// Native stack beneath the limit, for critical sections, the runtime's own frames, native libraries and signal handlers.
const NATIVE_SLACK: usize = 192 << 10;
/// Slots beyond the interpreter stack's limit that deoptimized frames may take.
pub const SLOTS_RESERVE: usize = 16 << 10;
/// Slots beyond that limit that a method with `@ReservedStackAccess` may take.
pub(crate) const RESERVED_SLOTS: usize = 2 << 10;
/// The bytes beyond that limit: both reserves, and the arguments of a call that then overflows.
const SLOTS_SLACK: usize = (SLOTS_RESERVE + RESERVED_SLOTS + 512) * size_of::<Slot>();

/// The size of the interpreter's stack for this value of `-Xss`.
pub(super) fn slots_size(stack_size: usize) -> usize {
    stack_size.max(MIN_STACK_SIZE).saturating_add(SLOTS_SLACK)
}

/// The size of native stack that gives Java code as much room as `-Xss` does on HotSpot, whose frames are smaller.
pub fn native_stack_size(stack_size: usize) -> usize {
    stack_size.max(MIN_STACK_SIZE).saturating_mul(2).saturating_add(NATIVE_SLACK)
}

/// A hold of a lock beyond those that its Mark Word can count.
pub(crate) struct DeepHold {
    pub object: Slot,
    /// Whether this hold marked the lock as deep.
    pub is_first: bool,
}

/// A reference to one is lent only by its runner's [`Mutator`](super::Mutator), or by the proof that it is
/// [stopped](super::Stopped). Either way no collection happens while the reference lives.
#[repr(C)]
pub struct JavaStack {
    /// It comes first, so that the register which compiled code reaches it through points to the whole.
    pub(crate) block: ThreadBlock,
    /// The newest frame record.
    pub(super) top_frame: Cell<*mut Frame>,
    pub(super) free_slots: Cell<*mut Slot>,
    slots_start: Cell<*mut Slot>,
    pub(crate) slots_limit: Cell<*mut Slot>,
    pub(super) handles: HandleStack,
    /// The OS thread that runs it, or that last did.
    pub(super) host: Cell<Option<&'static OsThread>>,
    owner: Cell<&'static LockOwner>,
    /// How many of its frames are those of native methods.
    pub(crate) native_frames: Cell<usize>,
    /// The locks of interpreted and native frames, oldest first.
    pub(super) locks: RefCell<Vec<HeldLock>>,
    /// Oldest first.
    pub(crate) deep_holds: RefCell<Vec<DeepHold>>,
    /// The indices of the monitors that it has entered through JNI, and may still hold.
    pub(crate) jni_monitors: RefCell<FxHashSet<u32>>,
    /// What `Thread.stop` wants thrown.
    pub(super) async_exception: RootCell,
    /// How many exceptions the VM is constructing, one within another.
    pub(crate) exception_depth: Cell<u32>,
    /// Whether its limits have been moved for a method with `@ReservedStackAccess`.
    pub(crate) is_in_reserve: Cell<bool>,
    /// How many calls are under way that [defer suspension](super::Mutator::deferring_suspension).
    pub(super) vm_lock_sections: Cell<u32>,
    pub(crate) definitions: UnsafeCell<Definitions>,
    /// The memory of its frames, unless that belongs to an OS thread.
    pub(super) memory: Cell<Option<Reservation>>,
    pub(crate) links: Links,
    pub(crate) debug: DebugState,
}

/// Names a [`JavaStack`], and gives no access to its frames. A stack is reused but never freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackId(usize);

impl StackId {
    /// A new stack, which has no memory for frames yet.
    pub(super) fn create() -> io::Result<Self> {
        let (owner, block) = (LockOwner::take()?, ThreadBlock::default());
        // Bias bits with owner zero match no object, so the stack takes no lock by bias until it is given its own.
        block.bias_bits.set(LockState::Biased as u64);
        block
            .card_base
            .set(vm().heap.cards().biased_base().wrapping_sub(davit_layout::thread::BLACKHOLE_OFFSET as usize));
        block.metadata_base.set(davit_layout::compression::metadata_base());
        let stack = JavaStack {
            block,
            top_frame: Cell::new(ptr::null_mut()),
            free_slots: Cell::new(ptr::null_mut()),
            slots_limit: Cell::new(ptr::null_mut()),
            handles: HandleStack::default(),
            host: Cell::new(None),
            owner: Cell::new(owner),
            slots_start: Cell::new(ptr::null_mut()),
            native_frames: Cell::new(0),
            locks: RefCell::default(),
            deep_holds: RefCell::default(),
            jni_monitors: RefCell::default(),
            async_exception: RootCell::empty(),
            exception_depth: Cell::new(0),
            is_in_reserve: Cell::new(false),
            vm_lock_sections: Cell::new(0),
            definitions: UnsafeCell::default(),
            memory: Cell::new(None),
            links: Links::default(),
            debug: DebugState::default(),
        };
        stack.debug.reset();
        stack.set_lock_owner(owner);
        Ok(Self(Box::into_raw(Box::new(stack)).expose_provenance()))
    }

    /// # Safety
    /// `address` is the [`Self::address`] of a stack, which is also that of its block.
    #[inline]
    pub unsafe fn from_address(address: usize) -> Self {
        Self(address)
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0
    }

    #[inline]
    fn pointer(self) -> *const JavaStack {
        ptr::with_exposed_provenance(self.0)
    }

    /// # Safety
    /// While the reference is in use, no other thread runs on the stack or collects.
    #[inline]
    pub(crate) unsafe fn get<'a>(self) -> &'a JavaStack {
        // SAFETY: the stack is never freed, and the caller has it to itself.
        unsafe { &*self.pointer() }
    }

    #[inline]
    pub(super) fn run_state(self) -> &'static RunState {
        // SAFETY: the stack is never freed, and this part of it is all atomics.
        unsafe { &(*self.pointer()).block.run_state }
    }
}

impl JavaStack {
    /// The OS thread that runs it, or that last did.
    pub(crate) fn host(&self) -> Option<&OsThread> {
        self.host.get()
    }

    #[inline]
    pub fn id(&self) -> StackId {
        StackId(ptr::from_ref(self).addr())
    }

    /// The identity under which it holds locks.
    #[inline]
    pub fn lock_owner(&self) -> &'static LockOwner {
        self.owner.get()
    }

    /// Has the stack lock under this identity from now on, with no bias.
    pub(crate) fn set_lock_owner(&self, owner: &'static LockOwner) {
        self.owner.set(owner);
        self.block.thin_lock_bits.set(MarkWord::thin_lock_bits(owner.index()));
        self.block.first_lock_bits.set(MarkWord::thin_lock_bits(owner.index()));
    }

    /// The object in a cell that every collection keeps up to date.
    #[inline]
    pub(crate) fn load(&self, cell: &RootCell) -> Option<Obj<'_>> {
        // SAFETY: the address comes from a root, and the borrow of `self` keeps collections away.
        cell.get().map(|object| unsafe { Obj::from_raw(object) })
    }

    /// The object that a root holds, good until the next possible collection.
    #[inline]
    pub fn load_root(&self, root: &Root) -> Option<Obj<'_>> {
        // SAFETY: the address comes from a root, and the borrow of `self` keeps collections away.
        root.get().map(|object| unsafe { Obj::from_raw(object) })
    }

    /// What `Thread.currentThread` returns on this stack.
    #[inline]
    pub fn current_thread(&self) -> Option<Obj<'_>> {
        self.load(&self.block.current_thread)
    }

    /// Frames that reach beyond this address overflow the interpreter's stack.
    #[inline]
    pub fn slots_limit(&self) -> *mut Slot {
        self.slots_limit.get()
    }

    pub(super) fn use_native_stack(&self, stack: Range<usize>) {
        self.block.stack_limit.set(stack.start + NATIVE_SLACK.min(stack.len() / 2));
        // The first poll sets the word, and so cannot lose a request that has been made already.
        self.block.run_state.poll_word.store(usize::MAX, Relaxed);
    }

    pub(super) fn use_slots(&self, memory: Range<usize>) {
        self.slots_start.set(memory.start as *mut Slot);
        self.free_slots.set(memory.start as *mut Slot);
        self.slots_limit.set((memory.end - SLOTS_SLACK) as *mut Slot);
    }

    /// Has the stack bias the objects that it locks from now on, in this epoch. The world is stopped, or it is new.
    pub(crate) fn begin_bias_epoch(&self, epoch: u32) {
        let biased = MarkWord::default().with(STATE, LockState::Biased as u32);
        let bits = biased.with(OWNER, self.lock_owner().index()).with(EPOCH, epoch).0;
        self.block.bias_bits.set(bits);
        self.block.first_lock_bits.set(bits + ONE_HOLD);
        self.lock_owner().bias_epoch.store(epoch, Relaxed);
        self.lock_owner().revocations.store(0, Relaxed);
    }

    /// The roots that are not handles, locks or frames.
    #[inline]
    fn own_cells(&self) -> [&RootCell; 7] {
        let ThreadBlock { current_thread, platform_thread, scoped_value_cache, pending_exception, .. } = &self.block;
        [
            current_thread,
            platform_thread,
            scoped_value_cache,
            pending_exception,
            &self.async_exception,
            &self.links.continuation,
            &self.debug.reported_exception,
        ]
    }

    /// The root of an OS thread's object, which goes with the stack on which that thread started.
    #[inline]
    fn host_cell(&self) -> Option<&RootCell> {
        self.host.get().filter(|host| host.shared.stack == self.id()).map(|host| &host.shared.object)
    }

    /// Forgets all frames and roots, for the stack's next user.
    #[inline]
    pub(super) fn clear(&self) {
        self.top_frame.set(ptr::null_mut());
        self.free_slots.set(self.slots_start.get());
        self.native_frames.set(0);
        self.locks.borrow_mut().clear();
        for cell in self.own_cells() {
            cell.set(None);
        }
        if let Some(cell) = self.host_cell() {
            cell.set(None);
        }
        if self.deep_holds.borrow().capacity() != 0 {
            self.deep_holds.take();
        }
        self.drop_requests();
        self.debug.reset();
        self.handles.release(HandleMark::default());
    }

    /// # Safety
    /// The visitor gives each object's own address back, unless it is the collector's and the world is stopped.
    pub(crate) unsafe fn visit_roots(&self, visitor: &mut dyn RootVisitor) {
        self.forget_spare_chunk();
        // SAFETY: the caller vouches for the visitor.
        unsafe {
            self.visit_roots_outside_frames(visitor);
            for record in self.records() {
                record.visit_roots(visitor);
            }
        }
    }

    /// # Safety
    /// As for [`Self::visit_roots`].
    pub(super) unsafe fn visit_roots_outside_frames(&self, visitor: &mut dyn RootVisitor) {
        for cell in self.own_cells().into_iter().chain(self.host_cell()).chain(self.handles.cells()) {
            visitor.cell(cell);
        }
        let (mut locks, mut deep_holds) = (self.locks.borrow_mut(), self.deep_holds.borrow_mut());
        let locked = locks.iter_mut().map(|lock| &mut lock.object);
        for slot in locked.chain(deep_holds.iter_mut().map(|hold| &mut hold.object)) {
            // SAFETY: only objects are recorded as locked.
            unsafe { visitor.slot(slot) };
        }
    }
}
