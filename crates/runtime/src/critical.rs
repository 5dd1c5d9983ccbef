//! JNI's critical sections, during which C code holds the address of an array and so nothing may move.
//!
//! Sections share one lock, and a collection takes it alone before it stops the world. Threads that need no
//! collection run on meanwhile, and new sections wait their turn. Once the VM has ended, a stopped thread may hold the
//! lock for good, so it is left alone and nothing is collected.

use parking_lot::RawRwLock;
use parking_lot::lock_api::RawRwLock as _;

use crate::{Thread, has_ended};

static OBJECTS_STAY: RawRwLock = RawRwLock::INIT;

impl Thread {
    /// Keeps collections away until the matching [`Self::leave_critical_section`]. The thread must be safe.
    pub fn enter_critical_section(&mut self) {
        if self.critical_depth.replace(self.critical_depth.get() + 1) == 0 && !has_ended() {
            OBJECTS_STAY.lock_shared();
        }
    }

    pub fn leave_critical_section(&mut self) {
        if self.critical_depth.replace(self.critical_depth.get().saturating_sub(1)) == 1 && !has_ended() {
            // SAFETY: the outermost section took the lock.
            unsafe { OBJECTS_STAY.unlock_shared() };
        }
    }

    pub(crate) fn leave_all_critical_sections(&mut self) {
        (0..self.critical_depth.get()).for_each(|_| self.leave_critical_section());
    }

    /// Runs `action` while no thread is in a critical section, unless this one is.
    pub(crate) fn with_movable_objects<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> Option<R> {
        if self.critical_depth.get() > 0 || has_ended() {
            return None;
        }
        if !OBJECTS_STAY.try_lock_exclusive() {
            self.in_native(|| OBJECTS_STAY.lock_exclusive());
        }
        let result = action(self);
        // SAFETY: the lock was taken above.
        unsafe { OBJECTS_STAY.unlock_exclusive() };
        Some(result)
    }
}
