//! The young collection: copies live young objects, depth first, so that they end up near what refers to them.
//!
//! A worker claims an object by writing the address of its copy into the Mark Word, and only then copies it. No other
//! worker reads the copy, so the claim needs no ordering: waiting for the workers to finish publishes everything.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::klass::Shape;
use davit_layout::mark::AGE;
use davit_layout::thread::Tlab;
use davit_layout::{KlassHeader, MarkWord, ObjRef, card};
use davit_platform::memory::{prefetch, prefetch_all};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::cards::ObjectStarts;
use crate::object::{self, Field, Fields, ObjectModel};
use crate::references::{self, Discovered, Tracer};
use crate::spaces::{Space, Spaces};
use crate::work::{self, Work, Worker};
use crate::young_policy::Survivors;
use crate::{CardTable, CollectionKind, Heap, RootVisitor, Vm};

/// A worker takes room for its copies this much at a time.
const BUFFER_BYTES: usize = 32 << 10;
/// A buffer is given up only for an object of at most `BUFFER_BYTES / BUFFER_PARTS`, which bounds the waste.
const BUFFER_PARTS: usize = 32;
/// An object of this size is promoted when it first survives, so that it is copied only once.
const EARLY_PROMOTION_BYTES: usize = 256 << 10;
/// Workers take the old generation's cards this many bytes of heap at a time.
const STRIPE_BYTES: usize = 512 << 10;
/// A run of dirty cards is fetched from memory this many runs before it is read.
const RUNS_AHEAD: usize = 3;

pub struct Outcome {
    pub survivors: Survivors,
    /// How many threads were allocating.
    pub allocators: usize,
}

/// The most room that `threads` workers leave unused in their buffers when they copy `young_bytes`.
pub fn worst_waste(young_bytes: usize, threads: usize) -> usize {
    if threads == 1 { 0 } else { young_bytes / (BUFFER_PARTS - 1) + 2 * threads * BUFFER_BYTES }
}

/// Empties eden and the survivor space in use. The old generation must have room for both.
pub fn collect(heap: &Heap, spaces: &mut Spaces, model: ObjectModel, threshold: u32, vm: &mut dyn Vm) -> Outcome {
    let mut parallelism = heap.config.parallelism();
    let young_bytes = spaces.eden.used().len() + spaces.from.used().len();
    if spaces.eden.used().len() + worst_waste(young_bytes, parallelism.threads) > spaces.promotion_room() {
        parallelism.threads = 1;
    }
    let young_start = spaces.young_start();
    let shared = Shared {
        model,
        young_start,
        threshold,
        cards: heap.cards(),
        object_starts: &spaces.object_starts,
        destinations: Mutex::new([spaces.to, Space { limit: spaces.old.end, ..spaces.old }]),
        next_stripe: spaces.old.start.into(),
        old_objects_end: spaces.old.top,
    };
    let mut scavenger = Scavenger::new(&shared);
    vm.visit_roots(CollectionKind::Young, &mut scavenger);
    heap.roots().for_each_owning_set(|set| set.update_young(young_start, |root| Some(scavenger.object(root))));
    work::finish(&mut scavenger, &heap.workers, parallelism);
    references::process(&mut scavenger, &model, &heap.pending_references);
    heap.roots().weak().update_young(young_start, |object| scavenger.survivor(object));
    scavenger.give_up_buffers();

    let Scavenger { survivors, allocators, .. } = scavenger;
    let [to, old] = shared.destinations.into_inner();
    spaces.old.top = old.top;
    spaces.to = Space { top: spaces.from.start, ..spaces.from };
    spaces.from = to;
    spaces.eden.top = spaces.eden.start;
    Outcome { survivors, allocators }
}

/// Where a copy goes; an index into [`Shared::destinations`] and [`Scavenger::buffers`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    Survivor,
    Old,
}

struct Shared<'a> {
    model: ObjectModel,
    young_start: usize,
    /// Objects of this age are promoted.
    threshold: u32,
    cards: &'a CardTable,
    object_starts: &'a ObjectStarts,
    destinations: Mutex<[Space; 2]>,
    /// Where the cards start that no worker has taken yet.
    next_stripe: AtomicUsize,
    old_objects_end: usize,
}

/// A worker that copies. The alignment keeps it from sharing a cache line with what other workers read.
#[repr(align(128))]
struct Scavenger<'a> {
    shared: &'a Shared<'a>,
    young_start: usize,
    /// The tenuring threshold, which falls to zero once the survivor space is full.
    threshold: u32,
    /// The unused room in each destination that is this worker's own.
    buffers: [Range<usize>; 2],
    /// Its items are fields of old or copied objects that still hold a young object's former address.
    work: Work<Field>,
    discovered: Discovered,
    survivors: Survivors,
    allocators: usize,
}

impl<'a> Scavenger<'a> {
    fn new(shared: &'a Shared<'a>) -> Self {
        Self {
            shared,
            young_start: shared.young_start,
            threshold: shared.threshold,
            buffers: [0..0, 0..0],
            work: Work::default(),
            discovered: Discovered::default(),
            survivors: Survivors::default(),
            allocators: 0,
        }
    }

    #[inline(always)]
    fn is_young(&self, object: Option<ObjRef>) -> bool {
        object.map_or(0, ObjRef::address) >= self.young_start
    }

    /// Cleans the cards of a stripe, and says whether any was dirty.
    fn scan_dirty_cards(&mut self, stripe: Range<usize>) -> bool {
        let Shared { model, cards, object_starts, .. } = self.shared;
        let first_object = |run: &Range<usize>| object_starts.object_at_card(run.start).address();
        let fetch = |run: &Range<usize>| {
            prefetch(first_object(run));
            prefetch_all::<{ card::BYTES }>(run.start);
        };
        let mut runs = SmallVec::<[_; 64]>::new();
        for run in cards.take_dirty_runs(stripe) {
            object_starts.prefetch(run.start);
            runs.push(run);
        }
        for run in runs.iter().take(RUNS_AHEAD) {
            fetch(run);
        }
        for (index, run) in runs.iter().enumerate() {
            if let Some(later_run) = runs.get(index + RUNS_AHEAD) {
                fetch(later_run);
            }
            for (object, klass) in model.old_objects(first_object(run)..run.end) {
                // An old reference object keeps its young referent until a full collection.
                model.all_fields(object, klass, |fields| self.scan(fields.within(run)));
            }
        }
        !runs.is_empty()
    }

    #[inline(always)]
    fn destination(&self, mark: MarkWord) -> Destination {
        if mark.get(AGE) < self.threshold { Destination::Survivor } else { Destination::Old }
    }

    /// The new address of a young object, which is copied if it has not been.
    #[inline(always)]
    fn evacuate<const IS_SHARED: bool>(&mut self, object: ObjRef) -> ObjRef {
        let mark = object::mark_word(object);
        if let Some(copy) = object::forwardee(mark) {
            return copy;
        }
        let klass = object::klass(object);
        let (size, destination) = (self.shared.model.size(object, klass), self.destination(mark));
        let buffer = &mut self.buffers[destination as usize];
        if buffer.end - buffer.start < size {
            return self.evacuate_beyond_buffer(object, mark, size);
        }
        let copy = object::at(buffer.start);
        if let Err(other_copy) = object::forward::<IS_SHARED>(object, mark, copy) {
            return other_copy;
        }
        buffer.start += size;
        self.fill_copy(object, mark, size, copy, destination);
        copy
    }

    #[cold]
    #[inline(never)]
    fn evacuate_beyond_buffer(&mut self, object: ObjRef, mark: MarkWord, size: usize) -> ObjRef {
        let mut spaces = self.shared.destinations.lock();
        let is_small = size <= BUFFER_BYTES / BUFFER_PARTS;
        let survivor_room = spaces[Destination::Survivor as usize].room();
        if is_small && size > survivor_room {
            self.threshold = 0;
        }
        let destination =
            if size > survivor_room.min(EARLY_PROMOTION_BYTES) { Destination::Old } else { self.destination(mark) };
        let space = &mut spaces[destination as usize];
        if is_small || self.buffers[destination as usize].end == space.top {
            self.give_up_buffer(destination, space);
        }
        let copy = object::at(space.top);
        if let Err(other_copy) = object::forward::<true>(object, mark, copy) {
            return other_copy;
        }
        space.bump(size);
        if is_small {
            let rest = space.room().min(BUFFER_BYTES - size);
            self.buffers[destination as usize] = space.top..space.top + rest;
            space.bump(rest);
        }
        drop(spaces);
        self.fill_copy(object, mark, size, copy, destination);
        copy
    }

    /// Returns what is left of a buffer if it is the last in its space, as it always is for a lone worker.
    fn give_up_buffer(&mut self, destination: Destination, space: &mut Space) {
        let unused = std::mem::take(&mut self.buffers[destination as usize]);
        if unused.end == space.top {
            space.top = unused.start;
        } else if destination == Destination::Old && !unused.is_empty() {
            self.shared.object_starts.record(object::make_gap(unused.clone()), unused.len());
        }
    }

    fn give_up_buffers(&mut self) {
        let [to, old] = &mut *self.shared.destinations.lock();
        self.give_up_buffer(Destination::Survivor, to);
        self.give_up_buffer(Destination::Old, old);
    }

    #[inline(always)]
    fn fill_copy(&mut self, object: ObjRef, mark: MarkWord, size: usize, copy: ObjRef, destination: Destination) {
        let (model, klass, age) = (&self.shared.model, object::klass(object), mark.get(AGE));
        // SAFETY: the copy's bytes were just allocated, in another space than the object's.
        unsafe { copy_body(object, copy, size) };
        self.survivors[age as usize] += size;
        match destination {
            Destination::Survivor => object::set_mark_word(copy, MarkWord(mark.0 + AGE.place(1))),
            Destination::Old => {
                object::set_mark_word(copy, mark);
                self.shared.object_starts.record(copy, size);
            }
        }
        model.strong_fields(copy, klass, |fields| self.scan(fields));
        if object::is_reference(klass) {
            self.scan_referent(copy, klass);
        }
    }

    #[inline(never)]
    fn scan_referent(&mut self, reference: ObjRef, klass: &KlassHeader) {
        let model = &self.shared.model;
        let referent = model.referent(reference);
        // Only a full collection clears soft references.
        if self.is_young(referent.get())
            && (klass.shape == Shape::SoftReference || !self.discovered.defer(model, reference, klass))
        {
            self.work.items.push(referent);
        }
    }
}

/// Copies all but the Mark Word. Most objects are so small that a call to `memcpy` would cost more than the copy.
///
/// # Safety
/// Both sides must have `size` bytes, at least 16, and not overlap.
#[inline(always)]
unsafe fn copy_body(from: ObjRef, to: ObjRef, size: usize) {
    const START: usize = size_of::<MarkWord>();
    // SAFETY: each copy stays within the first `size` bytes.
    unsafe {
        let copy = |offset, bytes| from.field::<u8>(offset).copy_to_nonoverlapping(to.field(offset), bytes);
        if size <= START + 16 {
            copy(START, 8);
            copy(size - 8, 8);
        } else if size <= START + 32 {
            copy(START, 16);
            copy(size - 16, 16);
        } else if size <= START + 64 {
            copy(START, 32);
            copy(size - 32, 32);
        } else {
            copy(START, size - START);
        }
    }
}

impl Worker for Scavenger<'_> {
    type Item = Field;

    #[inline(always)]
    fn work(&mut self) -> &mut Work<Field> {
        &mut self.work
    }

    #[inline(always)]
    fn process<const IS_SHARED: bool>(&mut self, field: Field) {
        let moved = field.get().map(|object| self.evacuate::<IS_SHARED>(object));
        self.store(field, moved);
    }

    /// Pushes last to first, so that objects are copied in field order.
    #[inline(always)]
    fn scan(&mut self, fields: Fields) {
        for field in self.work.first_part(fields).rev() {
            let target = field.get().map_or(0, ObjRef::address);
            if target >= self.young_start {
                prefetch(target);
                self.work.items.push(field);
            }
        }
    }

    fn find_more(&mut self) -> bool {
        let Shared { next_stripe, old_objects_end: end, .. } = self.shared;
        while next_stripe.load(Relaxed) < *end {
            let start = next_stripe.fetch_add(STRIPE_BYTES, Relaxed);
            if self.scan_dirty_cards(start..(start + STRIPE_BYTES).min(*end)) {
                return true;
            }
        }
        false
    }

    fn helper(&self) -> Self {
        Self::new(self.shared)
    }

    fn absorb(&mut self, mut helper: Self) {
        helper.give_up_buffers();
        for (bytes, more) in self.survivors.iter_mut().zip(helper.survivors) {
            *bytes += more;
        }
        self.discovered.append(helper.discovered);
    }
}

impl RootVisitor for Scavenger<'_> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        if self.is_young(Some(object)) { self.evacuate::<false>(object) } else { object }
    }

    fn tlab(&mut self, tlab: &Tlab) {
        self.allocators += usize::from(tlab.end.get() != 0);
        tlab.retire();
    }
}

impl Tracer for Scavenger<'_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        object::forwardee(object::mark_word(object))
    }

    fn trace(&mut self, field: Field) {
        self.work.items.push(field);
        work::finish_alone(self);
    }

    #[inline(always)]
    fn store(&mut self, field: Field, value: Option<ObjRef>) {
        field.set(value);
        if field.address() < self.young_start && self.is_young(value) {
            self.shared.cards.dirty(field.address());
        }
    }
}
