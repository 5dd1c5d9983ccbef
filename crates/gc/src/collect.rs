//! The pauses: runs young and full collections, and keeps their records.

use std::ops::Range;
use std::time::{Duration, Instant};

use davit_layout::ObjRef;
use davit_layout::compression::object_alignment;
use parking_lot::MutexGuard;

use crate::allocate::{MAX_TLAB_SIZE, MIN_TLAB_SIZE};
use crate::cycle::Cycle;
use crate::free_ranges::without;
use crate::heap::State;
use crate::verify::{POISON, verify};
use crate::young::Plan;
use crate::young::policy::MIN_EDEN;
use crate::{Cause, Collection, CollectionKind, Heap, Totals, Usage, Vm, YoungRole, full, walk, young};

/// Each allocating thread should need about this many buffers to fill its share of eden, so that little is wasted.
const REFILLS_PER_COLLECTION: usize = 32;

/// A collection that has begun.
struct Begun {
    kind: CollectionKind,
    cause: Cause,
    before: Usage,
    start: Instant,
}

impl Heap {
    /// Runs a full collection.
    ///
    /// # Safety
    /// - No other thread touches an object or a root meanwhile, but in [`Self::advance_cycle`] or [`Self::assist`].
    /// - Every object has its header, and the [class](Self::set_class_offsets) and
    ///   [reference](Self::set_reference_offsets) offsets are right for the objects that they apply to.
    /// - `vm` shows every reference that is held outside the heap and its root sets.
    /// - Nothing is [pinned](Vm::pinned), and every [reserved](Self::reserve_large) block is finished.
    pub unsafe fn collect(&self, vm: &mut dyn Vm, cause: Cause) {
        self.run_full(vm, cause, 0);
    }

    /// Runs ever more thorough full collections until `allocate` gets its `size` bytes. `None` means out of memory.
    ///
    /// # Safety
    /// As for [`Self::collect`].
    pub unsafe fn collect_to_allocate<T>(
        &self,
        vm: &mut dyn Vm,
        size: usize,
        allocate: impl Fn() -> Option<T>,
    ) -> Option<T> {
        self.run_full(vm, Cause::AllocationFailure, size);
        let is_thrashing = {
            let state = &mut *self.state.lock();
            state.policy.is_thrashing(&state.spaces)
        };
        if !is_thrashing && let Some(memory) = allocate() {
            return Some(memory);
        }
        let used = self.usage().used();
        self.run_full(vm, Cause::LastDitch, size);
        let freed_little = used.saturating_sub(self.usage().used()) < self.max_size() / 50;
        if is_thrashing && freed_little { None } else { allocate() }
    }

    /// Whether [`Self::collect_young`] would run one, as things are.
    pub fn allows_young(&self, cause: Cause) -> bool {
        let state = self.state.lock();
        state.policy.allows_young(&state.spaces, cause)
    }

    /// Runs a young collection on behalf of an allocation of `request` bytes, unless a full one is needed instead. Says
    /// whether it did. With the cause [`Cause::Explicit`] or [`Cause::Idle`] it promotes all that survives.
    ///
    /// # Safety
    /// As for [`Self::collect`], but that objects may be pinned and blocks reserved.
    pub unsafe fn collect_young(&self, vm: &mut dyn Vm, cause: Cause, request: usize) -> bool {
        let start = Instant::now();
        let mut cycle = self.cycle.lock();
        if !self.allows_young(cause) {
            return false;
        }
        let cycle_cause = cycle.cause_to_begin(&self.state.lock());
        if cycle_cause.is_some() {
            vm.before_marking(CollectionKind::Concurrent);
        }
        let mut state = self.prepare(&cycle, vm);
        let begun = state.begin(CollectionKind::Young, cause, start);
        if let Some(cause) = cycle_cause {
            cycle.begin(self, &state, cause);
        }
        let is_mixed = self.scavenge(&mut state, &mut cycle, vm, &begun, request);
        let role = if is_mixed { Some(YoungRole::Mixed) } else { cycle_cause.map(|_| YoungRole::ConcurrentStart) };

        let remark = state.begin(CollectionKind::Concurrent, cycle.cause(), Instant::now());
        let dead_root_sets = cycle.try_to_finish_marking(self, &mut state, vm);
        if dead_root_sets.is_some() {
            self.size_young(&mut state, request);
        }
        let end = if dead_root_sets.is_some() { remark.start } else { Instant::now() };
        let young = Collection { role, ..self.record(&mut state, &begun, remark.before, end - start) };
        let remark = dead_root_sets.map(|dead_root_sets| {
            let after = state.usage();
            Collection { dead_root_sets, ..self.record(&mut state, &remark, after, end.elapsed()) }
        });
        drop(state);
        for collection in [young].into_iter().chain(remark) {
            vm.collected(&collection);
        }
        self.verify_if_asked(&self.state.lock(), &cycle, vm);
        true
    }

    /// Calls `visit` with each object that is reachable, however weakly.
    ///
    /// # Safety
    /// As for [`Self::collect_young`].
    pub unsafe fn for_each_object(&self, vm: &mut dyn Vm, visit: impl FnMut(ObjRef)) {
        let model = self.state.lock().model;
        walk::walk(self, model, vm, |_, _| {}, visit);
    }

    fn prepare(&self, cycle: &Cycle, vm: &mut dyn Vm) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        for addresses in state.unmarked_new_objects.iter_mut().flat_map(std::mem::take) {
            self.marks.mark_all(addresses);
        }
        self.verify_if_asked(&state, cycle, vm);
        state
    }

    /// Says whether it emptied old regions too.
    fn scavenge(&self, state: &mut State, cycle: &mut Cycle, vm: &mut dyn Vm, begun: &Begun, request: usize) -> bool {
        let mut pinned = vm.pinned();
        pinned.sort_unstable();
        pinned.dedup();
        let evacuated = cycle.choose_evacuated(self, state, &pinned);
        let State { spaces, pages, policy, model, .. } = state;
        let promotes_all = matches!(begun.cause, Cause::Explicit | Cause::Idle);
        let [tenuring_threshold, large_tenuring_threshold] =
            if promotes_all { [0, 0] } else { [policy.young.tenuring_threshold, self.config.max_tenuring_threshold] };
        let needs = cycle.needs(!evacuated.is_empty());
        let plan = Plan { model: *model, tenuring_threshold, large_tenuring_threshold, pinned: &pinned, cycle: needs };
        let (emptied, former_top) = ([spaces.from.used(), spaces.eden.used()], spaces.old.top);
        let mut outcome = young::collect(self, spaces, &plan, vm);
        evacuated.free(self, spaces);

        pages.follow(spaces);
        pages.populate_for_promotion(&self.memory, spaces, spaces.old.top.saturating_sub(former_top));
        if begun.cause == Cause::AllocationFailure {
            pages.prepare_tables(self, spaces);
        }
        pages.release_survivors(&self.memory, spaces, emptied[0].clone());
        for addresses in emptied.into_iter().flat_map(|emptied| without(emptied, &spaces.pinned)) {
            self.poison_if_asked(addresses);
        }
        let is_typical = begun.cause == Cause::AllocationFailure;
        policy.adapt_to_young_collection(
            spaces,
            Some(begun.start.elapsed()).filter(|_| is_typical),
            &outcome.survivors,
        );
        if begun.cause == Cause::Idle {
            policy.young.eden = MIN_EDEN.min(policy.young.eden);
        }
        self.size_young(state, request);
        if begun.cause == Cause::Idle {
            state.pages.release_young(&self.memory, &state.spaces);
        }
        let share = state.spaces.eden.capacity() / (outcome.allocators.max(1) * REFILLS_PER_COLLECTION);
        state.tlab_size = share.clamp(MIN_TLAB_SIZE, MAX_TLAB_SIZE).next_multiple_of(object_alignment());
        cycle.absorb_findings(self, state, std::mem::take(&mut outcome.findings), outcome.marked_bytes);
        needs.is_evacuating
    }

    fn size_young(&self, State { spaces, pages, policy, .. }: &mut State, request: usize) {
        // A request that would leave eden next to nothing is better served by collecting the old generation.
        let leaves_an_eden = spaces.old.top.saturating_add(request + MIN_EDEN) <= spaces.eden.end;
        policy.size_young(spaces, if leaves_an_eden { request } else { 0 });
        pages.follow_eden(&self.memory, spaces);
        self.cards().set_young_start(spaces.young_start());
    }

    fn run_full(&self, vm: &mut dyn Vm, cause: Cause, request: usize) {
        vm.before_marking(CollectionKind::Full);
        let start = Instant::now();
        let mut cycle = self.cycle.lock();
        let mut state = self.prepare(&cycle, vm);
        let begun = state.begin(CollectionKind::Full, cause, start);
        cycle.abandon(self, &mut state);
        let dead_root_sets = full::collect(self, &mut state, vm, cause, request);
        self.cards().set_young_start(state.spaces.young_start());
        let after = state.usage();
        let collection = Collection { dead_root_sets, ..self.record(&mut state, &begun, after, start.elapsed()) };
        drop(state);
        vm.collected(&collection);
        self.verify_if_asked(&self.state.lock(), &cycle, vm);
    }

    fn record(&self, state: &mut State, begun: &Begun, after: Usage, pause: Duration) -> Collection {
        let Begun { kind, cause, before, start } = *begun;
        let Totals { count, time, .. } = state.totals[kind as usize];
        state.soft_reference_clock = self.created.elapsed().as_millis() as i64;
        let collection = Collection {
            number: state.collections(),
            kind,
            count_of_kind: count + 1,
            cause,
            role: None,
            before,
            after,
            start: start - self.created,
            pause,
            dead_root_sets: 0,
            soft_reference_clock: state.soft_reference_clock,
        };
        state.totals[kind as usize] = Totals { count: count + 1, time: time + pause, last: Some(collection) };
        state.freed += before.used().saturating_sub(after.used()) as u64;
        state.bytes_beside_eden = 0;
        collection
    }

    fn verify_if_asked(&self, state: &State, cycle: &Cycle, vm: &mut dyn Vm) {
        if self.config.verify {
            verify(self, state, cycle.needs(false).unswept_start, vm);
        }
    }

    pub(crate) fn poison_if_asked(&self, emptied: Range<usize>) {
        if self.config.stress {
            // SAFETY: the range is in the heap, and a collection has just found it to hold nothing that is needed.
            unsafe { (emptied.start as *mut u8).write_bytes(POISON, emptied.len()) };
        }
    }
}

impl State {
    fn begin(&mut self, kind: CollectionKind, cause: Cause, start: Instant) -> Begun {
        let before = self.usage();
        self.peak = self.peak.max(before);
        Begun { kind, cause, before, start }
    }
}
