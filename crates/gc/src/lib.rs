//! The Java heap and its precise, moving, generational collector.
//!
//! The heap is one range of addresses. The old generation grows up from its start, and the young generation sits at
//! its end:
//!
//! ```text
//! | old objects ... room to grow | survivor | survivor | eden |
//! ```
//!
//! A young collection copies what lives in eden and one survivor space into the other, or into the old generation.
//! It runs only if the old generation could take everything, so promotion never fails. A full collection slides every
//! live object to the start of the heap, and then lays out the empty young generation anew in what is left. Both kinds
//! use more threads once they have run long enough for that to pay.
//!
//! # Invariants
//! - A collection runs only while all other threads that use the heap are stopped.
//! - A field of an old object that refers to a young one lies in a dirty card.
//! - The old generation can be walked from its start: it holds only objects and marked gaps.
//! - A collection maps no table and needs no thread, so it does not fail for lack of either.
//!
//! # What it may use
//! Of Davit's crates only `layout` and `platform`. It sees the VM only through [`Vm`] and the [root sets](Roots).

pub mod access;
mod bitmap;
mod cards;
mod collect;
mod compact;
mod heap;
mod mark;
mod object;
mod policy;
mod pool;
mod references;
mod roots;
mod spaces;
mod statistics;
mod verify;
mod vm;
mod walk;
mod work;
mod young;
mod young_policy;

pub use access::LiveRef;
pub use cards::CardTable;
pub use heap::{Heap, HeapError, MAX_HEAP_SIZE, MIN_HEAP_SIZE};
pub use policy::Config;
pub use roots::{Global, Root, RootSet, Roots};
pub use statistics::{Collection, SpaceUsage, Totals, Usage};
pub use vm::{Cause, ClassOffsets, CollectionKind, ReferenceOffsets, RootVisitor, Vm};
