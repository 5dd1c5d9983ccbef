//! Control of execution: the events and functions that rest on [`davit_runtime::debugging`].
//!
//! It uses the modules before `events`, and that one.

pub mod frames;
pub mod locals;
mod notification;
pub mod points;

use davit_runtime::debugging::{self, Refusal, Tracing, Watcher, requests};
use davit_runtime::tool_interface::Event;
use davit_runtime::{Mutator, initialize, load_boot_class, throwables};
use parking_lot::Mutex;

use crate::capabilities::{self, Can};
use crate::environment::{self, Environment};
use crate::error::Error;
use crate::phase::Phase;
use crate::threads::state;

/// The capabilities for which compiled code must be debuggable.
pub const CAPABILITIES: Can = Can::ACCESS_LOCAL_VARIABLES
    .union(Can::FORCE_EARLY_RETURN)
    .union(Can::GENERATE_BREAKPOINT_EVENTS)
    .union(Can::GENERATE_EXCEPTION_EVENTS)
    .union(Can::GENERATE_FIELD_ACCESS_EVENTS)
    .union(Can::GENERATE_FIELD_MODIFICATION_EVENTS)
    .union(Can::GENERATE_FRAME_POP_EVENTS)
    .union(Can::GENERATE_METHOD_ENTRY_EVENTS)
    .union(Can::GENERATE_METHOD_EXIT_EVENTS)
    .union(Can::GENERATE_SINGLE_STEP_EVENTS)
    .union(Can::POP_FRAME);

/// The events for which a thread has to be traced.
const TRACED: [(Event, Tracing); 6] = [
    (Event::SingleStep, Tracing::STEPS),
    (Event::MethodEntry, Tracing::METHOD_ENTRIES),
    (Event::MethodExit, Tracing::METHOD_EXITS),
    (Event::FieldAccess, Tracing::FIELD_READS),
    (Event::FieldModification, Tracing::FIELD_WRITES),
    (Event::ExceptionCatch, Tracing::CATCHES),
];

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NoSuchFrame => Self::NoMoreFrames,
            Refusal::OpaqueFrame => Self::OpaqueFrame,
            Refusal::InvalidSlot => Self::InvalidSlot,
            Refusal::TypeMismatch => Self::TypeMismatch,
            Refusal::InvalidLocation => Self::InvalidLocation,
            Refusal::Duplicate => Self::Duplicate,
            Refusal::NotFound => Self::NotFound,
        }
    }
}

fn watcher_for(environment: &Environment) -> Watcher {
    Watcher(environment.address())
}

/// Makes the VM debuggable if an agent has taken a capability that needs it. The OnLoad phase has just ended.
pub fn start_if_needed() {
    if capabilities::taken_on_load().intersects(CAPABILITIES) {
        debugging::start(&notification::Agents);
    }
}

/// A debugger can name only classes that have been prepared, and on HotSpot these are from the start.
pub fn prepare_common_exceptions(thread: &mut Mutator) {
    use throwables::*;
    if !debugging::is_debuggable() {
        return;
    }
    for name in
        [ARITHMETIC, ARRAY_STORE, CLASS_CAST, ILLEGAL_ARGUMENT, ILLEGAL_MONITOR_STATE, NULL_POINTER, STACK_OVERFLOW]
    {
        if load_boot_class(thread, name).and_then(|class| initialize(thread, class)).is_err() {
            thread.take_exception();
        }
    }
}

fn tracing_for(is_enabled: impl Fn(&Environment, Event) -> bool) -> Tracing {
    let mut tracing = Tracing::empty();
    for environment in environment::all() {
        for (event, flag) in TRACED {
            if is_enabled(environment, event) && environment.callback(event).is_some() {
                tracing |= flag;
            }
        }
    }
    tracing
}

/// Has the VM report the events that are wanted now. This follows each change of callbacks, modes, capabilities or phase.
pub fn refresh_events(thread: &mut Mutator) {
    /// Whether any thread was traced after the last change, so that no world is stopped for a change of other events.
    static WAS_TRACING: Mutex<bool> = Mutex::new(false);
    crate::events::recompute();
    if !debugging::is_debuggable() {
        return;
    }
    debugging::events::set_reports_exceptions(davit_runtime::tool_interface::wants(Event::Exception));
    let is_tracing = || {
        let is_enabled =
            |it: &Environment, event| it.is_enabled_globally(event) || it.is_enabled_for_some_threads(event);
        Phase::current() == Phase::Live && !tracing_for(is_enabled).is_empty()
    };
    if !is_tracing() && !*WAS_TRACING.lock() {
        return;
    }
    thread.stop_the_world(|_, world| {
        let (is_on, mut own_events) = (is_tracing(), Vec::new());
        *WAS_TRACING.lock() = is_on;
        if !is_on {
            return requests::trace(world, Tracing::empty(), &[]);
        }
        for (java_thread, state) in state::all(world) {
            let events = tracing_for(|environment, event| state.is_enabled(environment, event));
            if !events.is_empty() {
                own_events.push((java_thread, events));
            }
        }
        requests::trace(world, tracing_for(Environment::is_enabled_globally), &own_events);
    });
}

/// Takes back the breakpoints and watches of an environment that is being disposed of.
pub fn forget(thread: &mut Mutator, environment: &Environment) {
    if debugging::is_debuggable() {
        points::clear_all(thread, environment);
        requests::stop_watching(thread, None, watcher_for(environment));
    }
}
