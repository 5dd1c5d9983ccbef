//! Calls to C functions of any signature whose arguments all travel in registers.
//!
//! Integer and floating-point arguments fill their own registers independently, and a callee ignores those that it has
//! no parameter for, so one call shape serves all such functions.

use std::ffi::c_void;

/// How many registers of each class carry arguments on every supported CPU.
pub const INTEGER_REGISTERS: usize = 6;
pub const FLOAT_REGISTERS: usize = 8;

type Function<R> = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64) -> R;

/// Calls `function`, and returns the bits of its result. A `float` is in the low half of its word.
///
/// # Safety
/// The function must be sound to call with a prefix of each class of arguments, and return a result of that class.
#[inline]
pub unsafe fn call(
    function: *const c_void,
    integers: [u64; INTEGER_REGISTERS],
    floats: [u64; FLOAT_REGISTERS],
    returns_float: bool,
) -> u64 {
    // SAFETY: by the caller's promise and the reasoning at the top of this module.
    unsafe {
        if returns_float {
            call_returning::<f64>(function, integers, floats).to_bits()
        } else {
            call_returning(function, integers, floats)
        }
    }
}

#[inline]
unsafe fn call_returning<R>(
    function: *const c_void,
    [i0, i1, i2, i3, i4, i5]: [u64; INTEGER_REGISTERS],
    floats: [u64; FLOAT_REGISTERS],
) -> R {
    let [f0, f1, f2, f3, f4, f5, f6, f7] = floats.map(f64::from_bits);
    // SAFETY: as for `call`.
    unsafe {
        std::mem::transmute::<*const c_void, Function<R>>(function)(
            i0, i1, i2, i3, i4, i5, f0, f1, f2, f3, f4, f5, f6, f7,
        )
    }
}
