//! Running the collector: which kind of collection to try when, and stopping the threads for it.

use std::time::Duration;

use davit_gc::{Cause, ClassOffsets, Progress, ReferenceOffsets};
use davit_layout::ObjRef;
use parking_lot::lock_api::RawMutex as _;

use super::critical::with_movable_objects;
use super::roots::Roots;
use super::{STATE, background, parking};
use crate::object::Obj;
use crate::object::known::{class, loader, reference, soft_reference};
use crate::sync::monitor;
use crate::thread::{LockOwner, Mutator, World, has_ended};
use crate::tool_interface::{self, Event};
use crate::vm::vm;

/// A full collection waits this long for critical sections to end, before a cycle is tried in its place.
const PATIENCE: Duration = Duration::from_millis(10);

/// Tells the heap where the fields that it reads are.
pub(crate) fn describe_core_classes() {
    vm().heap.set_class_offsets(ClassOffsets {
        mirror_klass: class::KLASS.offset(),
        mirror_size: class::SIZE.offset(),
        loader_root_set: loader::ROOT_SET.offset(),
    });
    vm().heap.set_reference_offsets(ReferenceOffsets {
        referent: reference::REFERENT.offset(),
        next: reference::NEXT.offset(),
        discovered: reference::DISCOVERED.offset(),
        timestamp: soft_reference::TIMESTAMP.offset(),
    });
}

/// Runs a full collection, or else a whole cycle if that would have to wait for a critical section.
pub fn collect(thread: &mut Mutator, cause: Cause) {
    // SAFETY: the world is stopped, `Roots` shows every root, no object is borrowed from a `&mut Mutator`, and the
    // lock keeps out whoever pins an object or zeroes one.
    let collect = |roots: &mut Roots| unsafe { vm().heap.collect(roots, cause) };
    let patience = Some(PATIENCE).filter(|_| cause != Cause::LastDitch);
    if with_movable_objects(thread, patience, |thread| in_turn(thread, |thread| pause(thread, collect))).is_none() {
        collect_concurrently(thread, cause);
    }
}

/// Waits for a cycle that finds all that is dead now. Other threads run meanwhile. Says whether there was room for one.
pub fn collect_concurrently(thread: &mut Mutator, cause: Cause) -> bool {
    let before = vm().heap.cycles_ended();
    if collect_young(thread, Cause::Explicit) {
        complete_cycle(thread, cause, 0, &|_| None::<()>);
    }
    vm().heap.cycles_ended() > before
}

/// Has dead classes unloaded: soon, or at once if the heap is small.
pub(crate) fn collect_for_metadata(thread: &mut Mutator) {
    // Only a full collection frees the revisions that redefinition has replaced.
    let has_replaced = vm().classes.later_revisions().iter().any(|&revision| revision.holder.revision() != revision);
    if has_replaced || !vm().heap.prefers_cycle() {
        return collect(thread, Cause::Metadata);
    }
    vm().heap.request_cycle(Cause::Metadata, 0);
    background::notify();
}

/// Says whether there was room for one.
pub(super) fn collect_young(thread: &mut Mutator, cause: Cause) -> bool {
    in_turn(thread, |thread| collect_young_for(thread, cause, 0, &|_| None::<()>)).is_some()
}

/// `None` if a full collection is needed instead. Otherwise gives what `allocate` does before other threads run.
fn collect_young_for<T>(
    thread: &mut Mutator,
    cause: Cause,
    size: usize,
    allocate: &impl Fn(&Mutator) -> Option<T>,
) -> Option<Option<T>> {
    if has_ended() || !vm().heap.allows_young(cause) {
        return None;
    }
    // SAFETY: the world is stopped, `Roots` shows every root, and no object is borrowed from a `&mut Mutator`.
    pause(thread, |roots| unsafe { vm().heap.collect_young(roots, cause, size) }.then(|| allocate(roots.caller)))
}

/// Works on cycles until `allocate` succeeds, or one that begins after this call has ended.
fn complete_cycle<T>(
    thread: &mut Mutator,
    cause: Cause,
    size: usize,
    allocate: &impl Fn(&Mutator) -> Option<T>,
) -> Option<T> {
    let heap = &vm().heap;
    let last = heap.request_cycle(cause, size);
    while heap.cycles_ended() < last {
        let progress = thread.in_native(|| heap.advance_cycle(|| false));
        background::report_phases(thread);
        let mut memory = allocate(thread);
        if memory.is_none() && (progress == Progress::NeedsPause || progress == Progress::Idle && size > 0) {
            memory = in_turn(thread, |thread| collect_young_for(thread, Cause::Cycle, size, allocate))?;
        }
        if memory.is_some() {
            return memory;
        }
    }
    None
}

/// Collects ever more thoroughly until `allocate` gets its `size` bytes. `None` means out of memory.
#[cold]
pub(super) fn make_room<T: From<ObjRef>>(
    thread: &mut Mutator,
    size: usize,
    allocate: impl Fn(&Mutator) -> Option<T>,
) -> Option<T> {
    let heap = &vm().heap;
    if size > heap.max_size() {
        return None;
    }
    // Another thread may have collected while this one waited for its turn.
    let after_young = in_turn(thread, |thread| {
        allocate(thread).map(Some).or_else(|| {
            if heap.is_cycle_active() {
                thread.deferring_suspension(|thread| thread.in_native(|| heap.assist()));
                background::report_phases(thread);
            }
            collect_young_for(thread, Cause::AllocationFailure, size, &allocate)
        })
    });
    let memory = match after_young {
        Some(None) if heap.prefers_cycle() => complete_cycle(thread, Cause::AllocationFailure, size, &allocate),
        memory => memory.flatten(),
    };
    if memory.is_some() {
        return memory;
    }
    let collect = |roots: &mut Roots| {
        let caller = roots.caller;
        // SAFETY: the world is stopped, `Roots` shows every root, no object is borrowed from a `&mut Mutator`, and the
        // lock keeps out whoever pins an object or zeroes one.
        unsafe { heap.collect_to_allocate(roots, size, || allocate(caller)) }
    };
    let compact = |thread: &mut Mutator| in_turn(thread, |thread| allocate(thread).or_else(|| pause(thread, collect)));
    with_movable_objects(thread, Some(PATIENCE), compact)
        .or_else(|| complete_cycle(thread, Cause::AllocationFailure, size, &allocate).map(Some))
        .or_else(|| with_movable_objects(thread, None, compact))
        .unwrap_or_else(|| heap.allocate_without_collecting(size).map(T::from))
}

/// Calls `visit` with each reachable object. It may make handles.
pub fn for_each_object<'t>(caller: &'t Mutator, world: &World, mut visit: impl FnMut(Obj<'t>)) {
    // SAFETY: the world is stopped, `Roots` shows every root, and the borrow of `caller` keeps collections away.
    unsafe { vm().heap.for_each_object(&mut Roots { caller, world }, |object| visit(Obj::from_raw(object))) }
}

/// Calls `visit` with each object that a global root holds.
pub fn for_each_global_root<'t>(_caller: &'t Mutator, mut visit: impl FnMut(Obj<'t>)) {
    // SAFETY: each address comes from a root, and the borrow of the caller keeps collections away.
    vm().heap.roots().strong().for_each(|object| visit(unsafe { Obj::from_raw(object) }));
}

/// Runs `action` once no other thread is about to collect. After the VM's end one may be so for good.
fn in_turn<R>(thread: &mut Mutator, action: impl FnOnce(&mut Mutator) -> R) -> R {
    if has_ended() {
        return action(thread);
    }
    if !STATE.collector.try_lock() {
        thread.deferring_suspension(|thread| thread.in_native(|| STATE.collector.lock()));
    }
    let result = action(thread);
    // SAFETY: the lock was taken above.
    unsafe { STATE.collector.unlock() };
    background::notify();
    result
}

fn pause<R>(thread: &mut Mutator, action: impl FnOnce(&mut Roots) -> R) -> R {
    thread.stop_the_world_to("Collect", |caller, world| {
        monitor::deflate_idle(caller, world);
        if let Some(agents) = tool_interface::wanting(Event::GarbageCollectionStart) {
            agents.collecting(caller, false);
        }
        let result = action(&mut Roots { caller, world });
        if let Some(agents) = tool_interface::wanting(Event::GarbageCollectionFinish) {
            agents.collecting(caller, true);
        }
        // SAFETY: nothing is borrowed from a stack across a collection.
        unsafe { parking::freeze_idle(caller, world) };
        LockOwner::reclaim_abandoned(world, |abandoned, heir| {
            for_each_object(caller, world, |object| monitor::disown(object, abandoned, heir));
        });
        result
    })
}
