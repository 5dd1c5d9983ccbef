//! Class metadata, and the loading, linking and resolution that make it (JVMS chapter 5).
//!
//! Errors are values, and Java class loaders are reached through a [`Host`]. Nothing here waits for another thread,
//! and no lock is held across a call to the host: threads that race to load or link a class both do the work, and the
//! first result is kept.
//!
//! It uses `classfile`, `verifier`, `cache`, `layout` and `platform`, and the root sets of `gc`. Its files are one layer, since
//! classes, members and loaders all refer to each other.

mod access;
mod annotations;
mod anticipation;
mod array;
mod boot_path;
mod circularity;
mod class_loader;
mod compatibility;
mod constraints;
mod definition;
mod derivation;
mod dispatch;
mod error;
mod field;
mod field_layout;
mod group;
mod host;
mod image;
mod klass;
mod linking;
mod loading;
mod lookup;
mod method;
mod module;
mod pointer;
mod polymorphic;
mod redefinition;
mod reflected_pool;
mod registry;
mod resolution;
mod revised_method;
mod revision;
mod runtime_pool;
mod space;
mod unloading;
mod verdict;
mod verification;
mod vtable;

pub use access::{are_nestmates, check_class_access, nest_host};
pub use annotations::Annotations;
pub use class_loader::{Loader, LoaderKind, LoaderRef};
pub use compatibility::Refusal;
pub use davit_classfile::Symbol;
pub use definition::{
    Definition, Hidden, Origin, Transformed, Unpublished, check_name_length, define_class, derive_class,
};
pub use dispatch::{Call, InterfaceCall};
pub use error::{Error, Failure, Result};
pub use field::{Field, FieldRef};
pub use host::{Definitions, Host};
pub use image::Image;
pub use klass::{Klass, KlassRef, State};
pub use linking::link_class;
pub use loading::{find_class, load_class};
pub use method::{Method, MethodRef};
pub use module::{ExportTarget, Module, ModuleDescriptor, ModuleRef, Package};
pub use pointer::{Pointer, RootRef};
pub use polymorphic::Intrinsic;
pub use redefinition::{Replacement, check_replacement};
pub use registry::{Config, Registry, Statistics};
pub use resolution::{FieldAccess, SymbolicMember, link_call, link_field, resolve_call, resolve_class, resolve_field};
pub use revision::{Revision, RevisionRef};
pub use runtime_pool::{Adapter, LinkPoint};
