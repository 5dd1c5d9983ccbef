//! What threads ask of the VM often: the time, a pause, and whether they hold a lock.

use davit_platform::time;
use davit_runtime::{Mutator, Obj, monitor};

pub fn nano_time() -> Option<i64> {
    Some(time::monotonic_nanoseconds())
}

pub fn current_time_millis() -> Option<i64> {
    Some(time::epoch_milliseconds())
}

pub fn spin() -> Option<()> {
    std::hint::spin_loop();
    Some(())
}

/// # Safety
/// The caller is a leaf.
pub unsafe fn holds_lock(object: Obj<'_>) -> Option<bool> {
    // SAFETY: a leaf's thread is running, and does not collect.
    unsafe { Mutator::current() }.map(|thread| monitor::holds_lock(thread, object))
}
