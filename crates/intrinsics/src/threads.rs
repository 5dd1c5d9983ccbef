//! What threads ask of the VM often: the time, and a pause.

use davit_platform::time;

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
