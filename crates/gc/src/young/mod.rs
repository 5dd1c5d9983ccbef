//! The young collection. It also does whatever a [cycle](crate::cycle) needs a pause for.
//!
//! It sees every root, every live young object and every old field that was written since the last one. So it can tell
//! a cycle of all the references that the program may have hidden from it, and it can empty old regions whose
//! referrers' cards have been dirtied.

mod dirty_cards;
pub mod policy;
pub mod promotion;
mod scavenger;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::klass::Shape;
use davit_layout::{MarkWord, ObjRef};
use parking_lot::Mutex;

use self::policy::Survivors;
use self::scavenger::{Scavenger, Shared};
use crate::object::{self, Field, ObjectModel};
use crate::old::{OldObjects, Status};
use crate::references::{self, Tracer};
use crate::spaces::{Space, Spaces};
use crate::{CollectionKind, Heap, RootSet, RootVisitor, Vm, work};

/// What the cycle under way asks of a young collection.
#[derive(Clone, Copy)]
pub struct CycleNeeds {
    /// Report the unmarked tenured objects that are referred to, and the class of each young one.
    pub is_marking: bool,
    /// Make those grey, so that none is reported twice.
    pub makes_grey: bool,
    /// Mark what is promoted.
    pub marks_promoted: bool,
    /// See [`OldObjects::unswept_start`].
    pub unswept_start: usize,
    /// Report the old fields that refer to [candidates](Status::Candidate).
    pub has_candidates: bool,
    /// Empty the [evacuating](Status::Evacuating) regions.
    pub is_evacuating: bool,
}

/// What a young collection reports to the cycle.
#[derive(Default)]
pub struct Findings {
    /// Tenured objects that are alive, and may be unmarked.
    pub reached: Vec<ObjRef>,
    /// Others that have been made [grey](crate::bitmap::Bitmap::make_grey).
    pub grey: Vec<ObjRef>,
    /// Marked references whose referents are unmarked. Marking may have discovered them already.
    pub references: Vec<ObjRef>,
    /// The root sets of classes that are alive. None dies before the cycle has seen this list.
    pub root_sets: Vec<&'static RootSet>,
    /// Candidates, each with a field that refers to it.
    pub referrers: Vec<(ObjRef, Field)>,
}

impl Findings {
    fn append(&mut self, mut other: Self) {
        self.reached.append(&mut other.reached);
        self.grey.append(&mut other.grey);
        self.references.append(&mut other.references);
        self.root_sets.append(&mut other.root_sets);
        self.referrers.append(&mut other.referrers);
    }
}

pub struct Outcome {
    pub survivors: Survivors,
    /// How many threads were allocating.
    pub allocators: usize,
    /// The bytes that were marked for being promoted.
    pub marked_bytes: usize,
    pub findings: Findings,
}

pub struct Plan<'a> {
    pub model: ObjectModel,
    /// Objects of this age are promoted.
    pub tenuring_threshold: u32,
    /// Large arrays of primitives cost no copying, and so stay young until they have this age.
    pub large_tenuring_threshold: u32,
    /// Arrays of primitives that must stay alive and in place, each listed once and in address order.
    pub pinned: &'a [ObjRef],
    pub cycle: CycleNeeds,
}

/// Empties eden and the survivor space in use. The old generation must have room for both.
pub fn collect(heap: &Heap, spaces: &mut Spaces, plan: &Plan, vm: &mut dyn Vm) -> Outcome {
    let Plan { model, cycle, .. } = *plan;
    spaces.young_large.sort_unstable_by_key(|large| large.addresses.start);
    let (young_start, old_objects, used_before) = (spaces.young_start(), spaces.old.span(), spaces.old.used);
    let watches_old = cycle.is_marking || cycle.has_candidates || cycle.is_evacuating || !spaces.young_large.is_empty();
    let shared = Shared {
        old_objects: OldObjects { heap, model, young_large: &spaces.young_large, unswept_start: cycle.unswept_start },
        cycle,
        young_start,
        watched_start: if watches_old { old_objects.start } else { usize::MAX },
        threshold: plan.tenuring_threshold,
        survivor_space: Mutex::new(spaces.to),
        obstacles: &spaces.pinned,
        old: Mutex::new(&mut spaces.old),
    };
    let mut scavenger = Scavenger::new(&shared);
    let held = hold_in_place(plan.pinned.iter().copied().filter(|object| object.address() >= young_start));
    dirty_cards::scan(&mut scavenger, old_objects);
    for &object in plan.pinned {
        scavenger.object(object);
    }
    trace(heap, &mut scavenger, &shared, vm);
    let (survivors, allocators, mut findings) = scavenger.finish();
    let survivor_space = shared.survivor_space.into_inner();

    spaces.pinned = release(held, &model);
    spaces.to = Space { top: spaces.from.start, ..spaces.from };
    spaces.from = survivor_space;
    spaces.eden.top = spaces.eden.start;
    let marked_bytes = if cycle.marks_promoted { spaces.old.used - used_before } else { 0 };
    age_large_objects(heap, spaces, plan, &mut findings);
    Outcome { survivors, allocators, marked_bytes, findings }
}

fn trace(heap: &Heap, scavenger: &mut Scavenger, shared: &Shared, vm: &mut dyn Vm) {
    let (visits_all, is_young) = (shared.cycle.is_evacuating, |object| shared.dies_young(object));
    vm.visit_roots(CollectionKind::Young, scavenger);
    heap.roots()
        .for_each_owning_set(|set| set.update_recent(visits_all, is_young, |root| Some(scavenger.object(root))));
    work::finish(scavenger, &heap.workers, heap.config.parallelism());
    references::process(scavenger, &shared.old_objects.model, &heap.pending_references);
    heap.roots().weak().update_recent(visits_all, is_young, |object| scavenger.survivor(object));
}

/// Forwards each object to itself, and returns the Mark Words that this overwrites.
fn hold_in_place(objects: impl Iterator<Item = ObjRef>) -> Vec<(ObjRef, MarkWord)> {
    let held = Vec::from_iter(objects.map(|object| (object, object::mark_word(object))));
    for &(object, mark) in &held {
        _ = object::forward::<false>(object, mark, object);
    }
    held
}

fn release(held: Vec<(ObjRef, MarkWord)>, model: &ObjectModel) -> Vec<Range<usize>> {
    let restore = |(object, mark): (ObjRef, MarkWord)| {
        object::set_mark_word(object, mark);
        object.address()..object.address() + model.size(object, object::klass(object))
    };
    held.into_iter().map(restore).collect()
}

/// Frees the young large objects that were not reached, and tenures those of the others that are due.
fn age_large_objects(heap: &Heap, spaces: &mut Spaces, plan: &Plan, findings: &mut Findings) {
    spaces.young_large.retain_mut(|large| {
        let (object, addresses) = (large.object(), large.addresses.clone());
        if !large.is_ready {
            return true;
        }
        if !large.is_reached.swap(false, Relaxed) {
            heap.poison_if_asked(addresses.clone());
            spaces.old.free(addresses);
        } else if object::klass(object).shape == Shape::PrimitiveArray && large.age < plan.large_tenuring_threshold {
            large.age += 1;
            return true;
        } else {
            spaces.old.used += addresses.len();
            if plan.cycle.is_marking {
                findings.reached.push(object);
            } else if plan.cycle.marks_promoted {
                heap.marks.mark_all(addresses);
            }
        }
        heap.regions.set(object.address(), Status::Tenured);
        false
    });
}
