//! What the user may choose about the heap.

use std::time::Duration;

use crate::work::Parallelism;

/// About half a millisecond of tracing, after which calling on other threads costs little in comparison.
const SOLO_STEPS: usize = 128;

/// A collection uses at most one helper for this much heap, since each needs room for its buffers.
const HEAP_PER_HELPER: usize = 4 << 20;

/// How long a young collection should take.
#[derive(Clone, Copy, Debug)]
pub struct PauseGoal {
    pub usual: Duration,
    /// What it may take where shorter pauses would cost much more time in all.
    pub longest: Duration,
}

impl PauseGoal {
    /// A goal that throughput does not outweigh.
    pub fn strict(pause: Duration) -> Self {
        Self { usual: pause, longest: pause }
    }
}

impl Default for PauseGoal {
    fn default() -> Self {
        Self { usual: Duration::from_millis(10), longest: Duration::from_millis(50) }
    }
}

#[derive(Clone, Debug)]
pub struct Config {
    /// How far the old generation may grow before it is first collected; zero to leave it to the collector.
    pub initial_size: usize,
    pub max_size: usize,
    /// The heap lies at or above this address.
    pub lowest_address: usize,
    /// A fixed size for the young generation, which otherwise adapts.
    pub young_size: Option<usize>,
    /// The old generation is at least this many times the size of the young.
    pub new_ratio: usize,
    /// Eden's room is this many times a survivor space's.
    pub survivor_ratio: usize,
    pub max_tenuring_threshold: u32,
    pub pause_goal: PauseGoal,
    /// How long an unused soft reference lasts for each free megabyte.
    pub soft_reference_millis_per_megabyte: i64,
    /// The most threads that a pause uses.
    pub threads: usize,
    /// The most threads that mark while the program runs.
    pub concurrent_threads: usize,
    /// Collect very often, keep a cycle running, and poison emptied space.
    pub stress: bool,
    /// Check the heap before and after each collection.
    pub verify: bool,
}

impl Config {
    pub fn with_max_size(max_size: usize) -> Self {
        Self {
            initial_size: 0,
            max_size,
            lowest_address: 0,
            young_size: None,
            new_ratio: 2,
            survivor_ratio: 8,
            max_tenuring_threshold: 4,
            pause_goal: PauseGoal::default(),
            soft_reference_millis_per_megabyte: 1000,
            threads: 1,
            concurrent_threads: 1,
            stress: false,
            verify: false,
        }
    }

    pub(crate) fn parallelism(&self) -> Parallelism {
        let threads = self.threads.min(1 + self.max_size / HEAP_PER_HELPER);
        Parallelism { threads, solo_steps: if self.stress { 1 } else { SOLO_STEPS } }
    }

    pub(crate) fn concurrent_parallelism(&self) -> Parallelism {
        Parallelism { threads: self.concurrent_threads, ..self.parallelism() }
    }
}
