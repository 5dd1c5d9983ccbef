//! The last resort for a fault of the running code, such as a wild pointer in a native library.

use std::ffi::c_void;
use std::sync::OnceLock;

use crate::interrupted::Interrupted;
use crate::memory::Reservation;
use crate::{context, mapping_faults};

pub(crate) const SIGNALS: [(i32, &str); 4] =
    [(libc::SIGSEGV, "SIGSEGV"), (libc::SIGBUS, "SIGBUS"), (libc::SIGILL, "SIGILL"), (libc::SIGFPE, "SIGFPE")];

const REPORT_STACK_BYTES: usize = 1 << 20;

pub struct Fault {
    pub signal: &'static str,
    /// The memory that could not be used, or the instruction that could not be executed.
    pub address: usize,
}

static REPORTER: OnceLock<fn(&Fault) -> !> = OnceLock::new();

/// Has `reporter` end the process after a fault. It runs on the faulting thread, but on a stack of its own.
pub fn report_with(reporter: fn(&Fault) -> !) {
    REPORTER.get_or_init(|| {
        // SAFETY: all zeroes is an action with an empty mask.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for (signal, _) in SIGNALS {
            // SAFETY: `on_fault` is a sound handler.
            unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
        }
        reporter
    });
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, registers: *mut c_void) {
    // SAFETY: the kernel passed the context of this thread's fault.
    if signal == libc::SIGBUS && unsafe { mapping_faults::abandon_access(Interrupted::new(registers)) } {
        return;
    }
    let name = SIGNALS.iter().find(|(known, _)| *known == signal).map_or("a signal", |(_, name)| name);
    // SAFETY: the kernel passed the information. The new stack is fresh, and this one is never returned to.
    unsafe {
        let fault = Fault { signal: name, address: (*info).si_addr() as usize };
        // A signal stack is too small for formatting.
        let Ok(stack) = Reservation::committed(REPORT_STACK_BYTES) else { libc::abort() };
        context::switch(&mut 0, context::prepare(stack.end(), report, &raw const fault as usize));
    }
}

extern "C" fn report(fault: usize) -> ! {
    // SAFETY: `on_fault` passed a fault on its own stack, which stays as it is.
    REPORTER.wait()(unsafe { &*(fault as *const Fault) })
}
