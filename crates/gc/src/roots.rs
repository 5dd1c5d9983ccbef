//! References held outside the heap for a long time: global handles, interned strings, mirrors, resolved constants.
//!
//! Cells come in aligned chunks. Storing into a cell flags its chunk, and a young collection skips unflagged chunks.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::{ObjRef, RootCell};
use parking_lot::Mutex;

use crate::access::LiveRef;

const CHUNK_CELLS: usize = 31;

#[derive(Default)]
#[repr(C, align(256))]
struct Chunk {
    cells: [RootCell; CHUNK_CELLS],
    /// Whether it has been written since the last collection, or may hold a young object.
    is_recent: AtomicBool,
    /// Whether the cycle under way has found all its objects alive, and it has not been recent since.
    is_vetted: AtomicBool,
}

impl Chunk {
    fn objects(&self) -> impl Iterator<Item = ObjRef> {
        self.cells.iter().filter_map(RootCell::get)
    }

    fn update(&self, mut update: impl FnMut(ObjRef) -> Option<ObjRef>) {
        self.is_vetted.store(false, Relaxed);
        self.cells.iter().for_each(|cell| cell.set(cell.get().and_then(&mut update)));
    }
}

/// A cell of a [`RootSet`]. It is borrowed from its set, or from the [`Global`] that owns it.
#[derive(Debug)]
#[repr(transparent)]
pub struct Root(RootCell);

impl Root {
    /// The cell's fixed address, for reading only: a store through it would be missed by young collections.
    #[inline]
    pub fn cell(&self) -> *const RootCell {
        &self.0
    }

    #[inline]
    pub fn get(&self) -> Option<ObjRef> {
        self.0.get()
    }

    #[inline]
    pub fn set(&self, object: Option<LiveRef<'_>>) {
        self.store(object.map(LiveRef::raw));
    }

    #[inline]
    pub(crate) fn store(&self, object: Option<ObjRef>) {
        self.flag_chunk();
        self.0.set(object);
    }

    /// Stores `object` if the cell is empty, and says whether it was.
    pub fn set_if_empty(&self, object: LiveRef<'_>) -> bool {
        self.flag_chunk();
        self.0.set_if_empty(object.raw())
    }

    /// Empties the cell, and returns what it held.
    pub fn take(&self) -> Option<ObjRef> {
        self.0.take()
    }

    #[inline]
    fn flag_chunk(&self) {
        let chunk = (self.cell() as usize & !(align_of::<Chunk>() - 1)) as *const Chunk;
        // SAFETY: every root lies in a chunk, and a chunk's size is its alignment.
        unsafe { &*chunk }.is_recent.store(true, Relaxed);
    }
}

/// A root that owns its cell, and gives it back when it is dropped. Any thread may drop one, even during a collection.
pub struct Global {
    address: usize,
    set: Arc<RootSet>,
}

impl Global {
    pub fn new(set: &Arc<RootSet>, object: Option<LiveRef<'_>>) -> Self {
        Self { address: set.add(object).cell() as usize, set: set.clone() }
    }

    /// Gives up the ownership of the cell, which then lasts until [`Self::from_address`] or the end of its set.
    pub fn into_address(mut self) -> usize {
        std::mem::take(&mut self.address)
    }

    /// # Safety
    /// `address` came from [`Self::into_address`] on a root of this set, and has not been taken back before.
    pub unsafe fn from_address(set: &Arc<RootSet>, address: usize) -> Self {
        Self { address, set: set.clone() }
    }
}

impl Deref for Global {
    type Target = Root;

    #[inline]
    fn deref(&self) -> &Root {
        // SAFETY: the cell is this value's own, and its set is kept alive.
        unsafe { &*(self.address as *const Root) }
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        if self.address != 0 {
            // The lock keeps a collection from putting the object back.
            let mut cells = self.set.cells.lock();
            self.0.set(None);
            cells.free.push(self.address);
        }
    }
}

const _: () = assert!(size_of::<Chunk>() == align_of::<Chunk>());

#[derive(Default)]
struct Cells {
    /// Pinned, since roots point into them.
    chunks: Vec<std::pin::Pin<Box<Chunk>>>,
    /// Cells of the last chunk that were never handed out.
    unused: usize,
    /// The addresses of the cells that have been given back.
    free: Vec<usize>,
}

/// A growing set of cells that never move.
pub struct RootSet {
    cells: Mutex<Cells>,
    /// Whether the marking under way has reached this set. One that is made meanwhile counts as reached.
    reached: AtomicBool,
    dead: AtomicBool,
}

impl RootSet {
    /// Only [`Roots`] makes sets, since a collection visits no others.
    fn new() -> Arc<Self> {
        Arc::new(Self { cells: Mutex::default(), reached: AtomicBool::new(true), dead: AtomicBool::new(false) })
    }

    /// A cell that lasts as long as the set, which must not be [dead](Self::is_dead).
    pub fn add(&self, object: Option<LiveRef<'_>>) -> &Root {
        assert!(!self.is_dead(), "no collection visits a dead set");
        let cells = &mut *self.cells.lock();
        let address = cells.free.pop().unwrap_or_else(|| {
            if cells.unused == 0 {
                cells.chunks.push(Box::pin(Chunk::default()));
                cells.unused = CHUNK_CELLS;
            }
            cells.unused -= 1;
            &raw const cells.chunks[cells.chunks.len() - 1].cells[cells.unused] as usize
        });
        // SAFETY: the cell lies in a chunk, which stays where it is until the set is dropped.
        let root = unsafe { &*(address as *const Root) };
        root.set(object);
        root
    }

    /// Whether marking found this unloadable set unreachable. Its cells are then all empty.
    pub fn is_dead(&self) -> bool {
        self.dead.load(Relaxed)
    }

    #[inline]
    pub(crate) fn is_reached(&self) -> bool {
        self.reached.load(Relaxed)
    }

    /// Marks the set as reached, and says whether this was the first time.
    #[inline]
    pub(crate) fn claim(&self) -> bool {
        !self.is_reached() && !self.reached.swap(true, Relaxed)
    }

    /// Visits each object. None may be moving.
    pub fn for_each(&self, visit: impl FnMut(ObjRef)) {
        self.cells.lock().chunks.iter().flat_map(|chunk| chunk.objects()).for_each(visit);
    }

    /// Replaces each object by what `update` makes of it.
    pub(crate) fn update_all(&self, mut update: impl FnMut(ObjRef) -> Option<ObjRef>) {
        self.cells.lock().chunks.iter().for_each(|chunk| chunk.update(&mut update));
    }

    /// Like [`Self::update_all`], for the recent chunks only unless `visits_all`.
    pub(crate) fn update_recent(
        &self,
        visits_all: bool,
        is_young: impl Fn(ObjRef) -> bool,
        mut update: impl FnMut(ObjRef) -> Option<ObjRef>,
    ) {
        for chunk in self.cells.lock().chunks.iter().filter(|chunk| visits_all || chunk.is_recent.load(Relaxed)) {
            chunk.update(&mut update);
            chunk.is_recent.store(chunk.objects().any(&is_young), Relaxed);
        }
    }

    /// Notes which of a few chunks from the `first` on hold only live objects. Returns the next, if there is one.
    pub(crate) fn vet(&self, first: usize, is_alive: impl Fn(ObjRef) -> bool) -> Option<usize> {
        const CHUNKS_PER_STEP: usize = 32;
        let chunks = &self.cells.lock().chunks;
        for chunk in chunks.iter().skip(first).take(CHUNKS_PER_STEP) {
            chunk.is_vetted.store(chunk.objects().all(&is_alive), Relaxed);
        }
        Some(first + CHUNKS_PER_STEP).filter(|&next| next < chunks.len())
    }

    /// Empties the cells whose objects are dead, in the chunks that are not [vetted](Self::vet).
    pub(crate) fn clear_dead(&self, is_alive: impl Fn(ObjRef) -> bool) {
        for chunk in self.cells.lock().chunks.iter().filter(|chunk| !chunk.is_vetted.swap(false, Relaxed)) {
            chunk.update(|object| Some(object).filter(|&object| is_alive(object)));
        }
    }
}

/// All the root sets of one heap.
pub struct Roots {
    strong: Arc<RootSet>,
    weak: Arc<RootSet>,
    unloadable: Mutex<Vec<Arc<RootSet>>>,
}

impl Roots {
    /// # Safety
    /// These sets are given no objects but those of a heap that is made with them. No other collector updates them.
    pub unsafe fn new() -> Arc<Self> {
        Arc::new(Self { strong: RootSet::new(), weak: RootSet::new(), unloadable: Mutex::default() })
    }

    /// Cells that keep their objects alive.
    pub fn strong(&self) -> &Arc<RootSet> {
        &self.strong
    }

    /// Cells that are emptied when their objects die, as phantom references are.
    pub fn weak(&self) -> &Arc<RootSet> {
        &self.weak
    }

    /// A set for classes that are unloaded together. It keeps its objects alive as long as anything reaches one of
    /// those classes: an instance, a mirror, a frame, or the class loader.
    pub fn new_unloadable_set(&self) -> Arc<RootSet> {
        let set = RootSet::new();
        self.unloadable.lock().push(set.clone());
        set
    }

    /// Calls `visit` with the strong set and every living unloadable one.
    pub(crate) fn for_each_owning_set(&self, mut visit: impl FnMut(&RootSet)) {
        visit(&self.strong);
        self.unloadable.lock().iter().for_each(|set| visit(set));
    }

    /// Begins a marking.
    pub(crate) fn forget_reached_sets(&self) {
        self.for_each_owning_set(|set| set.reached.store(false, Relaxed));
    }

    /// Ends a marking: empties and forgets the unloadable sets that it did not reach, and returns how many.
    pub(crate) fn sweep_unreached_sets(&self) -> usize {
        let mut sets = self.unloadable.lock();
        let unreached = sets.extract_if(.., |set| !set.is_reached());
        unreached.fold(0, |count, set| {
            set.update_all(|_| None);
            set.dead.store(true, Relaxed);
            count + 1
        })
    }
}
