//! Chooses and runs collections, and resizes the heap after them.

use std::ops::Range;
use std::time::Instant;

use davit_layout::ObjRef;
use davit_layout::object::ALIGNMENT;
use davit_layout::thread::Tlab;

use crate::heap::{MAX_TLAB_SIZE, MIN_TLAB_SIZE, State, is_large};
use crate::verify::{POISON, verify};
use crate::{Cause, Collection, CollectionKind, Heap, Totals, Vm, compact, mark, walk, young};

/// Each allocating thread should need about this many buffers to fill its share of eden, so that little is wasted.
const REFILLS_PER_COLLECTION: usize = 32;

/// This much of an emptied survivor space is never given back to the system.
const KEPT_SURVIVOR_BYTES: usize = 4 << 20;

/// The smallest range of fresh memory that is worth a thread to fault it in.
const MIN_POPULATED_BYTES: usize = 6 << 20;

impl Heap {
    /// Runs a full collection.
    ///
    /// # Safety
    /// - No other thread touches the heap or a root meanwhile.
    /// - Every object has its header, and the [class](Self::set_class_offsets) and
    ///   [reference](Self::set_reference_offsets) offsets are right for the objects that they apply to.
    /// - `vm` shows every reference that is held outside the heap and its root sets.
    pub unsafe fn collect(&self, vm: &mut dyn Vm, cause: Cause) {
        self.run(vm, CollectionKind::Full, cause, 0);
    }

    /// Collects ever more thoroughly until [`Self::allocate`] succeeds. `None` means out of memory.
    ///
    /// # Safety
    /// The caller meets the conditions of [`Self::collect`] and of [`Self::allocate`].
    pub unsafe fn collect_and_allocate(&self, vm: &mut dyn Vm, tlab: &Tlab, size: usize) -> Option<ObjRef> {
        if size > self.max_size() {
            return None;
        }
        // SAFETY: the caller vouches for the size and the buffer, which each collection empties.
        let allocate = || unsafe { self.allocate(tlab, size) };
        let prefers_young = {
            let state = self.state.lock();
            !is_large(&state.spaces, size) && state.policy.prefers_young(&state.spaces, state.collections())
        };
        if prefers_young {
            self.run(vm, CollectionKind::Young, Cause::AllocationFailure, size);
            if let Some(object) = allocate() {
                return Some(object);
            }
        }
        self.run(vm, CollectionKind::Full, Cause::AllocationFailure, size);
        let is_thrashing = self.state.lock().is_thrashing();
        if !is_thrashing && let Some(object) = allocate() {
            return Some(object);
        }
        let used = self.usage().used();
        self.run(vm, CollectionKind::Full, Cause::LastDitch, size);
        let freed_little = used - self.usage().used() < self.max_size() / 50;
        if is_thrashing && freed_little { None } else { allocate() }
    }

    /// Calls `visit` with each object that is reachable, however weakly.
    ///
    /// # Safety
    /// The caller meets the conditions of [`Self::collect`].
    pub unsafe fn for_each_object(&self, vm: &mut dyn Vm, visit: impl FnMut(ObjRef)) {
        let model = self.state.lock().model;
        walk::walk(self, model, vm, |_, _| {}, visit);
    }

    /// Runs one collection, on behalf of an allocation of `request` bytes.
    fn run(&self, vm: &mut dyn Vm, kind: CollectionKind, cause: Cause, request: usize) {
        if kind == CollectionKind::Full {
            vm.before_full_collection();
        }
        let mut state = self.state.lock();
        self.verify_if_asked(&state, vm);
        let (number, before, start) = (state.collections(), state.spaces.usage(), Instant::now());
        state.peak = state.peak.max(before);
        let mut dead_root_sets = 0;
        match kind {
            CollectionKind::Young => self.collect_young(&mut state, vm, start),
            CollectionKind::Full => dead_root_sets = self.collect_full(&mut state, vm, cause, request),
        }
        state.soft_reference_clock = self.created.elapsed().as_millis() as i64;
        let Totals { count, time, .. } = state.totals[kind as usize];
        let collection = Collection {
            number,
            kind,
            count_of_kind: count + 1,
            cause,
            before,
            after: state.spaces.usage(),
            start: start - self.created,
            pause: start.elapsed(),
            dead_root_sets,
            soft_reference_clock: state.soft_reference_clock,
        };
        state.totals[kind as usize] =
            Totals { count: count + 1, time: time + collection.pause, last: Some(collection) };
        state.freed += before.used().saturating_sub(collection.after.used()) as u64;
        drop(state);
        vm.collected(&collection);
        self.verify_if_asked(&self.state.lock(), vm);
    }

    fn verify_if_asked(&self, state: &State, vm: &mut dyn Vm) {
        if self.config.verify {
            verify(self, &state.spaces, state.model, vm);
        }
    }

    fn collect_young(&self, state: &mut State, vm: &mut dyn Vm, start: Instant) {
        let State { spaces, policy, model, .. } = state;
        let emptied = [spaces.from.used(), spaces.eden.used()];
        let former_top = spaces.old.top;
        let outcome = young::collect(self, spaces, *model, policy.young.tenuring_threshold, vm);
        spaces.old_untouched = spaces.old_untouched.max(spaces.old.top);
        // The next collections are likely to promote as much, and would otherwise wait for each fresh page.
        let promoted = spaces.old.top - former_top;
        let ahead = (spaces.old.used().len() / 16).clamp(promoted, 8 * promoted);
        self.populate(spaces.old_untouched..spaces.old.limit.min(spaces.old.top + ahead));
        // The next survivors will hardly need more than twice the memory of these, unless recent ones did.
        let kept = (2 * spaces.from.used().len()).max(state.kept_survivor_bytes / 4 * 3);
        state.kept_survivor_bytes = kept;
        self.release(emptied[0].end.min(emptied[0].start + kept + KEPT_SURVIVOR_BYTES)..emptied[0].end);
        for addresses in emptied {
            self.poison_if_asked(addresses);
        }

        let former_end = policy.wanted_eden(spaces).end;
        policy.adapt_to_young_collection(spaces, start.elapsed(), &outcome.survivors);
        policy.size_young(spaces);
        // An eden that only lacks room for its survivors keeps its memory, for after the next full collection.
        self.release(policy.wanted_eden(spaces).end.min(former_end)..former_end);
        self.populate(former_end..spaces.eden.limit);
        let share = spaces.eden.capacity() / (outcome.allocators.max(1) * REFILLS_PER_COLLECTION);
        state.tlab_size = share.clamp(MIN_TLAB_SIZE, MAX_TLAB_SIZE).next_multiple_of(ALIGNMENT);
    }

    /// Returns how many root sets died.
    fn collect_full(&self, state: &mut State, vm: &mut dyn Vm, cause: Cause, request: usize) -> usize {
        let State { spaces, policy, model, .. } = state;
        let soft_cutoff = match cause {
            Cause::LastDitch => i64::MAX,
            _ => state.soft_reference_clock.saturating_sub(policy.soft_reference_lifetime(state.live_bytes)),
        };
        let occupied = spaces.occupied();
        let mut live = self.marks.lock();
        mark::mark(self, spaces, *model, soft_cutoff, &live, vm);
        let dead_root_sets = self.roots().sweep_unreached_sets();
        let top = compact::compact(self, spaces, *model, &live, vm);
        live.clear();
        self.cards().clean_all();
        for space in &occupied {
            self.poison_if_asked(space.start.max(top)..space.end.max(top));
        }

        // Room is set aside for the request only if it can fit. Otherwise that would shrink the young generation in vain.
        let (heap, former_young_start) = (spaces.heap(), spaces.young_start());
        let request = if request <= heap.end - top { request } else { 0 };
        let (young_size, survivor_size) = policy.young_layout(heap.end - top - request);
        state.live_bytes = top - heap.start;
        spaces.old.top = top;
        policy.adapt_to_full_collection(occupied[0].len().saturating_sub(state.live_bytes));
        spaces.lay_out_young(young_size, survivor_size);
        self.cards().set_young_start(spaces.young_start());
        spaces.old.resize(policy.old_capacity(state.live_bytes + request, occupied[0].len()));
        policy.size_young(spaces);
        self.cards().expect_dense(spaces.old.used());
        spaces.object_starts.expect_dense(spaces.old.used());

        // Memory that will soon be filled again is kept, since faulting it back in would cost more than it saves.
        let kept_end = if cause == Cause::AllocationFailure || self.config.stress { spaces.old.limit } else { top };
        let touched_end = spaces.old_untouched.max(top);
        spaces.old_untouched = touched_end.min(kept_end);
        if spaces.young_start() == former_young_start {
            self.release(spaces.old_untouched..touched_end);
        } else {
            let eden = policy.wanted_eden(spaces);
            self.release(spaces.old_untouched..eden.start);
            self.release(eden.end..heap.end);
        }
        dead_root_sets
    }

    fn poison_if_asked(&self, emptied: Range<usize>) {
        if self.config.stress {
            // SAFETY: the range is in the heap, and a collection has just emptied it.
            unsafe { (emptied.start as *mut u8).write_bytes(POISON, emptied.len()) };
        }
    }

    fn populate(&self, fresh: Range<usize>) {
        if fresh.len() >= MIN_POPULATED_BYTES && self.config.threads > 1 {
            self.memory.populate_in_background(fresh);
        }
    }

    fn release(&self, emptied: Range<usize>) {
        // SAFETY: the range is in the heap, and a collection has just emptied it.
        unsafe { self.memory.discard(emptied) };
    }
}

impl State {
    fn collections(&self) -> u64 {
        self.totals.iter().map(|totals| totals.count).sum()
    }

    fn is_thrashing(&mut self) -> bool {
        self.policy.is_thrashing(&self.spaces)
    }
}
