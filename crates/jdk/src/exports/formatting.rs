//! `jio_*`: the `printf` family, with a result of -1 for text that does not fit.

use std::ffi::{c_char, c_int};

use davit_platform::export_variadic;
use davit_platform::variadic::{FILE, VaList, Variadic, vfprintf, vsnprintf};

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, rest: VaList) -> c_int {
    if size as isize <= 0 {
        return -1;
    }
    // SAFETY: the caller's arguments are those of `vsnprintf`.
    let length = unsafe { vsnprintf(buffer, size, format, rest) };
    if length as usize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut FILE, format: *const c_char, rest: VaList) -> c_int {
    // SAFETY: the caller's arguments are those of `vfprintf`.
    unsafe { vfprintf(file, format, rest) }
}

struct PrintToBuffer;

impl Variadic for PrintToBuffer {
    const FIXED: usize = 3;
    type Result = c_int;

    unsafe extern "C" fn call(&[buffer, size, format, _]: &[usize; 4], rest: VaList) -> c_int {
        // SAFETY: the caller's arguments are those of `snprintf`.
        unsafe { jio_vsnprintf(buffer as _, size, format as _, rest) }
    }
}

struct PrintToFile;

impl Variadic for PrintToFile {
    const FIXED: usize = 2;
    type Result = c_int;

    unsafe extern "C" fn call(&[file, format, ..]: &[usize; 4], rest: VaList) -> c_int {
        // SAFETY: the caller's arguments are those of `fprintf`.
        unsafe { jio_vfprintf(file as _, format as _, rest) }
    }
}

export_variadic!(jio_snprintf, PrintToBuffer);
export_variadic!(jio_fprintf, PrintToFile);
