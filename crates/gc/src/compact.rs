//! The second half of a full collection: slides live objects to the start of the heap, keeping their order.
//!
//! An object's new address follows from the bitmap alone: it is the number of live bytes before it. So Mark Words are
//! left as they are, and the heap can be dealt out to threads in stripes. A thread updates the references in a stripe,
//! waits until the stripes at its destination have moved away, and then moves it.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use davit_layout::{NarrowRef, ObjRef};
use davit_platform::memory::prefetch;

use crate::bitmap::{BLOCK_BYTES, Bitmap, BlockTable};
use crate::object::{self, ObjectModel};
use crate::old::ObjectStarts;
use crate::spaces::Spaces;
use crate::{CollectionKind, Heap, RootVisitor, Vm};

/// Small enough that a stripe is still in the cache when it is moved.
const STRIPE_BYTES: usize = 256 << 10;
/// A compaction uses at most one thread for every this many stripes.
const STRIPES_PER_THREAD: usize = 4;
/// How far ahead a walk prefetches. Each object's size leads to the next, so it would otherwise wait at every step.
const LOOKAHEAD_BYTES: usize = 1 << 10;

/// Moves all marked objects, updates every reference to them, and returns the address after the last.
pub fn compact(heap: &Heap, spaces: &Spaces, model: ObjectModel, vm: &mut dyn Vm) -> usize {
    let (live, destinations) = (&heap.marks, heap.destinations.lock());
    let mut forwarding = Forwarding::new(live, &destinations, spaces);
    vm.visit_roots(CollectionKind::Full, &mut forwarding);
    let update = |object| Some(forwarding.new_address(object));
    heap.roots().for_each_owning_set(|set| set.update_all(update));
    heap.roots().weak().update_all(update);

    let stripes = stripes(spaces, live, &heap.starts);
    let threads = heap.config.parallelism().threads.min(stripes.len() / STRIPES_PER_THREAD);
    let object_starts = &*heap.starts;
    let compaction = Compaction { model, forwarding, object_starts, stripes, next_stripe: AtomicUsize::new(0) };
    heap.workers.run(threads.saturating_sub(1), &|| compaction.work(), || compaction.work());
    let top = compaction.forwarding.top;
    destinations.clear();
    top
}

/// A range of the heap that starts with a live object, and that no object reaches out of.
struct Stripe {
    addresses: Range<usize>,
    is_moved: AtomicBool,
}

/// Cuts where there is garbage, or in the old generation where its cards show an object to start.
fn stripes(spaces: &Spaces, live: &Bitmap, starts: &ObjectStarts) -> Vec<Stripe> {
    let mut stripes = Vec::new();
    for space in spaces.occupied() {
        let cut_near = |address: usize| {
            if address < spaces.young_start() && live.is_marked(object::at(address)) {
                Some(starts.object_at(address).address())
            } else {
                live.next_unmarked(address..space.end.min(address + STRIPE_BYTES))
            }
        };
        let mut start = space.start;
        for end in space.clone().step_by(STRIPE_BYTES).skip(1).filter_map(cut_near).chain([space.end]) {
            if let Some(first) = live.next_marked(start..end) {
                stripes.push(Stripe { addresses: first..end, is_moved: AtomicBool::new(false) });
            }
            start = end;
        }
    }
    stripes
}

struct Compaction<'a> {
    model: ObjectModel,
    forwarding: Forwarding<'a>,
    object_starts: &'a ObjectStarts,
    /// In address order, which is the order in which they are taken.
    stripes: Vec<Stripe>,
    next_stripe: AtomicUsize,
}

impl Compaction<'_> {
    fn work(&self) {
        loop {
            let index = self.next_stripe.fetch_add(1, Relaxed);
            let Some(stripe) = self.stripes.get(index) else { return };
            let destination = self.update(stripe.addresses.clone());
            let earlier = &self.stripes[..index];
            let first_in_the_way = earlier.partition_point(|other| other.addresses.end <= destination.start);
            for other in earlier[first_in_the_way..].iter().take_while(|other| other.addresses.start < destination.end)
            {
                while !other.is_moved.load(Acquire) {
                    std::thread::yield_now();
                }
            }
            self.slide(stripe.addresses.clone(), destination.start);
            stripe.is_moved.store(true, Release);
        }
    }

    /// Updates the references in a stripe where it is, and returns the addresses that it will have.
    fn update(&self, stripe: Range<usize>) -> Range<usize> {
        let Self { model, forwarding, .. } = self;
        let start = forwarding.new_address(object::at(stripe.start)).address();
        let mut top = start;
        for mut run in forwarding.live.marked_runs(stripe) {
            while !run.is_empty() {
                let object = object::at(run.start);
                prefetch(run.start + LOOKAHEAD_BYTES);
                let klass = object::klass(object);
                model.all_fields(object, klass, |fields| {
                    for field in fields {
                        if let Some(target) = field.get()
                            && target.address() >= forwarding.dense_prefix_end
                        {
                            field.set(Some(forwarding.new_address(target)));
                        }
                    }
                });
                let size = model.size(object, klass);
                self.object_starts.record(object::at(top), size);
                top += size;
                run.start += size;
            }
        }
        start..top
    }

    fn slide(&self, stripe: Range<usize>, mut top: usize) {
        for run in self.forwarding.live.marked_runs(stripe) {
            if run.start != top {
                // SAFETY: the destination is lower in the heap, and all that lived there has been moved already.
                unsafe { (run.start as *const u8).copy_to(top as *mut u8, run.len()) };
            }
            top += run.len();
        }
    }
}

struct Forwarding<'a> {
    live: &'a Bitmap,
    /// Where the first live word of each block goes, compressed.
    destinations: &'a BlockTable<AtomicU32>,
    /// There is no garbage below this address, so nothing there moves.
    dense_prefix_end: usize,
    /// Where the last object will end.
    top: usize,
}

impl<'a> Forwarding<'a> {
    fn new(live: &'a Bitmap, destinations: &'a BlockTable<AtomicU32>, spaces: &Spaces) -> Self {
        destinations.expect_dense(spaces.old.span().len());
        let (mut top, mut dense_prefix_end) = (spaces.old.start, spaces.old.start);
        for block in spaces.occupied().into_iter().flat_map(|range| range.step_by(BLOCK_BYTES)) {
            if top == block {
                dense_prefix_end = block;
            }
            let bytes = live.live_in_block(block);
            if bytes != 0 {
                destinations.get(block).store(NarrowRef::encode(Some(object::at(top))).0, Relaxed);
                top += bytes;
            }
        }
        Self { live, destinations, dense_prefix_end, top }
    }

    #[inline]
    fn new_address(&self, object: ObjRef) -> ObjRef {
        debug_assert!(self.live.is_marked(object), "a root was not shown to the marker");
        let block = NarrowRef(self.destinations.get(object.address()).load(Relaxed));
        object::at(block.address() + self.live.live_in_block_before(object.address()))
    }
}

impl RootVisitor for Forwarding<'_> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.new_address(object)
    }
}
