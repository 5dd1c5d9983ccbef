//! How a thread spins before it blocks for a lock.
//!
//! Every look at a lock takes the cache line from its owner, and every change of owner takes the data's too. So a thread
//! waits twice as long after each look, and begins with a longer wait if it keeps losing the lock as soon as it has won it.

use davit_platform::time::monotonic_nanoseconds;

use crate::thread::{Contest, Mutator};

/// How often a thread looks at a lock again before it blocks.
const SPINS: u32 = 4;
const FIRST_NANOSECONDS: i64 = 400;
/// How often a wait may double.
const MAX_DOUBLINGS: u32 = 5;

/// Two threads can take turns for so many nanoseconds before one of them happens to find the lock held.
const SOON: i64 = 20_000;

#[derive(Default)]
pub(super) struct BackOff {
    /// How often the wait had doubled at the start.
    level: u32,
    spins: u32,
    began: i64,
}

impl BackOff {
    pub fn begin(thread: &Mutator) -> Self {
        let (last, began) = (thread.os_thread().last_contest.get(), monotonic_nanoseconds());
        let was_hardly_worth_it = began - last.ended < SOON + 4 * last.nanoseconds;
        let level = if was_hardly_worth_it { (last.level + 1).min(MAX_DOUBLINGS) } else { last.level / 2 };
        Self { level, spins: 0, began }
    }

    /// Waits a little, unless it is time to block instead. Says whether it did.
    pub fn spin(&mut self) -> bool {
        if self.spins == SPINS {
            return false;
        }
        // The length of a pause differs a hundredfold between processors.
        let end = monotonic_nanoseconds() + (FIRST_NANOSECONDS << (self.level + self.spins).min(MAX_DOUBLINGS));
        while monotonic_nanoseconds() < end {
            std::hint::spin_loop();
        }
        self.spins += 1;
        true
    }

    /// The thread has got the lock without blocking.
    pub fn end(self, thread: &Mutator) {
        let ended = monotonic_nanoseconds();
        thread.os_thread().last_contest.set(Contest { level: self.level, nanoseconds: ended - self.began, ended });
    }
}
