//! Calls a native method's C function.

use std::ffi::c_void;

use davit_layout::{BasicType, Slot};
use davit_platform::float_mode::SavedFloatMode;
use davit_platform::register_call::Arguments;
use davit_runtime::native::NativeCall;
use davit_runtime::{Mutator, Result, throw, throwables, vm};
use smallvec::SmallVec;

use super::calls::slot_from_c;
use super::{Env, Ref, stub};
use crate::stubs::{self, many_arguments};

pub fn is_float(value_type: BasicType) -> bool {
    matches!(value_type, BasicType::Float | BasicType::Double)
}

/// The [`NativeFn`](davit_runtime::native::NativeFn) of every method that is bound to a C function.
pub fn call(thread: &mut Mutator, call: NativeCall) -> Result<Slot> {
    // SAFETY: only the C function enters the VM through the environment, and it runs while the thread is safe.
    let (method, env) = (call.method(), unsafe { Env::of(thread.os_thread()) });
    let outer_frames = env.push_frame(thread);
    // A native method has no loops, so that counter is free.
    if stubs::is_hot(thread, &method.header.back_edges) {
        stub::install(method);
    }
    // The class of a static method has its mirror by now.
    let class = method.access.is_static().then(|| Ref::to_class(method.holder));
    let mut arguments = Arguments::default();
    for_each_argument(env, class, call, |value_type, bits| arguments.push(bits, is_float(value_type)));

    let function = method.jni_address() as *const c_void;
    let returns_float = method.result_type.is_some_and(is_float);
    let _mode = vm().flags().restore_mxcsr_on_jni_calls.then(SavedFloatMode::current);
    let bits = if arguments.fit() {
        // SAFETY: whoever bound the function vouched that it has this method's signature.
        Some(thread.in_native(|| unsafe { arguments.call(function, returns_float) }))
    } else {
        let mut arguments = SmallVec::<[_; 24]>::new();
        for_each_argument(env, class, call, |value_type, bits| arguments.push((value_type, bits)));
        // SAFETY: whoever bound the function vouched that it has this method's signature.
        thread.in_native(|| unsafe { many_arguments::call(function, &arguments, returns_float) })
    };
    let result = bits.map(|bits| {
        // SAFETY: a function that has not thrown returns a value of its type, and its local frame is still open.
        thread
            .check_exception()
            .map(|()| method.result_type.map_or(0, |kind| unsafe { slot_from_c(thread, kind, bits) }))
    });
    // SAFETY: only the C function had the frames' handles, and it has returned.
    unsafe { env.pop_frames(thread, outer_frames) };
    result.unwrap_or_else(|| Err(throw(thread, throwables::OUT_OF_MEMORY, "no memory for the stub of a native call")))
}

#[inline(always)]
fn for_each_argument(env: Env, class: Option<Ref>, call: NativeCall, mut visit: impl FnMut(BasicType, u64)) {
    visit(BasicType::Long, env.address() as u64);
    if let Some(class) = class {
        visit(BasicType::Reference, class.bits() as u64);
    }
    for (index, value_type) in call.method().argument_types().enumerate() {
        match value_type {
            BasicType::Reference => {
                // SAFETY: the method has a reference at this index.
                let argument = unsafe { call.reference(index) };
                visit(value_type, argument.map_or(0, |handle| handle.cell().as_ptr() as u64));
            }
            _ => visit(value_type, call.word(index)),
        }
    }
}
