//! Ending the process when the VM cannot go on, and the shell commands that flags ask for then.

use std::ffi::OsString;
use std::fmt::Display;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use davit_platform::{host_hooks, process};

use super::console::{self, Stream};

/// Ends the process for a reason that is not the VM's own fault, and that Java code cannot be told.
pub fn fatal(reason: impl Display) -> ! {
    Stream::Error.write_line(format_args!("Error: {reason}"));
    host_hooks::before_abort();
    process::exit_at_once(1)
}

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
pub fn expand_path(template: &Path) -> PathBuf {
    OsString::from_vec(expand(template.as_os_str().as_bytes())).into()
}

/// Runs the commands of the flag `name` one after the other.
pub fn run_commands(name: &str, lists: &[String]) {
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

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_process_number_and_the_percent_sign_are_replaced() {
        let expected = format!("a{}%p%d%", std::process::id());
        assert_eq!(super::expand(b"a%p%%p%d%"), expected.as_bytes());
    }
}
