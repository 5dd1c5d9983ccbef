//! The local socket through which tools attach, at the place where the JDK looks for it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, lchown};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use crate::temporary::{self, Kind};

fn path() -> PathBuf {
    temporary::folder().join(format!(".java_pid{}", std::process::id()))
}

/// Removes what a killed process with this number has left, which would keep tools from asking for a new socket.
pub fn remove_stale() {
    _ = fs::remove_file(path());
}

/// Whether the socket is there. Cleaners of the temporary folder remove old ones.
pub fn exists() -> bool {
    fs::symlink_metadata(path()).is_ok_and(|file| file.file_type().is_socket() && temporary::has_trusted_owner(&file))
}

/// Whether a tool of this user or of root has left the file by which it asks for the socket.
pub fn is_requested() -> bool {
    let name = format!(".attach_pid{}", std::process::id());
    let places = [PathBuf::from(&name), temporary::folder().join(&name)];
    places.iter().filter_map(|path| fs::symlink_metadata(path).ok()).any(|file| temporary::has_trusted_owner(&file))
}

/// Makes the socket, which gets its name only once it is private and listening.
pub fn listen() -> io::Result<UnixListener> {
    let (path, draft) = (path(), path().with_added_extension("tmp"));
    _ = fs::remove_file(&draft);
    let listener = UnixListener::bind(&draft)?;
    temporary::remove_at_exit(Kind::Socket, &path);
    // The JDK checks the group too, which a new file may take from its folder.
    fs::set_permissions(&draft, Permissions::from_mode(0o600))
        .and_then(|()| lchown(&draft, None, Some(rustix::process::getegid().as_raw())))
        .and_then(|()| fs::rename(&draft, &path))
        .inspect_err(|_| _ = fs::remove_file(&draft))?;
    Ok(listener)
}

/// Makes `accept` fail from now on. On Linux that also wakes a thread that waits in it.
pub fn stop_listening(listener: &UnixListener) {
    _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
}

/// Whether the kernel says that the other end belongs to the user of this process, or to root.
pub fn has_trusted_peer(stream: &UnixStream) -> bool {
    peer_user(stream).is_some_and(temporary::is_trusted)
}

#[cfg(target_os = "linux")]
fn peer_user(stream: &UnixStream) -> Option<u32> {
    rustix::net::sockopt::socket_peercred(stream).ok().map(|peer| peer.uid.as_raw())
}

#[cfg(target_os = "macos")]
fn peer_user(stream: &UnixStream) -> Option<u32> {
    let (mut user, mut group) = (0, 0);
    // SAFETY: the socket is open, and both results have a place.
    (unsafe { libc::getpeereid(std::os::fd::AsRawFd::as_raw_fd(stream), &mut user, &mut group) } == 0).then_some(user)
}
