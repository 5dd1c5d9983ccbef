//! Native libraries.

use std::ffi::{CStr, OsStr, c_void};
use std::ptr::NonNull;

use libloading::os::unix;

/// A loaded library. It stays loaded until [`Library::unload`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Library(NonNull<c_void>);

// SAFETY: the dynamic loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: as for `Send`.
unsafe impl Sync for Library {}

impl Library {
    /// The file name of the library that Java code calls `name`.
    pub fn file_name(name: &str) -> std::ffi::OsString {
        libloading::library_filename(name)
    }

    /// # Safety
    /// The library's initializers run, and must be sound.
    pub unsafe fn load(path: &OsStr) -> Result<Self, libloading::Error> {
        // SAFETY: the caller vouches for the library.
        unsafe { unix::Library::open(Some(path), unix::RTLD_LAZY) }.map(Self::keep)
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
    /// Nothing may use the library or a copy of this handle afterwards.
    pub unsafe fn unload(self) {
        // SAFETY: the handle came from `into_raw`, and the caller gives it up.
        drop(unsafe { unix::Library::from_raw(self.handle()) });
    }
}
