//! `ThreadSnapshot`, from which JDK 25 writes the dumps of `HotSpotDiagnosticMXBean.dumpThreads`.

use std::ops::ControlFlow;

use davit_runtime::known::{self, KnownClass, KnownField, KnownMethod};
use davit_runtime::{
    Frames, Handle, Loadable, Mutator, Obj, Reference, Result, call, call_virtual, construction, monitor,
};
use davit_tooling::deadlock;

use super::thread::{frames_of, trace_of};
use super::throwable;

natives! {
    "jdk/internal/vm/ThreadSnapshot" {
        "create(Ljava/lang/Thread;)Ljdk/internal/vm/ThreadSnapshot;" => create,
    }
}

static SNAPSHOT: KnownClass = KnownClass::new("jdk/internal/vm/ThreadSnapshot");
static NAME: KnownField<Reference> = SNAPSHOT.field("name");
static STATUS: KnownField<i32> = SNAPSHOT.field("threadStatus");
static TRACE: KnownField<Reference> = SNAPSHOT.field("stackTrace");
static LOCKS: KnownField<Reference> = SNAPSHOT.field("locks");
static BLOCKER: KnownField<Reference> = SNAPSHOT.field("blockerObject");
static BLOCKER_KIND: KnownField<i32> = SNAPSHOT.field("blockerTypeOrdinal");
static CARRIER: KnownField<Reference> = SNAPSHOT.field("carrierThread");

static LOCK: KnownClass = KnownClass::new("jdk/internal/vm/ThreadSnapshot$ThreadLock");
static LOCK_DEPTH: KnownField<i32> = LOCK.field("depth");
static LOCK_OBJECT: KnownField<Reference> = LOCK.field("obj");

static VIRTUAL_THREAD: KnownClass = KnownClass::new("java/lang/VirtualThread");
static CARRIER_OF_THREAD: KnownField<Reference> = VIRTUAL_THREAD.field("carrierThread");
static STATE: KnownMethod = known::thread::CLASS.method("threadState", "()Ljava/lang/Thread$State;");
static SET_FORMATS: KnownMethod =
    throwable::ELEMENT.method("of", "([Ljava/lang/StackTraceElement;)[Ljava/lang/StackTraceElement;");
static ENUM: KnownClass = KnownClass::new("java/lang/Enum");
static ORDINAL: KnownField<i32> = ENUM.field("ordinal");

/// The bit of a thread's status for each `Thread.State`, in order.
const STATUS_BITS: [i32; 6] = [0, 0x4, 0x400, 0x10, 0x20, 0x2];

/// What a stopped thread waits for, with the ordinal of how: parked, entering a monitor, or waiting on one.
fn blocker<'s, 't>(thread: &'t Mutator<'s>, object: Obj<'t>, target: Frames<'t>) -> Option<(i32, Handle<'s>)> {
    let candidates =
        [object.reference(&deadlock::BLOCKER), monitor::contended_object(target), monitor::awaited_object(target)];
    (0..).zip(candidates).find_map(|(kind, blocker)| Some((kind, thread.handle(blocker?))))
}

/// Each monitor that a stopped thread holds, with the depth in its stack trace of the frame that locked it.
fn held_locks<'s>(thread: &Mutator<'s>, target: Frames) -> Vec<(i32, Handle<'s>)> {
    let (mut locks, mut depth) = (Vec::new(), 0);
    target.walk_frames(|frame| {
        let held = frame.locks.iter().rev().copied().filter(|&object| monitor::awaited_object(target) != Some(object));
        locks.extend(held.map(|object| (depth, thread.handle(object))));
        depth += i32::from(!frame.method.is_hidden());
        ControlFlow::Continue(())
    });
    locks
}

/// A snapshot of a thread, unless it has ended.
fn create<'s>(thread: &mut Mutator<'s>, subject: Handle) -> Result<Option<Handle<'s>>> {
    let state = call_virtual(thread, &STATE, &[subject.into()])?.reference();
    let status = STATUS_BITS[thread.get_nullable(state).map_or(0, |state| state.get(&ORDINAL)) as usize];
    let seen = thread.stop_the_world_to("ThreadDump", |thread, world| {
        let object = thread.get(subject);
        let target = frames_of(world, object)?;
        Some((trace_of(thread, target), held_locks(thread, target), blocker(thread, object, target)))
    });
    if seen.is_none() && status == STATUS_BITS[5] {
        return Ok(None);
    }
    let (frames, locks, blocker) = seen.unwrap_or_default();
    let (trace, lock_class) = (throwable::new_elements(thread, &frames)?, LOCK.load(thread)?);
    call(thread, &SET_FORMATS, &[trace.into()])?;
    let locks = construction::new_array_from(thread, lock_class, locks, |thread, (depth, object)| {
        let lock = construction::instantiate(thread, lock_class)?;
        thread.get(lock).set(&LOCK_DEPTH, depth);
        thread.get(lock).set_reference(&LOCK_OBJECT, Some(thread.get(object)));
        Ok(lock)
    })?;
    let handle = construction::instantiate(thread, SNAPSHOT.get())?;
    let (snapshot, subject) = (thread.get(handle), thread.get(subject));
    snapshot.set_reference(&NAME, subject.reference(&known::thread::NAME));
    snapshot.set(&STATUS, status);
    snapshot.set_reference(&TRACE, Some(thread.get(trace)));
    snapshot.set_reference(&LOCKS, Some(thread.get(locks)));
    if VIRTUAL_THREAD.is_instance(subject) {
        snapshot.set_reference(&CARRIER, subject.reference(&CARRIER_OF_THREAD));
    }
    if let Some((kind, object)) = blocker {
        snapshot.set(&BLOCKER_KIND, kind);
        snapshot.set_reference(&BLOCKER, Some(thread.get(object)));
    }
    Ok(Some(handle))
}
