//! The VM's options: what they are, and how they are spelt.
//!
//! [`Flags`] holds those that have a name and a typed value. [`Options`] adds the rest, such as system properties, and
//! parses all of them from the strings that `java` and `JNI_CreateJavaVM` take.
//!
//! Invariant: a flag is declared once, as a row in `table.rs`, and its field, parsing, help and listing follow from
//! that.
//!
//! It may use no other crate of Davit, and asks the system nothing: limits on memory are passed in.

mod error;
mod flag;
mod listing;
mod log;
mod meaningless;
mod options;
mod settings;
mod sizing;
mod table;
mod value;

pub use error::OptionError;
pub use flag::{Flag, Spelling};
pub use log::{Decoration, LogOutput, LogRequest, Rotation, Topic};
pub use options::{AssertionRule, MIN_STACK_SIZE, NativeAgent, Options};
pub use settings::{Origin, Setting};
pub use sizing::MemoryLimits;
pub use table::{FLAGS, Flags, ManageableFlags};
pub use value::{Stress, parse_size};
