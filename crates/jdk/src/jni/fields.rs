//! The `Get...Field` and `Set...Field` families.
//!
//! C code vouches that a field ID, its object and the function's type belong together.

use std::sync::atomic::{Ordering, fence};

use davit_layout::BasicType;
use davit_loader::FieldRef;
use davit_runtime::{Mutator, Obj, Value, debugging};

use super::types::JniType;
use super::{Env, Ref};

/// The object that holds the field's value. A static field's class was initialized when its ID was made.
#[inline]
fn holder<'t>(thread: &'t Mutator, object: Ref, field: FieldRef) -> Obj<'t> {
    let holder = if field.access.is_static() { thread.load_root(&field.holder.mirror) } else { object.get(thread) };
    holder.unwrap_or_else(|| davit_runtime::fatal(format_args!("native code used the field {field} of null")))
}

/// As on HotSpot, the function decides how much is read or written.
const fn type_of<T: JniType>() -> BasicType {
    T::TYPE.expect("no field is void")
}

#[inline]
fn fence_if_volatile(field: FieldRef) {
    if field.access.is_volatile() {
        fence(Ordering::SeqCst);
    }
}

#[cold]
fn report<T: JniType>(env: Env, object: Ref, field: FieldRef, new_value: Option<T>) {
    env.in_vm(|thread| {
        thread.scope(|thread| {
            let object = if field.access.is_static() { None } else { object.handle(thread) };
            // SAFETY: the value is of the field's type, and has just been read.
            let value = |value: T| unsafe { Value::from_slot(thread, Some(field.basic_type), value.to_slot(thread)) };
            let new_value = new_value.map(value);
            debugging::events::access_from_native(thread, field, object, new_value);
        });
    });
}

pub extern "C" fn get<T: JniType>(env: Env, object: Ref, field: FieldRef) -> T {
    if debugging::events::is_watched(field, false) {
        report(env, object, field, None::<T>);
    }
    env.peek(|thread| {
        // SAFETY: the holder has this field.
        let slot = unsafe { holder(thread, object, field).read_slot(field.offset as usize, type_of::<T>()) };
        fence_if_volatile(field);
        // SAFETY: the field is a `T`, and was just read.
        unsafe { T::from_slot(slot, env, thread) }
    })
}

pub extern "C" fn set<T: JniType>(env: Env, object: Ref, field: FieldRef, value: T) {
    if debugging::events::is_watched(field, true) {
        report(env, object, field, Some(value));
    }
    env.peek(|thread| {
        fence_if_volatile(field);
        let slot = value.to_slot(thread);
        // SAFETY: the holder has this field, which is a `T`.
        unsafe { holder(thread, object, field).write_slot(field.offset as usize, type_of::<T>(), slot) };
        fence_if_volatile(field);
    });
}
