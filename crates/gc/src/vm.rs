//! What the collector needs from the rest of the VM.

use davit_layout::thread::Tlab;
use davit_layout::{KlassHeader, ObjRef, RootCell, Slot};

use crate::Collection;

/// The VM as a collection sees it. All its threads are stopped.
pub trait Vm {
    /// Shows `visitor` each root outside the [root sets](crate::Roots) exactly once. One collection may ask repeatedly.
    /// A young one has no use for the classes that are in use.
    fn visit_roots(&mut self, kind: CollectionKind, visitor: &mut dyn RootVisitor);

    /// The arrays of primitives that must stay alive and where they are. There are none in a full collection.
    fn pinned(&mut self) -> Vec<ObjRef> {
        Vec::new()
    }

    /// Called before a full collection or a cycle begins, so that the VM can drop roots that it no longer needs.
    fn before_marking(&mut self, _kind: CollectionKind) {}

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
        tlab.retire();
    }

    /// Visits a slot that holds a reference or null.
    ///
    /// # Safety
    /// The slot holds null or the address of an object.
    unsafe fn slot(&mut self, slot: &mut Slot) {
        // SAFETY: the caller vouches for the slot.
        if let Some(object) = unsafe { ObjRef::from_address(*slot as usize) } {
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
    /// The end of a cycle's marking. Its pause follows that of a young collection.
    Concurrent,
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
    /// The old generation has grown enough for a cycle.
    Occupancy,
    /// A cycle needs a pause, and none has come by itself.
    Cycle,
    /// The program has hardly allocated for a while, so its free memory can go back to the system.
    Idle,
}
