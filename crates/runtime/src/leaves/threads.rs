//! What the JDK asks of the VM each time that it mounts or unmounts a virtual thread.

use crate::{Obj, Thread};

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
