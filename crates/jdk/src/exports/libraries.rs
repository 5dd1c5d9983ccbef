//! Loading native libraries for `jdk.internal.loader.NativeLibraries`.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{self, NonNull};

use davit_platform::library::Library;
use davit_runtime::{throwables, vm};

use crate::jni;

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(path: *const c_char, should_throw: u8) -> *mut c_void {
    // SAFETY: the caller passes a terminated path.
    let path = OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes());
    // SAFETY: a program that may load native code answers for it.
    let error = match unsafe { Library::load_searching(path, &vm().java_home.join("lib")) } {
        Ok(library) => return library.handle(),
        Err(error) => error,
    };
    if should_throw != 0 {
        jni::throw_from_c(throwables::UNSATISFIED_LINK, format!("{}: {error}", path.display()));
    }
    ptr::null_mut()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(handle: *mut c_void) {
    // SAFETY: the caller passes a loaded library, whose class loader has died.
    unsafe {
        if let Some(library) = Library::from_handle(handle) {
            library.unload();
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(handle: *mut c_void, name: *const c_char) -> Option<NonNull<c_void>> {
    // SAFETY: the caller passes a loaded library and a terminated name.
    unsafe { Library::from_handle(handle).unwrap_or_else(Library::executable).symbol(CStr::from_ptr(name)) }
}

/// Whether the JDK's libraries are part of the executable.
#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    jni::is_supported_version(version)
}
