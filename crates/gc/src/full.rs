//! The full collection: marks all that is reachable, slides it to the start of the heap, and lays the heap out anew.

use crate::heap::State;
use crate::mark::{Marker, Scope, Trace};
use crate::old::{OldSpace, Status};
use crate::references::{self, Tracer};
use crate::spaces::Spaces;
use crate::{Cause, CollectionKind, Heap, Vm, compact, work};

/// Makes room for `request` bytes if it can, and returns how many root sets died. No cycle is under way.
pub fn collect(heap: &Heap, state: &mut State, vm: &mut dyn Vm, cause: Cause, request: usize) -> usize {
    let soft_cutoff = if cause == Cause::LastDitch { i64::MAX } else { state.soft_reference_cutoff() };
    let State { spaces, pages, policy, model, .. } = state;
    let (occupied, old_used, former_eden_end) = (spaces.occupied(), spaces.old.used, spaces.eden.end);
    for large in &spaces.young_large {
        assert!(large.is_ready, "a full collection does not run while a large object is being zeroed");
        heap.regions.set(large.addresses.start, Status::Tenured);
    }
    heap.marks.expect_dense(occupied[0].len());
    mark(heap, Scope { model: *model, soft_cutoff, young_start: None }, vm);
    let dead_root_sets = heap.roots().sweep_unreached_sets();
    let top = compact::compact(heap, spaces, *model, vm);
    heap.marks.clear();
    pages.forget_tables(heap);
    heap.cards().clean_all();
    heap.starts.discard(top..occupied[0].end.max(top));
    for space in &occupied {
        heap.poison_if_asked(space.start.max(top)..space.end.max(top));
    }

    *spaces = Spaces::new(OldSpace::new(spaces.heap(), top, heap.starts.clone()));
    policy.adapt_to_full_collection(spaces, old_used, request);
    heap.cards().expect_dense(spaces.old.span());
    heap.starts.expect_dense(spaces.old.span());
    pages.follow(spaces);
    pages.follow_eden(&heap.memory, spaces);
    if spaces.eden.end != former_eden_end {
        pages.release_young(&heap.memory, spaces);
    }
    // Memory that will soon be filled again is kept, since faulting it back in would cost more than it saves.
    let kept = if cause == Cause::AllocationFailure || heap.config.stress { policy.expected_growth(spaces) } else { 0 };
    pages.release_wilderness(&heap.memory, spaces, kept, usize::MAX);
    dead_root_sets
}

fn mark(heap: &Heap, scope: Scope, vm: &mut dyn Vm) {
    let mut marker = Marker::new(heap, scope, Trace::default());
    heap.roots().forget_reached_sets();
    vm.visit_roots(CollectionKind::Full, &mut marker);
    marker.reach_set(heap.roots().strong());
    work::finish(&mut marker, &heap.workers, heap.config.parallelism());
    references::process(&mut marker, &scope.model, &heap.pending_references);
    heap.roots().weak().update_all(|object| marker.survivor(object));
}
