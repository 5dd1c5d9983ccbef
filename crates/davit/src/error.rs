//! What can go wrong, for the launcher and for embedders.

use std::fmt;

use crate::Object;

/// Why the VM could not start, why a call could not be made, or what Java code threw.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    exception: Option<Object>,
}

impl Error {
    /// An error with this text. A native method that returns it throws a `RuntimeException`.
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), exception: None }
    }

    pub(crate) fn thrown(summary: String, exception: Object) -> Self {
        Self { message: summary, exception: Some(exception) }
    }

    /// The `Throwable`, if Java code threw one. A native method that returns this error throws it again.
    pub fn exception(&self) -> Option<&Object> {
        self.exception.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
