//! A pair of fences of which one side is free, because the other has the kernel fence every thread of the process.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

static IS_AVAILABLE: AtomicBool = AtomicBool::new(false);

/// Asks the kernel for the heavy fence. That is quick only while the process has one thread.
pub fn register() {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    {
        use rustix::thread::{MembarrierCommand, membarrier};
        IS_AVAILABLE.store(membarrier(MembarrierCommand::RegisterPrivateExpedited).is_ok(), Relaxed);
    }
}

pub fn is_available() -> bool {
    IS_AVAILABLE.load(Relaxed)
}

/// Counts as a full fence, but only against a thread that runs [`heavy`].
#[inline]
pub fn light() {
    compiler_fence(SeqCst);
}

/// # Panics
/// Unless it [is available](is_available).
pub fn heavy() {
    assert!(is_available(), "a thread has left out its fence with none to stand in for it");
    #[cfg(target_os = "linux")]
    rustix::thread::membarrier(rustix::thread::MembarrierCommand::PrivateExpedited)
        .expect("the kernel has granted `membarrier`");
}
