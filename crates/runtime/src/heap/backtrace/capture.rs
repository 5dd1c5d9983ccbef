//! Capturing a stack trace.
//!
//! Programs that throw much do so from much the same stacks, so each OS thread remembers what the frames at recent
//! places in the code have added.

use std::cell::Cell;
use std::num::NonZero;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use davit_loader::{KlassRef, MethodRef, RevisionRef};
use smallvec::SmallVec;

use super::{HIDDEN_TOP, Trace};
use crate::thread::{Activations, Mutator, Tracer};
use crate::vm::vm;

/// A thread's table starts small, and doubles while it misses often.
const FEWEST_PAIRS: usize = 4;
const MOST_PAIRS: usize = 256;
const MISSES_PER_PAIR: usize = 4;

/// Counts the times that the address of a place or of a class may have changed its meaning.
static EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local!(static RECENT: Cell<Recent> = Cell::default());

/// Must be called before the memory of compiled code, of a method or of a class is used again.
pub fn forget_places() {
    EPOCH.fetch_add(1, Release);
}

/// How far a trace has come through the frames at its top, which it leaves out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// In `fillInStackTrace` of an exception of this class.
    Filling(KlassRef),
    Constructing(KlassRef),
    BelowHiddenTop,
    Plain,
}

impl Stage {
    /// The entry for the next frame, unless that is left out.
    fn entry(&mut self, method: MethodRef, bci: u32) -> Option<i64> {
        let is_own = |class: KlassRef, name| method.name() == name && class.is_subtype_of(method.holder);
        match *self {
            Self::Filling(class) if is_own(class, "fillInStackTrace") => None,
            Self::Filling(class) | Self::Constructing(class) if is_own(class, "<init>") => {
                *self = Self::Constructing(class);
                None
            }
            stage if method.is_hidden() && !vm().flags().show_hidden_frames => {
                *self = if stage == Self::Plain { stage } else { Self::BelowHiddenTop };
                None
            }
            stage => {
                *self = Self::Plain;
                let top = if stage == Self::BelowHiddenTop { HIDDEN_TOP } else { 0 };
                Some(i64::from(method.compressed()) << 32 | i64::from(bci) << 1 | top)
            }
        }
    }
}

/// What the frame at one place adds to a trace at one stage.
#[derive(Clone)]
struct Part {
    /// Without one it is not found again.
    place: Option<usize>,
    before: Stage,
    after: Stage,
    entries: SmallVec<[i64; 6]>,
    unloadable: Vec<RevisionRef>,
}

impl Part {
    fn new(place: Option<usize>, stage: Stage) -> Self {
        Self { place, before: stage, after: stage, entries: SmallVec::new(), unloadable: Vec::new() }
    }

    fn add(&mut self, method: MethodRef, bci: u32) {
        if let Some(entry) = self.after.entry(method, bci) {
            self.entries.push(entry);
            self.unloadable.extend(Some(method.revision()).filter(|revision| revision.anchor().is_some()));
        }
    }
}

/// A table of parts. Each place has a pair of slots, of which the first has the newer part.
#[derive(Default)]
struct Recent {
    pairs: Vec<[Part; 2]>,
    misses: usize,
    epoch: u64,
}

impl Recent {
    /// Makes it fit for a trace of the present stack.
    fn refresh(&mut self) {
        let epoch = EPOCH.load(Acquire);
        let should_grow = self.misses >= MISSES_PER_PAIR * self.pairs.len() && self.pairs.len() < MOST_PAIRS;
        if should_grow || epoch != self.epoch {
            let length = (self.pairs.len() << u32::from(should_grow)).max(FEWEST_PAIRS);
            *self = Self { pairs: vec![[None; 2].map(|none| Part::new(none, Stage::Plain)); length], misses: 0, epoch };
        }
    }

    /// The part of a frame, or `None` if `walk` finds none.
    #[inline(always)]
    fn part(
        &mut self,
        place: Option<usize>,
        stage: Stage,
        walk: impl FnOnce(Activations<'_>) -> bool,
    ) -> Option<&Part> {
        let index = place.unwrap_or(0).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48 & (self.pairs.len() - 1);
        match self.pairs[index].iter().position(|part| place.is_some() && part.place == place && part.before == stage) {
            Some(slot) => Some(&self.pairs[index][slot]),
            None => self.learn(index, Part::new(place, stage), walk),
        }
    }

    #[inline(never)]
    fn learn(&mut self, index: usize, mut part: Part, walk: impl FnOnce(Activations<'_>) -> bool) -> Option<&Part> {
        walk(&mut |method, bci| part.add(method, bci)).then(|| {
            self.misses += usize::from(part.place.is_some());
            let [newer, older] = &mut self.pairs[index];
            *older = std::mem::replace(newer, part);
            &*newer
        })
    }
}

struct Capture<'t> {
    trace: &'t mut Trace,
    recent: Recent,
    stage: Stage,
    max_depth: usize,
}

// SAFETY: only frames that `walk` has found get a part, and parts are dropped when places change their meaning.
unsafe impl Tracer for Capture<'_> {
    #[inline(always)]
    fn add(&mut self, place: Option<usize>, walk: impl FnOnce(Activations<'_>) -> bool) -> ControlFlow<(), bool> {
        let Some(part) = self.recent.part(place, self.stage, walk) else { return ControlFlow::Continue(false) };
        for &entry in &part.entries {
            self.trace.entries.push(entry);
        }
        self.trace.keep(&part.unloadable);
        self.stage = part.after;
        if self.trace.entries.len() < self.max_depth { ControlFlow::Continue(true) } else { ControlFlow::Break(()) }
    }
}

impl Trace {
    /// Adds the calling thread's frames, for an exception of this class.
    // A virtual thread may change carriers in a caller, which must not keep the table's address.
    #[inline(never)]
    pub(super) fn capture(&mut self, thread: &Mutator, class: KlassRef) {
        let max_depth =
            NonZero::new(vm().flags().max_java_stack_trace_depth).map_or(usize::MAX, |depth| depth.get() as usize);
        // Native code can throw from a thread's destructors, when the table is gone.
        let mut recent = RECENT.try_with(Cell::take).unwrap_or_default();
        recent.refresh();
        let mut capture = Capture { trace: self, recent, stage: Stage::Filling(class), max_depth };
        _ = thread.trace(&mut capture);
        _ = RECENT.try_with(|place| place.set(capture.recent));
        self.entries.truncate(max_depth);
    }

    #[inline]
    fn keep(&mut self, revisions: &[RevisionRef]) {
        for &revision in revisions {
            if self.unloadable.last() != Some(&revision) {
                self.unloadable.push(revision);
            }
        }
    }
}
