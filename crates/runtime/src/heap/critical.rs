//! JNI's critical sections, during which C code holds the address of an array.
//!
//! The array is *pinned*: young collections and cycles leave it where it is. A full collection moves everything, so
//! sections also share one lock, which it takes alone before it stops the world. Once the VM has ended, a stopped
//! thread may hold the lock for good, so it is left alone and nothing is collected.

use std::time::Duration;

use davit_layout::ObjRef;
use davit_layout::object::ELEMENTS_OFFSET;
use parking_lot::lock_api::{RawRwLock as _, RawRwLockTimed as _};

use super::STATE;
use crate::object::Obj;
use crate::thread::{InNative, Mutator, World, has_ended};

/// Keeps full collections away until the matching [`leave`].
pub fn enter(thread: &mut InNative) {
    let depth = &thread.os_thread().critical_depth;
    if depth.replace(depth.get() + 1) == 0 && !has_ended() {
        STATE.gc_locker.lock_shared();
    }
}

/// Pins an array of primitives for the section that has just been entered, and returns the address of its elements.
pub fn pin(thread: &Mutator, array: Obj<'_>) -> *mut u8 {
    assert!(thread.os_thread().critical_depth.get() > 0, "a full collection would move the array");
    thread.os_thread().pinned.lock().push(array.raw());
    array.raw().field(ELEMENTS_OFFSET as usize)
}

/// Ends the section that [`pin`] gave `elements` to.
pub fn leave(thread: &mut InNative, elements: *const u8) {
    let own = thread.os_thread();
    let mut pinned = own.pinned.lock();
    if own.critical_depth.get() <= 1 {
        pinned.clear();
    } else if let Some(index) =
        pinned.iter().rposition(|array| array.field(ELEMENTS_OFFSET as usize) == elements.cast_mut())
    {
        pinned.swap_remove(index);
    }
    drop(pinned);
    if own.critical_depth.replace(own.critical_depth.get().saturating_sub(1)) == 1 && !has_ended() {
        // SAFETY: the outermost section took the lock.
        unsafe { STATE.gc_locker.unlock_shared() };
    }
}

pub(crate) fn leave_all(thread: &mut InNative) {
    while thread.os_thread().critical_depth.get() > 0 {
        leave(thread, std::ptr::null());
    }
}

pub(super) fn pinned(world: &World) -> Vec<ObjRef> {
    let hosts = world.threads().filter_map(|thread| thread.stack().host());
    hosts.flat_map(|host| host.pinned.lock().clone()).collect()
}

/// Runs a long `action` on the heap's memory so that other threads may collect meanwhile, but not fully.
pub(super) fn without_full_collection(thread: &mut Mutator, action: impl FnOnce()) {
    if has_ended() || !STATE.gc_locker.try_lock_shared() {
        return action();
    }
    thread.deferring_suspension(|thread| thread.in_native(action));
    // SAFETY: the lock was taken above.
    unsafe { STATE.gc_locker.unlock_shared() };
}

/// Runs `action` while no thread is in a critical section, unless this one is or the wait would outlast `patience`.
pub(super) fn with_movable_objects<R>(
    thread: &mut Mutator,
    patience: Option<Duration>,
    action: impl FnOnce(&mut Mutator) -> R,
) -> Option<R> {
    if thread.os_thread().critical_depth.get() > 0 || has_ended() {
        return None;
    }
    let wait = || STATE.gc_locker.try_lock_exclusive_for(patience.unwrap_or(Duration::MAX));
    if !STATE.gc_locker.try_lock_exclusive() && !thread.deferring_suspension(|thread| thread.in_native(wait)) {
        return None;
    }
    let result = action(thread);
    // SAFETY: the lock was taken above.
    unsafe { STATE.gc_locker.unlock_exclusive() };
    Some(result)
}
