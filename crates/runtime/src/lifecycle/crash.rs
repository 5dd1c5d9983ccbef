//! What the VM says when it cannot go on.

use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::io::Write as _;
use std::ops::ControlFlow;
use std::panic;
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use davit_flags::{FLAGS, Flags};
use davit_platform::faults::{self, Fault};
use davit_platform::{chaining, host_hooks, process, resources, stack};

use crate::java_lang::threads;
use crate::thread::{Mutator, OsThread};
use crate::vm::console::Stream;
use crate::vm::{Vm, exit};

/// The status of a VM that has failed in itself, as of a process that aborted.
const CRASH_STATUS: i32 = 134;
const FRAMES_SHOWN: usize = 20;

/// Has a fault anywhere, or a panic within the VM on a Java thread, end the process with a report. Other panics take
/// their usual course.
pub fn report_crashes(flags: &Flags) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        chaining::set_enabled(flags.use_signal_chaining);
        faults::handle(|Fault { signal, address }| {
            let place = if OsThread::is_attached() && !OsThread::is_in_vm() { " in native code" } else { "" };
            crash(format_args!("{signal} at address {address:#x}{place}"))
        });
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            usual(panic);
            if OsThread::is_in_vm() && current().is_some_and(is_java_thread) {
                crash("an internal error")
            }
        }));
    });
}

/// The calling thread, whose report is worth the risk even if it is in native code.
fn current<'a>() -> Option<&'a Mutator<'a>> {
    // SAFETY: the thread only reads, on its way to end the process. If a collection moves what it reads, the worst
    // that follows is a second fault, which ends the process at once.
    unsafe { Mutator::current() }
}

/// The main thread counts as one from the start.
fn is_java_thread(thread: &Mutator) -> bool {
    thread.thread_object().is_some() || thread.lock_owner().index() == 1
}

/// Ends the process with a report of the calling thread.
pub fn crash(cause: impl Display) -> ! {
    // In the middle of a collection, the frames and the heap cannot be trusted.
    end_with_report(current().filter(|thread| !thread.os_thread().is_stopping_others.get()), cause)
}

/// Like [`crash`], for a thread that has stopped the world and left the heap whole.
pub fn crash_at_safepoint(thread: &Mutator, cause: impl Display) -> ! {
    end_with_report(Some(thread), cause)
}

fn end_with_report(thread: Option<&Mutator>, cause: impl Display) -> ! {
    static REPORTING_THREAD: AtomicU64 = AtomicU64::new(0);
    let own = stack::current_thread_id();
    match REPORTING_THREAD.compare_exchange(0, own, Relaxed, Relaxed) {
        Ok(_) => {}
        Err(reporting) if reporting == own => process::exit_at_once(CRASH_STATUS),
        // The other thread ends the process.
        Err(_) => loop {
            std::thread::park();
        },
    }
    let defaults = Flags::default();
    let flags = Vm::get().map_or(&defaults, Vm::flags);
    if !flags.suppress_fatal_error_message {
        _ = report(&mut Report::open(flags), thread, cause);
    }
    exit::run_commands("OnError", &flags.on_error);
    host_hooks::before_abort();
    if flags.create_coredump_on_crash && resources::allows_core_dump() {
        davit_platform::temporary::remove_files();
        std::process::abort();
    }
    process::exit_at_once(CRASH_STATUS)
}

/// Where a report goes. Each piece is written at once, since making the next may fault.
struct Report {
    stream: Stream,
    file: Option<File>,
}

impl Report {
    fn open(flags: &Flags) -> Self {
        let stream = if flags.error_file_to_stdout { Stream::Output } else { Stream::Error };
        if flags.error_file_to_stdout || flags.error_file_to_stderr {
            return Self { stream, file: None };
        }
        let path = exit::expand_path(flags.error_file.as_deref().unwrap_or(Path::new("hs_err_pid%p.log")));
        // Only a file that the user has named is overwritten.
        let file = if flags.error_file.is_some() { File::create(&path) } else { File::create_new(&path) };
        match &file {
            Ok(_) => stream.write_line(format_args!("#\n# This report is saved as {}", path.display())),
            Err(error) => {
                stream.write_line(format_args!("#\n# This report cannot be saved as {}: {error}", path.display()))
            }
        }
        Self { stream, file: file.ok() }
    }
}

impl fmt::Write for Report {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.stream.write(text);
        if let Some(file) = &mut self.file {
            _ = file.write_all(text.as_bytes());
        }
        Ok(())
    }
}

fn report(out: &mut Report, thread: Option<&Mutator>, cause: impl Display) -> fmt::Result {
    writeln!(out, "#\n# Davit {} has met {cause}.", env!("CARGO_PKG_VERSION"))?;
    if let Some(vm) = Vm::get() {
        let defaults = Flags::default();
        let changed = FLAGS.iter().filter(|flag| (flag.get)(vm.flags()) != (flag.get)(&defaults));
        let flags: String = changed.map(|flag| format!(" {}={}", flag.name, (flag.get)(vm.flags()))).collect();
        writeln!(out, "# JDK: {}\n# Flags:{flags}", vm.java_home.display())?;
    }
    let Some(thread) = thread else { return Ok(()) };
    writeln!(out, "# Thread: {}", thread.thread_object().map(threads::name).unwrap_or_default())?;
    let mut shown = 0;
    thread.walk_frames(|frame| {
        let tier = match frame.is_compiled {
            _ if frame.method.access.is_native() => "native",
            false => "interpreted",
            true => "compiled",
        };
        shown += 1;
        let written = writeln!(out, "#   {} @ {} ({tier})", frame.method, frame.bci);
        if written.is_ok() && shown < FRAMES_SHOWN { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    Ok(())
}
