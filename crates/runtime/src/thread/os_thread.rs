//! What belongs to an OS thread alone, whichever stack it is running on.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use super::fiber::freezer::Workspace;
use super::{StackId, ThreadShared};
use crate::protocol::safepoint;

thread_local! {
    static CURRENT: Cell<Option<&'static OsThread>> = const { Cell::new(None) };
}

/// It is not `Sync`, and is lent only to its own thread. Like that thread's [`ThreadShared`], it is reused but never
/// freed.
pub struct OsThread {
    pub(super) shared: &'static ThreadShared,
    /// The stack that it is running on: its own, or the innermost fiber's.
    pub(super) mounted: Cell<StackId>,
    /// An idle fiber, on which it runs its next continuation.
    pub(super) spare_fiber: Cell<Option<StackId>>,
    /// The shapes of the frames that it has frozen lately, and its buffers for freezing.
    pub(super) freezing: Cell<Option<Box<Workspace>>>,
    pub(super) jni_environment: Cell<*const c_void>,
    /// How many of JNI's critical sections are open.
    pub(crate) critical_depth: Cell<u32>,
    /// Their arrays. A collection reads this while the thread may be leaving one in native code.
    pub(crate) pinned: parking_lot::Mutex<Vec<davit_layout::ObjRef>>,
    pub(crate) is_stopping_others: Cell<bool>,
    /// Whether it is initializing a class, so that the time of one within another is not counted twice.
    pub(crate) is_initializing: Cell<bool>,
    /// How many bytes it will have allocated at its next sample, and the mean interval with which that was drawn.
    pub(crate) next_sample: Cell<Option<(u64, u32)>>,
    pub(crate) is_reporting_allocation: Cell<bool>,
    pub(crate) last_contest: Cell<Contest>,
    /// From which the next identity hash follows.
    pub hash_seed: Cell<u32>,
}

/// The last time that a thread won a lock by spinning.
#[derive(Clone, Copy, Default)]
pub(crate) struct Contest {
    /// How often its pauses had doubled at the start.
    pub level: u32,
    /// How long it spun, and the monotonic clock's reading when it won.
    pub nanoseconds: i64,
    pub ended: i64,
}

impl OsThread {
    pub(super) fn new(shared: &'static ThreadShared, number: u32) -> Self {
        Self {
            shared,
            mounted: Cell::new(shared.stack),
            spare_fiber: Cell::new(None),
            last_contest: Cell::default(),
            freezing: Cell::new(None),
            jni_environment: Cell::new(ptr::null()),
            critical_depth: Cell::new(0),
            pinned: Default::default(),
            is_stopping_others: Cell::new(false),
            is_initializing: Cell::new(false),
            next_sample: Cell::new(None),
            is_reporting_allocation: Cell::new(false),
            hash_seed: Cell::new(number.wrapping_mul(0x9e37_79b9) | 1),
        }
    }

    /// The calling thread's, if it is attached. Out of line, since a fiber may go on on another OS thread, whose
    /// variable has another address.
    #[inline(never)]
    pub(super) fn current() -> Option<&'static Self> {
        CURRENT.get()
    }

    pub(super) fn set_current(thread: Option<&'static Self>) {
        CURRENT.set(thread);
    }

    /// The thread's `JNIEnv*`; null until C code needs it.
    #[inline]
    pub fn jni_environment(&self) -> *const c_void {
        self.jni_environment.get()
    }

    /// # Safety
    /// `environment` is a `JNIEnv*` that was made for this thread, and is never freed.
    pub unsafe fn set_jni_environment(&self, environment: *const c_void) {
        self.jni_environment.set(environment);
    }

    pub fn is_attached() -> bool {
        Self::current().is_some()
    }

    /// Whether the calling thread is attached, and may touch the heap.
    pub fn is_in_vm() -> bool {
        Self::current().is_some_and(|thread| safepoint::is_running(thread.mounted.get().run_state()))
    }

    /// Marsaglia's xorshift, which never yields zero.
    pub(crate) fn next_random(&self) -> u32 {
        let mut seed = self.hash_seed.get();
        seed ^= seed << 13;
        seed ^= seed >> 17;
        seed ^= seed << 5;
        self.hash_seed.set(seed);
        seed
    }
}
