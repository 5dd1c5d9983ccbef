//! What the rest of the VM tells JVMTI, turned into events.

use std::ffi::{CStr, CString};
use std::sync::Once;

use davit_flags::NativeAgent;
use davit_gc::{Collection, CollectionKind, Global};
use davit_jdk::MethodId;
use davit_loader::{KlassRef, LoaderRef, MethodRef, Symbol, Transformed};
use davit_runtime::tool_interface::{self, CodeDescription, Event, Milestone, MonitorStep, ToolInterface};
use davit_runtime::{Handle, JavaStack, Mutator, Observer, Status, World, mirror, observe, vm};
use parking_lot::ReentrantMutex;

use crate::capabilities::Can;
use crate::debugging;
use crate::deferred::{self, Deferred};
use crate::environment::{self, Environment};
use crate::error::keeping_exception;
use crate::phase::Phase;
use crate::threads::{state, suspended};
use crate::{agents, class_file_hook, events, method_ids, table};

pub struct Jvmti;

/// Posts one of the events that have no arguments of their own.
fn announce(thread: &mut Mutator, event: Event) {
    use Event::*;
    assert!(matches!(
        event,
        VmInit | VmDeath | ThreadStart | ThreadEnd | VirtualThreadStart | VirtualThreadEnd | DataDumpRequest
    ));
    // SAFETY: none of these events has arguments of its own.
    unsafe { events::post(thread, event, &[]) };
}

fn enter_phase(thread: &mut Mutator, phase: Phase) {
    phase.enter();
    debugging::refresh_events(thread);
}

fn announce_start(thread: &mut Mutator, is_early: bool) {
    for environment in events::listeners(thread, Event::VmStart) {
        if environment.can(Can::GENERATE_EARLY_VMSTART) == is_early {
            // SAFETY: the event has no arguments of its own.
            unsafe { events::post_to(thread, environment, Event::VmStart, &[]) };
        }
    }
}

/// Of several threads that end the VM, one tells the agents while the others wait.
fn end(thread: &mut Mutator) {
    /// It is held while agents run, and says whether they have been told.
    static ENDING: ReentrantMutex<std::cell::Cell<bool>> = ReentrantMutex::new(std::cell::Cell::new(false));
    let was_told = thread.in_native(|| ENDING.lock());
    if !was_told.replace(true) {
        announce(thread, Event::ThreadEnd);
        deferred::flush(thread);
        announce(thread, Event::VmDeath);
        enter_phase(thread, Phase::Dead);
        agents::unload_all(thread);
    }
}

fn announce_end(thread: &mut Mutator, event: Event) {
    announce(thread, event);
    if thread.executing_thread().is_some_and(state::remove) {
        debugging::refresh_events(thread);
    }
}

/// Runs `action` with a class's mirror, unless there is no memory for that. An exception that is pending stays so.
fn with_mirror(thread: &mut Mutator, klass: KlassRef, action: impl FnOnce(&mut Mutator, Handle)) {
    keeping_exception(thread, |thread| {
        if let Ok(class) = mirror::of(thread, klass) {
            action(thread, class);
        }
    });
}

fn announce_class(thread: &mut Mutator, event: Event, klass: KlassRef) {
    assert!(matches!(event, Event::ClassLoad | Event::ClassPrepare));
    if !events::listeners(thread, event).is_empty() {
        // SAFETY: the class is the argument of both events.
        with_mirror(thread, klass, |thread, class| unsafe { events::post(thread, event, &[class.into()]) });
    }
}

/// To the agent the thread is blocked on the monitor already, or holds it already.
fn announce_contention(thread: &mut Mutator, object: Handle, is_held: bool) {
    let Some(state) = thread.executing_thread().map(state::of) else { return };
    let root = Global::new(vm().heap.roots().strong(), Some(thread.get(object).live()));
    let outer = state.contention.lock().replace((root, is_held));
    let event = if is_held { Event::MonitorContendedEntered } else { Event::MonitorContendedEnter };
    thread.set_status(if is_held { Status::Runnable } else { Status::Blocked });
    // SAFETY: the object is the argument of both events.
    unsafe { events::post(thread, event, &[object.into()]) };
    thread.set_status(Status::Runnable);
    *state.contention.lock() = outer;
}

// The flags of `ResourceExhausted`.
const OUT_OF_MEMORY_ERROR: i32 = 1;
const JAVA_HEAP: i32 = 2;
const THREADS: i32 = 4;

fn announce_exhaustion(thread: &mut Mutator, resource: i32, message: &str) {
    let message = CString::new(message).unwrap_or_default();
    let arguments = [(OUT_OF_MEMORY_ERROR | resource).into(), 0_usize.into(), (message.as_ptr() as usize).into()];
    // SAFETY: these are the event's arguments, and the text outlasts the callbacks.
    unsafe { events::post(thread, Event::ResourceExhausted, &arguments) };
}

impl ToolInterface for Jvmti {
    fn load_agents(&self, thread: &mut Mutator) -> Result<(), String> {
        agents::load_all(thread)?;
        debugging::start_if_needed();
        enter_phase(thread, Phase::Primordial);
        Ok(())
    }

    fn attach_agent(&self, thread: &mut Mutator, agent: &NativeAgent) -> Result<i32, String> {
        agents::attach(thread, agent)
    }

    fn new_environment(&self, version: i32) -> Option<usize> {
        static OBSERVING: Once = Once::new();
        let environment = Environment::create(version, table::start)?;
        OBSERVING.call_once(|| observe(&Jvmti));
        events::note_environment();
        Some(environment.address())
    }

    fn find_symbol(&self, name: &CStr) -> Option<usize> {
        agents::find_symbol(name)
    }

    fn reach(&self, thread: &mut Mutator, milestone: Milestone) {
        match milestone {
            Milestone::CoreLoaded => {
                enter_phase(thread, Phase::EarlyStart);
                announce_start(thread, true);
            }
            Milestone::ModulesReady => {
                enter_phase(thread, Phase::Start);
                announce_start(thread, false);
            }
            Milestone::Booted => {
                debugging::prepare_common_exceptions(thread);
                enter_phase(thread, Phase::Live);
            }
            Milestone::Ready => {
                announce(thread, Event::VmInit);
                announce(thread, Event::ThreadStart);
            }
            Milestone::Ending => end(thread),
        }
    }

    fn thread_started(&self, thread: &mut Mutator) {
        announce(thread, Event::ThreadStart);
    }

    fn thread_ending(&self, thread: &mut Mutator) {
        announce_end(thread, Event::ThreadEnd);
    }

    fn threads_exhausted(&self, thread: &mut Mutator, message: &str) {
        announce_exhaustion(thread, THREADS, message);
    }

    fn virtual_thread_started(&self, thread: &mut Mutator) {
        announce(thread, Event::VirtualThreadStart);
    }

    fn virtual_thread_ending(&self, thread: &mut Mutator) {
        announce_end(thread, Event::VirtualThreadEnd);
        thread.executing_thread().into_iter().for_each(suspended::remove);
    }

    fn mounting(&self, _carrier: &Mutator, fiber: &JavaStack) {
        suspended::mounting(fiber);
    }

    fn class_file_loading(
        &self,
        thread: &mut Mutator,
        loader: LoaderRef,
        name: Option<Symbol>,
        domain: Option<Handle>,
        bytes: &[u8],
    ) -> Option<Transformed> {
        class_file_hook::transform_loaded(thread, loader, name, domain, bytes)
    }

    fn native_method_prefixes(&self) -> Vec<Vec<u8>> {
        environment::all().iter().flat_map(|environment| environment.native_prefixes.lock().clone()).collect()
    }

    fn class_loaded(&self, thread: &mut Mutator, klass: KlassRef) {
        announce_class(thread, Event::ClassLoad, klass);
    }

    fn class_prepared(&self, thread: &mut Mutator, klass: KlassRef) {
        announce_class(thread, Event::ClassPrepare, klass);
    }

    fn binding_native(&self, thread: &mut Mutator, method: MethodRef, mut address: usize) -> usize {
        for environment in events::listeners(thread, Event::NativeMethodBind) {
            let arguments = [method.into(), address.into(), (&raw mut address as usize).into()];
            // SAFETY: these are the event's arguments, and the variable outlasts the callback.
            unsafe { events::post_to(thread, environment, Event::NativeMethodBind, &arguments) };
        }
        address
    }

    fn monitor_step(&self, thread: &mut Mutator, object: Handle, step: MonitorStep) {
        let detail = match step {
            MonitorStep::Contending => return announce_contention(thread, object, false),
            MonitorStep::Entered => return announce_contention(thread, object, true),
            MonitorStep::Waiting { timeout } => (timeout.unwrap_or_default().as_millis() as i64).into(),
            MonitorStep::Waited { has_timed_out } => has_timed_out.into(),
        };
        // SAFETY: each of the two events has the object and that detail.
        unsafe { events::post(thread, step.event(), &[object.into(), detail]) };
    }

    fn allocated(&self, thread: &mut Mutator, object: Handle, event: Event) {
        assert!(matches!(event, Event::SampledObjectAlloc | Event::VmObjectAlloc));
        let (klass, size) = (thread.get(object).klass(), thread.get(object).size());
        // The compilers' threads allocate too, and an agent expects a Java thread.
        if thread.executing_thread().is_some() {
            // SAFETY: both events have these arguments.
            with_mirror(thread, klass, |thread, class| unsafe {
                events::post(thread, event, &[object.into(), class.into(), size.into()]);
            });
        }
    }

    fn collecting(&self, caller: &Mutator, is_over: bool) {
        let event = if is_over { Event::GarbageCollectionFinish } else { Event::GarbageCollectionStart };
        for environment in events::listeners(caller, event) {
            if let Some(callback) = environment.callback(event) {
                // SAFETY: the environment is the only argument of both events.
                unsafe { events::call(callback, event, &[environment.address()]) };
            }
        }
    }

    fn code_installed(&self, caller: &Mutator, code: CodeDescription) {
        let anchors = deferred::anchors_of(caller, &code);
        deferred::push(Deferred::CodeInstalled(code, anchors));
    }

    fn code_freed(&self, method: MethodRef, address: usize) {
        deferred::push(Deferred::CodeFreed { method_id: MethodId::of(method.identity()).bits(), address });
    }

    fn dump_requested(&self, thread: &mut Mutator) {
        announce(thread, Event::DataDumpRequest);
    }
}

impl Observer for Jvmti {
    fn classes_unloading(&self, _: &World, dead: &[KlassRef]) {
        method_ids::note_unloading(dead);
        debugging::points::forget_classes(dead);
        for &klass in dead {
            if tool_interface::wants(Event::ClassUnload) && !klass.is_array() {
                deferred::push(Deferred::ClassUnloaded(CString::new(klass.name().0).unwrap_or_default()));
            }
        }
    }

    fn collected(&self, _: &Mutator, _: &World, collection: &Collection) {
        if collection.kind != CollectionKind::Young {
            state::remove_collected();
        }
        if tool_interface::wants(Event::ObjectFree) {
            deferred::push(Deferred::Collected);
        }
    }

    fn out_of_memory(&self, thread: &mut Mutator, message: &str) {
        if tool_interface::wants(Event::ResourceExhausted) {
            announce_exhaustion(thread, if message == "Java heap space" { JAVA_HEAP } else { 0 }, message);
        }
    }
}
