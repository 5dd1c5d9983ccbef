//! Sleeping, parking and interrupts, and the status that `Thread.getState` reports meanwhile.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI32, fence};
use std::time::{Duration, Instant};

use crate::known::thread::INTERRUPTED;
use crate::thread_fields::STATUS;
use crate::{Result, Thread, throwables};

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

/// A thread's status, which a thread that notifies it also sets.
#[derive(Default)]
pub(crate) struct AtomicStatus(AtomicI32);

impl AtomicStatus {
    fn get(&self) -> Status {
        // SAFETY: the word starts as `New`, and only `set` changes it.
        unsafe { std::mem::transmute::<i32, Status>(self.0.load(Relaxed)) }
    }

    fn set(&self, status: Status) {
        self.0.store(status as i32, Relaxed);
    }
}

/// When a wait of this length ends, unless that is too far off to matter.
pub(crate) fn deadline_after(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}

impl Thread {
    /// Sets the status of this thread's `java.lang.Thread`. The calling thread must be running, and be this one
    /// or have just taken it from a wait set.
    pub fn set_status(&self, status: Status) {
        self.contention.leave(self.status.get());
        self.status.set(status);
        if let Some(object) = self.load(&self.thread_object) {
            STATUS.set(object, status as i32);
        }
    }

    /// What this thread is doing. It must be stopped or be the caller.
    pub fn status(&self) -> Status {
        self.status.get()
    }

    pub(crate) fn with_status<R>(&mut self, status: Status, action: impl FnOnce(&mut Self) -> R) -> R {
        self.set_status(status);
        let result = action(self);
        self.set_status(Status::Runnable);
        result
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        fence(SeqCst);
        self.load(&self.thread_object).is_some_and(|object| object.get(&INTERRUPTED))
    }

    /// Clears the interrupt flag, and says whether it was set.
    pub(crate) fn take_interrupt(&self) -> bool {
        let was_interrupted = self.is_interrupted();
        if was_interrupted && let Some(object) = self.load(&self.thread_object) {
            object.set(&INTERRUPTED, false);
        }
        was_interrupted
    }

    /// Makes this thread look at its interrupt flag, which Java code has set.
    pub fn wake_for_interrupt(&self) {
        self.wakeup.set();
        self.permit.set();
    }

    /// Blocks until `is_done`, an interrupt or the deadline.
    pub(crate) fn wait_for_wakeup(&mut self, deadline: Option<Instant>, is_done: impl Fn(&Self) -> bool) {
        let wakeup = &self.host().wakeup;
        while !is_done(self) && !self.is_interrupted() && self.in_native(|| wakeup.wait(deadline)) {}
    }

    /// `Thread.sleep`.
    pub fn sleep(&mut self, duration: Duration) -> Result<()> {
        if duration.is_zero() {
            self.in_native(std::thread::yield_now);
        } else {
            self.contention.waited.fetch_add(1, Relaxed);
            self.with_status(Status::Sleeping, |thread| thread.wait_for_wakeup(deadline_after(duration), |_| false));
        }
        if self.take_interrupt() { Err(self.throw(throwables::INTERRUPTED, "sleep interrupted")) } else { Ok(()) }
    }

    /// `LockSupport.park`, which may return for no reason.
    pub fn park(&mut self, timeout: Option<Duration>) {
        let permit = &self.host().permit;
        if permit.take() || self.is_interrupted() || timeout == Some(Duration::ZERO) {
            return;
        }
        self.contention.waited.fetch_add(1, Relaxed);
        let status = if timeout.is_some() { Status::TimedParked } else { Status::Parked };
        self.with_status(status, |thread| thread.in_native(|| permit.wait(timeout.and_then(deadline_after))));
    }

    pub fn unpark(&self) {
        self.permit.set();
    }
}
