//! What the VM says when it cannot go on.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::panic;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_flags::{FLAGS, Flags};
use davit_platform::faults::{self, Fault};

use crate::{Thread, Vm, known, strings};

/// The status of a VM that has failed in itself, as of a process that aborted.
const CRASH_STATUS: i32 = 134;
const FRAMES_SHOWN: usize = 20;

/// Ends the process for a reason that is not the VM's own fault, and that Java code cannot be told.
pub fn fatal(reason: impl Display) -> ! {
    crate::log::print_error(format_args!("Error: {reason}"));
    std::process::exit(1)
}

/// Has a fault anywhere, or a panic within the VM on a Java thread, end the process with a report. Other panics take
/// their usual course.
pub fn report_crashes() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        faults::report_with(|Fault { signal, address }| {
            let place = if current().is_some_and(|thread| !thread.is_running()) { " in native code" } else { "" };
            crash(format_args!("{signal} at address {address:#x}{place}"))
        });
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            usual(panic);
            if current().is_some_and(|it| it.is_running() && (it.thread_object.get().is_some() || it.index() == 1)) {
                crash("an internal error")
            }
        }));
    });
}

fn current() -> Option<&'static Thread> {
    // SAFETY: this is the thread's own `Thread`, which is never freed, and only its cells are read.
    Thread::current().map(|thread| unsafe { thread.as_ref() })
}

/// Ends the process with a report of the calling thread.
pub fn crash(cause: impl Display) -> ! {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    if IS_REPORTED.swap(true, Relaxed) {
        // The first report may be another thread's, and gets time to finish.
        std::thread::sleep(Duration::from_secs(1));
    } else {
        _ = report(&mut io::stderr(), cause);
    }
    // SAFETY: `_exit` has no preconditions. Unlike `exit`, it runs no code that could meet the broken state.
    unsafe { libc::_exit(CRASH_STATUS) }
}

fn report(out: &mut impl Write, cause: impl Display) -> io::Result<()> {
    writeln!(out, "#\n# Davit {} has met {cause}.", env!("CARGO_PKG_VERSION"))?;
    if let Some(vm) = Vm::get() {
        let defaults = Flags::default();
        let changed = FLAGS.iter().filter(|flag| (flag.get)(vm.flags()) != (flag.get)(&defaults));
        let flags: String = changed.map(|flag| format!(" {}={}", flag.name, (flag.get)(vm.flags()))).collect();
        writeln!(out, "# JDK: {}\n# Flags:{flags}", vm.java_home.display())?;
    }
    // In the middle of a collection, the frames and the heap cannot be trusted.
    let Some(thread) = current().filter(|thread| !thread.is_stopping_others.get()) else { return Ok(()) };
    let name = thread.load(&thread.thread_object).and_then(|object| object.reference(&known::thread::NAME));
    writeln!(out, "# Thread: {}", name.map(strings::to_text).unwrap_or_default())?;
    let mut shown = 0;
    thread.walk_frames(|frame| {
        let tier = match frame.locals {
            _ if frame.method.access.is_native() => "native",
            Some(_) => "interpreted",
            None => "compiled",
        };
        shown += 1;
        let written = writeln!(out, "#   {} @ {} ({tier})", frame.method, frame.bci);
        if written.is_ok() && shown < FRAMES_SHOWN { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    Ok(())
}
