//! Signal chaining: a signal that the VM handles but has not caused goes on to the handler that would have had it.
//!
//! That is the one which was installed before the VM's. The JDK's `libjsig`, if it is preloaded, also records those
//! that are installed later, and keeps them from replacing the VM's.

use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};
use std::{mem, ptr};

use crate::library::Library;

pub(crate) type Handler = unsafe extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);

/// One more than the highest number of a standard signal.
const SIGNAL_COUNT: usize = 32;

static IS_ENABLED: AtomicBool = AtomicBool::new(true);
static EARLIER_ACTIONS: [OnceLock<libc::sigaction>; SIGNAL_COUNT] = [const { OnceLock::new() }; SIGNAL_COUNT];
/// Whether a chained handler that is meant to run only once has done so.
static HAS_RUN_ONCE: [AtomicBool; SIGNAL_COUNT] = [const { AtomicBool::new(false) }; SIGNAL_COUNT];
static LIBJSIG: LazyLock<Option<Libjsig>> = LazyLock::new(Libjsig::find);

struct Libjsig {
    /// Between the calls of `begin` and `end`, `sigaction` installs the VM's handlers.
    begin: extern "C" fn(),
    end: extern "C" fn(),
    recorded_action: extern "C" fn(i32) -> *const libc::sigaction,
}

impl Libjsig {
    fn find() -> Option<Self> {
        let process = Library::executable();
        // SAFETY: the fields have the types of libjsig's functions, and a preloaded library stays.
        unsafe {
            Some(Self {
                begin: process.function(c"JVM_begin_signal_setting")?,
                end: process.function(c"JVM_end_signal_setting")?,
                recorded_action: process.function(c"JVM_get_signal_action")?,
            })
        }
    }
}

pub fn set_enabled(is_enabled: bool) {
    IS_ENABLED.store(is_enabled, Relaxed);
}

/// Makes `handler` the first to see these signals. There can be only one call, since `libjsig` forgets an earlier one.
///
/// # Safety
/// `handler` is a sound signal handler.
pub(crate) unsafe fn install(signals: impl Iterator<Item = i32>, handler: Handler) {
    // SAFETY: all zeroes is an action with an empty mask.
    let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = unsafe { mem::zeroed() };
    action.sa_sigaction = handler as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
    if let Some(libjsig) = &*LIBJSIG {
        (libjsig.begin)();
    }
    for signal in signals {
        // SAFETY: both actions are live, and the caller vouches for the handler.
        unsafe { libc::sigaction(signal, &action, &mut earlier) };
        EARLIER_ACTIONS[signal as usize].get_or_init(|| earlier);
    }
    if let Some(libjsig) = &*LIBJSIG {
        (libjsig.end)();
    }
}

fn chained_action(signal: i32) -> Option<libc::sigaction> {
    // SAFETY: libjsig gives null, or an entry of a table that lasts as long as the process.
    let recorded = LIBJSIG.as_ref().and_then(|libjsig| unsafe { (libjsig.recorded_action)(signal).as_ref() });
    let action = recorded.or_else(|| EARLIER_ACTIONS[signal as usize].get())?;
    match action.sa_sigaction {
        libc::SIG_DFL | libc::SIG_IGN => None,
        _ => Some(*action),
    }
}

/// Calls the chained handler, and says whether there was one and it dealt with the signal.
///
/// # Safety
/// The arguments are those of a handler that [`install`] has installed.
pub(crate) unsafe fn pass_on(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) -> bool {
    if !IS_ENABLED.load(Relaxed) {
        return false;
    }
    let Some(action) = chained_action(signal) else { return false };
    if action.sa_flags & libc::SA_RESETHAND != 0 && HAS_RUN_ONCE[signal as usize].swap(true, Relaxed) {
        return false;
    }
    // SAFETY: the action's flags tell its handler's type. The kernel restores the mask when the VM's handler returns.
    unsafe {
        // A handler with `SA_NODEFER` may leave by `longjmp`, and the signal would then stay blocked.
        if action.sa_flags & libc::SA_NODEFER != 0 {
            let mut own = mem::zeroed();
            libc::sigemptyset(&mut own);
            libc::sigaddset(&mut own, signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &own, ptr::null_mut());
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &action.sa_mask, ptr::null_mut());
        if action.sa_flags & libc::SA_SIGINFO == 0 {
            mem::transmute::<usize, extern "C" fn(i32)>(action.sa_sigaction)(signal);
        } else {
            mem::transmute::<usize, Handler>(action.sa_sigaction)(signal, info, context);
        }
        // A handler declines by restoring the default action.
        let mut present: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut present);
        present.sa_sigaction != libc::SIG_DFL
    }
}
