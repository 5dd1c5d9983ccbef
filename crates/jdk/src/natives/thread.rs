//! `java.lang.Thread`.

use std::ops::ControlFlow;
use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use davit_loader::MethodRef;
use davit_runtime::continuation::virtual_thread;
use davit_runtime::release::{RESERVED_THREAD_IDS, VIRTUAL_THREADS};
use davit_runtime::{
    Handle, Result, Thread, allocation, array_of, implicit, known, mirror, monitor, registry, strings, throwables,
};

use super::{nothing, throwable};
use crate::threads::{self, thread_of};

natives! {
    "java/lang/Thread" {
        "registerNatives()V" => nothing,
        "currentThread()Ljava/lang/Thread;" => |thread: &mut Thread| Handle::from_cell(&thread.current_thread),
        "yield()V" => |thread: &mut Thread| thread.in_native(std::thread::yield_now),
        "yield0()V" => |thread: &mut Thread| thread.in_native(std::thread::yield_now),
        "sleep(J)V" => sleep,
        "sleep0(J)V" => sleep_nanoseconds,
        "sleepNanos0(J)V" => sleep_nanoseconds,
        "getNextThreadIdOffset()J" => next_id_address,
        "getStackTrace0()Ljava/lang/Object;" => stack_trace,
        "start0()V" => |thread: &mut Thread, this| threads::start(thread, this, threads::run_method),
        "holdsLock(Ljava/lang/Object;)Z" => |thread: &mut Thread, lock| monitor::holds_lock(thread, thread.get(lock)),
        "dumpThreads([Ljava/lang/Thread;)[[Ljava/lang/StackTraceElement;" => dump_threads,
        "getThreads()[Ljava/lang/Thread;" => all_threads,
        // As on HotSpot, priorities do not reach the scheduler.
        "setPriority0(I)V" => nothing,
        "stop0(Ljava/lang/Object;)V" => stop,
        "suspend0()V" => suspend,
        "resume0()V" => |thread: &mut Thread, this| thread_of(thread.get(this)).map_or((), Thread::resume),
        "interrupt0()V" => interrupt,
        "clearInterruptEvent()V" => nothing,
        "setNativeName(Ljava/lang/String;)V" => set_native_name,
    }
}

pub(super) fn timeout(thread: &mut Thread, milliseconds: i64) -> Result<Duration> {
    let duration = u64::try_from(milliseconds).map(Duration::from_millis);
    duration.map_err(|_| thread.throw(throwables::ILLEGAL_ARGUMENT, "timeout value is negative"))
}

fn sleep(thread: &mut Thread, milliseconds: i64) -> Result<()> {
    let duration = timeout(thread, milliseconds)?;
    thread.sleep(duration)
}

fn sleep_nanoseconds(thread: &mut Thread, nanoseconds: i64) -> Result<()> {
    let duration = u64::try_from(nanoseconds).map(Duration::from_nanos);
    let message = "nanosecond timeout value out of range";
    duration
        .map_err(|_| thread.throw(throwables::ILLEGAL_ARGUMENT, message))
        .and_then(|duration| thread.sleep(duration))
}

/// Where the JDK counts thread identifiers, from the one after the main thread's.
fn next_id_address(_: &mut Thread) -> i64 {
    static NEXT_ID: LazyLock<AtomicI64> =
        LazyLock::new(|| AtomicI64::new(if RESERVED_THREAD_IDS.holds() { 4 } else { 2 }));
    NEXT_ID.as_ptr() as i64
}

fn interrupt(thread: &mut Thread, this: Handle) {
    if let Some(target) = thread_of(thread.get(this)) {
        target.wake_for_interrupt();
    }
}

fn stop(thread: &mut Thread, this: Handle, exception: Handle) -> Result<()> {
    let was_alive = thread.handshake(
        |thread| thread_of(thread.get(this)),
        |thread, target| {
            target.throw_asynchronously(thread.get(exception));
            if target.index() != thread.index() {
                thread.get(this).set(&known::thread::INTERRUPTED, true);
                target.wake_for_interrupt();
            }
        },
    );
    if was_alive.is_none() {
        thread.get(this).set(&threads::STILLBORN, true);
    }
    thread.poll()
}

fn suspend(thread: &mut Thread, this: Handle) -> Result<()> {
    thread.handshake(|thread| thread_of(thread.get(this)), |_, target| target.suspend());
    thread.poll()
}

fn set_native_name(thread: &mut Thread, this: Handle, name: Handle) {
    if thread.load(&thread.thread_object) == Some(thread.get(this)) {
        davit_platform::stack::name_current_thread(&strings::to_text(thread.get(name)));
    }
}

pub(super) fn all_threads(thread: &mut Thread) -> Result<Handle> {
    let objects = registry::with_threads(thread, |thread, all| {
        let objects = all.iter().filter_map(|other| thread.load(&other.thread_object));
        objects.filter(|&object| thread_of(object).is_some()).map(|object| thread.handle(object)).collect::<Vec<_>>()
    });
    allocation::new_array_from(thread, known::thread::CLASS.get(), objects, |_, object| Ok(object))
}

/// The frames that a stack trace of a stopped thread shows. Handles keep their classes loaded.
pub(crate) fn trace_of(thread: &Thread, target: &Thread) -> Vec<(MethodRef, u32)> {
    let mut frames = Vec::new();
    target.walk_frames(|frame| {
        if !VIRTUAL_THREADS.holds() || !frame.method.is_hidden() {
            mirror::existing(thread, frame.method.holder).map(|class| thread.handle(class));
            frames.push((frame.method, frame.bci));
        }
        ControlFlow::Continue(())
    });
    frames
}

fn stack_trace(thread: &mut Thread, this: Handle) -> Result<Option<Handle>> {
    let frames = thread.stop_the_world(|thread, _| {
        let object = thread.get(this);
        thread_of(object).or_else(|| virtual_thread::fiber_of(object)).map(|target| trace_of(thread, target))
    });
    frames.map(|frames| throwable::new_elements(thread, &frames)).transpose()
}

/// The stack trace of each thread, or null for one that is not alive.
fn dump_threads(thread: &mut Thread, objects: Handle) -> Result<Handle> {
    let count = thread.get(objects).length();
    if (0..count).any(|index| thread.get(objects).element(index).is_none()) {
        return Err(implicit::null_pointer(thread));
    }
    let traces: Vec<_> = thread.stop_the_world(|thread, _| {
        let trace_of = |target| trace_of(thread, target);
        (0..count).map(|index| thread.get(objects).element(index).and_then(thread_of).map(trace_of)).collect()
    });
    let trace_class = throwable::ELEMENT.load(thread).and_then(|element| array_of(thread, element))?;
    allocation::new_array_from(thread, trace_class, traces, |thread, frames| {
        frames.map(|frames| throwable::new_elements(thread, &frames)).transpose()
    })
}
