//! Taking a thread's stack trace for an event.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use davit_loader::MethodRef;
use davit_runtime::JavaStack;
use parking_lot::RwLock;

/// The most frames that a trace has.
pub static DEPTH: AtomicUsize = AtomicUsize::new(64);

/// Each one's id is its position. One that is no longer used is empty.
static FILTERS: RwLock<Vec<Vec<Omission>>> = RwLock::new(Vec::new());

/// Its methods are valid until the next safepoint.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct StackTrace {
    /// Innermost first.
    pub frames: Vec<Frame>,
    pub is_truncated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    pub method: MethodRef,
    pub bci: u32,
    pub is_interpreted: bool,
}

/// The frames that an event's `@StackFilter` leaves out: those of a class, or of its methods with one name.
pub struct Omission {
    /// In internal form.
    pub class: String,
    pub method: Option<String>,
}

impl Omission {
    fn covers(&self, method: MethodRef) -> bool {
        method.holder.name() == self.class.as_str() && self.method.as_deref().is_none_or(|name| method.name() == name)
    }
}

pub fn add_filter(omissions: Vec<Omission>) -> usize {
    let mut filters = FILTERS.write();
    filters.push(omissions);
    filters.len() - 1
}

pub fn remove_filter(id: usize) {
    FILTERS.write().get_mut(id).map(std::mem::take);
}

impl StackTrace {
    pub fn of(stack: &JavaStack) -> Self {
        Self::without(stack, 0, &[])
    }

    /// Leaves out the `skipped` innermost frames, and those that the filter with this id covers.
    pub fn filtered(stack: &JavaStack, skipped: usize, filter: Option<usize>) -> Self {
        match filter {
            Some(id) => Self::without(stack, skipped, FILTERS.read().get(id).map_or(&[], Vec::as_slice)),
            None => Self::without(stack, skipped, &[]),
        }
    }

    fn without(stack: &JavaStack, mut skipped: usize, omissions: &[Omission]) -> Self {
        let depth = DEPTH.load(Relaxed);
        let mut trace = Self { frames: Vec::with_capacity(depth.min(64)), is_truncated: false };
        stack.walk_frames(|frame| {
            if skipped > 0 {
                skipped -= 1;
            } else if trace.frames.len() == depth {
                trace.is_truncated = true;
                return ControlFlow::Break(());
            } else if !omissions.iter().any(|omission| omission.covers(frame.method)) {
                trace.frames.push(Frame { method: frame.method, bci: frame.bci, is_interpreted: !frame.is_compiled });
            }
            ControlFlow::Continue(())
        });
        trace
    }
}

impl Frame {
    /// As the JDK's tools spell it.
    pub fn kind(self) -> &'static str {
        match self.is_interpreted {
            _ if self.method.access.is_native() => "Native",
            true => "Interpreted",
            false => "JIT compiled",
        }
    }
}
