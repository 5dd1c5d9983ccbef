//! `java.lang.Thread`: which platform thread each one stands for.

use std::ptr;

use super::{STATE, strings};
use crate::object::Obj;
use crate::object::known::VmField;
use crate::object::known::thread::{CLASS, ID, NAME};
use crate::thread::{Mutator, Status, ThreadShared};

/// The address of the [`ThreadShared`] while the thread is alive, and otherwise zero.
static ADDRESS: VmField<i64> = CLASS.field("eetop");

/// The platform thread that has this identifier. Unless the registry is locked, it may end at any time.
pub fn with_id(id: i64) -> Option<&'static ThreadShared> {
    STATE.threads_by_id.lock().get(&id).copied()
}

/// The platform thread of a `java.lang.Thread` that is alive. Unless the registry is locked, it may end at any time.
pub fn thread_of(object: Obj<'_>) -> Option<&'static ThreadShared> {
    // SAFETY: the field is zero or what `bind` has stored, and a `ThreadShared` is never freed.
    unsafe { (object.get(&ADDRESS) as *const ThreadShared).as_ref() }
}

/// Makes `object` alive.
pub fn bind(caller: &Mutator, object: Obj<'_>, thread: &'static ThreadShared) {
    // SAFETY: the value is the address of a `ThreadShared`, which is never freed.
    unsafe { object.set_vm_field(&ADDRESS, ptr::from_ref(thread) as i64) };
    STATE.threads_by_id.lock().insert(object.get(&ID), thread);
    thread.set_status(caller, Status::Runnable);
}

pub fn unbind(object: Obj<'_>) {
    STATE.threads_by_id.lock().remove(&object.get(&ID));
    // SAFETY: zero names no thread.
    unsafe { object.set_vm_field(&ADDRESS, 0) };
}

pub fn name(object: Obj<'_>) -> String {
    object.reference(&NAME).map(strings::to_text).unwrap_or_default()
}
