//! Where each system keeps JDKs, native libraries and caches.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder for programs' caches, within the user's home.
pub const CACHES_IN_HOME: &str = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };

#[cfg(target_os = "linux")]
const LIBRARY_PATH: (&str, &str) = ("LD_LIBRARY_PATH", "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib");
#[cfg(target_os = "macos")]
const LIBRARY_PATH: (&str, &str) =
    ("DYLD_LIBRARY_PATH", "/Library/Java/Extensions:/System/Library/Java/Extensions:/usr/lib/java:.");

/// Where `System.loadLibrary` looks by default.
pub fn library_path() -> OsString {
    let (variable, standard) = LIBRARY_PATH;
    let mut parts = Vec::from_iter(std::env::var_os(variable));
    parts.push(standard.into());
    // Debian keeps JNI libraries, and those that they need, in folders named after the architecture.
    let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    if Path::new(&debian).exists() {
        parts.push(format!("{debian}/jni:{debian}:/usr/lib/jni").into());
    }
    parts.join(":".as_ref())
}

/// The JDK that macOS prefers. Its `java` on `PATH` is only a stub that asks the same question.
pub fn system_java_home() -> Option<PathBuf> {
    if !cfg!(target_os = "macos") {
        return None;
    }
    let answer = Command::new("/usr/libexec/java_home").output().ok()?;
    if !answer.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&answer.stdout).trim_end().into())
}

/// The home within `folder` if that is a macOS bundle, and otherwise `folder`.
pub fn home_in(folder: PathBuf) -> PathBuf {
    let home = folder.join("Contents/Home");
    if home.is_dir() { home } else { folder }
}
