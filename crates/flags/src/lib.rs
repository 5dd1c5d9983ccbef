//! The VM's options: what they are, and how they are spelt.
//!
//! [`Flags`] holds those that have a name and a typed value. [`Options`] adds the rest, such as system properties, and
//! parses all of them from the strings that `java` and `JNI_CreateJavaVM` take.

mod error;
mod ignored;
mod log;
mod options;
mod table;
mod value;

pub use error::OptionError;
pub use log::{Decoration, LogOutput, LogRequest, Topic};
pub use options::{Agent, AssertionRule, MIN_STACK_SIZE, Options};
pub use table::{FLAGS, Flag, Flags, Setting, Spelling};
pub use value::Stress;
