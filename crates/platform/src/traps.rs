//! The faults of compiled code. A null check's becomes a call of [`Stub::Trap`](crate::stubs::Stub::Trap), and an
//! access to [a file that has been cut short](crate::mapping_faults) is skipped.

use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use crate::interrupted::Interrupted;
use crate::{mapping_faults, stubs};

/// macOS reports some faults near null as bus errors.
const SIGNALS: [i32; 3] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL];

/// No null check touches an address beyond this, and nothing is mapped beneath it.
const NEAR_NULL: usize = 1 << 14;

struct Traps {
    code: Range<usize>,
    /// What each signal did before.
    previous: [libc::sigaction; SIGNALS.len()],
}

static TRAPS: OnceLock<Traps> = OnceLock::new();

/// Catches the faults of the instructions in `code`, and leaves all others to whoever handled them before.
pub fn catch_faults_in(code: Range<usize>) -> io::Result<()> {
    // SAFETY: all zeroes is an action with an empty mask.
    let blank: libc::sigaction = unsafe { std::mem::zeroed() };
    let mut action = blank;
    (action.sa_sigaction, action.sa_flags) = (on_fault as *const () as usize, libc::SA_SIGINFO | libc::SA_ONSTACK);
    let mut previous = [blank; SIGNALS.len()];
    for (signal, previous) in SIGNALS.into_iter().zip(&mut previous) {
        // SAFETY: `on_fault` is a sound handler, and both actions are live.
        if unsafe { libc::sigaction(signal, &action, previous) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    TRAPS.get_or_init(|| Traps { code, previous });
    Ok(())
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(Traps { code, previous }) = TRAPS.get() else { return };
    let Some((_, previous)) = SIGNALS.iter().zip(previous).find(|(known, _)| **known == signal) else { return };
    // SAFETY: the kernel passed this context, and an action with `SA_SIGINFO` has a handler of this type.
    unsafe {
        let registers = Interrupted::new(context);
        let is_in_code = code.contains(&*registers.program_counter());
        if is_in_code && signal == libc::SIGBUS && (*info).si_addr() as usize >= NEAR_NULL {
            mapping_faults::skip_access(registers);
        } else if is_in_code {
            stubs::divert_to_trap_stub(registers);
        } else if previous.sa_flags & libc::SA_SIGINFO != 0 {
            let handler: unsafe extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void) =
                std::mem::transmute(previous.sa_sigaction);
            handler(signal, info, context);
        } else {
            // The instruction faults again, and the signal then takes its old course.
            libc::sigaction(signal, previous, std::ptr::null_mut());
        }
    }
}
