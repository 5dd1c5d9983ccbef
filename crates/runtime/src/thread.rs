//! A thread's own state, and its moves between running and being safe to stop.
//!
//! A *running* thread may touch the heap, and must poll. A *safe* thread is in native code or blocked: it touches
//! neither the heap nor its own roots, so another thread may.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::marker::PhantomPinned;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use davit_layout::mark::LockState;
use davit_layout::{MarkWord, RootCell, Slot, ThreadBlock};
use davit_loader::Definitions;
use davit_platform::memory::Reservation;
use rustc_hash::FxHashSet;

use crate::blocking::AtomicStatus;
use crate::continuation::Links;
use crate::event::Event;
use crate::frame::{Frame, HeldLock};
use crate::handle::HandleStack;
use crate::monitor::DeepHold;
use crate::{ContentionCounts, Handle, safepoint};

/// A Java thread, a continuation's fiber, or a helper thread that sometimes reads the heap.
///
/// Whatever can collect garbage takes `&mut Thread`, so no [`Obj`](crate::Obj) borrowed from it outlives the
/// collection. Other threads use only its atomic fields, unless they have stopped it. A `Thread` is reused once its
/// thread has ended but never freed, so a stale pointer to one causes at most a spurious wake-up.
#[repr(C)]
pub struct Thread {
    block: ThreadBlock,
    /// The newest frame record.
    pub top_frame: Cell<*mut Frame>,
    /// The first free slot of the interpreter's stack, while the interpreter is not running.
    pub free_slots: Cell<*mut Slot>,
    /// Frames that reach beyond this address overflow the interpreter's stack.
    pub slots_limit: Cell<*mut Slot>,
    /// Whether the stacks' limits have been moved for a critical section.
    pub(crate) is_in_reserve: Cell<bool>,
    /// How many of its frames are those of native methods.
    pub(crate) native_frames: Cell<usize>,
    /// The thread's `JNIEnv*`; null until C code needs it.
    pub jni_environment: Cell<*const c_void>,
    /// How many of JNI's critical sections are open.
    pub(crate) critical_depth: Cell<u32>,
    pub(crate) is_running: AtomicBool,
    pub(crate) index: u32,
    pub(crate) handles: HandleStack,
    /// The locks of interpreted and native frames, oldest first.
    pub(crate) locks: RefCell<Vec<HeldLock>>,
    /// The holds that do not fit in their locks' Mark Words, oldest first.
    pub(crate) deep_holds: RefCell<Vec<DeepHold>>,
    /// The indices of the monitors that it has ever entered through JNI.
    pub(crate) unrecorded_monitors: RefCell<FxHashSet<u32>>,
    pub(crate) status: AtomicStatus,
    /// How many of its biases have been revoked in this epoch.
    pub(crate) revocations: Cell<u32>,
    pub(crate) hash_seed: Cell<u32>,
    /// Ends a sleep or an `Object.wait`.
    pub(crate) wakeup: Event,
    /// The permit of `LockSupport`.
    pub(crate) permit: Event,
    pub(crate) is_notified: AtomicBool,
    /// One more than the index of the monitor that this thread is entering, or zero.
    pub(crate) entering: AtomicU32,
    /// Likewise for the monitor on which it waits.
    pub(crate) waiting_on: AtomicU32,
    /// What `Thread.stop` wants thrown.
    pub(crate) async_exception: RootCell,
    /// How many exceptions the VM is constructing, one within another.
    pub(crate) exception_depth: Cell<u32>,
    pub(crate) definitions: Cell<Definitions>,
    pub(crate) is_stopping_others: Cell<bool>,
    pub(crate) stack_memory: Cell<Option<Reservation>>,
    pub(crate) is_daemon: AtomicBool,
    /// The thread's `pthread_t`, or zero before it runs.
    pub(crate) os_thread: AtomicU64,
    pub(crate) os_id: AtomicU64,
    /// Orders the list of live threads, which is by age.
    pub(crate) serial_number: AtomicU64,
    pub(crate) links: Links,
    /// The continuation that a fiber runs.
    pub(crate) argument: RootCell,
    pub scoped_value_cache: RootCell,
    /// Whether the thread is queued for a monitor's lock.
    pub(crate) is_queued: AtomicBool,
    /// Its place on the queue of a monitor.
    pub(crate) queue_ticket: AtomicU64,
    /// Whether it leaves its carrier while it waits for, or on, that monitor.
    pub(crate) waits_unmounted: AtomicBool,
    pub contention: ContentionCounts,
    /// Keeps the compiler from assuming that `&mut Thread` has no aliases.
    _shared: PhantomPinned,
}

// SAFETY: other threads touch the non-atomic fields only while this one is stopped or not yet started, and the
// safepoint protocol orders those accesses.
unsafe impl Sync for Thread {}
// SAFETY: as above.
unsafe impl Send for Thread {}

thread_local! {
    pub(crate) static CURRENT: Cell<Option<NonNull<Thread>>> = const { Cell::new(None) };
}

impl Deref for Thread {
    type Target = ThreadBlock;

    #[inline]
    fn deref(&self) -> &ThreadBlock {
        &self.block
    }
}

impl Thread {
    pub(crate) fn new(index: u32) -> Self {
        let block = ThreadBlock::default();
        block.thin_lock_bits.set(MarkWord::thin_lock_bits(index));
        block.first_lock_bits.set(MarkWord::thin_lock_bits(index));
        // No object is biased to no owner.
        block.bias_bits.set(LockState::Biased as u64);
        Self {
            block,
            top_frame: Cell::new(ptr::null_mut()),
            free_slots: Cell::new(ptr::null_mut()),
            slots_limit: Cell::new(ptr::null_mut()),
            is_in_reserve: Cell::new(false),
            native_frames: Cell::new(0),
            jni_environment: Cell::new(ptr::null()),
            critical_depth: Cell::new(0),
            is_running: AtomicBool::new(false),
            index,
            handles: HandleStack::default(),
            locks: RefCell::default(),
            deep_holds: RefCell::default(),
            unrecorded_monitors: RefCell::default(),
            status: AtomicStatus::default(),
            revocations: Cell::new(0),
            hash_seed: Cell::new(index.wrapping_mul(0x9e37_79b9) | 1),
            wakeup: Event::default(),
            permit: Event::default(),
            is_notified: AtomicBool::new(false),
            entering: AtomicU32::new(0),
            waiting_on: AtomicU32::new(0),
            async_exception: RootCell::empty(),
            exception_depth: Cell::new(0),
            definitions: Cell::default(),
            is_stopping_others: Cell::new(false),
            stack_memory: Cell::new(None),
            is_daemon: AtomicBool::new(true),
            os_thread: AtomicU64::new(0),
            os_id: AtomicU64::new(0),
            serial_number: AtomicU64::new(0),
            links: Links::default(),
            argument: RootCell::empty(),
            scoped_value_cache: RootCell::empty(),
            is_queued: AtomicBool::new(false),
            queue_ticket: AtomicU64::new(0),
            waits_unmounted: AtomicBool::new(false),
            contention: ContentionCounts::default(),
            _shared: PhantomPinned,
        }
    }

    /// The `Thread` of the calling OS thread, if it is attached.
    pub fn current() -> Option<NonNull<Thread>> {
        CURRENT.get()
    }

    /// Makes `object` this thread's `java.lang.Thread`.
    pub fn set_object(&self, object: Option<Handle>) {
        self.thread_object.set(object.map(Handle::raw));
        self.current_thread.set(object.map(Handle::raw));
    }

    /// The roots that are not handles, locks or frames.
    pub(crate) fn own_cells(&self) -> [&RootCell; 6] {
        let ThreadBlock { thread_object, current_thread, pending_exception, .. } = &self.block;
        [
            thread_object,
            current_thread,
            pending_exception,
            &self.async_exception,
            &self.argument,
            &self.scoped_value_cache,
        ]
    }

    /// The number that names this thread as a lock's owner. Never zero.
    #[inline]
    pub fn index(&self) -> u32 {
        self.index
    }

    pub fn is_daemon(&self) -> bool {
        self.is_daemon.load(Relaxed)
    }

    /// The thread's `pthread_t`, once it runs.
    pub fn os_thread(&self) -> Option<u64> {
        Some(self.os_thread.load(Relaxed)).filter(|&id| id != 0)
    }

    /// The number by which the operating system's tools know the thread.
    pub fn os_id(&self) -> u64 {
        self.os_id.load(Relaxed)
    }

    /// Whether the thread may be touching the heap.
    pub fn is_running(&self) -> bool {
        self.is_running.load(SeqCst)
    }

    /// This thread for as long as anyone likes, which is sound because a `Thread` is never freed.
    pub fn shared(&self) -> &'static Thread {
        // SAFETY: every `Thread` is leaked when it is made.
        unsafe { &*ptr::from_ref(self) }
    }

    /// Runs native or blocking code, during which other threads may collect garbage.
    #[inline]
    pub fn in_native<R>(&mut self, action: impl FnOnce() -> R) -> R {
        self.become_safe();
        let result = action();
        self.become_running();
        result
    }

    /// Lets a thread that is in native code use the heap for a while.
    #[inline]
    pub fn in_vm<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> R {
        self.become_running();
        let result = action(self);
        self.become_safe();
        result
    }

    #[inline]
    pub(crate) fn become_safe(&mut self) {
        debug_assert!(self.is_running());
        self.is_running.store(false, Release);
        if self.requests.load(Relaxed) & safepoint::STOP != 0 {
            safepoint::announce_arrival();
        }
    }

    #[inline]
    pub(crate) fn become_running(&mut self) {
        debug_assert!(!self.is_running());
        // The stopper sets the request and then reads the state, and this does the reverse, so one sees the other.
        self.is_running.store(true, SeqCst);
        if self.requests.load(SeqCst) & safepoint::STOP != 0 {
            self.wait_while(safepoint::STOP);
        }
    }

    /// Whether the native stack has reached the part that is kept for the VM's own frames.
    #[inline(always)]
    pub fn is_native_stack_full(&self) -> bool {
        davit_platform::stack::pointer() < self.stack_limit.get()
    }
}
