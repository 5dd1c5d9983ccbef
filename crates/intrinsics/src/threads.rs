//! What threads ask of the VM often: the time, a pause, and the state of a virtual thread that mounts or unmounts.

use davit_platform::time;
use davit_runtime::{Mutator, Obj};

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

pub fn current<'a>() -> Option<&'a Mutator<'a>> {
    // SAFETY: only a running thread calls a leaf, and no leaf collects or ends a scope.
    unsafe { Mutator::current() }
}

pub fn carrier<'a>() -> Option<Obj<'a>> {
    current()?.thread_object()
}

pub fn set_current(_carrier: Obj<'_>, object: Obj<'_>) -> Option<()> {
    current().map(|thread| thread.set_current_thread(object))
}

pub fn scoped_value_cache<'a>() -> Option<Option<Obj<'a>>> {
    current().map(Mutator::scoped_value_cache)
}

pub fn set_scoped_value_cache(cache: Option<Obj<'_>>) -> Option<()> {
    current().map(|thread| thread.set_scoped_value_cache(cache))
}

/// Stands for a notice to debuggers, which Davit does not serve. It takes fewer words than it is given.
pub fn ignore_notice(_: i32) -> Option<()> {
    Some(())
}
