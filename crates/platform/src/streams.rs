//! The standard streams, as a process may inherit them.

use std::os::fd::AsRawFd;

use rustix::fs::{self, Mode, OFlags};

use crate::signals::{self, Disposition};

/// Keeps a stream that is closed, or that nobody reads, from doing harm.
pub fn make_harmless() {
    // A new file takes the lowest free descriptor, so it would get the output that is meant for a closed stream.
    while let Ok(null) = fs::open(c"/dev/null", OFlags::RDWR, Mode::empty())
        && null.as_raw_fd() <= libc::STDERR_FILENO
    {
        std::mem::forget(null);
    }
    // SAFETY: the disposition names no native handler.
    _ = unsafe { signals::set_disposition(libc::SIGPIPE, Disposition::Ignore) };
}
