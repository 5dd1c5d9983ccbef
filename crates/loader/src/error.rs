//! Why loading, linking or resolution failed.

use std::borrow::Cow;
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub enum Error {
    /// An exception that the caller is to throw.
    Failure(Box<Failure>),
    /// Java code that the host ran has thrown, and the host holds the exception.
    Pending,
}

/// An exception, described without touching the heap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The internal name of a class of the bootstrap loader.
    pub class: Cow<'static, str>,
    pub message: Option<String>,
    pub cause: Option<Box<Failure>>,
}

impl Failure {
    pub fn new(class: &'static str, message: impl ToString) -> Self {
        Self { class: class.into(), message: Some(message.to_string()), cause: None }
    }

    /// Whether a failure that this crate made is a `LinkageError`.
    pub(crate) fn is_linkage_error(&self) -> bool {
        self.class.ends_with("Error") && self.class != OUT_OF_MEMORY
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.class.replace('/', "."))?;
        self.message.iter().try_for_each(|message| write!(formatter, ": {message}"))
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        Self::Failure(failure.into())
    }
}

pub(crate) const ABSTRACT_METHOD: &str = "java/lang/AbstractMethodError";
pub(crate) const CLASS_CIRCULARITY: &str = "java/lang/ClassCircularityError";
pub(crate) const CLASS_FORMAT: &str = "java/lang/ClassFormatError";
pub(crate) const ILLEGAL_ACCESS: &str = "java/lang/IllegalAccessError";
pub(crate) const ILLEGAL_ARGUMENT: &str = "java/lang/IllegalArgumentException";
pub(crate) const ILLEGAL_STATE: &str = "java/lang/IllegalStateException";
pub(crate) const INCOMPATIBLE_CHANGE: &str = "java/lang/IncompatibleClassChangeError";
pub(crate) const LINKAGE: &str = "java/lang/LinkageError";
pub(crate) const NO_CLASS_DEF_FOUND: &str = "java/lang/NoClassDefFoundError";
pub(crate) const NO_SUCH_FIELD: &str = "java/lang/NoSuchFieldError";
pub(crate) const NO_SUCH_METHOD: &str = "java/lang/NoSuchMethodError";
pub(crate) const OUT_OF_MEMORY: &str = "java/lang/OutOfMemoryError";
pub(crate) const SECURITY: &str = "java/lang/SecurityException";
pub(crate) const UNSUPPORTED_VERSION: &str = "java/lang/UnsupportedClassVersionError";
pub(crate) const VERIFY: &str = "java/lang/VerifyError";

/// An [`Error`] of the given class, with a formatted message.
macro_rules! failure {
    ($class:ident, $($text:tt)*) => {
        $crate::Error::from($crate::Failure::new($crate::error::$class, format_args!($($text)*)))
    };
}

/// Returns a [`failure`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($failure:tt)*) => {
        if !$condition {
            return Err($crate::error::failure!($($failure)*));
        }
    };
}

pub(crate) use {failure, require};
