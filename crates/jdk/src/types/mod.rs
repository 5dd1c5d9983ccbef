//! Java's types as objects: the `Class` of a descriptor, and the wrapper of a primitive value.
//!
//! It keeps no state, and uses no other module of this crate.

mod boxing;
mod descriptors;

pub use boxing::Typed;
pub(crate) use boxing::mismatch;
pub(crate) use descriptors::{Class, TypeLookup, class_array, internal_name, push_descriptor};
