//! What threads ask of the VM often: the time, a pause, and the state of a virtual thread that mounts or unmounts.

use davit_platform::time;

use crate::{Obj, Thread};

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

pub fn current<'a>() -> Option<&'a Thread> {
    // SAFETY: a leaf runs on the current thread, which is never freed.
    Thread::current().map(|thread| unsafe { thread.as_ref() })
}

pub fn carrier<'a>() -> Option<Obj<'a>> {
    current().and_then(|thread| thread.load(&thread.thread_object))
}

pub fn set_current(_carrier: Obj<'_>, object: Obj<'_>) -> Option<()> {
    current().map(|thread| thread.current_thread.set(Some(object.raw())))
}

pub fn scoped_value_cache<'a>() -> Option<Option<Obj<'a>>> {
    current().map(|thread| thread.load(&thread.host().scoped_value_cache))
}

pub fn set_scoped_value_cache(cache: Option<Obj<'_>>) -> Option<()> {
    current().map(|thread| thread.host().scoped_value_cache.set(cache.map(Obj::raw)))
}

/// Stands for a notice to debuggers, which Davit does not serve. It takes fewer words than it is given.
pub fn ignore_notice(_: i32) -> Option<()> {
    Some(())
}
