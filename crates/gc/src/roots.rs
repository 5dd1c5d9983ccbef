//! References held outside the heap for a long time: global handles, interned strings, mirrors, resolved constants.
//!
//! Cells come in aligned chunks. Storing into a cell flags its chunk, and a young collection skips unflagged chunks.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use davit_layout::{ObjRef, RootCell};
use parking_lot::Mutex;

const CHUNK_CELLS: usize = 31;

#[derive(Default)]
#[repr(C, align(256))]
struct Chunk {
    cells: [RootCell; CHUNK_CELLS],
    may_point_to_young: AtomicBool,
}

/// A cell of a [`RootSet`]. It must not be used once it is removed or its set is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Root(NonNull<RootCell>);

// SAFETY: a root is a shared reference to atomics.
unsafe impl Send for Root {}
// SAFETY: as for `Send`.
unsafe impl Sync for Root {}

impl Root {
    /// # Safety
    /// `cell` is what [`Self::cell`] returned for a root that is still in its set.
    #[inline]
    pub unsafe fn from_cell(cell: *const RootCell) -> Self {
        // SAFETY: a root's cell is never null.
        Self(unsafe { NonNull::new_unchecked(cell.cast_mut()) })
    }

    /// The cell's fixed address, for reading only: a store through it would be missed by young collections.
    #[inline]
    pub fn cell(self) -> *const RootCell {
        self.0.as_ptr()
    }

    #[inline]
    pub fn get(self) -> Option<ObjRef> {
        // SAFETY: the cell lives as long as its set.
        unsafe { self.0.as_ref() }.get()
    }

    #[inline]
    pub fn set(self, object: Option<ObjRef>) {
        self.flag_chunk();
        // SAFETY: the cell lives as long as its set.
        unsafe { self.0.as_ref() }.set(object);
    }

    /// Stores `new` if the cell holds `expected`, and otherwise returns what it holds.
    pub fn compare_and_set(self, expected: Option<ObjRef>, new: Option<ObjRef>) -> Result<(), Option<ObjRef>> {
        self.flag_chunk();
        let [expected, new] = [expected, new].map(|object| object.map_or(0, ObjRef::address));
        // SAFETY: the cell lives as long as its set, and `RootCell` is a transparent `AtomicUsize`.
        let word = unsafe { self.0.cast::<AtomicUsize>().as_ref() };
        word.compare_exchange(expected, new, AcqRel, Acquire).map(drop).map_err(ObjRef::from_address)
    }

    #[inline]
    fn flag_chunk(self) {
        let chunk = (self.cell() as usize & !(align_of::<Chunk>() - 1)) as *const Chunk;
        // SAFETY: a chunk's size is its alignment, so this is the chunk that holds the cell.
        unsafe { &*chunk }.may_point_to_young.store(true, Relaxed);
    }
}

const _: () = assert!(size_of::<Chunk>() == align_of::<Chunk>());

#[derive(Default)]
struct Cells {
    /// Pinned, since roots point into them.
    chunks: Vec<std::pin::Pin<Box<Chunk>>>,
    /// Cells of the last chunk that were never handed out.
    unused: usize,
    free: Vec<Root>,
}

/// A growing set of cells that never move.
#[derive(Default)]
pub struct RootSet {
    cells: Mutex<Cells>,
    /// Whether the full collection under way has reached this set.
    reached: AtomicBool,
    dead: AtomicBool,
}

impl RootSet {
    pub fn add(&self, object: Option<ObjRef>) -> Root {
        let cells = &mut *self.cells.lock();
        let root = cells.free.pop().unwrap_or_else(|| {
            if cells.unused == 0 {
                cells.chunks.push(Box::pin(Chunk::default()));
                cells.unused = CHUNK_CELLS;
            }
            cells.unused -= 1;
            Root(NonNull::from(&cells.chunks[cells.chunks.len() - 1].cells[cells.unused]))
        });
        root.set(object);
        root
    }

    /// Any thread may do this, even during a collection.
    ///
    /// # Safety
    /// `root` is in this set, and no copy of it is used afterwards.
    pub unsafe fn remove(&self, root: Root) {
        let mut cells = self.cells.lock();
        // SAFETY: the cell is in this set.
        unsafe { root.0.as_ref() }.set(None);
        cells.free.push(root);
    }

    /// Whether a full collection found this unloadable set unreachable. Its cells are then all empty.
    pub fn is_dead(&self) -> bool {
        self.dead.load(Relaxed)
    }

    /// Marks the set as reached, and says whether this was the first time.
    #[inline]
    pub(crate) fn claim(&self) -> bool {
        !self.reached.load(Relaxed) && !self.reached.swap(true, Relaxed)
    }

    /// Visits each object. No collection may be under way.
    pub fn for_each(&self, visit: impl FnMut(ObjRef)) {
        self.cells.lock().chunks.iter().flat_map(|chunk| &chunk.cells).filter_map(RootCell::get).for_each(visit);
    }

    /// Replaces each object by what `update` makes of it.
    pub(crate) fn update_all(&self, mut update: impl FnMut(ObjRef) -> Option<ObjRef>) {
        for chunk in &self.cells.lock().chunks {
            chunk.cells.iter().for_each(|cell| cell.set(cell.get().and_then(&mut update)));
        }
    }

    /// Like [`Self::update_all`], for the objects at or above `young_start` only.
    pub(crate) fn update_young(&self, young_start: usize, mut update: impl FnMut(ObjRef) -> Option<ObjRef>) {
        let is_young = |cell: &&RootCell| cell.get().is_some_and(|object| object.address() >= young_start);
        for chunk in self.cells.lock().chunks.iter().filter(|chunk| chunk.may_point_to_young.load(Relaxed)) {
            chunk.cells.iter().filter(is_young).for_each(|cell| cell.set(cell.get().and_then(&mut update)));
            chunk.may_point_to_young.store(chunk.cells.iter().any(|cell| is_young(&cell)), Relaxed);
        }
    }
}

/// All the root sets of one heap.
#[derive(Default)]
pub struct Roots {
    strong: RootSet,
    weak: RootSet,
    unloadable: Mutex<Vec<Arc<RootSet>>>,
}

impl Roots {
    /// Cells that keep their objects alive.
    pub fn strong(&self) -> &RootSet {
        &self.strong
    }

    /// Cells that are emptied when their objects die, as phantom references are.
    pub fn weak(&self) -> &RootSet {
        &self.weak
    }

    /// A set for classes that are unloaded together. It keeps its objects alive as long as anything reaches one of
    /// those classes: an instance, a mirror, a frame, or the class loader.
    pub fn new_unloadable_set(&self) -> Arc<RootSet> {
        let set = Arc::new(RootSet::default());
        self.unloadable.lock().push(set.clone());
        set
    }

    /// Calls `visit` with the strong set and every living unloadable one.
    pub(crate) fn for_each_owning_set(&self, mut visit: impl FnMut(&RootSet)) {
        visit(&self.strong);
        self.unloadable.lock().iter().for_each(|set| visit(set));
    }

    /// Ends a marking: empties and forgets the unloadable sets that it did not reach, and returns how many.
    pub(crate) fn sweep_unreached_sets(&self) -> usize {
        let mut sets = self.unloadable.lock();
        let unreached = sets.extract_if(.., |set| !set.reached.swap(false, Relaxed));
        unreached.fold(0, |count, set| {
            set.update_all(|_| None);
            set.dead.store(true, Relaxed);
            count + 1
        })
    }
}
