//! Accesses to memory outside the heap, which fault if it maps a part of a file that has been cut off.
//!
//! Such an access does nothing, and the thread throws `InternalError` when it next polls or leaves a native method.

use davit_platform::mapping_faults;

use super::exception::throw;
use crate::object::throwables;
use crate::thread::{Mutator, Result};

const MESSAGE: &str = "a fault occurred in an unsafe memory access operation";

/// Runs `access`. If it faults, the rest of it is left out and the result is the default, which the error overtakes.
///
/// # Safety
/// The caller is a running thread. `access` can be abandoned at any load or store: it holds no lock, and owns nothing
/// that must be dropped.
#[inline]
pub unsafe fn access<R: Default>(access: impl FnOnce() -> R) -> R {
    // SAFETY: `access` holds no lock and owns nothing, so it can be abandoned where it faults.
    unsafe { mapping_faults::catch(access) }.unwrap_or_else(|| {
        // SAFETY: the caller is running, and only an atomic word of its own is used.
        if let Some(thread) = unsafe { Mutator::current() } {
            thread.block.run_state.note_mapping_fault();
        }
        R::default()
    })
}

/// Throws if an access has faulted since this was last asked.
#[inline]
pub(super) fn check_fault(thread: &mut Mutator) -> Result<()> {
    if thread.take_mapping_fault() { Err(throw(thread, throwables::INTERNAL, MESSAGE)) } else { Ok(()) }
}
