//! What the flags ask for when memory runs out or the VM crashes: dumps, shell commands and the end of the process.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Thread, console, crash, heap_dump, vm};

const OUT_OF_MEMORY_STATUS: i32 = 3;

/// Replaces `%p` by the process's number, and `%%` by `%`.
fn expand(template: &[u8]) -> Vec<u8> {
    let (mut expanded, mut rest) = (Vec::new(), template);
    while let [first, tail @ ..] = rest {
        match (first, tail.first()) {
            (b'%', Some(b'p')) => expanded.extend(std::process::id().to_string().bytes()),
            _ => expanded.push(*first),
        }
        rest = if matches!(rest, [b'%', b'p' | b'%', ..]) { &tail[1..] } else { tail };
    }
    expanded
}

/// The path with `%p` replaced by the process's number.
pub(crate) fn expand_path(template: &Path) -> PathBuf {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    std::ffi::OsString::from_vec(expand(template.as_os_str().as_bytes())).into()
}

/// Runs the commands of the flag `name` one after the other.
pub(crate) fn run_commands(name: &str, lists: &[String]) {
    for list in lists {
        console::output().write_line(format_args!("# -XX:{name}=\"{list}\""));
        for command in list.split(';').map(str::trim).filter(|command| !command.is_empty()) {
            let command = String::from_utf8_lossy(&expand(command.as_bytes())).into_owned();
            console::output().write_line(format_args!("#   Executing /bin/sh -c \"{command}\"..."));
            if let Err(error) = Command::new("/bin/sh").args(["-c", &command]).status() {
                console::warn(format_args!("cannot run that command: {error}"));
            }
        }
    }
}

/// Acts on the first time that memory runs out. Other threads stand still meanwhile.
pub(crate) fn on_out_of_memory(thread: &mut Thread, shortage: &str) {
    static HAS_ACTED: AtomicBool = AtomicBool::new(false);
    let flags = vm().flags();
    let dumps = flags.manageable().heap_dump_on_out_of_memory_error;
    let ends = flags.crash_on_out_of_memory_error || flags.exit_on_out_of_memory_error;
    if !dumps && !ends && flags.on_out_of_memory_error.is_empty() || HAS_ACTED.load(Relaxed) {
        return;
    }
    let error = format!("java.lang.OutOfMemoryError: {shortage}");
    thread.stop_the_world(|caller, threads| {
        if HAS_ACTED.swap(true, Relaxed) {
            return;
        }
        if dumps {
            console::output().write_line(&error);
            heap_dump::write_as_flags_say(caller, threads);
        }
        if !flags.on_out_of_memory_error.is_empty() {
            console::output().write_line(format_args!("#\n# {error}"));
            run_commands("OnOutOfMemoryError", &flags.on_out_of_memory_error);
        }
        if flags.crash_on_out_of_memory_error {
            console::output().write_line(format_args!("Aborting due to {error}"));
            // The heap and the frames are whole, so the report may show them.
            caller.is_stopping_others.set(false);
            crash::crash(&error);
        }
        if flags.exit_on_out_of_memory_error {
            console::output().write_line(format_args!("Terminating due to {error}"));
            crash::exit_at_once(OUT_OF_MEMORY_STATUS);
        }
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_process_number_and_the_percent_sign_are_replaced() {
        let expected = format!("a{}%p%d%", std::process::id());
        assert_eq!(super::expand(b"a%p%%p%d%"), expected.as_bytes());
    }
}
