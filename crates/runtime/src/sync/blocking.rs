//! Sleeping, parking and interrupts.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};

use super::Error;
use crate::object::known::thread::INTERRUPTED;
use crate::recording::{Interest, Occurrence};
use crate::thread::{Mutator, Status};

/// When a wait of this length ends, unless that is too far off to matter.
pub(super) fn deadline_after(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}

pub(super) fn is_interrupted(thread: &Mutator) -> bool {
    fence(SeqCst);
    thread.thread_object().is_some_and(|object| object.get(&INTERRUPTED))
}

/// Clears the interrupt flag, and says whether it was set.
pub(super) fn take_interrupt(thread: &Mutator) -> bool {
    let was_interrupted = is_interrupted(thread);
    if was_interrupted && let Some(object) = thread.thread_object() {
        object.set(&INTERRUPTED, false);
    }
    was_interrupted
}

/// Blocks until `is_done`, an interrupt or the deadline.
pub(super) fn wait_for_wakeup(thread: &mut Mutator, deadline: Option<Instant>, is_done: impl Fn() -> bool) {
    let wakeup = &thread.shared().wakeup;
    while !is_done() && !is_interrupted(thread) && thread.in_native(|| wakeup.wait(deadline)) {}
}

/// `Thread.sleep`.
pub fn sleep(thread: &mut Mutator, duration: Duration) -> Result<(), Error> {
    let since = Interest::Sleep.begin();
    if duration.is_zero() {
        thread.in_native(std::thread::yield_now);
    } else {
        thread.shared().contention.waited.fetch_add(1, Relaxed);
        thread.with_status(Status::Sleeping, |thread| wait_for_wakeup(thread, deadline_after(duration), || false));
    }
    if let Some(recorder) = Interest::Sleep.end(since) {
        recorder.record(thread, Occurrence::Slept { since, time: duration });
    }
    if take_interrupt(thread) { Err(Error::SleepInterrupted) } else { Ok(()) }
}

/// `LockSupport.park`, which may return for no reason.
pub fn park(thread: &mut Mutator, timeout: Option<Duration>) {
    let shared = thread.shared();
    if shared.permit.take() || is_interrupted(thread) || timeout == Some(Duration::ZERO) {
        return;
    }
    shared.contention.waited.fetch_add(1, Relaxed);
    let status = if timeout.is_some() { Status::TimedParked } else { Status::Parked };
    thread.with_status(status, |thread| thread.in_native(|| shared.permit.wait(timeout.and_then(deadline_after))));
}
