//! The standard streams, as a process may inherit them.

use crate::signals::{self, Disposition};

/// Keeps a stream that is closed, or that nobody reads, from doing harm.
pub fn make_harmless() {
    for descriptor in [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        // Otherwise the next file to be opened would take the closed stream's place, and get its output.
        // SAFETY: the path is terminated, and `open` takes the lowest free descriptor, which is this one.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == -1 {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
            }
        }
    }
    // SAFETY: the disposition names no native handler.
    _ = unsafe { signals::set_disposition(libc::SIGPIPE, Disposition::Ignore) };
}
