//! The part of a thread that any other may touch.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};

use davit_layout::RootCell;

use super::{ContentionCounts, JavaStack, Mutator, StackId, threads};
use crate::object::Obj;
use crate::object::thread_fields::STATUS;
use crate::protocol::event::Event;
use crate::protocol::safepoint::{self, SUSPEND};

/// The values of `Thread.threadStatus`, which are JVMTI's thread states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    New = 0,
    Runnable = 0x005,
    Sleeping = 0x0e1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
    Terminated = 0x002,
}

/// An OS thread that the VM knows: a platform thread, or one of the VM's own.
///
/// It is reused once its thread has ended but never freed, so a stale reference causes at most a spurious wake-up.
pub struct ThreadShared {
    /// The stack on which it starts.
    pub(super) stack: StackId,
    /// Its `java.lang.Thread`.
    pub(super) object: RootCell,
    status: AtomicI32,
    /// Ends a sleep, an `Object.wait` or the wait for a monitor.
    pub(crate) wakeup: Event,
    /// The permit of `LockSupport`.
    pub(crate) permit: Event,
    pub(super) is_daemon: AtomicBool,
    /// Whether an agent has started it, so that programs do not find it.
    pub is_agent: AtomicBool,
    /// Its `pthread_t`, or zero while it is not running.
    pub(super) pthread: AtomicU64,
    pub(super) os_id: AtomicU64,
    /// Orders the list of live threads, which is by age.
    pub(super) serial_number: AtomicU64,
    pub contention: ContentionCounts,
}

impl PartialEq for ThreadShared {
    fn eq(&self, other: &Self) -> bool {
        self.stack == other.stack
    }
}

impl ThreadShared {
    pub(super) fn new(stack: StackId) -> Self {
        Self {
            stack,
            object: RootCell::empty(),
            status: AtomicI32::new(Status::New as i32),
            wakeup: Event::default(),
            permit: Event::default(),
            is_daemon: AtomicBool::new(true),
            is_agent: AtomicBool::new(false),
            pthread: AtomicU64::new(0),
            os_id: AtomicU64::new(0),
            serial_number: AtomicU64::new(0),
            contention: ContentionCounts::default(),
        }
    }

    /// Its `java.lang.Thread`. Any stack that the caller may read shows that no collection is under way.
    #[inline]
    pub fn object<'t>(&self, reader: &'t JavaStack) -> Option<Obj<'t>> {
        reader.load(&self.object)
    }

    pub fn status(&self) -> Status {
        // SAFETY: the word is only ever given a `Status`.
        unsafe { std::mem::transmute::<i32, Status>(self.status.load(Relaxed)) }
    }

    /// Sets the status, also in its `java.lang.Thread`. The caller is this thread, is starting it, or has just taken it
    /// from a wait set.
    pub fn set_status(&self, caller: &Mutator, status: Status) {
        self.contention.leave(self.status());
        self.status.store(status as i32, Relaxed);
        if let Some(object) = self.object(caller) {
            STATUS.set(object, status as i32);
        }
    }

    pub fn is_daemon(&self) -> bool {
        self.is_daemon.load(Relaxed)
    }

    /// Whether an OS thread has begun to use this, and has not ended.
    pub fn is_alive(&self) -> bool {
        self.pthread.load(Relaxed) != 0
    }

    /// Whether it is in Java code or the VM just now, and not on a fiber. That may have changed by the time this returns.
    pub fn is_running_on_own_stack(&self) -> bool {
        safepoint::is_running(self.stack.run_state())
    }

    /// The number by which the operating system's tools know the thread.
    pub fn os_id(&self) -> u64 {
        self.os_id.load(Relaxed)
    }

    /// Makes the thread look at its interrupt flag, which Java code has set.
    pub fn wake_for_interrupt(&self) {
        self.wakeup.set();
        self.permit.set();
    }

    /// Ends a [`Self::await_wakeup`]. The thread takes one that it did not expect for spurious.
    pub fn wake(&self) {
        self.wakeup.set();
    }

    /// Blocks until [`Self::wake`] or an interrupt, or for no reason. Returns false if the deadline came first. The
    /// caller is this thread, and is queued for no monitor.
    pub fn await_wakeup(&self, deadline: Option<std::time::Instant>) -> bool {
        self.wakeup.wait(deadline)
    }

    pub fn unpark(&self) {
        self.permit.set();
    }

    pub fn is_suspended(&self) -> bool {
        self.stack.run_state().requests.load(Relaxed) & SUSPEND != 0
    }

    /// Lets a thread go on that has been [suspended](JavaStack::suspend) on its own stack.
    pub fn resume(&self) {
        threads().rendezvous.release([self.stack.run_state()], SUSPEND);
    }
}
