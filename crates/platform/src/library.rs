//! Native libraries.

use std::ffi::{CStr, OsStr, c_void};
use std::path::Path;
use std::ptr::NonNull;

use libloading::os::unix;

use crate::float_mode::SavedFloatMode;

/// A loaded library. It stays loaded until [`Library::unload`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Library(NonNull<c_void>);

// SAFETY: the dynamic loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: the dynamic loader locks its own state, so threads may share a handle.
unsafe impl Sync for Library {}

impl Library {
    /// The file name of the library that Java code calls `name`.
    pub fn file_name(name: &str) -> std::ffi::OsString {
        libloading::library_filename(name)
    }

    /// # Safety
    /// The library's initializers run, and must be sound.
    pub unsafe fn load(path: &OsStr) -> Result<Self, libloading::Error> {
        // A library that was linked with `-ffast-math` turns on flush-to-zero as it loads.
        let _mode = SavedFloatMode::current();
        // SAFETY: the caller vouches for the library.
        unsafe { unix::Library::open(Some(path), unix::RTLD_LAZY) }.map(Self::keep)
    }

    /// Like [`Self::load`], but also finds the libraries that it needs in `folder`, as an executable's run path would.
    ///
    /// # Safety
    /// The initializers of the library, and of those that it needs from the folder, run and must be sound.
    pub unsafe fn load_searching(path: &OsStr, folder: &Path) -> Result<Self, libloading::Error> {
        let mut supplied = Vec::new();
        loop {
            // SAFETY: by the caller's promise.
            let error = match unsafe { Self::load(path) } {
                Ok(library) => return Ok(library),
                Err(error) => error,
            };
            // glibc's message starts with the name that it could not find. A loaded library answers to its name.
            let message = error.to_string();
            let Some((missing, _)) = message.split_once(':') else { return Err(error) };
            let file = folder.join(missing);
            if missing.contains('/') || supplied.contains(&file) {
                return Err(error);
            }
            // SAFETY: the caller vouches for the libraries in the folder.
            if unsafe { Self::load(file.as_os_str()) }.is_err() {
                return Err(error);
            }
            supplied.push(file);
        }
    }

    /// The running executable.
    pub fn executable() -> Self {
        Self::keep(unix::Library::this())
    }

    fn keep(library: unix::Library) -> Self {
        Self(NonNull::new(library.into_raw()).expect("a loaded library has a handle"))
    }

    /// # Safety
    /// `handle` is null, or the [`Self::handle`] of a library that is still loaded.
    pub unsafe fn from_handle(handle: *mut c_void) -> Option<Self> {
        NonNull::new(handle).map(Self)
    }

    pub fn handle(self) -> *mut c_void {
        self.0.as_ptr()
    }

    pub fn symbol(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the library is loaded, and the name is terminated.
        NonNull::new(unsafe { libc::dlsym(self.handle(), name.as_ptr()) })
    }

    /// # Safety
    /// `F` is a pointer to a function of the right type, and is not called once the library has been unloaded.
    pub unsafe fn function<F>(self, name: &CStr) -> Option<F> {
        // SAFETY: by the caller's promise.
        self.symbol(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// # Safety
    /// Nothing may use the library or a copy of this handle afterwards.
    pub unsafe fn unload(self) {
        // SAFETY: the handle came from `into_raw`, and the caller gives it up.
        drop(unsafe { unix::Library::from_raw(self.handle()) });
    }
}
