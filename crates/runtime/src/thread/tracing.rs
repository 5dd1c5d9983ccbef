//! What a stack has to do for a debugger.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::RootCell;

use super::JavaStack;

bitflags::bitflags! {
    /// Why a stack's frames are *traced*: interpreted one instruction at a time.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Tracing: u16 {
        const STEPS = 1;
        const METHOD_ENTRIES = 1 << 1;
        const METHOD_EXITS = 1 << 2;
        const FIELD_READS = 1 << 3;
        const FIELD_WRITES = 1 << 4;
        const CATCHES = 1 << 5;
        /// The debugger wants to know when one of the frames ends.
        const WATCHED_FRAMES = 1 << 6;
        /// One of the frames has to change before it goes on.
        const CHANGED_FRAMES = 1 << 7;
        /// The other flags are out of date.
        const STALE = 1 << 8;
    }
}

impl Tracing {
    /// The events that any frame can cause, so that new frames are traced too.
    pub const EVENTS: Self = Self::WATCHED_FRAMES.union(Self::CHANGED_FRAMES).union(Self::STALE).complement();
}

static IS_DEBUGGABLE: AtomicBool = AtomicBool::new(false);

/// Whether compiled code keeps every local, and can be left for the interpreter wherever it stops.
#[inline]
pub fn is_debuggable() -> bool {
    IS_DEBUGGABLE.load(Relaxed)
}

pub(crate) fn make_debuggable() {
    IS_DEBUGGABLE.store(true, Relaxed);
}

#[derive(Default)]
pub(crate) struct DebugState {
    pub tracing: Cell<Tracing>,
    /// Whether the VM is linking an instruction, which takes steps that are not the program's.
    pub hides_steps: Cell<bool>,
    /// The exception on its way to a handler, once the debugger has been told of it.
    pub reported_exception: RootCell,
}

impl DebugState {
    /// For a stack that gets a new thread, which a debugger may be tracing already.
    #[inline]
    pub(super) fn reset(&self) {
        if is_debuggable() {
            self.tracing.set(Tracing::STALE);
        }
    }
}

impl JavaStack {
    /// Whether it may be traced. This is all that a stack pays when it is not.
    #[inline(always)]
    pub fn may_be_traced(&self) -> bool {
        !self.debug.tracing.get().is_empty()
    }
}
