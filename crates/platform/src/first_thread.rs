//! The first thread of a process on macOS, which alone may use windows.
//!
//! AWT sends its work there through the run loop. Toolkits such as SWT and GLFW want `main` itself to run there.

use std::ffi::{OsStr, c_void};

use libloading::os::unix::{Library, Symbol};

const CORE_FOUNDATION: &str = "/System/Library/Frameworks/CoreFoundation.framework/CoreFoundation";
/// In seconds.
const FOREVER: f64 = 1e20;

type Reference = *const c_void;

pub fn is_current() -> bool {
    // SAFETY: the call only reads the running thread's own record.
    unsafe { libc::pthread_main_np() == 1 }
}

/// Tells AWT a fact about the launch, through the variable `NAME_pid`, as the JDK's own launcher does.
///
/// # Safety
/// No other thread uses the environment meanwhile.
pub unsafe fn tell_toolkit(name: &str, value: &OsStr) {
    // SAFETY: by the caller's promise.
    unsafe { std::env::set_var(format!("{name}_{}", std::process::id()), value) };
}

/// Serves the calling thread's run loop until the process ends. Returns only if the system has none.
pub fn run_loop() -> Result<(), libloading::Error> {
    extern "C" fn never_fires(_: Reference, _: Reference) {}
    type Callback = extern "C" fn(Reference, Reference);
    // SAFETY: the types are those of `CFRunLoop.h`, and null stands for the default allocator and for no context.
    unsafe {
        let library = Library::new(CORE_FOUNDATION)?;
        let mode: Symbol<*const Reference> = library.get(b"kCFRunLoopDefaultMode")?;
        let current: Symbol<extern "C" fn() -> Reference> = library.get(b"CFRunLoopGetCurrent")?;
        let new_timer: Symbol<extern "C" fn(Reference, f64, f64, usize, isize, Callback, Reference) -> Reference> =
            library.get(b"CFRunLoopTimerCreate")?;
        let add_timer: Symbol<extern "C" fn(Reference, Reference, Reference)> = library.get(b"CFRunLoopAddTimer")?;
        let run: Symbol<extern "C" fn(Reference, f64, u8) -> i32> = library.get(b"CFRunLoopRunInMode")?;
        // A loop with no source returns at once.
        add_timer(current(), new_timer(std::ptr::null(), FOREVER, 0.0, 0, 0, never_fires, std::ptr::null()), **mode);
        loop {
            run(**mode, FOREVER, 0);
        }
    }
}
