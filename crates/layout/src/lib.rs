//! Everything that compiled code, the runtime and the collector must agree on, declared once.
//!
//! No other crate spells out an offset, a shift or a bit of any structure described here.
//!
//! It uses no other crate of Davit.

pub mod card;
pub mod compression;
pub mod klass;
pub mod mark;
pub mod method;
pub mod monitor;
pub mod object;
pub mod profile;
pub mod selector;
pub mod thread;

pub use klass::{KlassHeader, NarrowKlass};
pub use mark::MarkWord;
pub use method::MethodHeader;
pub use object::{BasicType, NarrowRef, ObjRef, RootCell};
pub use thread::ThreadBlock;

/// One untagged Java value: a local, an operand, an argument or a result.
///
/// An `int` or `float` is in the low half and the high half is undefined. A reference is the object's address, and
/// null is zero. In a frame a `long` or `double` takes two slots and its value is in the first.
pub type Slot = u64;

/// No system maps memory in smaller units.
pub const SMALLEST_PAGE: i64 = 4096;
