//! What the VM itself prints. A stream that cannot be written loses the text, and changes nothing else.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use davit_flags::Flags;
use davit_platform::host_hooks;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

impl Stream {
    pub fn write(self, text: impl Display) {
        let text = text.to_string();
        _ = match self {
            _ if host_hooks::print(self == Self::Error, &text) => Ok(()),
            Self::Output => io::stdout().write_all(text.as_bytes()),
            Self::Error => io::stderr().write_all(text.as_bytes()),
        };
    }

    pub fn write_line(self, text: impl Display) {
        self.write(format_args!("{text}\n"));
    }
}

struct Streams {
    output: Stream,
    warnings: Option<Stream>,
}

static STREAMS: OnceLock<Streams> = OnceLock::new();

pub fn configure(flags: &Flags) {
    let output = if flags.display_vm_output_to_stderr { Stream::Error } else { Stream::Output };
    let warnings = if flags.display_vm_output_to_stdout { Stream::Output } else { Stream::Error };
    STREAMS.get_or_init(|| Streams { output, warnings: flags.print_warnings.then_some(warnings) });
}

/// The stream for what the VM was asked to print, such as a thread dump.
pub fn output() -> Stream {
    STREAMS.get().map_or(Stream::Output, |streams| streams.output)
}

pub fn warn(message: impl Display) {
    if let Some(stream) = STREAMS.get().map_or(Some(Stream::Error), |streams| streams.warnings) {
        stream.write_line(format_args!("Warning: {message}"));
    }
}
