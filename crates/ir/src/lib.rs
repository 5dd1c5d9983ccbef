//! Java-level SSA: built from verified bytecode, and optimized by passes.
//!
//! Both compiled tiers start with [`build`], which inlines and folds as it goes. The optimizing tier then runs
//! [`passes`].
//!
//! Invariants: a graph holds no address, and passes [`validate`](validate::validate) after the builder and after each
//! pass. Compiling loads no class and runs no Java code.
//!
//! It may use `classfile` and `layout`. All that it knows of the running program comes through an [`Environment`].

#![forbid(unsafe_code)]

pub mod build;
pub mod cfg;
mod edit;
pub mod environment;
pub mod graph;
pub mod liveness;
pub mod op;
pub mod passes;
mod print;
pub mod protection;
pub mod state;
pub mod strides;
pub mod validate;

pub use davit_classfile::bytecode::{Element, Kind};
pub use edit::range_of;
pub use environment::{ClassId, Environment, FieldId, LeafId, MethodId, ObjectId, SiteId};
pub use graph::{Block, Graph, Node, Position, Terminator, Value};
pub use print::Listing;
