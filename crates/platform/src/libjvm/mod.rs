//! Gives the process a `libjvm`, against which the JDK's native libraries link.
//!
//! On Linux the `davit` executable bears that name itself, as does Davit's real `libjvm` anywhere. Any other program
//! loads a small library of that name, whose functions jump to the VM's.
//!
//! `symbols.rs` is the one list of those functions, and gives the jump table its order. The build script compiles it
//! with `jump_table.rs` outside this crate, so those two files may use only `core`.

mod symbols;

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use libloading::os::unix::Library;

const JUMP_TABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libjvm"));
const NAME: &str = if cfg!(target_os = "macos") { "@rpath/libjvm.dylib" } else { "libjvm.so" };

macro_rules! count {
    ($([$($name:ident)*])*) => { [$($(stringify!($name),)*)*].len() };
}

/// The address of each function, in the order of [`with_libjvm_symbols`](crate::with_libjvm_symbols).
pub type Functions = [usize; crate::with_libjvm_symbols!(count)];

/// Makes these the functions of `libjvm`, unless the process has that library already.
///
/// # Safety
/// Each address that a native library may call is that of a function with the C type of its symbol.
pub unsafe fn stand_in(functions: impl FnOnce() -> Functions) -> io::Result<()> {
    // SAFETY: with `RTLD_NOLOAD` no code is run.
    if unsafe { Library::open(Some(NAME), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok() {
        return Ok(());
    }
    let (mut file, path, _path_guard) = scratch_file()?;
    file.write_all(JUMP_TABLE)?;
    // SAFETY: the library has no initializers, and its function returns a table of this size that nothing uses yet.
    unsafe {
        let library = Library::open(Some(path), libc::RTLD_NOW | libc::RTLD_GLOBAL).map_err(io::Error::other)?;
        let table = library.get::<extern "C" fn() -> *mut Functions>(b"davit_jump_table").map_err(io::Error::other)?;
        table().write(functions());
        library.into_raw();
    }
    // The loader knows the library by its path, which names the descriptor, so that must never mean another file.
    std::mem::forget(file);
    Ok(())
}

/// A file that only this process can reach, its path, and what must be kept for as long as the path is used.
#[cfg(target_os = "linux")]
fn scratch_file() -> io::Result<(File, PathBuf, ())> {
    use std::os::fd::AsRawFd;

    let descriptor = rustix::fs::memfd_create(c"libjvm", rustix::fs::MemfdFlags::CLOEXEC)?;
    let path = format!("/proc/self/fd/{}", descriptor.as_raw_fd());
    Ok((descriptor.into(), path.into(), ()))
}

/// A file that only this user can reach, its path, and what must be kept for as long as the path is used.
#[cfg(target_os = "macos")]
fn scratch_file() -> io::Result<(File, PathBuf, tempfile::TempPath)> {
    let (file, path) = tempfile::NamedTempFile::new()?.into_parts();
    Ok((file, path.to_path_buf(), path))
}

#[cfg(test)]
mod tests {
    use super::*;

    extern "C" fn weigh(first: i64, second: f64, third: i64) -> f64 {
        first as f64 * second + third as f64
    }

    #[test]
    fn the_jump_table_answers_to_the_name_and_passes_arguments_on() {
        let last_only = |index| if index + 1 == size_of::<Functions>() / 8 { weigh as *const () as usize } else { 0 };
        // SAFETY: no native library is loaded that could call the functions.
        unsafe {
            stand_in(|| std::array::from_fn(last_only)).unwrap();
            stand_in(|| panic!("the library is loaded already")).unwrap();
        }
        // SAFETY: the last function of the table now has this type.
        let result = unsafe {
            let library = Library::new(NAME).unwrap();
            library.get::<extern "C" fn(i64, f64, i64) -> f64>(b"JVM_Yield").unwrap()(3, 0.5, 7)
        };
        assert_eq!(result, 8.5);
    }
}
