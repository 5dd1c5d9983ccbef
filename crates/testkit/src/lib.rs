//! What the tests of `verifier`, `ir`, `ir-lowering` and `jdk` share, so that they need no VM and no JDK.
//!
//! [`Class`] assembles a class file from text. [`MockEnvironment`] answers the compiler's questions about such classes,
//! and [`Program`] compiles one method against a small library of them.
//!
//! Invariant: it is only ever a dev-dependency. A mistake in a test's own text is a panic.
//!
//! It may use `classfile`, `layout` and `ir`.

#![forbid(unsafe_code)]

mod class;
mod code;
mod environment;
mod pool;
mod program;

pub use class::Class;
pub use environment::MockEnvironment;
pub use program::{BASELINE, OPTIMIZING, Program};
