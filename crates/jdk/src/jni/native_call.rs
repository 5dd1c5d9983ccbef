//! Calls a native method's C function.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Acquire;

use davit_layout::{BasicType, Slot};
use davit_platform::register_call::{self, FLOAT_REGISTERS, INTEGER_REGISTERS};
use davit_runtime::native::NativeCall;
use davit_runtime::{Result, Thread, mirror};
use smallvec::SmallVec;

use super::calls::slot_from_c;
use super::{Env, stubs};

pub fn is_float(value_type: BasicType) -> bool {
    matches!(value_type, BasicType::Float | BasicType::Double)
}

/// The [`NativeFn`](davit_runtime::native::NativeFn) of every method that is bound to a C function.
pub fn call(thread: &mut Thread, call: NativeCall) -> Result<Slot> {
    let (method, env) = (call.method, Env::of(thread));
    let class = method.access.is_static().then(|| mirror::of(thread, method.holder)).transpose()?;
    let outer_frames = env.push_frame(thread);

    let mut arguments = SmallVec::<[(BasicType, u64); 12]>::new();
    arguments.push((BasicType::Long, env.address() as u64));
    // The class gets a reference of its own, since C code may delete it.
    arguments
        .extend(class.map(|class| (BasicType::Reference, env.new_local(thread, Some(thread.get(class))).0 as u64)));
    arguments.extend(method.argument_types().enumerate().map(|(index, value_type)| match value_type {
        BasicType::Reference => (value_type, call.reference(index).map_or(0, |handle| handle.cell().as_ptr() as u64)),
        _ => (value_type, call.word(index)),
    }));
    let function = method.jni_address.load(Acquire) as *const c_void;
    // SAFETY: whoever bound the function vouched that it has this method's signature.
    let bits = thread.in_native(|| unsafe { call_c(function, &arguments, method.result_type.is_some_and(is_float)) });

    let result =
        thread.check_exception().map(|()| method.result_type.map_or(0, |kind| slot_from_c(thread, kind, bits)));
    env.pop_frames(thread, outer_frames);
    result
}

/// # Safety
/// `function` must be sound to call with these arguments, and return a result of that class, if any.
unsafe fn call_c(function: *const c_void, arguments: &[(BasicType, u64)], returns_float: bool) -> u64 {
    let (mut integers, mut floats) = ([0; INTEGER_REGISTERS], [0; FLOAT_REGISTERS]);
    let mut registers = [integers.iter_mut(), floats.iter_mut()];
    let fits = arguments
        .iter()
        .all(|&(kind, bits)| registers[usize::from(is_float(kind))].next().map(|register| *register = bits).is_some());
    // SAFETY: by the caller's promise.
    unsafe {
        if fits {
            register_call::call(function, integers, floats, returns_float)
        } else {
            stubs::call(function, arguments, returns_float)
        }
    }
}
