//! Class initialization (JVMS 5.5). One lock guards every class's step from state to state.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use davit_classfile::Constant;
use davit_gc::Global;
use davit_loader::{KlassRef, State, link_class};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use super::call::{construct, invoke};
use super::exception::throw_new;
use super::loading::{Loadable, load_boot_class, loading};
use super::{exception, seams, state};
use crate::heap::Observer;
use crate::java_lang::{mirror, strings, threads};
use crate::object::known::throwable;
use crate::object::throwables;
use crate::recording;
use crate::thread::{Handle, Mutator, Result, Value, World};
use crate::tool_interface::ToolInterface;
use crate::vm::log::Topic;
use crate::vm::vm;

#[derive(Default)]
pub(super) struct Initializations {
    /// For each class that failed, the error that says why.
    failures: Mutex<FxHashMap<KlassRef, Global>>,
    /// The classes of whose linking agents are being told, each with the index of the lock owner that tells them. It is
    /// changed under the lock of `failures`.
    announced: Mutex<Vec<(KlassRef, u32)>>,
    finished: Condvar,
    nanoseconds_spent: AtomicU64,
}

impl Observer for Initializations {
    fn forget_dead_classes(&self, _: &World) {
        self.failures.lock().retain(|klass, _| !klass.is_dead());
    }
}

fn initializations() -> &'static Initializations {
    &state().initializations
}

/// How many superclasses are claimed before any is initialized, as JVMS 5.5 has it for all of them.
const DEEPEST_RECURSION: usize = 64;

/// Initializes a class, unless it is initialized or this thread is initializing it.
#[inline]
pub fn initialize(thread: &mut Mutator, class: impl Loadable<KlassRef>) -> Result<()> {
    let klass = class.load(thread)?;
    if klass.is_initialized() || klass.initializing_thread.load(Relaxed) == thread.lock_owner().index() as usize {
        return Ok(());
    }
    // Threads that wait for the class hold their carriers, and could leave none for this one.
    thread.pin();
    let result = timed(thread, |thread| thread.scope(|thread| initialize_slowly(thread, klass)));
    thread.unpin();
    result
}

/// The time that all threads have spent on initializing classes, or on waiting for that.
pub fn initialization_time() -> Duration {
    Duration::from_nanos(initializations().nanoseconds_spent.load(Relaxed))
}

/// Counts the time of a pinned thread's initialization, unless it is part of another.
fn timed<R>(thread: &mut Mutator, initialize: impl FnOnce(&mut Mutator) -> R) -> R {
    if thread.os_thread().is_initializing.replace(true) {
        return initialize(thread);
    }
    let (start, result) = (Instant::now(), initialize(thread));
    initializations().nanoseconds_spent.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    thread.os_thread().is_initializing.set(false);
    result
}

#[cold]
fn initialize_slowly(thread: &mut Mutator, klass: KlassRef) -> Result<()> {
    loading(thread, |host| link_class(host, klass))?;
    let statics = mirror::of(thread, klass)?;
    if !claim(thread, klass)? {
        return Ok(());
    }
    vm().log.write(Topic::ClassInit, format_args!("Initializing '{}'", klass.name()));
    seams().tiering.class_initializing(thread, klass);
    let prepared = set_constants(thread, klass, statics).and_then(|()| initialize_supertypes(thread, klass));
    let recorder = if klass.is_event { recording::recorder() } else { None };
    let prepared = prepared.and_then(|()| recorder.map_or(Ok(()), |it| it.event_class_initializing(thread, klass)));
    let Err(thrown) = prepared.and_then(|()| run_initializer(thread, klass)) else {
        finish(klass, State::Initialized);
        if let Some(recorder) = recorder {
            recorder.event_class_initialized(thread, klass);
        }
        return Ok(());
    };
    let exception = thread.catch(thrown);
    if remember_failure(thread, klass, exception).is_err() {
        thread.take_exception();
    }
    finish(klass, State::Erroneous);
    seams().tiering.class_failed(klass);
    if exception::is_a(thread.get(exception), throwables::ERROR) {
        return Err(thread.throw_object(thread.get(exception)));
    }
    let class = load_boot_class(thread, throwables::EXCEPTION_IN_INITIALIZER)?;
    let error = construct(thread, class, "(Ljava/lang/Throwable;)V", &[exception.into()])?;
    Err(thread.throw_object(thread.get(error)))
}

/// Marks a class as linked and tells agents. No other thread initializes it before they have set their breakpoints.
#[cold]
pub(super) fn link_and_announce(thread: &mut Mutator, klass: KlassRef, agents: &dyn ToolInterface) {
    let Initializations { failures, announced, finished, .. } = initializations();
    let lock = failures.lock();
    if !klass.set_linked() {
        return;
    }
    announced.lock().push((klass, thread.lock_owner().index()));
    drop(lock);
    agents.class_prepared(thread, klass);
    let _lock = failures.lock();
    announced.lock().retain(|&(other, _)| other != klass);
    finished.notify_all();
}

fn is_announced_by_another(klass: KlassRef, own_index: u32) -> bool {
    initializations().announced.lock().iter().any(|&(other, index)| other == klass && index != own_index)
}

/// Waits for any other thread that is initializing the class, and says whether this one is now to do so.
fn claim(thread: &mut Mutator, klass: KlassRef) -> Result<bool> {
    loop {
        let failures = initializations().failures.lock();
        match klass.state() {
            State::Initialized => return Ok(false),
            State::Erroneous => {
                let cause = failures.get(&klass).and_then(|error| thread.root_handle(error));
                drop(failures);
                let message = format!("Could not initialize class {klass}");
                return Err(throw_new(thread, throwables::NO_CLASS_DEF_FOUND, Some(&message), cause));
            }
            State::BeingInitialized => {
                drop(failures);
                let is_busy = |_: &mut _| klass.state() == State::BeingInitialized;
                thread.in_native(|| {
                    initializations().finished.wait_while(&mut initializations().failures.lock(), is_busy)
                });
            }
            State::Linked if is_announced_by_another(klass, thread.lock_owner().index()) => {
                drop(failures);
                let own_index = thread.lock_owner().index();
                let is_busy = |_: &mut _| is_announced_by_another(klass, own_index);
                thread.in_native(|| {
                    initializations().finished.wait_while(&mut initializations().failures.lock(), is_busy)
                });
            }
            State::Loaded | State::Linked => {
                klass.initializing_thread.store(thread.lock_owner().index() as usize, Relaxed);
                klass.set_state(State::BeingInitialized);
                return Ok(true);
            }
        }
    }
}

fn finish(klass: KlassRef, state: State) {
    let _lock = initializations().failures.lock();
    klass.initializing_thread.store(0, Relaxed);
    klass.set_state(state);
    initializations().finished.notify_all();
}

fn set_constants(thread: &mut Mutator, klass: KlassRef, statics: Handle) -> Result<()> {
    for field in klass.fields() {
        let value: Value = match field.constant_value() {
            Some(Constant::Integer(value)) => value.into(),
            Some(Constant::Long(value)) => value.into(),
            Some(Constant::Float(value)) => value.into(),
            Some(Constant::Double(value)) => value.into(),
            Some(Constant::String(text)) => strings::intern_symbol(thread, text)?.into(),
            _ => continue,
        };
        // SAFETY: the mirror holds the field, and the format check has matched the constant to its type.
        unsafe { thread.get(statics).write_slot(field.offset as usize, field.basic_type, value.to_slot()) };
    }
    Ok(())
}

fn initialize_supertypes(thread: &mut Mutator, klass: KlassRef) -> Result<()> {
    if klass.is_interface() {
        return Ok(());
    }
    let interfaces = klass.all_interfaces.iter().filter(|interface| interface.declares_default_methods);
    // The farthest go first, so that no hierarchy is deep enough to overflow the native stack.
    let is_far = |ancestor: &KlassRef| {
        !ancestor.is_initialized() && ancestor.initializing_thread.load(Relaxed) != thread.lock_owner().index() as usize
    };
    let far: Vec<_> = klass.ancestry().skip(DEEPEST_RECURSION).take_while(is_far).collect();
    far.iter().rev().chain(&klass.superclass).chain(interfaces).try_for_each(|&supertype| initialize(thread, supertype))
}

fn run_initializer(thread: &mut Mutator, klass: KlassRef) -> Result<()> {
    match klass.declared_method("<clinit>", "()V").filter(|method| method.access.is_static()) {
        // SAFETY: the class is linked, and the method takes no arguments.
        Some(initializer) => unsafe { invoke(thread, initializer, &[]) }.map(drop),
        None => Ok(()),
    }
}

/// Keeps a description of `exception` with its stack trace, as the cause of every later failure.
fn remember_failure(thread: &mut Mutator, klass: KlassRef, exception: Handle) -> Result<()> {
    let name = thread.thread_object().map(threads::name).unwrap_or_default();
    let summary = exception::summary(thread.get(exception));
    let class = load_boot_class(thread, throwables::EXCEPTION_IN_INITIALIZER)?;
    let error = exception::new(thread, class, Some(&format!("Exception {summary} [in thread \"{name}\"]")), None)?;
    let (error, exception) = (thread.get(error), thread.get(exception));
    // SAFETY: another exception's trace is a trace, and none is ever changed.
    unsafe { error.set_vm_reference(&throwable::BACKTRACE, exception.reference(&throwable::BACKTRACE)) };
    error.set(&throwable::DEPTH, exception.get(&throwable::DEPTH));
    initializations().failures.lock().insert(klass, Global::new(klass.roots(), Some(error.live())));
    Ok(())
}
