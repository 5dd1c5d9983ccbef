//! Ending the process.

/// Ends the process without running the C library's exit handlers or flushing its streams.
pub fn exit_at_once(status: i32) -> ! {
    crate::temporary::remove_files();
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
