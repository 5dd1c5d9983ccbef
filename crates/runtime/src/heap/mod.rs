//! The heap as threads use it: allocating, collecting, and running out of memory.
//!
//! Whatever may collect takes `&mut Mutator`. Nothing here runs Java code, so the only exception that it throws is an
//! `OutOfMemoryError`, made from a spare one. What the rest of the VM does around a collection goes through
//! [`Observer`]. It uses `vm`, `object`, `thread`, `tool_interface` and `sync`.

pub mod allocation;
mod background;
pub mod backtrace;
pub mod collection;
pub mod critical;
pub mod out_of_memory;
pub mod parking;
pub mod references;
mod roots;
pub mod sampling;

use std::sync::OnceLock;

use davit_gc::{Collection, CollectionKind, ConcurrentPhase};
use davit_loader::{KlassRef, RevisionRef};
use parking_lot::lock_api::{RawMutex as _, RawRwLock as _};
use parking_lot::{Condvar, Mutex, RawMutex, RawRwLock, RwLock};

use crate::thread::{Mutator, Permanent, World};

/// A part of the VM that follows what becomes of the heap.
pub trait Observer: Sync {
    /// Shows the revisions that it needs to stay loaded through a marking, with their classes.
    fn visit_revisions(&self, _world: &World, _visit: &mut dyn FnMut(RevisionRef)) {}

    /// Whatever is let go of now, the coming full collection or cycle can free.
    fn before_marking(&self, _caller: &Mutator, _world: &World, _kind: CollectionKind) {}

    /// The metadata of the [classes](davit_loader::Klass::is_dead) and the [versions of
    /// methods](davit_loader::Method::is_dead) that are dead is about to be freed, and their addresses will be used again.
    fn forget_dead_classes(&self, _world: &World) {}

    /// Every method of these classes has just got a new [current version](davit_loader::MethodRef::current).
    fn classes_redefined(&self, _caller: &Mutator, _world: &World, _classes: &[KlassRef]) {}

    /// These classes have died, and can be read until this returns.
    fn classes_unloading(&self, _world: &World, _dead: &[KlassRef]) {}

    fn collected(&self, _caller: &Mutator, _world: &World, _collection: &Collection) {}

    fn concurrent_phase_ended(&self, _thread: &Mutator, _phase: &ConcurrentPhase) {}

    /// An `OutOfMemoryError` with this message is about to be thrown.
    fn out_of_memory(&self, _thread: &mut Mutator, _message: &str) {}
}

struct State {
    observers: RwLock<Vec<&'static dyn Observer>>,
    /// Critical sections share it, and a full collection takes it alone.
    gc_locker: RawRwLock,
    /// Held by the thread that is about to collect, so that the others wait for the room that it makes.
    collector: RawMutex,
    pending_lock: Mutex<()>,
    references_pending: Condvar,
    /// An `OutOfMemoryError` for each shortage, for when not even that can be allocated.
    spare_errors: OnceLock<Vec<Permanent>>,
}

static STATE: State = State {
    observers: RwLock::new(Vec::new()),
    gc_locker: RawRwLock::INIT,
    collector: RawMutex::INIT,
    pending_lock: Mutex::new(()),
    references_pending: Condvar::new(),
    spare_errors: OnceLock::new(),
};

/// Adds an observer, which is told of each event after those that were added before it.
pub fn observe(observer: &'static dyn Observer) {
    STATE.observers.write().push(observer);
}

/// A copy, so that no lock is held while an observer blocks.
pub(crate) fn observers() -> Vec<&'static dyn Observer> {
    STATE.observers.read().clone()
}
