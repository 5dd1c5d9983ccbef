//! The cycle: collects the old generation while the program runs.
//!
//! | Phase | What it does |
//! | --- | --- |
//! | [Marking](marking) | Finds the tenured objects that are alive, and processes references |
//! | [Sweeping](sweep) | Lists what is unmarked as holes and extents |
//! | [Remembering](remember) | If there are [candidates] for evacuation, finds the cards that refer to them |
//! | Resetting | Clears the marks |
//! | Evacuating | Has each young collection empty a few candidates |
//! | [Releasing](release) | Gives back the memory that will not be needed soon |
//!
//! Any thread may do the work, one at a time and in short steps, and gives way at once to a pause. So a cycle never sees
//! an object move, and a young collection never sees a step half done.

mod candidates;
mod driver;
mod marking;
mod references;
mod release;
mod remember;
mod sweep;

use std::ops::Range;
use std::time::Instant;

use davit_layout::ObjRef;

use self::candidates::{Candidates, Evacuated};
pub use self::driver::{Progress, SharedCycle};
use self::marking::Marking;
use self::release::Release;
use self::remember::Remember;
use self::sweep::Sweep;
use crate::heap::State;
use crate::policy::stress_cycle_period;
use crate::work::Stop;
use crate::young::{CycleNeeds, Findings};
use crate::{Cause, ConcurrentPhase, Heap, Vm};

/// The marks of this much heap are cleared in one step.
const RESET_STEP_BYTES: usize = 4 << 20;

/// The share of its headroom that the program may use up before a cycle must show any progress.
const FREE_HEADROOM: f64 = 0.25;

#[derive(Default)]
enum Phase {
    #[default]
    Idle,
    Marking(Box<Marking>),
    Sweeping(Sweep),
    Remembering(Remember),
    Resetting(Range<usize>),
    Evacuating,
    Releasing(Release),
}

/// How things stood when a cycle began.
#[derive(Clone, Copy)]
struct Outset {
    cause: Cause,
    number: u64,
    /// The size of an allocation that waits for it.
    request: usize,
    old_used: usize,
    headroom: usize,
    hole_bytes: usize,
}

pub struct Cycle {
    phase: Phase,
    phase_start: Instant,
    outset: Outset,
    /// The cause and the request of a cycle that is to begin as soon as it can.
    wanted: Option<(Cause, usize)>,
    candidates: Candidates,
    /// How many cycles have ended.
    ended: u64,
}

impl Default for Cycle {
    fn default() -> Self {
        let outset = Outset { cause: Cause::Occupancy, number: 0, request: 0, old_used: 0, headroom: 0, hole_bytes: 0 };
        let (phase, wanted, candidates) = Default::default();
        Self { phase, phase_start: Instant::now(), outset, wanted, candidates, ended: 0 }
    }
}

/// What a young collection does for the cycle, in the order in which it does it.
impl Cycle {
    pub fn cause(&self) -> Cause {
        self.outset.cause
    }

    /// Why a cycle should begin now, if one should.
    pub fn cause_to_begin(&self, state: &State) -> Option<Cause> {
        let can_begin = matches!(self.phase, Phase::Idle);
        let by_occupancy = state.policy.is_cycle_due(&state.spaces).then_some(Cause::Occupancy);
        self.wanted.map(|(cause, _)| cause).or(by_occupancy).filter(|_| can_begin)
    }

    pub fn begin(&mut self, heap: &Heap, state: &State, cause: Cause) {
        let State { spaces, policy, .. } = state;
        self.outset = Outset {
            cause,
            number: state.collections(),
            request: self.wanted.take().map_or(0, |(_, request)| request),
            old_used: spaces.old.used,
            headroom: policy.headroom(spaces),
            hole_bytes: spaces.old.holes.bytes(),
        };
        self.enter(heap, Phase::Marking(Box::new(Marking::begin(heap, state))));
    }

    /// Picks the regions that this collection is to empty.
    pub fn choose_evacuated(&mut self, heap: &Heap, state: &State, pinned: &[ObjRef]) -> Evacuated {
        if !matches!(self.phase, Phase::Evacuating) {
            return Evacuated::default();
        }
        let is_urgent = self.outset.request > 0 || state.policy.is_headroom_scarce(&state.spaces);
        self.candidates.take_some(heap, state, pinned, is_urgent)
    }

    pub fn needs(&self, is_evacuating: bool) -> CycleNeeds {
        CycleNeeds {
            is_marking: matches!(self.phase, Phase::Marking(_)),
            makes_grey: matches!(&self.phase, Phase::Marking(marking) if !marking.is_clearing()),
            marks_promoted: matches!(self.phase, Phase::Marking(_) | Phase::Sweeping(_) | Phase::Remembering(_)),
            unswept_start: if let Phase::Sweeping(sweep) = &self.phase { sweep.position() } else { usize::MAX },
            has_candidates: !self.candidates.is_empty(),
            is_evacuating,
        }
    }

    pub fn absorb_findings(&mut self, heap: &Heap, state: &mut State, mut findings: Findings, marked_bytes: usize) {
        for (candidate, field) in std::mem::take(&mut findings.referrers) {
            self.candidates.remember(heap, candidate, field);
        }
        let compaction_goal = match self.outset {
            Outset { cause: Cause::Idle, .. } => usize::MAX,
            Outset { request, .. } => state.policy.compaction_goal(&state.spaces).max(2 * request),
        };
        match &mut self.phase {
            Phase::Marking(marking) => marking.absorb_findings(state, findings, marked_bytes, compaction_goal),
            Phase::Evacuating if self.candidates.is_empty() => self.begin_releasing(heap, state),
            _ => {}
        }
    }

    /// If that can be done in a short while, ends the marking and returns how many root sets died.
    pub fn try_to_finish_marking(&mut self, heap: &Heap, state: &mut State, vm: &mut dyn Vm) -> Option<usize> {
        let Phase::Marking(marking) = &mut self.phase else { return None };
        let marked = marking.try_to_finish(heap, vm)?;
        let dead_root_sets = heap.roots().sweep_unreached_sets();
        let before = std::mem::replace(&mut state.spaces.old.used, marked.found_bytes + marked.promoted_bytes);
        state.policy.adapt_to_marking(&state.spaces, before, marked.promoted_bytes);
        state.unmarked_new_objects = Some(Vec::new());
        if let Some(census) = marked.census {
            self.candidates = Candidates::choose(heap, &mut state.spaces, &census, self.outset.request);
        }
        state.policy.is_compacting = !self.candidates.is_empty();
        self.enter(heap, Phase::Sweeping(Sweep::begin(&mut state.spaces)));
        Some(dead_root_sets)
    }

    /// Drops all its work, for a full collection, which also stands in for any cycle that is wanted.
    pub fn abandon(&mut self, heap: &Heap, state: &mut State) {
        if let Phase::Marking(marking) = &mut self.phase {
            marking.abandon(heap);
        }
        self.candidates.abandon(heap);
        state.policy.is_compacting = false;
        state.unmarked_new_objects = None;
        self.ended += u64::from(self.wanted.take().is_some());
        if !matches!(self.phase, Phase::Idle) {
            heap.marks.clear();
            self.enter(heap, Phase::Idle);
        }
    }
}

/// The work between pauses.
impl Cycle {
    fn advance(&mut self, heap: &Heap, should_stop: Stop) -> Progress {
        loop {
            let is_done = match &mut self.phase {
                Phase::Idle if self.wanted.is_none() => return Progress::Idle,
                Phase::Idle | Phase::Evacuating => return Progress::NeedsPause,
                Phase::Marking(marking) => {
                    return if marking.advance(heap, should_stop) { Progress::NeedsPause } else { Progress::Working };
                }
                Phase::Sweeping(sweep) => !sweep.step(heap),
                Phase::Remembering(remember) => !remember.step(heap, &mut self.candidates),
                Phase::Resetting(rest) => {
                    let end = rest.end.min(rest.start + RESET_STEP_BYTES);
                    heap.marks.clear_blocks(std::mem::replace(&mut rest.start, end)..end);
                    end == rest.end
                }
                Phase::Releasing(release) => !release.step(heap),
            };
            if is_done {
                self.enter_next_phase(heap, &mut heap.state.lock());
            }
            if should_stop() {
                return Progress::Working;
            }
        }
    }

    fn enter_next_phase(&mut self, heap: &Heap, state: &mut State) {
        let has_candidates = !self.candidates.is_empty();
        match self.phase {
            Phase::Sweeping(_) if has_candidates => self.enter(heap, Phase::Remembering(Remember::begin(state))),
            Phase::Sweeping(_) | Phase::Remembering(_) => {
                state.unmarked_new_objects = None;
                self.enter(heap, Phase::Resetting(state.spaces.old.span()));
            }
            Phase::Resetting(_) if has_candidates => self.enter(heap, Phase::Evacuating),
            Phase::Resetting(_) => self.begin_releasing(heap, state),
            _ => self.enter(heap, Phase::Idle),
        }
    }

    fn begin_releasing(&mut self, heap: &Heap, state: &mut State) {
        state.policy.is_compacting = false;
        let is_idle = self.outset.cause == Cause::Idle;
        if is_idle {
            heap.marks.clear();
            state.pages.forget_tables(heap);
        }
        let kept = if is_idle { 0 } else { state.policy.expected_growth(&state.spaces) / 2 * 3 };
        self.enter(heap, Phase::Releasing(Release::begin(kept)));
    }

    fn enter(&mut self, heap: &Heap, next: Phase) {
        let name = match std::mem::replace(&mut self.phase, next) {
            Phase::Idle | Phase::Resetting(_) | Phase::Releasing(_) => None,
            Phase::Marking(_) => Some("Concurrent Mark"),
            Phase::Sweeping(_) => Some("Concurrent Sweep"),
            Phase::Remembering(_) => Some("Concurrent Rebuild Remembered Sets"),
            Phase::Evacuating => Some("Incremental Compaction"),
        };
        let start = std::mem::replace(&mut self.phase_start, Instant::now());
        let report = |name| ConcurrentPhase { number: self.outset.number, name, start, duration: start.elapsed() };
        let is_idle = matches!(self.phase, Phase::Idle);
        self.ended += u64::from(is_idle);
        heap.cycle.note_phase(name.map(report), !is_idle || self.wanted.is_some());
    }

    /// The share that the program has used up of the room that it had when the cycle began.
    fn spent_headroom(&self, heap: &Heap, State { spaces, policy, totals, .. }: &State) -> f64 {
        if heap.config.stress {
            let collections: u64 = totals.iter().map(|totals| totals.count).sum();
            return (collections - self.outset.number) as f64 / stress_cycle_period(self.outset.old_used) as f64;
        }
        let (Outset { headroom, hole_bytes, .. }, left) = (self.outset, policy.headroom(spaces));
        let spent = |now: usize, then: usize| 1.0 - now as f64 / then.max(1) as f64;
        // Holes may turn out too small for what is promoted.
        spent(left + spaces.old.holes.bytes(), headroom + hole_bytes).max(spent(left, headroom))
    }

    /// Whether the program would run out of room before the cycle has made more, if both went on as they have.
    fn is_behind(&self, heap: &Heap, state: &State) -> bool {
        let progress = match &self.phase {
            Phase::Idle | Phase::Evacuating => return false,
            Phase::Marking(marking) => 0.8 * marking.found_bytes() as f64 / self.outset.old_used.max(1) as f64,
            Phase::Sweeping(_) => 0.8,
            _ => return state.policy.is_cycle_due(&state.spaces) || state.policy.is_headroom_scarce(&state.spaces),
        };
        self.spent_headroom(heap, state) > FREE_HEADROOM + (1.0 - FREE_HEADROOM) * progress.min(0.8)
    }
}
