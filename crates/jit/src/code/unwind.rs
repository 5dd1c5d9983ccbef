//! Takes an exception through compiled frames, to the first that has something to do about it.

use davit_ir_lowering::code::PcKind;
use davit_layout::Slot;
use davit_platform::stubs::{Link, Return};
use davit_runtime::debugging::{events, is_debuggable};
use davit_runtime::{Mutator, Result, Thrown};

use super::frames::CompiledFrame;

/// How a stub is to return this outcome of the call that `link` belongs to.
///
/// # Safety
/// `link` is a record on the calling thread's stack.
#[inline]
pub unsafe fn conclude(outcome: Result<Slot>, link: Link) -> Return {
    match outcome {
        Ok(value) => Return { value, link },
        // SAFETY: the caller vouches for the record.
        Err(Thrown) => Return { value: 0, link: unsafe { find_catcher(link) } },
    }
}

/// Past the last compiled frame, the Rust code that entered them looks for the exception.
unsafe fn find_catcher(mut link: Link) -> Link {
    // SAFETY: the records are the calling thread's own, and none is removed before the stub returns.
    while let Some(frame) = unsafe { CompiledFrame::behind(link) } {
        // SAFETY: the calling thread is running, and only its pending exception is looked at.
        if is_debuggable() && unsafe { Mutator::current() }.is_some_and(events::has_unreported_exception) {
            frame.divert();
            break;
        }
        if let PcKind::Call { checked: true } | PcKind::Fault { checked: true, .. } = frame.pc.kind {
            break;
        }
        if frame.pc.state.as_ref().is_some_and(|state| state.catches) {
            frame.divert();
            break;
        }
        frame.abandon();
        link = link.caller();
    }
    link
}
