//! The Java heap and its precise, generational, mostly concurrent collector.
//!
//! The heap is one range of addresses. The old generation grows up from its start, and eden grows down towards it:
//!
//! ```text
//! | old objects and gaps | wilderness | eden | survivor | survivor |
//! ```
//!
//! - A [young collection](young) copies what lives in eden and one survivor space into the other, or into the old
//!   generation. It runs only if the old generation could take everything, so promotion never fails.
//! - A [cycle] marks and sweeps the old generation while the program runs, and has later young collections empty its
//!   sparsest regions. All its pauses are young collections.
//! - A full collection slides every live object to the start of the heap. It is for `System.gc()`, for small heaps, and
//!   for when nothing else makes room.
//!
//! # Invariants
//! - Objects move only while all other threads that use the heap are stopped.
//! - A field of an old object that was written since the last collection, or that refers to a young object, lies in a
//!   dirty card.
//! - What has been swept of the old generation can be walked: it holds only objects and marked gaps.
//! - A collection maps no table and needs no thread, so it does not fail for lack of either.
//! - Whoever needs both locks takes the cycle's before the heap's.
//!
//! # What it may use
//! Of Davit's crates only `layout` and `platform`. It sees the VM only through [`Vm`] and the [root sets](Roots).

pub mod access;
mod allocate;
mod bitmap;
mod cards;
mod collect;
mod compact;
mod config;
mod cycle;
mod free_ranges;
mod full;
mod heap;
mod mark;
mod object;
mod old;
mod pages;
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

pub use access::LiveRef;
pub use allocate::LargeBlock;
pub use cards::CardTable;
pub use config::{Config, PauseGoal};
pub use cycle::Progress;
pub use free_ranges::FreeRanges;
pub use heap::{Heap, HeapError, MAX_HEAP_SIZE, MAX_ZERO_BASED_HEAP_SIZE, MIN_HEAP_SIZE};
pub use roots::{Global, Root, RootSet, Roots};
pub use statistics::{Collection, ConcurrentPhase, SpaceUsage, Totals, Usage, YoungRole};
pub use vm::{Cause, ClassOffsets, CollectionKind, ReferenceOffsets, RootVisitor, Vm};
