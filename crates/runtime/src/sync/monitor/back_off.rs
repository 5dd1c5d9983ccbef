//! How a thread spins before it blocks for a lock.
//!
//! Every look at a lock takes the cache line from its owner, and every change of owner takes the data's too. So a thread
//! waits twice as long after each look, and begins with a longer wait if it keeps losing the lock as soon as it has won it.

use davit_platform::time::monotonic_nanoseconds;

use crate::thread::{Contest, Mutator};

/// How often a thread looks at a lock again before it blocks.
const SPINS: u32 = 4;
const FIRST_PAUSES: u32 = 16;
/// How often the pauses may double, which makes for some microseconds.
const MAX_DOUBLINGS: u32 = 5;

#[derive(Default)]
pub(super) struct BackOff {
    /// How often the pauses had doubled at the start.
    level: u32,
    spins: u32,
    began: i64,
}

impl BackOff {
    pub fn begin(thread: &Mutator) -> Self {
        let (last, began) = (thread.os_thread().last_contest.get(), monotonic_nanoseconds());
        let was_hardly_worth_it = began - last.ended < 4 * last.nanoseconds;
        let level = if was_hardly_worth_it { (last.level + 1).min(MAX_DOUBLINGS) } else { last.level / 2 };
        Self { level, spins: 0, began }
    }

    /// Waits a little, unless it is time to block instead. Says whether it did.
    pub fn spin(&mut self) -> bool {
        if self.spins == SPINS {
            return false;
        }
        for _ in 0..FIRST_PAUSES << (self.level + self.spins).min(MAX_DOUBLINGS) {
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
