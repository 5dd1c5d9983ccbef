//! Control of execution by a debugger: breakpoints, steps, exceptions, and changes to frames.
//!
//! The compilers stay on. A method with a [breakpoint](breakpoints) stays interpreted. A stack that is
//! [traced](Tracing) gives up its compiled frames as control returns to them. No thread writes to another's frames:
//! it leaves a [request](requests), which the frame's own thread carries out before that frame's next instruction.

mod activation;
pub mod breakpoints;
pub mod events;
pub mod requests;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use davit_loader::{FieldRef, MethodRef};
use parking_lot::{Mutex, RwLock};

pub use self::activation::{Activation, Local, Refusal};
use crate::heap;
pub use crate::thread::tracing::{Tracing, is_debuggable};
use crate::thread::{Handle, Mutator, Value, tracing};

/// An instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub method: MethodRef,
    pub bci: u32,
}

/// Stands for one of the parties that may wait for a frame to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watcher(pub usize);

/// What has happened in the top frame.
#[derive(Clone, Copy)]
pub enum Event<'s> {
    /// The instruction is about to run.
    Step(Location),
    Breakpoint(Location),
    Entry(MethodRef),
    /// There is no result if the method ends by an exception.
    Exit(MethodRef, Option<Value<'s>>),
    WatchedExit {
        method: MethodRef,
        watcher: Watcher,
        by_exception: bool,
    },
    Throw {
        at: Location,
        exception: Handle<'s>,
        handler: Option<Location>,
    },
    Catch {
        at: Location,
        exception: Handle<'s>,
    },
    /// The field is about to be read, or to be given `new_value`.
    FieldAccess {
        at: Location,
        field: FieldRef,
        object: Option<Handle<'s>>,
        new_value: Option<Value<'s>>,
    },
}

pub trait Debugger: Sync {
    /// No exception is pending, and the debugger may run Java code.
    fn notify<'s>(&self, thread: &mut Mutator<'s>, event: Event<'s>);

    fn is_watched(&self, field: FieldRef, is_write: bool) -> bool;
}

struct State {
    debugger: &'static dyn Debugger,
    reports_exceptions: AtomicBool,
    /// Neither lock is held across a safepoint.
    breakpoints: RwLock<breakpoints::Breakpoints>,
    targets: Mutex<requests::Targets>,
}

static STATE: OnceLock<State> = OnceLock::new();

fn state() -> &'static State {
    STATE.get().expect("the VM is debuggable")
}

/// Makes the VM [debuggable](is_debuggable). It must come before any Java code runs.
pub fn start(debugger: &'static dyn Debugger) {
    STATE.get_or_init(|| {
        heap::observe(&breakpoints::Cleaner);
        let (reports_exceptions, breakpoints, targets) = Default::default();
        State { debugger, reports_exceptions, breakpoints, targets }
    });
    tracing::make_debuggable();
}
