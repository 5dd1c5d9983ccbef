//! Takes an exception through compiled frames, to the first that has something to do about it.

use davit_ir_lowering::code::PcKind;
use davit_layout::Slot;
use davit_platform::stubs::{Link, Return};
use davit_runtime::{Result, Thrown};

use crate::frames::CompiledFrame;

/// How a stub is to return this outcome of the call that `link` belongs to.
#[inline]
pub fn conclude(outcome: Result<Slot>, link: Link) -> Return {
    match outcome {
        Ok(value) => Return { value, link },
        Err(Thrown) => Return { value: 0, link: find_taker(link) },
    }
}

/// Past the last compiled frame, the Rust code that entered them looks for the exception.
fn find_taker(mut link: Link) -> Link {
    while let Some(frame) = CompiledFrame::behind(link) {
        let (PcKind::Call { checked: true } | PcKind::Fault { checked: true, .. }) = frame.site.kind else {
            if frame.site.state.as_ref().is_some_and(|state| state.catches) {
                frame.divert();
                return link;
            }
            frame.abandon();
            link = link.caller();
            continue;
        };
        break;
    }
    link
}
