//! JNI's critical sections, during which C code holds the address of an array and so nothing may move.
//!
//! Sections share one lock, and a collection takes it alone before it stops the world. Threads that need no
//! collection run on meanwhile, and new sections wait their turn. Once the VM has ended, a stopped thread may hold the
//! lock for good, so it is left alone and nothing is collected.

use parking_lot::lock_api::RawRwLock as _;

use super::STATE;
use crate::thread::{InNative, Mutator, has_ended};

/// Keeps collections away until the matching [`leave`].
pub fn enter(thread: &mut InNative) {
    let depth = &thread.os_thread().critical_depth;
    if depth.replace(depth.get() + 1) == 0 && !has_ended() {
        STATE.gc_locker.lock_shared();
    }
}

pub fn leave(thread: &mut InNative) {
    let depth = &thread.os_thread().critical_depth;
    if depth.replace(depth.get().saturating_sub(1)) == 1 && !has_ended() {
        // SAFETY: the outermost section took the lock.
        unsafe { STATE.gc_locker.unlock_shared() };
    }
}

pub(crate) fn leave_all(thread: &mut InNative) {
    while thread.os_thread().critical_depth.get() > 0 {
        leave(thread);
    }
}

/// Runs `action` while no thread is in a critical section, unless this one is.
pub(super) fn with_movable_objects<R>(thread: &mut Mutator, action: impl FnOnce(&mut Mutator) -> R) -> Option<R> {
    if thread.os_thread().critical_depth.get() > 0 || has_ended() {
        return None;
    }
    if !STATE.gc_locker.try_lock_exclusive() {
        thread.deferring_suspension(|thread| thread.in_native(|| STATE.gc_locker.lock_exclusive()));
    }
    let result = action(thread);
    // SAFETY: the lock was taken above.
    unsafe { STATE.gc_locker.unlock_exclusive() };
    Some(result)
}
