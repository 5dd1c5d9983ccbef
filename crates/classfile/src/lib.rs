//! Class file parsing and bytecode decoding (JVMS chapter 4).
//!
//! Parsing borrows from the file's bytes and only finds where things are; they are decoded when asked for. The format
//! checks are a separate step, [`ClassFile::check`], so that the JDK's own classes can skip them.
//!
//! Invariant: no accessor panics, whether or not the file was checked.
//!
//! It may use no other crate of Davit.

#![forbid(unsafe_code)]

mod access;
mod annotation_constants;
pub mod attribute;
pub mod bytecode;
mod check;
mod class;
mod code;
mod constant_pool;
pub mod descriptor;
mod editor;
mod equivalence;
mod error;
mod reader;
mod symbol;

pub use access::AccessFlags;
pub use annotation_constants::annotation_constants;
pub use attribute::{Attribute, Attributes};
pub use class::{ClassFile, Member, Version};
pub use code::{Code, Handler, LocalVariable};
pub use constant_pool::{Constant, ConstantPool, MemberKind, MemberRef, ReferenceKind};
pub use descriptor::{FieldType, MethodDescriptor};
pub use editor::Editor;
pub use equivalence::Equivalence;
pub use error::FormatError;
pub use reader::{Indices, Reader};
pub use symbol::Symbol;
