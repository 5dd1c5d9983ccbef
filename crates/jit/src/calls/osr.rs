//! On-stack replacement: moves a frame that is in a hot loop to better code.
//!
//! Code for a loop is always entered from the interpreter, so a baseline frame gets there by deoptimizing first. When
//! such code deoptimizes in turn, its frames go back to that same activation, and the stack does not grow.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use davit_ir::build::LoopEntry;
use davit_ir::state::Place;
use davit_layout::Slot;
use davit_runtime::{Frame, FrameKind, LoopOutcome, Mutator, ResumedFrame, Resumption};

use super::enter;
use crate::code::frames::CompiledFrame;
use crate::options::Tier;
use crate::policy::tiers;

thread_local! {
    /// Filled just before code for a loop returns, and emptied just after.
    static HANDED_BACK: Cell<Option<(Vec<ResumedFrame>, Resumption)>> = const { Cell::new(None) };
}

/// What code for a loop returns when it has handed its frames back. A true result may be the same, but seldom is.
const HANDED_BACK_RESULT: Slot = 0x8bad_f00d_8bad_f00d;

/// Gives the word that the code is to return. Out of line, since a continuation may have changed its OS thread.
#[inline(never)]
pub fn hand_back(frames: Vec<ResumedFrame>, resumption: Resumption) -> Slot {
    HANDED_BACK.set(Some((frames, resumption)));
    HANDED_BACK_RESULT
}

/// The frames that code has handed back, if that is why it has returned this word.
#[inline]
pub fn take_handed_back(result: Slot) -> Option<(Vec<ResumedFrame>, Resumption)> {
    /// Out of line, since a continuation may come back from Java code on another OS thread.
    #[inline(never)]
    fn take() -> Option<(Vec<ResumedFrame>, Resumption)> {
        HANDED_BACK.take()
    }
    if result == HANDED_BACK_RESULT { take() } else { None }
}

/// # Safety
/// `frame` is the top frame, and is interpreted.
pub unsafe fn replace_interpreted(thread: &mut Mutator, frame: &mut Frame) -> LoopOutcome {
    let (method, monitors) = (frame.method(), thread.locks_of(frame).len() as u16);
    let entry = frame.operands().is_empty().then(|| LoopEntry { bci: frame.bci(), monitors });
    let code = tiers::loop_is_hot(thread, method, Tier::Interpreter, entry);
    let Some(start) = code.filter(|_| !thread.is_native_stack_full() && !thread.may_be_traced()) else {
        return LoopOutcome::Continue;
    };
    // The code wants the locals and then the locks. They go on the interpreter's stack, where nothing is left to free.
    let slots = [frame.locals(), &thread.locks_of(frame)].concat();
    let place = thread.free_slots();
    if place.wrapping_add(slots.len()) > thread.slots_limit() {
        return LoopOutcome::Continue;
    }
    // SAFETY: the slots are free, and lie within the stack.
    unsafe { place.copy_from_nonoverlapping(slots.as_ptr(), slots.len()) };
    drop(slots);
    // The compiled frame takes over the locks too.
    while thread.pop_lock(frame).is_some() {}
    frame.kind = FrameKind::Replaced;
    // Thousands of threads may lag in this loop, and they share its counter. Each looks at once, until one finds no code.
    method.header.back_edge_limit.store(0, Relaxed);
    // SAFETY: the code was made for a frame like this one, and reads the slots before its first safepoint.
    let result = unsafe { enter(thread, method, start, &[place as u64]) };
    // Frames that are handed back may have an exception to handle, which hides the word.
    match take_handed_back(result.unwrap_or(HANDED_BACK_RESULT)) {
        Some((frames, resumption)) => LoopOutcome::Resume(frames, resumption),
        None => LoopOutcome::Finished(result),
    }
}

/// Whether optimized code waits for this baseline frame, which stands at a loop header.
pub fn has_outgrown_baseline(thread: &mut Mutator, frame: CompiledFrame) -> bool {
    let (method, bci) = frame.position();
    let header = &method.header;
    if header.back_edges.load(Relaxed) < header.back_edge_limit.load(Relaxed) {
        return false;
    }
    let places = || frame.entries().iter().map(|entry| entry.0);
    let monitors = places().filter(|place| matches!(place, Place::Lock { .. })).count() as u16;
    let entry = places().all(|place| !matches!(place, Place::Stack { .. })).then_some(LoopEntry { bci, monitors });
    let has_better_code = tiers::loop_is_hot(thread, method, Tier::Baseline, entry).is_some();
    if has_better_code {
        header.back_edge_limit.store(0, Relaxed);
    }
    has_better_code
}
