//! Which thread of the process becomes Java's main thread.

use std::sync::mpsc::{self, Receiver};

use davit_platform::threads;

use super::command_line::CommandLine;
use crate::Error;

/// Only a new thread can have the stack size that the options ask for.
fn spawn(stack_size: usize, main: impl FnOnce() -> u8 + Send + 'static) -> Result<Receiver<u8>, Error> {
    let (sender, code) = mpsc::channel();
    let started = threads::spawn(stack_size, 0, move |_| _ = sender.send(main()));
    started.map(|()| code).map_err(|error| Error::new(format!("cannot start the main thread: {error}")))
}

fn join(code: Receiver<u8>) -> u8 {
    code.recv().unwrap_or(super::FAILURE)
}

/// Runs `main`, and gives the exit code that it does.
#[cfg(target_os = "linux")]
pub fn run(
    line: CommandLine,
    stack_size: usize,
    main: impl FnOnce(&CommandLine) -> u8 + Send + 'static,
) -> Result<u8, Error> {
    spawn(stack_size, move || main(&line)).map(join)
}

/// Runs `main`, and gives the exit code that it does.
///
/// Windows are served by the first thread. Unless `main` is to run there, that thread serves its run loop. AWT never
/// gives it back, so the process then ends from another thread.
#[cfg(target_os = "macos")]
pub fn run(
    line: CommandLine,
    stack_size: usize,
    main: impl FnOnce(&CommandLine) -> u8 + Send + 'static,
) -> Result<u8, Error> {
    use davit_platform::first_thread;

    if !first_thread::is_current() {
        return spawn(stack_size, move || main(&line)).map(join);
    }
    for (name, value) in line.toolkit_facts() {
        // SAFETY: the launcher has started no other thread yet.
        unsafe { first_thread::tell_toolkit(name, value) };
    }
    if line.starts_on_first_thread {
        return Ok(main(&line));
    }
    let main = spawn(stack_size, move || std::process::exit(main(&line).into()))?;
    if let Err(error) = first_thread::run_loop() {
        davit_runtime::console::warn(format_args!("no window can open: {error}"));
    }
    Ok(join(main))
}
