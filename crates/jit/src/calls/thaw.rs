//! Runs compiled frames that have been frozen.

use davit_layout::Slot;
use davit_platform::stubs::{self, Link, Return};
use davit_runtime::debugging::requests;
use davit_runtime::{Mutator, Result, Thawing};

use super::osr;
use crate::code::frozen;
use crate::code::unwind::conclude;

/// The frames, the outcome of their call, and whether the stack is traced.
type Pending<'t> = (&'t Thawing<'t>, Result<Slot>, bool);

/// Puts the frames on the stack, gives the newest the outcome of its call, and returns the oldest one's result.
///
/// # Safety
/// There has been no safepoint since `thawing` and the outcome were read. It is not used again.
#[inline(always)]
pub unsafe fn run(thread: &mut Mutator, thawing: &Thawing<'_>, outcome: Result<Slot>) -> Result<Slot> {
    let (bytes, frames) = (thawing.size() * size_of::<Slot>(), thawing.heads().len());
    let mut pending: Pending = (thawing, outcome, !requests::tracing(thread).is_empty());
    // SAFETY: `fill` uses just that room, and is given what it expects. Frames that are handed back have just been read.
    unsafe {
        let result = stubs::resume_compiled(thread.block_address(), bytes, fill, (&raw mut pending).cast(), frames);
        // The oldest frame may have been entered at a loop, by an interpreter that is no longer there to take it back.
        match osr::take_handed_back(result) {
            Some((frames, resumption)) => davit_interpreter::resume(thread, frames, resumption),
            None => thread.check_exception().map(|()| result),
        }
    }
}

unsafe extern "C" fn fill(pending: *mut (), outermost: Link) -> Return {
    // SAFETY: `run` passes its own `Pending`, and has had the stub reserve room for the frames.
    unsafe {
        let (thawing, outcome, is_traced) = pending.cast::<Pending>().read();
        conclude(outcome, frozen::thaw(thawing, outermost, is_traced))
    }
}
