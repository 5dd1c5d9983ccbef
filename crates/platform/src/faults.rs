//! The one handler of faults, and of the signals of failed writes.
//!
//! A compiled null check's fault takes its detour or becomes a call of [`Stub::Trap`](crate::stubs::Stub::Trap), and an
//! access to [a file that has been cut short](crate::mapping_faults) is left out. Any other goes to the
//! [chained handler](crate::chaining), and failing that ends the process.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::OnceLock;

use crate::interrupted::Interrupted;
use crate::memory::Reservation;
use crate::{chaining, context, mapping_faults, stubs};

pub(crate) const SIGNALS: [(i32, &str); 4] =
    [(libc::SIGSEGV, "SIGSEGV"), (libc::SIGBUS, "SIGBUS"), (libc::SIGILL, "SIGILL"), (libc::SIGFPE, "SIGFPE")];

/// The signals of a write to a closed pipe, and of a write beyond the limit on a file's size. With a handler they only
/// make the write fail. Ignoring them would do that too, but child processes would inherit it.
const FAILED_WRITES: [i32; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

/// No null check touches an address beyond this, and nothing is mapped beneath it.
const NEAR_NULL: usize = 1 << 14;

const REPORT_STACK_BYTES: usize = 1 << 20;

pub struct Fault {
    pub signal: &'static str,
    /// The memory that could not be used, or the instruction that could not be executed.
    pub address: usize,
}

static REPORTER: OnceLock<fn(&Fault) -> !> = OnceLock::new();
static COMPILED_CODE: OnceLock<(Range<usize>, FindDetour)> = OnceLock::new();

/// Takes the address at which the calling thread has faulted in compiled code. Gives where it is to go on, if the
/// instruction stands for a branch on null.
pub type FindDetour = unsafe fn(usize) -> Option<usize>;

/// Takes the faults of the process. `reporter` ends it after one that nobody handles, on the faulting thread but on a
/// stack of its own.
pub fn handle(reporter: fn(&Fault) -> !) {
    REPORTER.get_or_init(|| {
        // SAFETY: `on_fault` is a sound handler.
        unsafe { chaining::install(SIGNALS.map(|(signal, _)| signal).into_iter().chain(FAILED_WRITES), on_fault) };
        reporter
    });
}

/// Says where compiled Java code lies.
///
/// # Safety
/// Only compiled Java code ever runs in `code`, since the handler rewrites the registers of a thread that faults there.
/// `find_detour` is async-signal-safe.
pub unsafe fn expect_in(code: Range<usize>, find_detour: FindDetour) {
    COMPILED_CODE.get_or_init(|| (code, find_detour));
}

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passed the information and the context of this thread's fault.
    unsafe {
        let (registers, address) = (Interrupted::new(context), (*info).si_addr() as usize);
        let counter = registers.program_counter();
        if let Some((_, find_detour)) = COMPILED_CODE.get().filter(|(code, _)| code.contains(&*counter)) {
            // macOS reports some faults near null as bus errors.
            if signal == libc::SIGBUS && address >= NEAR_NULL {
                return mapping_faults::skip_access(registers);
            }
            let is_null_access = matches!(signal, libc::SIGSEGV | libc::SIGBUS) && address < NEAR_NULL;
            if is_null_access && let Some(detour) = find_detour(*counter) {
                return *counter = detour;
            }
            if matches!(signal, libc::SIGSEGV | libc::SIGBUS | libc::SIGILL) {
                return stubs::divert_to_trap_stub(registers);
            }
        }
        if signal == libc::SIGBUS && mapping_faults::abandon_access(registers) {
            return;
        }
        let is_handled = chaining::pass_on(signal, info, context);
        if !is_handled && !FAILED_WRITES.contains(&signal) {
            report_on_own_stack(signal, address);
        }
    }
}

/// A signal stack is too small for formatting.
fn report_on_own_stack(signal: i32, address: usize) {
    let name = SIGNALS.iter().find(|(known, _)| *known == signal).map_or("a signal", |(_, name)| name);
    let fault = Fault { signal: name, address };
    let Ok(stack) = Reservation::committed(REPORT_STACK_BYTES) else { std::process::abort() };
    // SAFETY: the new stack is fresh, and this one is never returned to.
    unsafe { context::start(&mut 0, stack.end(), report, &raw const fault as usize) };
}

extern "C" fn report(fault: usize) -> usize {
    // SAFETY: the fault lies on the stack that was left, which stays as it is.
    REPORTER.wait()(unsafe { &*(fault as *const Fault) })
}
