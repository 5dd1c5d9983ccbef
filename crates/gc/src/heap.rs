//! The heap, and what running threads may ask about it.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Instant;

use davit_layout::ObjRef;
use davit_layout::compression::{self, ReferenceEncoding};
use davit_platform::memory::{Reservation, ZERO_BASED_BYTES};
use parking_lot::Mutex;

use crate::allocate::MAX_TLAB_SIZE;
use crate::bitmap::{Bitmap, BlockTable};
use crate::cycle::SharedCycle;
use crate::object::ObjectModel;
use crate::old::{ObjectStarts, OldSpace, Regions};
use crate::pages::Pages;
use crate::policy::Policy;
use crate::pool::WorkerPool;
use crate::spaces::{SPACE_ALIGNMENT, Space, Spaces};
use crate::{
    CardTable, ClassOffsets, CollectionKind, Config, Global, ReferenceOffsets, Roots, SpaceUsage, Totals, Usage,
};

pub const MIN_HEAP_SIZE: usize = 2 << 20;

/// What compressed references reach with the widest alignment.
pub const MAX_HEAP_SIZE: usize = compression::reach(compression::MAX_OBJECT_ALIGNMENT.ilog2());

/// A heap up to this size needs neither a base nor a wider alignment, and leaves class metadata the base zero too.
pub const MAX_ZERO_BASED_HEAP_SIZE: usize = ZERO_BASED_BYTES - (2 << 30);

#[derive(Debug, thiserror::Error)]
pub enum HeapError {
    #[error("Too small maximum heap: it must be at least {} MB", MIN_HEAP_SIZE >> 20)]
    TooSmall,
    #[error("Too large maximum heap: references are 32 bits, which with this alignment limits it to {0} GB")]
    TooLarge(usize),
    #[error("A process cannot have heaps with different encodings of references")]
    Encoding,
    #[error("Could not reserve enough space for object heap: {0}")]
    Reservation(#[from] io::Error),
}

pub(crate) struct State {
    pub spaces: Spaces,
    pub pages: Pages,
    pub policy: Policy,
    pub model: ObjectModel,
    pub tlab_size: usize,
    /// What has been allocated outside eden since the last collection.
    pub bytes_beside_eden: usize,
    /// While a finished marking is in use: the tenured objects that have been made since the last collection. The next
    /// marks them, when they are sure to have their headers.
    pub unmarked_new_objects: Option<Vec<Range<usize>>>,
    /// Indexed by [`CollectionKind`].
    pub totals: [Totals; 3],
    /// How many bytes collections have freed.
    pub freed: u64,
    /// The greatest usage that a collection has met.
    pub peak: Usage,
    /// When the last collection ended, in milliseconds since the heap was made.
    pub soft_reference_clock: i64,
}

impl State {
    pub fn usage(&self) -> Usage {
        let usage = |space: &Space| SpaceUsage { used: space.used().len(), capacity: space.capacity() };
        let Spaces { old, eden, from, .. } = &self.spaces;
        let used = old.used + self.spaces.young_large_bytes();
        let capacity = self.policy.old_capacity(&self.spaces).min(old.end - old.start).max(used);
        Usage { eden: usage(eden), survivor: usage(from), old: SpaceUsage { used, capacity } }
    }

    pub fn collections(&self) -> u64 {
        self.totals.iter().map(|totals| totals.count).sum()
    }

    /// Soft references that were last used before this time count as weak.
    pub fn soft_reference_cutoff(&self) -> i64 {
        self.soft_reference_clock.saturating_sub(self.policy.soft_reference_lifetime())
    }
}

/// Its tables are reserved for good, since a collection must not fail when the process has run out of address space or
/// of mappings.
pub struct Heap {
    pub(crate) config: Config,
    pub(crate) memory: Reservation,
    pub(crate) state: Mutex<State>,
    pub(crate) cycle: SharedCycle,
    pub(crate) starts: Arc<ObjectStarts>,
    pub(crate) regions: Regions,
    /// What a cycle or a full collection has found alive. It is empty between them.
    pub(crate) marks: Bitmap,
    /// What a [walk](crate::walk) has seen.
    pub(crate) visited: Mutex<Bitmap>,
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
        let shift = ReferenceEncoding::get().shift();
        let reach = compression::reach(shift);
        match config.max_size {
            ..MIN_HEAP_SIZE => return Err(HeapError::TooSmall),
            size if size > reach => return Err(HeapError::TooLarge(reach >> 30)),
            size => config.max_size = size.next_multiple_of(SPACE_ALIGNMENT),
        }
        let memory = Reservation::compressible(config.max_size, shift, config.lowest_address)?;
        if !compression::fix_heap_base(memory.start()) || ReferenceEncoding::get().shift() != shift {
            return Err(HeapError::Encoding);
        }
        let addresses = memory.start()..memory.end().min(memory.start() + config.max_size);
        memory.commit(addresses.clone())?;
        memory.prefer_huge_pages(addresses.clone());

        let starts = Arc::new(ObjectStarts::new(addresses.clone())?);
        let mut spaces = Spaces::new(OldSpace::new(addresses.clone(), addresses.start, starts.clone()));
        let mut policy = Policy::new(config.clone());
        policy.size_young(&mut spaces, 0);
        policy.plan_next_cycle(&spaces, 0, 0);
        let mut pages = Pages::new(addresses.clone(), config.threads > 1);
        pages.follow(&spaces);
        let cards = CardTable::new(addresses.clone())?;
        cards.set_young_start(spaces.young_start());
        let state = Mutex::new(State {
            spaces,
            pages,
            policy,
            model: ObjectModel::default(),
            tlab_size: MAX_TLAB_SIZE,
            bytes_beside_eden: 0,
            unmarked_new_objects: None,
            totals: Default::default(),
            freed: 0,
            peak: Usage::default(),
            soft_reference_clock: 0,
        });
        Ok(Self {
            config,
            memory,
            state,
            cycle: SharedCycle::default(),
            starts,
            regions: Regions::new(addresses.clone()),
            marks: Bitmap::new(addresses.clone())?,
            visited: Mutex::new(Bitmap::new(addresses.clone())?),
            destinations: Mutex::new(BlockTable::new(addresses)?),
            created: Instant::now(),
            pending_references: Global::new(roots.strong(), None),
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
        self.memory.start()..self.memory.end().min(self.memory.start() + self.config.max_size)
    }

    pub fn max_size(&self) -> usize {
        self.config.max_size
    }

    pub fn usage(&self) -> Usage {
        self.state.lock().usage()
    }

    /// The greatest usage of each space so far, after `reset` has cleared any of the earlier figures.
    pub fn peak_usage(&self, reset: impl FnOnce(&mut Usage)) -> Usage {
        let mut state = self.state.lock();
        reset(&mut state.peak);
        state.peak.max(state.usage())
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
}
