//! What can be wrong with a class file's format.

/// The cause of a `ClassFormatError`. The text does not name the class, which the caller knows better.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("Truncated class file")]
    Truncated,
    #[error("{0}")]
    Malformed(Box<str>),
}

pub(crate) type Result<T> = std::result::Result<T, FormatError>;

macro_rules! malformed {
    ($($text:tt)*) => { $crate::FormatError::Malformed(format!($($text)*).into()) };
}

/// Returns a format error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($text:tt)*) => {
        if !$condition {
            return Err($crate::error::malformed!($($text)*));
        }
    };
}

pub(crate) use {malformed, require};
