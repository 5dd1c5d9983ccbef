//! `java.lang.Thread`.

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_loader::MethodRef;
use davit_runtime::release::{RESERVED_THREAD_IDS, VIRTUAL_THREADS};
use davit_runtime::threads::thread_of;
use davit_runtime::{
    Frames, Handle, Loadable, Mutator, Obj, Result, World, array_of, blocking, construction, continuation, implicit,
    known, monitor, registry, slow_paths, strings, throw, throwables,
};

use super::{nothing, throwable};
use crate::threads;

natives! {
    "java/lang/Thread" {
        "registerNatives()V" => nothing,
        "currentThread()Ljava/lang/Thread;" =>
            |thread: &mut Mutator<'s>| thread.current_thread().map(|object| thread.handle(object)),
        "yield()V" => |thread: &mut Mutator| thread.in_native(std::thread::yield_now),
        "yield0()V" => |thread: &mut Mutator| thread.in_native(std::thread::yield_now),
        "sleep(J)V" => sleep,
        "sleep0(J)V" => sleep_nanoseconds,
        "sleepNanos0(J)V" => sleep_nanoseconds,
        "getNextThreadIdOffset()J" => next_id_address,
        "getStackTrace0()Ljava/lang/Object;" => stack_trace,
        "start0()V" => |thread: &mut Mutator, this| threads::start(thread, this, threads::run_method),
        "holdsLock(Ljava/lang/Object;)Z" => |thread: &mut Mutator, lock| monitor::holds_lock(thread, thread.get(lock)),
        "dumpThreads([Ljava/lang/Thread;)[[Ljava/lang/StackTraceElement;" => dump_threads,
        "getThreads()[Ljava/lang/Thread;" => all_threads,
        // As on HotSpot, priorities do not reach the scheduler.
        "setPriority0(I)V" => nothing,
        "stop0(Ljava/lang/Object;)V" => stop,
        "suspend0()V" => suspend,
        "resume0()V" => resume,
        "interrupt0()V" => interrupt,
        "clearInterruptEvent()V" => nothing,
        "setNativeName(Ljava/lang/String;)V" => set_native_name,
    }
}

pub(super) fn timeout(thread: &mut Mutator, milliseconds: i64) -> Result<Duration> {
    let duration = u64::try_from(milliseconds).map(Duration::from_millis);
    duration.map_err(|_| throw(thread, throwables::ILLEGAL_ARGUMENT, "timeout value is negative"))
}

fn sleep(thread: &mut Mutator, milliseconds: i64) -> Result<()> {
    let duration = timeout(thread, milliseconds)?;
    sleep_for(thread, duration)
}

fn sleep_for(thread: &mut Mutator, duration: Duration) -> Result<()> {
    blocking::sleep(thread, duration).map_err(|error| implicit::synchronization(thread, error))
}

fn sleep_nanoseconds(thread: &mut Mutator, nanoseconds: i64) -> Result<()> {
    let duration = u64::try_from(nanoseconds).map(Duration::from_nanos);
    let message = "nanosecond timeout value out of range";
    duration
        .map_err(|_| throw(thread, throwables::ILLEGAL_ARGUMENT, message))
        .and_then(|duration| sleep_for(thread, duration))
}

/// Where the JDK counts thread identifiers, from the one after the main thread's.
fn next_id_address(_: &mut Mutator) -> i64 {
    static NEXT_ID: LazyLock<AtomicI64> =
        LazyLock::new(|| AtomicI64::new(if RESERVED_THREAD_IDS.holds() { 4 } else { 2 }));
    NEXT_ID.as_ptr() as i64
}

fn interrupt(thread: &mut Mutator, this: Handle) {
    if let Some(target) = thread_of(thread.get(this)) {
        target.wake_for_interrupt();
    }
}

fn stop(thread: &mut Mutator, this: Handle, exception: Handle) -> Result<()> {
    davit_runtime::exception::require_throwable(thread, exception)?;
    let was_alive = thread.handshake(
        |thread| thread_of(thread.get(this)),
        |thread, target| {
            target.stack().throw_asynchronously(thread.get(exception));
            if *target != *thread.shared() {
                thread.get(this).set(&known::thread::INTERRUPTED, true);
                target.wake_for_interrupt();
            }
        },
    );
    if was_alive.is_none() {
        thread.get(this).set(&threads::STILLBORN, true);
    }
    slow_paths::poll(thread)
}

fn suspend(thread: &mut Mutator, this: Handle) -> Result<()> {
    thread.handshake(|thread| thread_of(thread.get(this)), |_, target| target.stack().suspend());
    slow_paths::poll(thread)
}

fn resume(thread: &mut Mutator, this: Handle) {
    if let Some(target) = thread_of(thread.get(this)) {
        target.resume();
    }
}

fn set_native_name(thread: &mut Mutator, this: Handle, name: Handle) {
    if thread.thread_object() == Some(thread.get(this)) {
        davit_platform::stack::name_current_thread(&strings::to_text(thread.get(name)));
    }
}

pub(super) fn all_threads<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let objects = registry::with_threads(thread, |thread, all| {
        let objects = all.iter().filter(|other| !other.is_agent.load(Relaxed)).filter_map(|other| other.object(thread));
        objects.filter(|&object| thread_of(object).is_some()).map(|object| thread.handle(object)).collect::<Vec<_>>()
    });
    construction::new_array_holding(thread, known::thread::CLASS.get(), &objects)
}

/// The frames that a stack trace of a stopped thread shows. Handles keep their classes loaded.
pub(super) fn trace_of(thread: &Mutator, target: Frames) -> Vec<(MethodRef, u32)> {
    let mut frames = Vec::new();
    target.walk_frames(|frame| {
        if !VIRTUAL_THREADS.holds() || !frame.method.is_hidden() {
            thread.keep_method(frame.method);
            frames.push((frame.method, frame.bci));
        }
        ControlFlow::Continue(())
    });
    frames
}

/// The stack of a `java.lang.Thread`, platform or virtual, that is alive.
pub(super) fn frames_of<'w>(world: &'w World, object: Obj<'w>) -> Option<Frames<'w>> {
    match thread_of(object) {
        Some(thread) => Some(world.thread(thread).stack().into()),
        None => continuation::frames_of_virtual_thread(world, object),
    }
}

fn stack_trace<'s>(thread: &mut Mutator<'s>, this: Handle) -> Result<Option<Handle<'s>>> {
    let frames = thread.stop_the_world_to("ThreadDump", |thread, world| {
        frames_of(world, thread.get(this)).map(|frames| trace_of(thread, frames))
    });
    frames.map(|frames| throwable::new_elements(thread, &frames)).transpose()
}

/// The stack trace of each thread, or null for one that is not alive.
fn dump_threads<'s>(thread: &mut Mutator<'s>, objects: Handle) -> Result<Handle<'s>> {
    let count = thread.get(objects).length();
    if (0..count).any(|index| thread.get(objects).element(index).is_none()) {
        return Err(implicit::null_pointer(thread));
    }
    let traces: Vec<_> = thread.stop_the_world_to("ThreadDump", |thread, world| {
        let trace_of = |target| trace_of(thread, world.thread(target).stack().into());
        (0..count).map(|index| thread.get(objects).element(index).and_then(thread_of).map(trace_of)).collect()
    });
    let trace_class = throwable::ELEMENT.load(thread).and_then(|element| array_of(thread, element))?;
    construction::new_sparse_array_from(thread, trace_class, traces, |thread, frames| {
        frames.map(|frames| throwable::new_elements(thread, &frames)).transpose()
    })
}
