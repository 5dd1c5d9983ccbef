//! The functions that a C host may pass to `JNI_CreateJavaVM`, as the options `vfprintf`, `exit` and `abort`.

use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::OnceLock;

use crate::variadic::{VaList, Variadic, trampoline};

type Print = unsafe extern "C" fn(*mut libc::FILE, *const c_char, VaList) -> c_int;

static PRINT: OnceLock<Print> = OnceLock::new();
static EXIT: OnceLock<extern "C" fn(c_int)> = OnceLock::new();
static ABORT: OnceLock<extern "C" fn()> = OnceLock::new();

/// Takes the function that comes with an option, and says whether the option is one of the three.
///
/// # Safety
/// If the option is one of the three, `function` is null or has the type that JNI's specification gives.
pub unsafe fn register(option: &[u8], function: *mut c_void) -> bool {
    /// # Safety
    /// `function` is null or an `F`.
    unsafe fn set<F>(hook: &OnceLock<F>, function: *mut c_void) {
        if !function.is_null() {
            // SAFETY: by the caller's promise.
            hook.get_or_init(|| unsafe { std::mem::transmute_copy(&function) });
        }
    }
    // SAFETY: by the caller's promise.
    unsafe {
        match option {
            b"vfprintf" => set(&PRINT, function),
            b"exit" => set(&EXIT, function),
            b"abort" => set(&ABORT, function),
            _ => return false,
        }
    }
    true
}

pub fn before_exit(status: i32) {
    if let Some(hook) = EXIT.get() {
        hook(status);
    }
}

pub fn before_abort() {
    if let Some(hook) = ABORT.get() {
        hook();
    }
}

unsafe extern "C" {
    #[cfg_attr(target_os = "macos", link_name = "__stdoutp")]
    static stdout: *mut libc::FILE;
    #[cfg_attr(target_os = "macos", link_name = "__stderrp")]
    static stderr: *mut libc::FILE;
}

/// Hands a message of the VM to the host, and says whether the host has a `vfprintf` hook to take it.
pub fn print(is_error: bool, text: &str) -> bool {
    if PRINT.get().is_none() {
        return false;
    }
    let text = CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default();
    // SAFETY: the trampoline is a variadic function of this type, and the format takes one string.
    unsafe {
        let print: unsafe extern "C" fn(*mut libc::FILE, *const c_char, ...) -> c_int =
            std::mem::transmute(trampoline::<PrintThroughHook> as unsafe extern "C" fn());
        print(if is_error { stderr } else { stdout }, c"%s".as_ptr(), text.as_ptr());
    }
    true
}

/// Makes the `va_list` that the hook takes.
struct PrintThroughHook;

impl Variadic for PrintThroughHook {
    const FIXED: usize = 2;
    type Result = c_int;

    unsafe extern "C" fn call(&[file, format, ..]: &[usize; 4], rest: VaList) -> c_int {
        let Some(hook) = PRINT.get() else { return 0 };
        // SAFETY: the caller's arguments are those of `fprintf`.
        unsafe { hook(file as _, format as _, rest) }
    }
}
