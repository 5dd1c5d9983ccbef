//! What threads ask of the VM often: the time, and a pause.

use davit_platform::time;
use davit_runtime::Mutator;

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
