//! What the VM says when it cannot go on.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::panic;

use davit_flags::{FLAGS, Flags};

use crate::{Thread, Vm, known, strings};

/// The status of a VM that has failed in itself, as of a process that aborted.
const CRASH_STATUS: i32 = 134;
const FRAMES_SHOWN: usize = 20;

/// Ends the process for a reason that is not the VM's own fault, and that Java code cannot be told.
pub fn fatal(reason: impl Display) -> ! {
    eprintln!("Error: {reason}");
    std::process::exit(1)
}

/// Has a panic on a Java thread end the process with a report. Other threads' panics take their usual course.
pub fn report_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        // SAFETY: this is the thread's own `Thread`, and whoever borrowed it will not run again.
        let thread = Thread::current().map(|thread| unsafe { thread.as_ref() });
        usual(panic);
        if let Some(thread) = thread.filter(|thread| thread.thread_object.get().is_some() || thread.index() == 1) {
            _ = report(&mut io::stderr(), thread);
            // SAFETY: `_exit` has no preconditions. Unlike `exit`, it runs no code that could meet the broken state.
            unsafe { libc::_exit(CRASH_STATUS) }
        }
    }));
}

fn report(out: &mut impl Write, thread: &Thread) -> io::Result<()> {
    writeln!(out, "#\n# Davit {} has met an internal error.", env!("CARGO_PKG_VERSION"))?;
    if let Some(vm) = Vm::get() {
        let defaults = Flags::default();
        let changed = FLAGS.iter().filter(|flag| (flag.get)(vm.flags()) != (flag.get)(&defaults));
        let flags: String = changed.map(|flag| format!(" {}={}", flag.name, (flag.get)(vm.flags()))).collect();
        writeln!(out, "# JDK: {}\n# Flags:{flags}", vm.java_home.display())?;
    }
    // In the middle of a collection, or in native code, the frames and the heap cannot be trusted.
    if !thread.is_running() || thread.is_stopping_others.get() {
        return Ok(());
    }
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
