//! How large the generations are, and when to collect which.

use std::time::{Duration, Instant};

use crate::old::REGION_BYTES;
use crate::spaces::{Spaces, align_down};
use crate::young::policy::{MIN_EDEN, Sample, Survivors, YoungPolicy};
use crate::young::promotion;
use crate::{Cause, Config};

const MEGABYTE: usize = 1 << 20;
const MIN_OLD_GROWTH: usize = 48 * MEGABYTE;

/// A full collection of this much takes no longer than a pause may, so a smaller heap has no cycles.
pub const SMALL_HEAP_BYTES: usize = 32 * MEGABYTE;

/// With less room than this there is no eden, and objects are made among the old ones.
const LEAST_EDEN: usize = 32 << 10;

const LEAST_STRESS_EDEN: usize = 256 << 10;
const STRESS_CYCLES_PER_FULL_COLLECTION: u64 = 4;
const LEAST_STRESS_CYCLE_PERIOD: u64 = 16;

/// This many full collections in a row that leave under a fiftieth of the heap free count as running out of memory.
const OVERHEAD_LIMIT_COLLECTIONS: u32 = 4;

/// Eden's size under stress. It grows with the cards that each young collection has to read.
fn stress_eden(old_bytes: usize) -> usize {
    LEAST_STRESS_EDEN.max(old_bytes / 1024)
}

/// How many collections a cycle may last under stress. It grows with what there is to trace, or a run's cost would be
/// its allocation times its live data.
pub fn stress_cycle_period(old_bytes: usize) -> u64 {
    LEAST_STRESS_CYCLE_PERIOD + (4 * old_bytes.saturating_sub(SMALL_HEAP_BYTES) / stress_eden(old_bytes)) as u64
}

pub struct Policy {
    config: Config,
    pub young: YoungPolicy,
    last_collection_end: Instant,
    last_old_collection: Instant,
    unproductive_collections: u32,
    collections_since_full: u64,
    /// About how much has been allocated since the last full collection, or since eden last had room.
    young_bytes: usize,
    /// How large eden could be after the last full collection.
    eden_after_full_collection: usize,
    /// What the last marking found alive.
    live_bytes: usize,
    /// How far the old generation should grow before its garbage is free again.
    old_target: usize,
    /// A cycle is due once this much of it is used. `None` if the heap is too small or too full for one to help.
    cycle_threshold: Option<usize>,
    /// Whether regions are being evacuated, or soon will be. Eden is then small, to leave pauses time and room for that.
    pub is_compacting: bool,
}

impl Policy {
    pub fn new(config: Config) -> Self {
        let now = Instant::now();
        Self {
            young: YoungPolicy::new(config.max_tenuring_threshold, config.pause_goal),
            last_collection_end: now,
            last_old_collection: now,
            unproductive_collections: 0,
            collections_since_full: 0,
            young_bytes: 0,
            eden_after_full_collection: config.max_size / 4,
            live_bytes: 0,
            old_target: 0,
            cycle_threshold: None,
            is_compacting: false,
            config,
        }
    }

    /// What the old generation is said to have, which with the young one is at least the heap's initial size.
    pub fn old_capacity(&self, spaces: &Spaces) -> usize {
        self.old_target.max(self.config.initial_size.saturating_sub(spaces.eden.capacity() + spaces.from.capacity()))
    }

    /// How much more the old generation is meant to take before the next collection of it has ended.
    pub fn expected_growth(&self, spaces: &Spaces) -> usize {
        self.old_target.saturating_sub(spaces.old.used)
    }

    /// Whether the next collection can and should be a young one.
    pub fn allows_young(&self, spaces: &Spaces, cause: Cause) -> bool {
        let has_room = self.room_to_promote(spaces, spaces.eden.used().len()) <= spaces.old.sure_room();
        let stress_wants_full = self.config.stress
            && self.collections_since_full + 1
                >= STRESS_CYCLES_PER_FULL_COLLECTION * stress_cycle_period(self.live_bytes);
        let (eden, usual_eden) = (spaces.eden.end - spaces.eden.start, self.young.eden.min(MIN_EDEN));
        let eden_is_too_small =
            eden <= usual_eden.min(self.eden_after_full_collection) / if self.can_cycle_help() { 32 } else { 4 };
        // The old objects that left eden so little room may have died since.
        let full_may_make_room = self.young_bytes > self.config.max_size;
        has_room
            && (cause != Cause::AllocationFailure || !(stress_wants_full || eden_is_too_small || full_may_make_room))
    }

    fn room_to_promote(&self, spaces: &Spaces, eden_bytes: usize) -> usize {
        promotion::room_for(eden_bytes + spaces.survivor_bytes(), self.config.parallelism().threads)
    }

    /// The sure room that is left once the survivors and `eden_bytes` more have been promoted.
    pub fn spare_room(&self, spaces: &Spaces, eden_bytes: usize) -> usize {
        spaces.old.sure_room().saturating_sub(self.room_to_promote(spaces, eden_bytes))
    }

    /// What eden and room to promote it need, when the old generation can spare no more.
    fn young_reserve(&self) -> usize {
        2 * self.young.eden.min(self.config.max_size / 16)
    }

    /// The sure room that the old generation can use up before young collections suffer.
    pub fn headroom(&self, spaces: &Spaces) -> usize {
        let room = spaces.old.sure_room() + (spaces.eden.end - spaces.eden.start);
        room.saturating_sub(self.young_reserve() + spaces.survivor_bytes())
    }

    pub fn is_headroom_scarce(&self, spaces: &Spaces) -> bool {
        self.headroom(spaces) < self.config.max_size / 16
    }

    pub fn can_cycle_help(&self) -> bool {
        self.cycle_threshold.is_some()
    }

    pub fn is_cycle_due(&self, spaces: &Spaces) -> bool {
        let has_grown = spaces.old.used > self.live_bytes + self.config.max_size / 32;
        let is_due = |threshold| spaces.old.used >= threshold || has_grown && self.is_headroom_scarce(spaces);
        self.config.stress || self.cycle_threshold.is_some_and(is_due)
    }

    /// How many bytes of holes a cycle should turn into extents.
    pub fn compaction_goal(&self, spaces: &Spaces) -> usize {
        let fragmented = spaces.fragmented_bytes();
        if self.config.stress {
            2 * REGION_BYTES
        } else if self.is_headroom_scarce(spaces) && fragmented > self.config.max_size / 32 {
            self.config.max_size / 8
        } else if fragmented > MIN_OLD_GROWTH.max(spaces.old.used / 3) {
            fragmented / 2
        } else {
            0
        }
    }

    /// `pause` is `None` if the collection says little about the others.
    pub fn adapt_to_young_collection(&mut self, spaces: &Spaces, pause: Option<Duration>, survivors: &Survivors) {
        let period = std::mem::replace(&mut self.last_collection_end, Instant::now()).elapsed();
        let eden = spaces.eden.end - spaces.eden.start;
        self.collections_since_full += 1;
        self.young_bytes = if eden < self.young.eden.min(MIN_EDEN) / 4 { self.young_bytes + eden } else { 0 };
        if let Some(pause) = pause.filter(|_| !self.is_compacting) {
            let (old_bytes, survivor_capacity) = (spaces.old.used, spaces.from.capacity());
            self.young.adapt(&Sample { pause, period, survivors: *survivors, old_bytes, survivor_capacity });
        }
    }

    /// Lays out the young generation of a heap that has just been compacted. The old one held `before` bytes.
    pub fn adapt_to_full_collection(&mut self, spaces: &mut Spaces, before: usize, request: usize) {
        self.collections_since_full = 0;
        self.young.forget_survivors();
        self.adapt_to_marking(spaces, before, 0);
        if self.old_target < spaces.old.used + self.config.max_size / 64
            && self.old_target < spaces.old.used + MIN_OLD_GROWTH
        {
            self.cycle_threshold = None;
        }
        self.size_young(spaces, request);
        (self.young_bytes, self.eden_after_full_collection) = (0, spaces.eden.capacity());
    }

    /// The old generation held `before` bytes. Of those that are left, `promoted` came while it was being marked.
    pub fn adapt_to_marking(&mut self, spaces: &Spaces, before: usize, promoted: usize) {
        let period = std::mem::replace(&mut self.last_old_collection, Instant::now()).elapsed();
        self.young.adapt_to_old_collection(before.saturating_sub(spaces.old.used), spaces.old.used - promoted, period);
        self.plan_next_cycle(spaces, before, promoted);
    }

    pub fn plan_next_cycle(&mut self, spaces: &Spaces, before: usize, promoted: usize) {
        let (used, heap) = (spaces.old.used, self.config.max_size);
        let live = used - promoted;
        // A marking that found little garbage suggests a program that is still building its data.
        let growth = if used > before / 4 * 3 { live + live / 2 } else { live };
        let usable = (heap - heap / 8).saturating_sub(self.young_reserve()).max(used);
        self.live_bytes = used;
        self.old_target = (live + growth.max(MIN_OLD_GROWTH)).max(self.config.initial_size).clamp(used, usable);
        let latest = self.old_target.saturating_sub(promoted).min(live + (usable - live) / 4 * 3);
        let earliest = used + ((self.old_target - used) / 4).max((heap / 128).min(MIN_OLD_GROWTH / 4));
        self.cycle_threshold = Some(latest.max(earliest)).filter(|_| heap >= SMALL_HEAP_BYTES);
    }

    /// Lays out the young generation so that the old one has room for it, and for `request` bytes. Eden is empty.
    pub fn size_young(&mut self, spaces: &mut Spaces, request: usize) {
        let Config { max_size, young_size, new_ratio, survivor_ratio, .. } = self.config;
        let (largest, free) = (young_size.unwrap_or(max_size / (new_ratio + 1)), spaces.heap().end - spaces.old.top);
        // Room is set aside for the request only if that helps. Otherwise eden would shrink in vain.
        let request = if request > free || spaces.old.extents().best_fit(request).is_some() { 0 } else { request };
        // The size changes in coarse steps, since a young generation that moves has to be faulted in again.
        let young =
            if largest <= (free - request) / 2 { largest } else { ((free - request) / 4 + 1).next_power_of_two() };
        let survivor = align_down(young.min(largest) / (survivor_ratio + 2));
        if spaces.survivor_bytes() == 0 && survivor != spaces.to.end - spaces.to.start {
            spaces.lay_out_survivors(survivor);
        }

        let largest_eden = largest / (survivor_ratio + 2) * survivor_ratio;
        self.young.largest_eden = largest_eden;
        self.young.eden = largest_eden.min(match young_size {
            _ if self.config.stress => stress_eden(self.live_bytes),
            Some(size) => size,
            None => self.young.eden,
        });
        let wilderness = (spaces.eden.end - spaces.old.top).saturating_sub(request);
        let room = spaces.old.sure_room() - (spaces.old.end - spaces.old.top) + wilderness;
        let (wanted, parts) =
            if self.is_compacting { (self.young.eden.min(MIN_EDEN), 3) } else { (self.young.eden, 2) };
        let eden = wanted.min(wilderness).min(self.promotable(spaces, room) / parts);
        spaces.lay_out_eden(if eden < LEAST_EDEN { 0 } else { align_down(eden) });
        spaces.from.resize(align_down(self.young.eden / 2));
        spaces.to.resize(align_down(self.young.eden / 2));
        self.limit_eden(spaces);
    }

    /// How much of eden is sure to fit in `room` along with the survivors.
    fn promotable(&self, spaces: &Spaces, room: usize) -> usize {
        promotion::bytes_for(room, self.config.parallelism().threads).saturating_sub(spaces.survivor_bytes())
    }

    /// Keeps eden from filling further than the old generation could take.
    pub fn limit_eden(&self, spaces: &mut Spaces) {
        let promotable = align_down(self.promotable(spaces, spaces.old.sure_room()));
        spaces.eden.resize(spaces.eden.capacity().min(promotable));
    }

    /// How many milliseconds a soft reference may have gone unused and still be kept.
    pub fn soft_reference_lifetime(&self) -> i64 {
        let free_megabytes = self.config.max_size.saturating_sub(self.live_bytes) / MEGABYTE;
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
