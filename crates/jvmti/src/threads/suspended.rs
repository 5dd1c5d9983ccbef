//! Which virtual threads are suspended. They cannot be listed and may have no stack, so they are known by their
//! identifiers, and a fiber is told as it is mounted.

use davit_runtime::known::thread::ID;
use davit_runtime::{JavaStack, Obj, World};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::status::is_virtual;

pub struct Suspended {
    /// Whether all are suspended, those that have yet to start included.
    by_default: bool,
    exceptions: FxHashSet<i64>,
}

static SUSPENDED: RwLock<Suspended> =
    RwLock::new(Suspended { by_default: false, exceptions: FxHashSet::with_hasher(FxBuildHasher) });

impl Suspended {
    pub fn contains(&self, thread: Obj<'_>) -> bool {
        self.by_default != self.exceptions.contains(&thread.get(&ID))
    }

    pub fn set(&mut self, thread: Obj<'_>, is_suspended: bool) {
        if is_suspended == self.by_default {
            self.exceptions.remove(&thread.get(&ID));
        } else {
            self.exceptions.insert(thread.get(&ID));
        }
    }

    pub fn set_all(&mut self, is_suspended: bool) {
        self.by_default = is_suspended;
        self.exceptions.clear();
    }

    fn is_empty(&self) -> bool {
        !self.by_default && self.exceptions.is_empty()
    }

    fn apply_to(&self, fiber: &JavaStack) {
        let is_suspended = fiber.executing_thread().is_some_and(|thread| is_virtual(thread) && self.contains(thread));
        if is_suspended {
            fiber.suspend();
        } else if fiber.is_suspended() {
            fiber.resume();
        }
    }
}

pub fn contains(thread: Obj<'_>) -> bool {
    SUSPENDED.read().contains(thread)
}

/// Changes which are suspended, and tells every fiber.
pub fn change<R>(world: &World, action: impl FnOnce(&mut Suspended) -> R) -> R {
    let mut suspended = SUSPENDED.write();
    let result = action(&mut suspended);
    world.fibers().for_each(|fiber| suspended.apply_to(fiber));
    result
}

pub fn mounting(fiber: &JavaStack) {
    let suspended = SUSPENDED.read();
    if !suspended.is_empty() {
        suspended.apply_to(fiber);
    }
}

/// Forgets a thread that is ending.
pub fn remove(thread: Obj<'_>) {
    if !SUSPENDED.read().exceptions.is_empty() {
        SUSPENDED.write().exceptions.remove(&thread.get(&ID));
    }
}
