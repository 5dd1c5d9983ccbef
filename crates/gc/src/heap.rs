//! The heap as running threads see it: allocation and statistics.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Instant;

use davit_layout::ObjRef;
use davit_layout::object::ALIGNMENT;
use davit_layout::thread::{TLAB_STEP, Tlab};
use davit_platform::memory::{COMPRESSIBLE_BYTES, Reservation};
use parking_lot::Mutex;

use crate::bitmap::{Bitmap, BlockTable};
use crate::object::ObjectModel;
use crate::policy::Policy;
use crate::pool::WorkerPool;
use crate::spaces::{SPACE_ALIGNMENT, Spaces};
use crate::{CardTable, ClassOffsets, CollectionKind, Config, Global, ReferenceOffsets, Roots, Totals, Usage};

pub const MIN_HEAP_SIZE: usize = 2 << 20;

/// What compressed references reach, less room for class metadata.
pub const MAX_HEAP_SIZE: usize = COMPRESSIBLE_BYTES - (2 << 30);

/// The bounds of a thread's first buffer after a collection.
pub(crate) const MAX_TLAB_SIZE: usize = TLAB_STEP;
pub(crate) const MIN_TLAB_SIZE: usize = 1 << 10;
/// A busy thread's buffers grow, so that what compiled code prefetches, a step ahead, is mostly its own.
const MAX_TLAB_DOUBLINGS: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub enum HeapError {
    #[error("Too small maximum heap: it must be at least {} MB", MIN_HEAP_SIZE >> 20)]
    TooSmall,
    #[error("Too large maximum heap: references are 32 bits, which limits it to {} GB", MAX_HEAP_SIZE >> 30)]
    TooLarge,
    #[error("Could not reserve enough space for object heap: {0}")]
    Reservation(#[from] io::Error),
}

pub(crate) struct State {
    pub spaces: Spaces,
    pub policy: Policy,
    pub model: ObjectModel,
    pub tlab_size: usize,
    /// Indexed by [`CollectionKind`].
    pub totals: [Totals; 2],
    /// How many bytes collections have freed.
    pub freed: u64,
    /// The greatest usage that a collection has met.
    pub peak: Usage,
    /// When the last collection ended, in milliseconds since the heap was made.
    pub soft_reference_clock: i64,
    /// What the last full collection kept.
    pub live_bytes: usize,
    /// How much of an emptied survivor space keeps its memory.
    pub kept_survivor_bytes: usize,
}

pub struct Heap {
    pub(crate) config: Config,
    pub(crate) memory: Reservation,
    pub(crate) state: Mutex<State>,
    /// The tables of a full collection, which are empty between uses. They are reserved for good, since a collection
    /// must not fail when the process has run out of address space or of mappings.
    pub(crate) marks: Mutex<Bitmap>,
    pub(crate) destinations: Mutex<BlockTable<AtomicU32>>,
    pub(crate) created: Instant,
    /// The head of the list of references that await the JDK's reference handler.
    pub(crate) pending_references: Global,
    pub(crate) workers: WorkerPool,
    cards: CardTable,
    roots: Arc<Roots>,
}

impl Heap {
    pub fn new(mut config: Config, roots: Arc<Roots>) -> Result<Self, HeapError> {
        match config.max_size {
            ..MIN_HEAP_SIZE => return Err(HeapError::TooSmall),
            size if size > MAX_HEAP_SIZE => return Err(HeapError::TooLarge),
            size => config.max_size = size.next_multiple_of(SPACE_ALIGNMENT),
        }
        let memory = Reservation::compressible(config.max_size)?;
        let addresses = memory.start()..memory.start() + config.max_size;
        memory.commit(addresses.clone())?;
        memory.prefer_huge_pages(addresses.clone());

        let (mut spaces, mut policy) = (Spaces::new(addresses.clone())?, Policy::new(config.clone()));
        let (young_size, survivor_size) = policy.young_layout(config.max_size);
        spaces.lay_out_young(young_size, survivor_size);
        spaces.old.resize(policy.old_capacity(0, 0));
        policy.size_young(&mut spaces);
        let cards = CardTable::new(addresses.clone())?;
        cards.set_young_start(spaces.young_start());
        let state = Mutex::new(State {
            spaces,
            policy,
            model: ObjectModel::default(),
            tlab_size: MAX_TLAB_SIZE,
            totals: Default::default(),
            freed: 0,
            peak: Usage::default(),
            soft_reference_clock: 0,
            live_bytes: 0,
            kept_survivor_bytes: 0,
        });
        let marks = Mutex::new(Bitmap::new(addresses.clone())?);
        let destinations = Mutex::new(BlockTable::new(addresses)?);
        let pending_references = Global::new(roots.strong(), None);
        Ok(Self {
            config,
            memory,
            state,
            marks,
            destinations,
            created: Instant::now(),
            pending_references,
            workers: WorkerPool::default(),
            cards,
            roots,
        })
    }

    /// Must be called before a collection can meet a mirror or a class loader.
    pub fn set_class_offsets(&self, offsets: ClassOffsets) {
        self.state.lock().model.class = offsets;
    }

    /// Must be called before a collection can meet a `Reference`.
    pub fn set_reference_offsets(&self, offsets: ReferenceOffsets) {
        self.state.lock().model.reference = offsets;
    }

    #[inline]
    pub fn cards(&self) -> &CardTable {
        &self.cards
    }

    #[inline]
    pub fn roots(&self) -> &Arc<Roots> {
        &self.roots
    }

    pub fn addresses(&self) -> Range<usize> {
        self.memory.start()..self.memory.start() + self.config.max_size
    }

    pub fn max_size(&self) -> usize {
        self.config.max_size
    }

    pub fn usage(&self) -> Usage {
        self.state.lock().spaces.usage()
    }

    /// The greatest usage of each space so far, after `reset` has cleared any of the earlier figures.
    pub fn peak_usage(&self, reset: impl FnOnce(&mut Usage)) -> Usage {
        let mut state = self.state.lock();
        reset(&mut state.peak);
        state.peak.max(state.spaces.usage())
    }

    /// How many bytes have ever been taken from the heap.
    pub fn allocated(&self) -> u64 {
        let state = self.state.lock();
        state.freed + state.spaces.used() as u64
    }

    pub fn totals(&self, kind: CollectionKind) -> Totals {
        self.state.lock().totals[kind as usize]
    }

    pub fn has_pending_references(&self) -> bool {
        self.pending_references.get().is_some()
    }

    /// Takes the list of references to be enqueued, which are linked through their `discovered` fields.
    pub fn take_pending_references(&self) -> Option<ObjRef> {
        self.pending_references.take()
    }

    /// Takes `size` zeroed bytes, or returns `None` if a collection is needed first.
    ///
    /// The caller must write the object's header before the next collection. Until then, stores into the object need
    /// no card marks.
    ///
    /// # Safety
    /// `size` is a multiple of the alignment, and `tlab` is empty or was filled by this heap since its last collection.
    #[inline]
    pub unsafe fn allocate(&self, tlab: &Tlab, size: usize) -> Option<ObjRef> {
        // SAFETY: the caller vouches for the buffer.
        unsafe { tlab.allocate(size) }.or_else(|| self.allocate_outside(tlab, size))
    }

    #[inline(never)]
    fn allocate_outside(&self, tlab: &Tlab, size: usize) -> Option<ObjRef> {
        if size <= tlab.room() {
            zero_up_to(tlab, tlab.top.get() + size);
            // SAFETY: the caller of `allocate` vouches for the buffer.
            return unsafe { tlab.allocate(size) };
        }
        let count = |bytes: usize| tlab.taken.set(tlab.taken.get() + bytes as u64);
        let mut state = self.state.lock();
        if is_large(&state.spaces, size) {
            let object = self.allocate_old(&mut state.spaces, size)?;
            count(size);
            return Some(object);
        }
        // An object that would leave much of a buffer unused gets memory of its own.
        let keeps_buffer = size > state.tlab_size / 4 || tlab.room() > state.tlab_size / 16;
        let refills = tlab.refills.get();
        let wanted = if keeps_buffer { size } else { state.tlab_size << (refills / 2).min(MAX_TLAB_DOUBLINGS) };
        let eden = &mut state.spaces.eden;
        let taken = wanted.min(eden.room()).max(size);
        let object = eden.allocate(taken)?;
        let young_start = state.spaces.young_start();
        drop(state);
        count(taken);
        if keeps_buffer {
            // SAFETY: these bytes were just taken from eden, for this thread alone.
            unsafe { object.field::<u8>(0).write_bytes(0, taken) };
            return Some(object);
        }
        tlab.retire();
        tlab.young_start.set(young_start);
        tlab.refills.set(refills + 1);
        tlab.top.set(object.address());
        tlab.end.set(object.address());
        tlab.limit.set(object.address() + taken);
        zero_up_to(tlab, object.address() + size);
        // SAFETY: the buffer has just been filled.
        unsafe { tlab.allocate(size) }
    }

    /// Takes `size` zeroed bytes for a thread that must not collect. It may fill the old generation to its very end.
    pub fn allocate_without_collecting(&self, size: usize) -> Option<ObjRef> {
        let spaces = &mut self.state.lock().spaces;
        spaces.old.resize(spaces.old.capacity().max(spaces.old.used().len().saturating_add(size)));
        self.allocate_old(spaces, size)
    }

    fn allocate_old(&self, spaces: &mut Spaces, size: usize) -> Option<ObjRef> {
        assert!(size.is_multiple_of(ALIGNMENT), "an object's size must be a multiple of the alignment");
        let object = spaces.old.allocate(size)?;
        let addresses = object.address()..object.address() + size;
        let touched = spaces.old_untouched.clamp(addresses.start, addresses.end) - addresses.start;
        spaces.old_untouched = spaces.old_untouched.max(addresses.end);
        spaces.object_starts.record(object, size);
        // SAFETY: these bytes were just taken from the old generation, for this thread alone.
        unsafe {
            object.field::<u8>(0).write_bytes(0, touched);
            self.cards.mark_range(addresses);
        }
        Some(object)
    }
}

/// Zeroes the next step of a buffer, or more if that does not reach `needed`, which is within the buffer.
fn zero_up_to(tlab: &Tlab, needed: usize) {
    let start = tlab.end.get();
    tlab.end.set((start + TLAB_STEP).clamp(needed, tlab.limit.get()));
    // SAFETY: the buffer is this thread's alone, and holds no object from its former end on.
    unsafe { (start as *mut u8).write_bytes(0, tlab.end.get() - start) };
}

/// Whether an object is better made in the old generation than copied there.
pub(crate) fn is_large(spaces: &Spaces, size: usize) -> bool {
    size > spaces.eden.capacity() / 2
}
