//! The temporary folder that all users share, in which tools look for a VM, and the files that must not outlast it.

use std::ffi::{CStr, CString};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

use rustix::process::geteuid;

/// The JDK's tools look here, whatever `TMPDIR` and `java.io.tmpdir` say.
#[cfg(target_os = "linux")]
pub fn folder() -> PathBuf {
    "/tmp".into()
}

/// The JDK's tools look here, whatever `TMPDIR` and `java.io.tmpdir` say.
#[cfg(target_os = "macos")]
pub fn folder() -> PathBuf {
    let mut buffer = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: the length is that of the buffer.
    unsafe { libc::confstr(libc::_CS_DARWIN_USER_TEMP_DIR, buffer.as_mut_ptr().cast(), buffer.len()) };
    let path = CStr::from_bytes_until_nul(&buffer).ok().filter(|path| !path.is_empty()).unwrap_or(c"/tmp");
    std::ffi::OsStr::from_bytes(path.to_bytes()).into()
}

/// The effective user's name, or else its number.
pub(crate) fn user_name() -> String {
    let (user, mut texts, mut found) = (geteuid().as_raw(), [0; 4096], std::ptr::null_mut());
    // SAFETY: all zeroes is a valid entry, and the length is that of the buffer. The name lies in that buffer.
    unsafe {
        let mut entry: libc::passwd = std::mem::zeroed();
        libc::getpwuid_r(user, &mut entry, texts.as_mut_ptr(), texts.len(), &mut found);
        if found.is_null() { user.to_string() } else { CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned() }
    }
}

/// Whether this is the user of this process, or root.
pub(crate) fn is_trusted(user: u32) -> bool {
    user == 0 || user == geteuid().as_raw()
}

/// Whether the file belongs to the user of this process, or to root.
pub fn has_trusted_owner(file: &Metadata) -> bool {
    is_trusted(file.uid())
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Counters,
    Socket,
}

/// Each file with the process that made it, since a forked child runs the exit handlers too.
static FILES: [OnceLock<(CString, u32)>; 2] = [const { OnceLock::new() }; 2];

pub(crate) fn remove_at_exit(kind: Kind, path: &Path) {
    static HANDLER: Once = Once::new();
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return };
    FILES[kind as usize].get_or_init(|| (path, std::process::id()));
    // SAFETY: the handler may run at any time.
    HANDLER.call_once(|| _ = unsafe { libc::atexit(remove_files) });
}

/// Removes this process's files. It neither allocates nor locks, so a signal handler may call it.
pub extern "C" fn remove_files() {
    for (path, _) in FILES.iter().filter_map(OnceLock::get).filter(|(_, maker)| *maker == std::process::id()) {
        _ = rustix::fs::unlink(path);
    }
}
