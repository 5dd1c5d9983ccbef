//! Calls to C functions of most signatures, with no code made for them.
//!
//! Integer and floating-point arguments fill their own registers independently, further integers take a word of stack
//! each, and a callee ignores what it has no parameter for. So one call shape serves all such functions.

use std::ffi::c_void;

/// Apple's arm64 convention packs narrow arguments on the stack, so there only its registers can be used.
const INTEGERS: usize = if cfg!(all(target_os = "macos", target_arch = "aarch64")) { 8 } else { 12 };
const FLOATS: usize = 8;

#[derive(Default)]
pub struct Arguments {
    integers: [u64; 12],
    floats: [f64; FLOATS],
    integer_count: usize,
    float_count: usize,
}

impl Arguments {
    /// Adds the bits of an argument. A `float` is in the low half of its word.
    #[inline]
    pub fn push(&mut self, bits: u64, is_float: bool) {
        if is_float {
            self.floats[self.float_count % FLOATS] = f64::from_bits(bits);
            self.float_count += 1;
        } else {
            self.integers[self.integer_count.min(INTEGERS - 1)] = bits;
            self.integer_count += 1;
        }
    }

    /// Whether there are few enough arguments for [`Self::call`].
    #[inline]
    pub fn fit(&self) -> bool {
        self.integer_count <= INTEGERS && self.float_count <= FLOATS
    }

    /// Calls `function`, and returns the bits of its result.
    ///
    /// # Safety
    /// The arguments must fit. The function must be sound to call with them, and return a result of that class.
    #[inline]
    pub unsafe fn call(&self, function: *const c_void, returns_float: bool) -> u64 {
        // SAFETY: by the caller's promise.
        unsafe {
            if returns_float { self.call_returning::<f64>(function).to_bits() } else { self.call_returning(function) }
        }
    }

    #[inline]
    unsafe fn call_returning<R>(&self, function: *const c_void) -> R {
        macro_rules! call {
            ($($integer:literal)*; $($float:literal)*) => {{
                type Function<R> = unsafe extern "C" fn($(call!($integer as u64),)* $(call!($float as f64)),*) -> R;
                let function = std::mem::transmute::<*const c_void, Function<R>>(function);
                function($(self.integers[$integer],)* $(self.floats[$float]),*)
            }};
            ($index:literal as $type:ty) => { $type };
        }
        // SAFETY: the caller vouches for the function, which finds its arguments in their places and ignores the rest.
        unsafe { call!(0 1 2 3 4 5 6 7 8 9 10 11; 0 1 2 3 4 5 6 7) }
    }
}
