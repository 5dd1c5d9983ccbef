//! Which thread waits for which.

use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::threads::thread_of;
use davit_runtime::{LockOwner, Obj, Reference, Status, Stopped, World, monitor};
use rustc_hash::FxHashSet;

pub static BLOCKER: KnownField<Reference> = known::thread::CLASS.field("parkBlocker");
static SYNCHRONIZER: KnownClass = KnownClass::new("java/util/concurrent/locks/AbstractOwnableSynchronizer");
static OWNER: KnownField<Reference> = SYNCHRONIZER.field("exclusiveOwnerThread");

/// The lock that keeps a thread from running, and the platform thread that holds it.
#[derive(Clone, Copy)]
pub struct Blocker<'w> {
    pub object: Obj<'w>,
    pub owner: Option<Stopped<'w>>,
}

/// The `java.lang.Thread` that owns `object`, if that is a lock of `java.util.concurrent`.
pub fn synchronizer_owner(object: Obj<'_>) -> Option<Obj<'_>> {
    if SYNCHRONIZER.is_instance(object) { object.reference(&OWNER) } else { None }
}

/// The monitor that a thread is entering or waiting on, or else the object that it has parked for.
pub fn blocker<'w>(world: &'w World, thread: Stopped<'w>) -> Option<Blocker<'w>> {
    let stack = thread.stack();
    let (object, owner) = match monitor::contended_object(stack).or_else(|| monitor::awaited_object(stack)) {
        Some(object) => (object, monitor::owner(object).and_then(LockOwner::thread).filter(|owner| owner.is_alive())),
        None if matches!(thread.status(), Status::Parked | Status::TimedParked) => {
            let object = thread.object()?.reference(&BLOCKER)?;
            (object, synchronizer_owner(object).and_then(thread_of))
        }
        None => return None,
    };
    Some(Blocker { object, owner: owner.map(|owner| world.thread(owner)) })
}

/// Each ring of threads in which one wants a lock that the next one holds.
pub fn cycles<'w>(world: &'w World, with_synchronizers: bool) -> Vec<Vec<Stopped<'w>>> {
    let next = |thread: &Stopped<'w>| {
        let wants_lock = monitor::contended_object(thread.stack()).is_some()
            || with_synchronizers && monitor::awaited_object(thread.stack()).is_none();
        if wants_lock { blocker(world, *thread)?.owner } else { None }
    };
    let mut seen = FxHashSet::default();
    let cycle_from = |first| {
        let path = std::iter::successors(Some(first), next);
        let mut path: Vec<_> = path.take_while(|thread| seen.insert(thread.stack().id().address())).collect();
        let closing = next(path.last()?)?;
        let start = path.iter().position(|thread| **thread == *closing)?;
        Some(path.split_off(start))
    };
    world.threads().filter_map(cycle_from).collect()
}
