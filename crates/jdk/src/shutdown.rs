//! The two ends of the VM: `DestroyJavaVM`, after which the process goes on, and `Runtime.halt`.
//!
//! After either, no other thread runs Java code again. It uses `threads`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use davit_platform::{host_hooks, temporary};
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::tool_interface::{self, Milestone};
use davit_runtime::{Mutator, Vm, caching, call, registry, seams, strings};
use davit_tooling::statistics;

use crate::threads;

static SHUTDOWN: KnownClass = KnownClass::new("java/lang/Shutdown");
static RUN_HOOKS: KnownMethod = SHUTDOWN.method("shutdown", "()V");

static IS_DESTROYED: AtomicBool = AtomicBool::new(false);

/// Ends the calling Java thread, waits for all others but daemons, runs the shutdown hooks, and stops the daemons.
///
/// A pending exception goes to the thread's uncaught exception handler.
pub fn destroy(thread: &mut Mutator) {
    threads::exit(thread);
    let name = strings::new(thread, "DestroyJavaVM");
    if name.and_then(|name| threads::attach_current(thread, None, Some(name), false)).is_err() {
        thread.take_exception();
    }
    registry::wait_for_other_threads(thread);
    if thread.thread_object().is_some() && call(thread, &RUN_HOOKS, &[]).is_err() {
        thread.take_exception();
    }
    end(thread);
    IS_DESTROYED.store(true, SeqCst);
}

/// Whether a VM has been made and not [destroyed](destroy). One that is ending its process still exists.
pub fn vm_exists() -> bool {
    Vm::get().is_some() && !IS_DESTROYED.load(SeqCst)
}

/// Ends the process at once, whatever other threads are doing.
pub(crate) fn halt(thread: &mut Mutator, status: i32) -> ! {
    end(thread);
    thread.in_native(|| {
        host_hooks::before_exit(status);
        std::process::exit(status)
    })
}

/// No other thread may run Java code while the exit handlers of C libraries take down what that code uses.
fn end(thread: &mut Mutator) {
    tool_interface::reach(thread, Milestone::Ending);
    thread.stop_others_for_good();
    temporary::remove_files();
    seams().tiering.shutdown();
    caching::close();
    statistics::print_if_asked();
}
