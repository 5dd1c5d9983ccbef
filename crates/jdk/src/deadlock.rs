//! Which thread waits for which. The world must be stopped.

use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::{Obj, Reference, Status, Thread, monitor, registry};

use crate::threads::thread_of;

pub(crate) static BLOCKER: KnownField<Reference> = known::thread::CLASS.field("parkBlocker");
static SYNCHRONIZER: KnownClass = KnownClass::new("java/util/concurrent/locks/AbstractOwnableSynchronizer");
static OWNER: KnownField<Reference> = SYNCHRONIZER.field("exclusiveOwnerThread");

/// What keeps a thread from running.
#[derive(Clone, Copy)]
pub(crate) struct Obstacle<'t> {
    pub object: Obj<'t>,
    pub owner: Option<&'static Thread>,
}

/// The `java.lang.Thread` that owns `object`, if that is a lock of `java.util.concurrent`.
pub(crate) fn synchronizer_owner(object: Obj<'_>) -> Option<Obj<'_>> {
    SYNCHRONIZER.is_instance(object).then(|| object.reference(&OWNER)).flatten()
}

/// The monitor that a thread is entering or waiting on, or else the object that it has parked for.
pub(crate) fn obstacle<'t>(thread: &'t Thread) -> Option<Obstacle<'t>> {
    if let Some(object) = thread.contended_object().or_else(|| thread.awaited_object()) {
        let owner = monitor::owner(object).map(registry::with_index).filter(|owner| owner.os_thread().is_some());
        return Some(Obstacle { object, owner });
    }
    let is_parked = matches!(thread.status(), Status::Parked | Status::TimedParked);
    let object = thread.load(&thread.thread_object)?.reference(&BLOCKER).filter(|_| is_parked)?;
    Some(Obstacle { object, owner: synchronizer_owner(object).and_then(thread_of) })
}

/// Each ring of threads in which one wants a lock that the next one holds.
pub(crate) fn cycles(all: &[&'static Thread], with_synchronizers: bool) -> Vec<Vec<&'static Thread>> {
    let next = |thread: &&'static Thread| {
        let wants_lock = thread.contended_object().is_some() || with_synchronizers && thread.awaited_object().is_none();
        obstacle(thread).filter(|_| wants_lock)?.owner
    };
    let mut seen = rustc_hash::FxHashSet::default();
    let mut cycle_from = |first: &'static Thread| {
        let path = std::iter::successors(Some(first), next).take_while(|thread| seen.insert(thread.index()));
        let mut path: Vec<_> = path.collect();
        let closing = next(path.last()?)?;
        let start = path.iter().position(|thread| thread.index() == closing.index())?;
        Some(path.split_off(start))
    };
    all.iter().filter_map(|&thread| cycle_from(thread)).collect()
}
