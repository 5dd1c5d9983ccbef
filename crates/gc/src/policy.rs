//! How large the generations are, and which one to collect.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::spaces::{Spaces, align_down};
use crate::work::Parallelism;
use crate::young::worst_waste;
use crate::young_policy::{MIN_EDEN, Sample, Survivors, YoungPolicy};

const MEGABYTE: usize = 1 << 20;
const MIN_OLD_GROWTH: usize = 48 * MEGABYTE;

const STRESS_EDEN: usize = 256 << 10;
const STRESS_FULL_PERIOD: u64 = 64;

/// This many full collections in a row that leave under a fiftieth of the heap free count as running out of memory.
const OVERHEAD_LIMIT_COLLECTIONS: u32 = 4;

/// About half a millisecond of tracing, after which calling on other threads costs little in comparison.
const SOLO_STEPS: usize = 128;

#[derive(Clone, Debug)]
pub struct Config {
    /// How much may be allocated before a full collection is needed; zero to leave it to the collector.
    pub initial_size: usize,
    pub max_size: usize,
    /// A fixed size for the young generation, which otherwise adapts.
    pub young_size: Option<usize>,
    /// The old generation is at least this many times the size of the young.
    pub new_ratio: usize,
    /// Eden's room is this many times a survivor space's.
    pub survivor_ratio: usize,
    pub max_tenuring_threshold: u32,
    /// How long an unused soft reference lasts for each free megabyte.
    pub soft_reference_millis_per_megabyte: i64,
    /// The most threads that a collection uses.
    pub threads: usize,
    /// Collect very often, and poison emptied space.
    pub stress: bool,
    /// Check the heap before and after each collection.
    pub verify: bool,
}

impl Config {
    pub fn with_max_size(max_size: usize) -> Self {
        Self {
            initial_size: 0,
            max_size,
            young_size: None,
            new_ratio: 2,
            survivor_ratio: 8,
            max_tenuring_threshold: 4,
            soft_reference_millis_per_megabyte: 1000,
            threads: 1,
            stress: false,
            verify: false,
        }
    }

    pub(crate) fn parallelism(&self) -> Parallelism {
        Parallelism { threads: self.threads, solo_steps: if self.stress { 1 } else { SOLO_STEPS } }
    }
}

pub struct Policy {
    config: Config,
    pub young: YoungPolicy,
    last_collection_end: Instant,
    last_full_collection: Instant,
    unproductive_collections: u32,
    /// About how much has been allocated since the last full collection.
    young_bytes: usize,
}

impl Policy {
    pub fn new(config: Config) -> Self {
        let young = YoungPolicy::new(config.max_tenuring_threshold);
        let now = Instant::now();
        Self {
            config,
            young,
            last_collection_end: now,
            last_full_collection: now,
            unproductive_collections: 0,
            young_bytes: 0,
        }
    }

    /// Whether the next collection, the `number`th, can and should be a young one.
    pub fn prefers_young(&self, spaces: &Spaces, number: u64) -> bool {
        let stress_wants_full = self.config.stress && (number + 1).is_multiple_of(STRESS_FULL_PERIOD);
        let eden_is_too_small = spaces.eden.capacity() < self.wanted_eden(spaces).len() / 4;
        // The old objects that left the young generation so little room may have died, which only a full collection finds.
        let wanted = self.young.eden.max(MIN_EDEN).min(self.young_layout(self.config.max_size).0);
        let full_may_make_room =
            spaces.eden.end - spaces.eden.start < wanted / 4 && self.young_bytes > self.config.max_size;
        !stress_wants_full
            && !full_may_make_room
            && !eden_is_too_small
            && spaces.old.top <= spaces.old.limit
            && spaces.eden.used().len() <= spaces.promotion_room()
    }

    pub fn adapt_to_young_collection(&mut self, spaces: &Spaces, pause: Duration, survivors: &Survivors) {
        let period = std::mem::replace(&mut self.last_collection_end, Instant::now()).elapsed();
        let (old_bytes, survivor_capacity) = (spaces.old.used().len(), spaces.from.capacity());
        self.young_bytes += spaces.eden.capacity();
        self.young.adapt(&Sample { pause, period, survivors: *survivors, old_bytes, survivor_capacity });
        self.young.eden = self.young.eden.min(spaces.eden.end - spaces.eden.start);
    }

    /// `freed` is by how much the old generation has shrunk.
    pub fn adapt_to_full_collection(&mut self, freed: usize) {
        let period = std::mem::replace(&mut self.last_full_collection, Instant::now()).elapsed();
        self.young.adapt_to_full_collection(freed, period);
        self.young_bytes = 0;
    }

    /// Sizes eden and the survivor spaces within their ranges. Eden must be empty.
    pub fn size_young(&mut self, spaces: &mut Spaces) {
        self.young.eden = match self.config.young_size {
            _ if self.config.stress => STRESS_EDEN,
            Some(size) => size,
            None => self.young.eden.max(MIN_EDEN).max(self.config.initial_size / 4),
        };
        // Workers need room for their buffers too, which is kept free unless it would take much of what is left.
        let room = spaces.promotion_room();
        let waste = worst_waste(room + spaces.from.used().len(), self.config.threads);
        spaces.eden.resize(align_down(self.young.eden.min(if waste < room / 4 { room - waste } else { room })));
        spaces.from.resize(self.young.eden / 2);
        spaces.to.resize(self.young.eden / 2);
    }

    /// The addresses that eden has when the old generation has room for all that may survive.
    pub fn wanted_eden(&self, spaces: &Spaces) -> Range<usize> {
        spaces.eden.start..spaces.eden.end.min(spaces.eden.start + self.young.eden)
    }

    /// The sizes of the young generation's range and of a survivor space in it, when `free` bytes are left.
    pub fn young_layout(&self, free: usize) -> (usize, usize) {
        let largest = self.config.young_size.unwrap_or(self.config.max_size / (self.config.new_ratio + 1));
        // The size changes in coarse steps, since a young generation that moves has to be faulted in again.
        let step = (free / 2 / 16).max(1).next_power_of_two();
        let size = align_down(largest.min(free / 2 / step * step));
        (size, align_down(size / (self.config.survivor_ratio + 2)))
    }

    /// How far the old generation may grow, now that a full collection has kept `live` of its `before` bytes.
    pub fn old_capacity(&self, live: usize, before: usize) -> usize {
        // A collection that found little garbage suggests a program that is still building its data.
        let growth = if live > before / 4 * 3 { live + live / 2 } else { live };
        (live + growth.max(MIN_OLD_GROWTH)).max(self.config.initial_size)
    }

    /// How many milliseconds a soft reference may have gone unused and still be kept, with `used` bytes in the heap.
    pub fn soft_reference_lifetime(&self, used: usize) -> i64 {
        let free_megabytes = self.config.max_size.saturating_sub(used) / MEGABYTE;
        (free_megabytes as i64).saturating_mul(self.config.soft_reference_millis_per_megabyte)
    }

    /// Notes a full collection that allocation forced, and says whether to stop trying.
    pub fn is_thrashing(&mut self, spaces: &Spaces) -> bool {
        let is_unproductive = self.config.max_size - spaces.used() < self.config.max_size / 50 && !self.config.stress;
        self.unproductive_collections =
            if is_unproductive { self.unproductive_collections % OVERHEAD_LIMIT_COLLECTIONS + 1 } else { 0 };
        self.unproductive_collections == OVERHEAD_LIMIT_COLLECTIONS
    }
}
