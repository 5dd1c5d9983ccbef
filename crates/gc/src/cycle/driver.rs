//! How threads take turns at a cycle's work, and what else they may ask of it between pauses.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::{Cycle, Phase};
use crate::policy::SMALL_HEAP_BYTES;
use crate::{Cause, ConcurrentPhase, Heap, LiveRef};

/// A thread that assists checks this often whether the cycle has caught up.
const ASSIST_SLICE: Duration = Duration::from_micros(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// No cycle is under way or wanted.
    Idle,
    Working,
    /// It can go on only after a young collection.
    NeedsPause,
}

#[derive(Default)]
pub struct SharedCycle {
    cycle: Mutex<Cycle>,
    /// How many threads want the lock.
    waiting: AtomicUsize,
    is_active: AtomicBool,
    /// Set from when marking has found the strongly reachable objects until all weak references to others are cleared.
    pub(super) is_clearing: AtomicBool,
    finished_phases: Mutex<Vec<ConcurrentPhase>>,
}

impl SharedCycle {
    /// Has whoever is at work give way.
    pub fn lock(&self) -> MutexGuard<'_, Cycle> {
        self.waiting.fetch_add(1, Relaxed);
        let cycle = self.cycle.lock();
        self.waiting.fetch_sub(1, Relaxed);
        cycle
    }

    pub(super) fn note_phase(&self, finished: Option<ConcurrentPhase>, is_active: bool) {
        self.finished_phases.lock().extend(finished);
        self.is_active.store(is_active, Relaxed);
    }

    fn is_wanted_elsewhere(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }
}

impl Heap {
    /// Whether a cycle is under way or wanted.
    pub fn is_cycle_active(&self) -> bool {
        self.cycle.is_active.load(Relaxed)
    }

    /// Whether a cycle is the better way to collect the old generation, as things are.
    pub fn prefers_cycle(&self) -> bool {
        let state = self.state.lock();
        state.policy.can_cycle_help() && state.spaces.old.span().len() >= SMALL_HEAP_BYTES
    }

    /// Has a cycle begin as soon as one can, and make room for `request` bytes. That one has ended, or a full collection
    /// has taken its place, once [`Self::cycles_ended`] has reached the result.
    pub fn request_cycle(&self, cause: Cause, request: usize) -> u64 {
        let mut cycle = self.cycle.lock();
        cycle.wanted = Some((cause, request.max(cycle.wanted.map_or(0, |(_, request)| request))));
        self.cycle.is_active.store(true, Relaxed);
        cycle.ended + if matches!(cycle.phase, Phase::Idle) { 1 } else { 2 }
    }

    pub fn cycles_ended(&self) -> u64 {
        self.cycle.lock().ended
    }

    /// Does the cycle's work until it needs a pause, another thread wants a turn, or `should_stop`, which must go on
    /// saying so once it has. Other threads may run and collect meanwhile, so the caller must not keep them from that.
    pub fn advance_cycle(&self, should_stop: impl Fn() -> bool + Sync) -> Progress {
        let mut cycle = self.cycle.cycle.lock();
        let progress = cycle.advance(self, &|| self.cycle.is_wanted_elsewhere() || should_stop());
        MutexGuard::unlock_fair(cycle);
        progress
    }

    /// Does the cycle's work for as long as the program is ahead of it. This slows down the threads that allocate.
    pub fn assist(&self) {
        while self.is_cycle_active() {
            let mut cycle = self.cycle.lock();
            if !cycle.is_behind(self, &self.state.lock()) {
                return;
            }
            let deadline = Instant::now() + ASSIST_SLICE;
            let progress = cycle.advance(self, &|| Instant::now() >= deadline);
            MutexGuard::unlock_fair(cycle);
            if progress != Progress::Working {
                return;
            }
        }
    }

    pub fn has_finished_phases(&self) -> bool {
        !self.cycle.finished_phases.lock().is_empty()
    }

    /// The phases that have ended since the last call.
    pub fn take_finished_phases(&self) -> Vec<ConcurrentPhase> {
        std::mem::take(&mut self.cycle.finished_phases.lock())
    }

    /// The referent of a reference whose `discovered` field is not null, given a way to load it.
    ///
    /// A cycle clears weak references while the program runs. They must seem to have been cleared all at once, or a
    /// thread could revive an object through one of them after another had lost it.
    pub fn checked_referent<'t>(&self, load: impl Fn() -> Option<LiveRef<'t>>) -> Option<LiveRef<'t>> {
        let referent = load()?;
        if self.cycle.is_clearing.load(Acquire) && !self.marks.is_marked(referent.raw()) {
            return None;
        }
        // The flag or the mark may be from after the clearing, which this load then sees too.
        fence(Acquire);
        load()
    }
}
