//! Signals that Java code handles. The handler only writes the signal's number to a pipe, which a thread reads.

use std::cell::Cell;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::time::Duration;

pub use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use crate::faults;

const NAMES: &[(&str, i32)] = &[
    ("ABRT", libc::SIGABRT),
    ("ALRM", libc::SIGALRM),
    ("BUS", libc::SIGBUS),
    ("CHLD", libc::SIGCHLD),
    ("CONT", libc::SIGCONT),
    ("FPE", libc::SIGFPE),
    ("HUP", libc::SIGHUP),
    ("ILL", libc::SIGILL),
    ("INT", libc::SIGINT),
    ("IO", libc::SIGIO),
    ("KILL", libc::SIGKILL),
    ("PIPE", libc::SIGPIPE),
    ("PROF", libc::SIGPROF),
    #[cfg(target_os = "linux")]
    ("PWR", libc::SIGPWR),
    ("QUIT", libc::SIGQUIT),
    ("SEGV", libc::SIGSEGV),
    ("STOP", libc::SIGSTOP),
    ("SYS", libc::SIGSYS),
    ("TERM", libc::SIGTERM),
    ("TRAP", libc::SIGTRAP),
    ("TSTP", libc::SIGTSTP),
    ("TTIN", libc::SIGTTIN),
    ("TTOU", libc::SIGTTOU),
    ("URG", libc::SIGURG),
    ("USR1", libc::SIGUSR1),
    ("USR2", libc::SIGUSR2),
    ("VTALRM", libc::SIGVTALRM),
    ("WINCH", libc::SIGWINCH),
    ("XCPU", libc::SIGXCPU),
    ("XFSZ", libc::SIGXFSZ),
];

static PIPE: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();

fn pipe() -> &'static (PipeReader, PipeWriter) {
    PIPE.get_or_init(|| io::pipe().expect("no file descriptors are left for the signal pipe"))
}

/// The number of the signal with this name, given without `SIG`.
pub fn number(name: &str) -> Option<i32> {
    NAMES.iter().find(|(known, _)| *known == name).map(|&(_, number)| number)
}

/// Whether the signal reports a fault of the running code, and so belongs to the VM.
pub fn is_fault(signal: i32) -> bool {
    faults::SIGNALS.iter().any(|&(fault, _)| fault == signal)
}

/// What happens when a signal arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    Default,
    Ignore,
    /// [`wait`] returns it.
    Deliver,
    /// The C function at this address is called.
    Native(usize),
}

impl Disposition {
    fn from_handler(handler: libc::sighandler_t) -> Self {
        match handler {
            libc::SIG_DFL => Self::Default,
            libc::SIG_IGN => Self::Ignore,
            _ if handler == deliver as *const () as usize => Self::Deliver,
            _ => Self::Native(handler),
        }
    }
}

extern "C" fn deliver(signal: i32) {
    if let Some((_, writer)) = PIPE.get() {
        // A signal handler may call `write`.
        _ = rustix::io::write(writer, &[signal as u8]);
    }
}

pub fn disposition(signal: i32) -> io::Result<Disposition> {
    // SAFETY: with no new action nothing changes.
    unsafe { exchange_action(signal, std::ptr::null()) }
}

/// Sets what `signal` does, and returns what it did before.
///
/// # Safety
/// A [`Disposition::Native`] must be the address of a sound signal handler.
pub unsafe fn set_disposition(signal: i32, disposition: Disposition) -> io::Result<Disposition> {
    // SAFETY: all zeroes is an action with an empty mask.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // A native handler may be one that takes all three arguments. One that does not ignores them.
    action.sa_flags = match disposition {
        Disposition::Native(_) => libc::SA_RESTART | libc::SA_SIGINFO,
        _ => libc::SA_RESTART,
    };
    action.sa_sigaction = match disposition {
        Disposition::Default => libc::SIG_DFL,
        Disposition::Ignore => libc::SIG_IGN,
        Disposition::Native(handler) => handler,
        Disposition::Deliver => {
            pipe();
            deliver as *const () as usize
        }
    };
    // SAFETY: `deliver` is a sound handler, and the caller vouches for any other.
    unsafe { exchange_action(signal, &action) }
}

/// # Safety
/// `action` is null, which changes nothing, or points to an action whose handler is sound.
unsafe fn exchange_action(signal: i32, action: *const libc::sigaction) -> io::Result<Disposition> {
    // SAFETY: all zeroes is a valid action to be overwritten, and the caller vouches for the new one.
    unsafe {
        let mut previous: libc::sigaction = std::mem::zeroed();
        match libc::sigaction(signal, action, &mut previous) {
            0 => Ok(Disposition::from_handler(previous.sa_sigaction)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

thread_local!(static FORMER_MASK: Cell<Option<libc::sigset_t>> = const { Cell::new(None) });

/// Lets the running thread take faults, which would end the process if they were blocked, and also `others`.
pub fn unblock(others: &[i32]) {
    // SAFETY: both sets are initialized before they are read.
    unsafe {
        let (mut needed, mut former) = std::mem::zeroed();
        libc::sigemptyset(&mut needed);
        for &signal in faults::SIGNALS.iter().map(|(signal, _)| signal).chain(others) {
            libc::sigaddset(&mut needed, signal);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &needed, &mut former);
        FORMER_MASK.set(Some(former));
    }
}

/// Gives the running thread back the mask that it had before [`unblock`].
pub fn restore_mask() {
    if let Some(mask) = FORMER_MASK.take() {
        // SAFETY: the set is one that the system has filled in.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut()) };
    }
}

/// Sends `signal` to the running thread.
pub fn raise(signal: i32) {
    // SAFETY: `raise` has no preconditions.
    unsafe { libc::raise(signal) };
}

/// Whether [`wait`] would return at once, after blocking for at most `time` until that is so.
pub fn arrives_within(time: Duration) -> bool {
    let mut watched = libc::pollfd { fd: pipe().0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: there is one entry, as the count says.
    unsafe { libc::poll(&mut watched, 1, time.as_millis().try_into().unwrap_or(i32::MAX)) > 0 }
}

/// Blocks until a signal with [`Disposition::Deliver`] arrives, and returns its number.
pub fn wait() -> i32 {
    let mut number = [0];
    (&pipe().0).read_exact(&mut number).expect("the signal pipe is never closed");
    number[0].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_raised_signal_is_delivered() {
        let signal = number("USR2").unwrap();
        // SAFETY: no native handler is involved.
        assert_eq!(unsafe { set_disposition(signal, Disposition::Deliver) }.unwrap(), Disposition::Default);
        raise(signal);
        assert_eq!(wait(), signal);
        assert_eq!(disposition(signal).unwrap(), Disposition::Deliver);
    }
}
