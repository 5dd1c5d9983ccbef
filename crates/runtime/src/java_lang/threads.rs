//! `java.lang.Thread`: which platform thread each one stands for.

use std::ptr;

use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::strings;
use crate::object::Obj;
use crate::object::known::KnownField;
use crate::object::known::thread::{CLASS, ID, NAME};
use crate::thread::{Mutator, Status, ThreadShared};

/// The address of the [`ThreadShared`], from start to end.
static ADDRESS: KnownField<i64> = CLASS.field("eetop");

/// The platform threads that are alive, by `Thread.getId`.
static BY_ID: Mutex<FxHashMap<i64, &'static ThreadShared>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// The platform thread that has this identifier. Unless the registry is locked, it may end at any time.
pub fn with_id(id: i64) -> Option<&'static ThreadShared> {
    BY_ID.lock().get(&id).copied()
}

/// The platform thread of a `java.lang.Thread` that is alive. Unless the registry is locked, it may end at any time.
pub fn thread_of(object: Obj<'_>) -> Option<&'static ThreadShared> {
    // SAFETY: the field is zero or what `bind` has stored, and a `ThreadShared` is never freed.
    unsafe { (object.get(&ADDRESS) as *const ThreadShared).as_ref() }
}

/// Makes `object` alive.
pub fn bind(caller: &Mutator, object: Obj<'_>, thread: &'static ThreadShared) {
    object.set(&ADDRESS, ptr::from_ref(thread) as i64);
    BY_ID.lock().insert(object.get(&ID), thread);
    thread.set_status(caller, Status::Runnable);
}

pub fn unbind(object: Obj<'_>) {
    BY_ID.lock().remove(&object.get(&ID));
    object.set(&ADDRESS, 0);
}

pub fn name(object: Obj<'_>) -> String {
    object.reference(&NAME).map(strings::to_text).unwrap_or_default()
}
