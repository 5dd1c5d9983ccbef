//! Accesses to memory outside the heap, which fault if it maps a part of a file that has been cut off.
//!
//! Such an access does nothing, and the thread throws `InternalError` when it next polls or leaves a native method.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use davit_layout::thread::MAPPING_FAULT;
use davit_platform::mapping_faults;

use crate::{Result, Thread, throwables};

const MESSAGE: &str = "a fault occurred in an unsafe memory access operation";

/// Runs `access`. If it faults, the rest of it is left out and the result is the default, which the error overtakes.
///
/// # Safety
/// The caller is a running thread. `access` can be abandoned at any load or store: it holds no lock, and owns nothing
/// that must be dropped.
#[inline]
pub unsafe fn access<R: Default>(access: impl FnOnce() -> R) -> R {
    // SAFETY: by the caller's promise.
    unsafe { mapping_faults::catch(access) }.unwrap_or_else(|| {
        // SAFETY: the thread is the caller's own, and only its atomic fields are used.
        Thread::current().inspect(|thread| unsafe { thread.as_ref() }.request(MAPPING_FAULT));
        R::default()
    })
}

impl Thread {
    /// Throws if an access has faulted since this was last asked.
    #[inline]
    pub(crate) fn check_mapping_fault(&mut self) -> Result<()> {
        if self.requests.load(Relaxed) & MAPPING_FAULT == 0 { Ok(()) } else { self.throw_mapping_fault() }
    }

    #[cold]
    fn throw_mapping_fault(&mut self) -> Result<()> {
        self.requests.fetch_and(!MAPPING_FAULT, SeqCst);
        Err(self.throw(throwables::INTERNAL, MESSAGE))
    }
}
