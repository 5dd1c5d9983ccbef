//! What the collector needs from the rest of the VM.

use std::fmt;
use std::time::Duration;

use davit_layout::thread::Tlab;
use davit_layout::{KlassHeader, ObjRef, RootCell, Slot};

/// The VM as a collection sees it. All its threads are stopped.
pub trait Vm {
    /// Shows `visitor` each root outside the [root sets](crate::Roots) exactly once. One collection may ask repeatedly.
    fn visit_roots(&mut self, kind: CollectionKind, visitor: &mut dyn RootVisitor);

    /// Called after each collection, before any thread runs again.
    fn collected(&mut self, collection: &Collection);
}

pub trait RootVisitor {
    /// Keeps `object` alive, and returns its address from now on.
    fn object(&mut self, object: ObjRef) -> ObjRef;

    /// Keeps a class loaded, as a frame of one of its methods must.
    fn klass(&mut self, _klass: &KlassHeader) {}

    /// Takes back a thread's allocation buffer. Every buffer must be shown.
    fn tlab(&mut self, tlab: &Tlab) {
        tlab.top.set(0);
        tlab.end.set(0);
    }

    /// Visits a slot that holds a reference or null.
    fn slot(&mut self, slot: &mut Slot) {
        if let Some(object) = ObjRef::from_address(*slot as usize) {
            *slot = self.object(object).address() as Slot;
        }
    }

    fn cell(&mut self, cell: &RootCell) {
        if let Some(object) = cell.get() {
            cell.set(Some(self.object(object)));
        }
    }
}

/// Where the VM has put its own fields in `java.lang.Class` and `java.lang.ClassLoader`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClassOffsets {
    /// A `long`: the address of the mirrored class's [`KlassHeader`], or zero.
    pub mirror_klass: u32,
    /// An `int`: the bytes that the mirror takes, statics and padding included.
    pub mirror_size: u32,
    /// A `long`: the address of the loader's unloadable [`RootSet`](crate::RootSet), or zero.
    pub loader_root_set: u32,
}

/// The fields of `java.lang.ref.Reference`, and the `timestamp` of `SoftReference`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferenceOffsets {
    pub referent: u32,
    pub next: u32,
    pub discovered: u32,
    pub timestamp: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectionKind {
    Young,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    AllocationFailure,
    /// `System.gc()`.
    Explicit,
    /// Class metadata has grown past a threshold.
    Metadata,
    /// The last try before an `OutOfMemoryError`, which clears every soft reference.
    LastDitch,
}

/// What one collection did. It displays as a line of HotSpot's `-Xlog:gc`, without the decorations.
#[derive(Clone, Copy, Debug)]
pub struct Collection {
    /// How many collections came before.
    pub number: u64,
    pub kind: CollectionKind,
    pub cause: Cause,
    pub used_before: usize,
    pub used_after: usize,
    pub capacity: usize,
    /// Objects below this address are old.
    pub young_start: usize,
    pub pause: Duration,
    /// How many unloadable root sets [died](crate::RootSet::is_dead).
    pub dead_root_sets: usize,
    /// The new value for `SoftReference.clock`.
    pub soft_reference_clock: i64,
}

impl fmt::Display for Collection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let cause = match self.cause {
            Cause::AllocationFailure => "Allocation Failure",
            Cause::Explicit => "System.gc()",
            Cause::Metadata => "Metadata GC Threshold",
            Cause::LastDitch => "Last ditch collection",
        };
        let [before, after, capacity] = [self.used_before, self.used_after, self.capacity].map(|bytes| bytes >> 20);
        let (number, kind, pause) = (self.number, self.kind, self.pause.as_secs_f64() * 1e3);
        write!(formatter, "GC({number}) Pause {kind:?} ({cause}) {before}M->{after}M({capacity}M) {pause:.3}ms")
    }
}
