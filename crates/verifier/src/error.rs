//! Why verification failed.

use davit_classfile::bytecode::opcode::mnemonic;
use davit_classfile::{Member, Symbol};

/// A class that the verifier asked about could not be loaded. The [`Hierarchy`](crate::Hierarchy) knows why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoadFailed;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The message of a `VerifyError`.
    Rejected(String),
    /// The message of a `ClassFormatError`, for a stack map or another table that does not fit the code.
    Malformed(String),
    LoadFailed,
}

/// An error that does not say yet where it is.
pub(crate) struct Fault(Box<Error>);

pub(crate) type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    #[cold]
    pub fn new(error: Error) -> Self {
        Self(error.into())
    }

    pub fn locate(self, class: Symbol, method: &Member, bytecode: &[u8], bci: u32) -> Error {
        let opcode = bytecode.get(bci as usize).and_then(|&opcode| mnemonic(opcode)).unwrap_or_else(|| "<none>".into());
        let located = |text: String| {
            let (summary, reason) = text.split_once(": ").unwrap_or((&text, &text));
            let location = format!("{class}.{}{} @{bci}: {opcode}", method.name, method.descriptor);
            format!("{summary}\nException Details:\n  Location:\n    {location}\n  Reason:\n    {reason}\n")
        };
        match *self.0 {
            Error::Rejected(text) => Error::Rejected(located(text)),
            Error::Malformed(text) => Error::Malformed(located(text)),
            Error::LoadFailed => Error::LoadFailed,
        }
    }
}

impl From<LoadFailed> for Fault {
    fn from(_: LoadFailed) -> Self {
        Self::new(Error::LoadFailed)
    }
}

/// A rejection. Its text is a summary, and may go on with a colon and the particulars.
macro_rules! fault {
    ($($text:tt)*) => { $crate::error::Fault::new($crate::Error::Rejected(format!($($text)*))) };
}

/// Returns a [`fault`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)*) => {
        if !$condition {
            return Err($crate::error::fault!($($text)*));
        }
    };
}

pub(crate) use {fault, require};
