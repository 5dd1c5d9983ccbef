//! What the flags ask for when memory first runs out: a heap dump, shell commands and the end of the process.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_platform::process;
use davit_runtime::exit::run_commands;
use davit_runtime::{Mutator, console, crash_at_safepoint, vm};

use crate::heap_dump::Dumps;

const EXIT_STATUS: i32 = 3;

/// Acts on the first time that memory runs out. Other threads stand still meanwhile.
pub(crate) fn act(thread: &mut Mutator, shortage: &str, has_acted: &AtomicBool, dumps: &Dumps) {
    let flags = vm().flags();
    let wants_dump = flags.manageable().heap_dump_on_out_of_memory_error;
    let wants_end = flags.crash_on_out_of_memory_error || flags.exit_on_out_of_memory_error;
    if !wants_dump && !wants_end && flags.on_out_of_memory_error.is_empty() || has_acted.load(Relaxed) {
        return;
    }
    let error = format!("java.lang.OutOfMemoryError: {shortage}");
    thread.stop_the_world(|caller, world| {
        if has_acted.swap(true, Relaxed) {
            return;
        }
        if wants_dump {
            console::output().write_line(&error);
            dumps.write_as_flags_say(caller, world);
        }
        if !flags.on_out_of_memory_error.is_empty() {
            console::output().write_line(format_args!("#\n# {error}"));
            run_commands("OnOutOfMemoryError", &flags.on_out_of_memory_error);
        }
        if flags.crash_on_out_of_memory_error {
            console::output().write_line(format_args!("Aborting due to {error}"));
            crash_at_safepoint(caller, &error);
        }
        if flags.exit_on_out_of_memory_error {
            console::output().write_line(format_args!("Terminating due to {error}"));
            process::exit_at_once(EXIT_STATUS);
        }
    });
}
