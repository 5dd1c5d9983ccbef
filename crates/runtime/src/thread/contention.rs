//! How often and how long a thread has been kept waiting, as `java.lang.management` reports it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use super::{Status, threads};
use crate::vm::vm;

#[derive(Default)]
pub struct ContentionCounts {
    pub blocked: AtomicU64,
    pub waited: AtomicU64,
    blocked_nanoseconds: AtomicU64,
    waited_nanoseconds: AtomicU64,
    /// When the thread's status last changed, in nanoseconds since the VM started; zero if that was not timed.
    changed_at: AtomicU64,
}

fn now() -> u64 {
    vm().started.elapsed().as_nanos() as u64
}

impl ContentionCounts {
    /// Whether times are kept as well as counts, which costs a look at the clock for each change of status.
    pub fn is_timed() -> &'static AtomicBool {
        &threads().times_contention
    }

    /// The total to which time with this status counts.
    fn total_for(&self, status: Status) -> Option<&AtomicU64> {
        match status {
            Status::New | Status::Runnable | Status::Terminated => None,
            Status::Blocked => Some(&self.blocked_nanoseconds),
            _ => Some(&self.waited_nanoseconds),
        }
    }

    /// Books the time that the thread has spent with a status that it is now leaving.
    pub(crate) fn leave(&self, status: Status) {
        let now = if Self::is_timed().load(Relaxed) { now() } else { 0 };
        let since = self.changed_at.load(Relaxed);
        self.changed_at.store(now, Relaxed);
        if let Some(total) = self.total_for(status).filter(|_| since != 0) {
            total.fetch_add(now.saturating_sub(since), Relaxed);
        }
    }

    /// How long a thread that now has this status has been blocked, and how long it has waited, until this moment.
    pub fn times(&self, status: Status) -> [Duration; 2] {
        let since = self.changed_at.load(Relaxed);
        [&self.blocked_nanoseconds, &self.waited_nanoseconds].map(|total| {
            let is_growing = since != 0 && self.total_for(status).is_some_and(|own| std::ptr::eq(own, total));
            Duration::from_nanos(total.load(Relaxed) + if is_growing { now().saturating_sub(since) } else { 0 })
        })
    }

    pub fn reset_times(&self) {
        self.blocked_nanoseconds.store(0, Relaxed);
        self.waited_nanoseconds.store(0, Relaxed);
        _ = self.changed_at.fetch_update(Relaxed, Relaxed, |since| (since != 0).then(now));
    }

    pub(crate) fn reset(&self) {
        self.blocked.store(0, Relaxed);
        self.waited.store(0, Relaxed);
        self.reset_times();
    }
}
