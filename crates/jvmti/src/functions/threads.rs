//! Listing threads and asking after them, signalling them, agents' own threads, and thread-local storage.

use std::ffi::c_char;

use davit_jdk::{Env, Ref, start_agent_thread};
use davit_runtime::known::thread::{CLASS, INTERRUPTED, NAME};
use davit_runtime::known::{self, KnownClass, KnownField, KnownMethod};
use davit_runtime::thread_fields::{DAEMON, GROUP, PRIORITY};
use davit_runtime::threads::thread_of;
use davit_runtime::{Frames, Handle, Mutator, Obj, Reference, Status, call_virtual, mirror, registry, strings};

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::memory;
use crate::parameters::Out;
use crate::threads::{Target, is_virtual, state, status, suspended};

static CONTEXT_LOADER: KnownField<Reference> = CLASS.field("contextClassLoader");
static INTERRUPT: KnownMethod = CLASS.method("interrupt", "()V");
static CONSTANTS: KnownClass = KnownClass::new("java/lang/Thread$Constants");
const NORMAL_PRIORITY: i32 = 5;

/// The platform threads that are alive, oldest first.
pub fn live_threads<'s>(thread: &mut Mutator<'s>) -> Vec<Handle<'s>> {
    registry::with_threads(thread, |thread, all| {
        let objects = all.iter().filter_map(|other| other.object(thread));
        objects.filter(|&object| thread_of(object).is_some()).map(|object| thread.handle(object)).collect()
    })
}

pub fn all<'s>(thread: &mut Mutator<'s>, _: &Environment, count: Out<i32>, result: Out<'s, *mut Ref>) -> Result {
    result.set_objects(count, &live_threads(thread))
}

pub fn current<'s>(thread: &mut Mutator<'s>, _: &Environment, result: Out<'s, Ref>) -> Result {
    result.set_object(thread.executing_thread().map(|object| thread.handle(object)))
}

pub fn state<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Target<'s>, result: Out<i32>) -> Result {
    let of_live = target.with_frames(thread, |thread, frames| Ok(status::of(thread, thread.get(target.0), frames)));
    result.set(of_live.unwrap_or_else(|_| status::recorded(thread.get(target.0))))
}

/// A `jvmtiThreadInfo`.
#[repr(C)]
pub struct Info {
    name: *mut c_char,
    priority: i32,
    is_daemon: bool,
    group: Ref,
    context_loader: Ref,
}

pub fn info<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Target<'s>, result: Out<'s, Info>) -> Result {
    let virtual_group = match CONSTANTS.loaded().filter(|_| target.is_virtual(thread)) {
        Some(constants) => mirror::get_static(thread, constants, "VTHREAD_GROUP")?.reference(),
        None => None,
    };
    let (object, handle) = (thread.get(target.0), |object: Obj| thread.handle(object));
    let name = memory::c_string(object.reference(&NAME).map(strings::to_symbol).unwrap_or_default())?;
    let (priority, is_daemon) =
        if is_virtual(object) { (NORMAL_PRIORITY, true) } else { (PRIORITY.get(object), DAEMON.get(object)) };
    let group = virtual_group.or_else(|| GROUP.reference(object).map(handle));
    let has_ended = status::recorded(object) == Status::Terminated as i32;
    result.set(Info { name, priority, is_daemon, group: Ref::NULL, context_loader: Ref::NULL })?;
    // SAFETY: both are fields of the result.
    unsafe {
        result.refer(&raw mut (*result.place()).group, group.filter(|_| !has_ended));
        result.refer(&raw mut (*result.place()).context_loader, object.reference(&CONTEXT_LOADER).map(handle));
    }
    Ok(())
}

fn interrupt_platform_thread(object: Obj<'_>) {
    if let Some(target) = thread_of(object) {
        object.set(&INTERRUPTED, true);
        target.wake_for_interrupt();
    }
}

pub fn interrupt<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Option<Handle<'s>>) -> Result {
    let target = Target::of(thread, target)?;
    target.require_alive(thread)?;
    if target.is_virtual(thread) {
        call_virtual(thread, &INTERRUPT, &[target.0.into()]).map_err(|_| Error::Internal)?;
    }
    interrupt_platform_thread(thread.get(target.0));
    Ok(())
}

pub fn stop<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Option<Handle<'s>>,
    exception: Handle<'s>,
) -> Result {
    let target = Target::of(thread, target)?;
    require(known::throwable::CLASS.is_instance(thread.get(exception)), Error::InvalidObject)?;
    target.with_frames(thread, |thread, frames| {
        let (object, is_current) = (thread.get(target.0), target.is_current(thread));
        require(!is_virtual(object) || is_current || suspended::contains(object), Error::ThreadNotSuspended)?;
        let stack = frames.and_then(Frames::stack).filter(|stack| stack.is_mounted()).ok_or(Error::OpaqueFrame)?;
        stack.throw_asynchronously(thread.get(exception));
        if !is_current {
            interrupt_platform_thread(object);
        }
        Ok(())
    })
}

pub fn run_agent<'s>(
    thread: &mut Mutator<'s>,
    environment: &'static Environment,
    target: Option<Handle<'s>>,
    function: usize,
    argument: usize,
    priority: i32,
) -> Result {
    let target = Target::of(thread, target)?;
    require(!target.is_virtual(thread), Error::UnsupportedOperation)?;
    require(function != 0, Error::NullPointer)?;
    require(status::recorded(thread.get(target.0)) == Status::New as i32, Error::InvalidThread)?;
    require((1..=10).contains(&priority), Error::InvalidPriority)?;
    PRIORITY.set(thread.get(target.0), priority);
    // SAFETY: C code passes a `jvmtiStartFunction`.
    let function = unsafe { std::mem::transmute::<usize, extern "C" fn(usize, Env, usize)>(function) };
    let body = move |thread: &mut Mutator| {
        // SAFETY: only the agent enters the VM through the environment, and `call_out` makes the thread safe for that.
        let jni = unsafe { Env::of(thread.os_thread()) };
        let run = || {
            function(environment.address(), jni, argument);
            Ref::NULL
        };
        jni.call_out(thread, run).map(drop)
    };
    Ok(start_agent_thread(thread, target.0, body)?)
}

/// The live thread whose storage is meant. The calling one may have no object yet.
fn storage_owner<'t, 's>(thread: &'t Mutator<'s>, target: Option<Handle<'s>>) -> Result<Option<Obj<'t>>> {
    if target.is_none() || thread.get_nullable(target) == thread.executing_thread() {
        return Ok(thread.executing_thread());
    }
    Target::of(thread, target)?.require_alive(thread).map(|()| thread.get_nullable(target))
}

pub fn local_storage<'s>(
    thread: &mut Mutator<'s>,
    environment: &Environment,
    target: Option<Handle<'s>>,
    result: Out<usize>,
) -> Result {
    let state = state::existing(storage_owner(thread, target)?);
    result.set(state.map_or(0, |state| state.settings(environment).local_storage))
}

pub fn set_local_storage<'s>(
    thread: &mut Mutator<'s>,
    environment: &'static Environment,
    target: Option<Handle<'s>>,
    data: usize,
) -> Result {
    state::of(storage_owner(thread, target)?).update(environment, |settings| settings.local_storage = data);
    Ok(())
}
