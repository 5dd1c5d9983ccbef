//! Dispatching an exception (JVMS 2.10).

use davit_runtime::debugging::{Location, events, is_debuggable};
use davit_runtime::{FrameKind, Mutator, Result, Thrown, exception, profile};

use crate::call;
use crate::registers::Registers;
use crate::tracing::{self, Fate};

/// Pops frames until one handles the pending exception, and leaves that one at its handler. Fails at an entry frame.
///
/// # Safety
/// The top frame must be an interpreted or entry frame.
pub unsafe fn to_handler(thread: &mut Mutator) -> Result<()> {
    loop {
        let frame = thread.top_frame();
        // SAFETY: beneath each interpreted frame is another, or an entry frame. A handler expects just the exception.
        unsafe {
            if (*frame).kind == FrameKind::Entry {
                return Err(Thrown);
            }
            if thread.may_be_traced() && tracing::call_again(thread) {
                return Ok(());
            }
            let (method, bci) = ((*frame).method(), (*frame).bci());
            profile::note_exception(&method, bci);
            (*frame).sp = (*frame).operand_base();
            thread.set_free_slots((*frame).sp);
            if events::has_unreported_exception(thread) {
                events::report_exception(thread, Location { method, bci });
                match tracing::change_frame(thread) {
                    Ok(Fate::GoesOn) => {}
                    Ok(Fate::Returned) => return Ok(()),
                    Err(Thrown) => continue,
                }
            }
            if let Some(target) = exception::find_handler(thread, method, bci) {
                let mut registers = Registers::load(thread);
                registers.pc = profile::instruction_cells(&method).add(target as usize);
                registers.push(thread.take_exception().map_or(0, |exception| exception.slot()));
                registers.save();
                if is_debuggable() {
                    tracing::report_catch(thread);
                }
                return Ok(());
            }
            if thread.may_be_traced() {
                tracing::report_unwinding(thread, method);
            }
            // A failure here replaces the exception.
            _ = call::release_locks(thread, method);
            call::pop_frame(thread);
        }
    }
}
