//! How often and how long a thread has been kept waiting, as `java.lang.management` reports it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::{Status, threads};
use crate::vm::vm;

#[derive(Default)]
pub struct ContentionCounts {
    pub blocked: AtomicU64,
    pub waited: AtomicU64,
    pub blocked_nanoseconds: AtomicU64,
    pub waited_nanoseconds: AtomicU64,
    /// When the thread's status last changed, in nanoseconds since the VM started; zero if that was not timed.
    changed_at: AtomicU64,
}

impl ContentionCounts {
    /// Whether times are kept as well as counts, which costs a look at the clock for each change of status.
    pub fn is_timed() -> &'static AtomicBool {
        &threads().times_contention
    }

    /// Books the time that the thread has spent with a status that it is now leaving.
    pub(crate) fn leave(&self, status: Status) {
        let now = if Self::is_timed().load(Relaxed) { vm().started.elapsed().as_nanos() as u64 } else { 0 };
        let since = self.changed_at.load(Relaxed);
        self.changed_at.store(now, Relaxed);
        let total = match status {
            _ if since == 0 => return,
            Status::New | Status::Runnable | Status::Terminated => return,
            Status::Blocked => &self.blocked_nanoseconds,
            _ => &self.waited_nanoseconds,
        };
        total.fetch_add(now.saturating_sub(since), Relaxed);
    }

    pub fn reset_times(&self) {
        self.blocked_nanoseconds.store(0, Relaxed);
        self.waited_nanoseconds.store(0, Relaxed);
    }

    pub(crate) fn reset(&self) {
        self.blocked.store(0, Relaxed);
        self.waited.store(0, Relaxed);
        self.reset_times();
    }
}
