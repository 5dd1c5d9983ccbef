//! The heap as threads use it: allocating, collecting, and running out of memory.
//!
//! Whatever may collect takes `&mut Mutator`. Nothing here runs Java code, so the only exception that it throws is an
//! `OutOfMemoryError`, made from a spare one. What the rest of the VM does around a collection goes through
//! [`Observer`]. It uses `vm`, `object`, `thread` and `sync`.

pub mod allocation;
pub mod backtrace;
pub mod collection;
pub mod critical;
pub mod out_of_memory;
pub mod parking;

use std::sync::OnceLock;

use davit_gc::Collection;
use davit_loader::KlassRef;
use parking_lot::lock_api::RawRwLock as _;
use parking_lot::{Condvar, Mutex, RawRwLock, RwLock};

use crate::thread::{Mutator, Permanent, World};

/// A part of the VM that follows what becomes of the heap.
pub trait Observer: Sync {
    /// Shows the classes that it needs to stay loaded through a full collection.
    fn visit_classes(&self, _world: &World, _visit: &mut dyn FnMut(KlassRef)) {}

    /// Whatever is let go of now, the coming collection can free.
    fn before_full_collection(&self, _caller: &Mutator, _world: &World) {}

    /// The metadata of the classes that are [dead](davit_loader::Klass::is_dead) is about to be freed, and their
    /// addresses will be used again.
    fn forget_dead_classes(&self, _world: &World) {}

    fn collected(&self, _caller: &Mutator, _world: &World, _collection: &Collection) {}

    /// An `OutOfMemoryError` with this message is about to be thrown.
    fn out_of_memory(&self, _thread: &mut Mutator, _message: &str) {}
}

struct State {
    observers: RwLock<Vec<&'static dyn Observer>>,
    /// Critical sections share it, and a collection takes it alone.
    gc_locker: RawRwLock,
    pending_lock: Mutex<()>,
    references_pending: Condvar,
    /// An `OutOfMemoryError` for each shortage, for when not even that can be allocated.
    spare_errors: OnceLock<Vec<Permanent>>,
}

static STATE: State = State {
    observers: RwLock::new(Vec::new()),
    gc_locker: RawRwLock::INIT,
    pending_lock: Mutex::new(()),
    references_pending: Condvar::new(),
    spare_errors: OnceLock::new(),
};

/// Adds an observer, which is told of each event after those that were added before it.
pub fn observe(observer: &'static dyn Observer) {
    STATE.observers.write().push(observer);
}

/// A copy, so that no lock is held while an observer blocks.
fn observers() -> Vec<&'static dyn Observer> {
    STATE.observers.read().clone()
}
