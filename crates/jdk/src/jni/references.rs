//! Local, global and weak references, and monitors.

use std::sync::Arc;

use davit_gc::{Global, RootSet};
use davit_runtime::known::KnownClass;
use davit_runtime::{Obj, SyncError, implicit, monitor, vm};
use jni_sys::{JNI_ERR, JNI_OK, jobjectRefType};

use super::env::{Kind, Success};
use super::{Env, Ref};

pub extern "C" fn new_local(env: Env, reference: Ref) -> Ref {
    env.peek(|thread| env.new_local(thread, reference.get(thread)))
}

pub extern "C" fn delete_local(env: Env, reference: Ref) {
    env.peek(|thread| env.delete_local(thread, reference));
}

/// Frames grow as needed, so any capacity will do.
pub extern "C" fn ensure_capacity(_: Env, capacity: i32) -> i32 {
    if capacity < 0 { JNI_ERR } else { JNI_OK }
}

pub extern "C" fn push_frame(env: Env, capacity: i32) -> i32 {
    if capacity >= 0 {
        env.peek(|thread| env.push_explicit_frame(thread));
    }
    ensure_capacity(env, capacity)
}

pub extern "C" fn pop_frame(env: Env, result: Ref) -> Ref {
    env.in_vm(|thread| {
        let result = result.get(thread).map_or(0, Obj::slot);
        // SAFETY: `in_vm` begins no scope, and C code gives up the frame's references.
        unsafe { env.pop_explicit_frame(thread) };
        // SAFETY: nothing has collected since the slot was read.
        env.new_local(thread, unsafe { Obj::from_slot(result) })
    })
}

fn roots(is_weak: bool) -> (&'static Arc<RootSet>, Kind) {
    if is_weak { (vm().heap.roots().weak(), Kind::Weak) } else { (vm().heap.roots().strong(), Kind::Global) }
}

pub extern "C" fn new_global<const IS_WEAK: bool>(env: Env, reference: Ref) -> Ref {
    let (roots, kind) = roots(IS_WEAK);
    env.peek(|thread| {
        reference.get(thread).map_or(Ref::NULL, |object| Ref::global(Global::new(roots, Some(object.live())), kind))
    })
}

/// Like HotSpot, this takes either kind of global reference, whichever function C code meant.
pub extern "C" fn delete_global(env: Env, reference: Ref) {
    if let Some(cell) = reference.cell().filter(|_| matches!(reference.kind(), Kind::Global | Kind::Weak)) {
        let (roots, _) = roots(reference.kind() == Kind::Weak);
        // SAFETY: the tag says that the cell is in this set, and C code deletes a reference once.
        let root = unsafe { Global::from_address(roots, std::ptr::from_ref(cell) as usize) };
        env.peek(|_| drop(root));
    }
}

pub extern "C" fn kind(_: Env, reference: Ref) -> jobjectRefType {
    match reference.kind() {
        _ if reference == Ref::NULL => jobjectRefType::JNIInvalidRefType,
        Kind::Local | Kind::Class => jobjectRefType::JNILocalRefType,
        Kind::Global => jobjectRefType::JNIGlobalRefType,
        Kind::Weak => jobjectRefType::JNIWeakGlobalRefType,
    }
}

pub extern "C" fn is_same_object(env: Env, first: Ref, second: Ref) -> bool {
    env.peek(|thread| first.get(thread) == second.get(thread))
}

pub extern "C" fn monitor_enter(env: Env, object: Ref) -> i32 {
    env.enter(|thread| {
        let object = object.required(thread)?;
        monitor::enter_for_jni(thread, object).map_err(|error| implicit::synchronization(thread, error))?;
        Ok(Success)
    })
}

pub extern "C" fn monitor_exit(env: Env, object: Ref) -> i32 {
    env.enter(|thread| {
        let object = object.required(thread)?;
        if monitor::exit_for_jni(thread, thread.get(object)) {
            Ok(Success)
        } else {
            Err(implicit::synchronization(thread, SyncError::NotOwner))
        }
    })
}

pub extern "C" fn is_virtual_thread(env: Env, object: Ref) -> bool {
    static VIRTUAL_THREAD: KnownClass = KnownClass::new("java/lang/BaseVirtualThread");
    env.peek(|thread| object.get(thread).is_some_and(|object| VIRTUAL_THREAD.is_instance(object)))
}
