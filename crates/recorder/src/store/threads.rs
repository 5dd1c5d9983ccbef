//! How recordings know the calling thread, and which threads they leave out.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use davit_gc::Global;
use davit_runtime::known::thread::ID;
use davit_runtime::{Mutator, Obj, registry, vm};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{epoch, lock};

/// By `Thread.getId`, each with a weak root.
static EXCLUDED: Mutex<FxHashMap<i64, Global>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
/// How often that has changed.
static EXCLUSION_CHANGES: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
pub struct Identity {
    /// That of a constant of this epoch, or zero.
    pub id: u64,
    pub is_excluded: bool,
}

/// All that an [`Identity`] depends on.
#[derive(Clone, Copy, PartialEq)]
struct Circumstances {
    java_id: Option<i64>,
    epoch: u64,
    exclusion_changes: u64,
}

thread_local! {
    static LATEST: Cell<Option<(Circumstances, Identity)>> = const { Cell::new(None) };
}

/// The calling thread, virtual or not. Asked for again, it takes no lock.
pub fn current(thread: &Mutator) -> Identity {
    let object = thread.current_thread();
    let java_id = object.map(|object| object.get(&ID));
    let now = Circumstances { java_id, epoch: epoch(thread), exclusion_changes: EXCLUSION_CHANGES.load(Acquire) };
    if let Some((then, identity)) = LATEST.get()
        && then == now
    {
        return identity;
    }
    let identity = match object {
        Some(object) => {
            Identity { id: lock(thread).constants.thread(thread, object), is_excluded: is_excluded(object) }
        }
        None => {
            let (os_id, name) = (thread.shared().os_id(), registry::own_helper_name());
            Identity {
                id: name.map_or(0, |name| lock(thread).constants.helper(thread, os_id, &name)),
                is_excluded: false,
            }
        }
    };
    LATEST.set(Some((now, identity)));
    identity
}

pub fn is_excluded(object: Obj<'_>) -> bool {
    EXCLUDED.lock().contains_key(&object.get(&ID))
}

pub fn set_excluded(object: Obj<'_>, is_excluded: bool) {
    let mut excluded = EXCLUDED.lock();
    if !is_excluded {
        excluded.remove(&object.get(&ID));
    } else {
        if excluded.len() == excluded.capacity() {
            excluded.retain(|_, thread| thread.get().is_some());
        }
        excluded.insert(object.get(&ID), Global::new(vm().heap.roots().weak(), Some(object.live())));
    }
    EXCLUSION_CHANGES.fetch_add(1, Release);
}
