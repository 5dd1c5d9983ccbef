//! Calls from Rust to C functions that have too many arguments for one call shape to serve them all.

use std::ffi::c_void;

use cranelift_codegen::ir::{InstBuilder, Value};
use davit_layout::BasicType;
use smallvec::SmallVec;

use super::{Caller, Emitter, Stubs, c_parameter};

/// Calls its first argument with the words that its second points to, and returns the bits of the result.
type Stub = unsafe extern "C" fn(*const c_void, *const u64) -> u64;

#[derive(PartialEq, Eq, Hash)]
struct Shape {
    parameters: SmallVec<[BasicType; 16]>,
    returns_float: bool,
}

static STUBS: Stubs<Shape> = Stubs::new();

/// Returns the bits of the result, or `None` if there is no memory for the stub.
///
/// # Safety
/// `function` must be sound to call with these arguments, and return a result of that class, if any.
pub unsafe fn call(function: *const c_void, arguments: &[(BasicType, u64)], returns_float: bool) -> Option<u64> {
    let (parameters, words): (_, SmallVec<[u64; 16]>) = arguments.iter().copied().unzip();
    let stub = STUBS.get(Shape { parameters, returns_float }, Caller::Rust, 2, emit)?;
    // SAFETY: the stub has this type and reads one word for each parameter, and the caller vouches for the function.
    Some(unsafe { std::mem::transmute::<usize, Stub>(stub)(function, words.as_ptr()) })
}

fn emit(stub: &mut Emitter, shape: &Shape, own: &[Value]) {
    let parameters = shape.parameters.iter().copied().map(c_parameter).zip((0..).step_by(size_of::<u64>()));
    let arguments: Vec<_> =
        parameters.map(|(parameter, offset)| (parameter, stub.load(parameter.value_type, own[1], offset))).collect();
    let bits = stub.call_c(own[0], &arguments, shape.returns_float);
    stub.builder.ins().return_(&[bits]);
}
