//! The young collection: copies live young objects, depth first, so that they end up near what refers to them.
//!
//! All of a collection's working state is in one `Scavenger`, whose units of work are fields and runs of fields.

use davit_layout::klass::Shape;
use davit_layout::mark::AGE;
use davit_layout::thread::Tlab;
use davit_layout::{KlassHeader, MarkWord, NarrowRef, ObjRef, card};

use crate::cards::ObjectStarts;
use crate::object::{self, Field, Fields, ObjectModel};
use crate::policy::AgeTable;
use crate::references::{self, Discovered, Tracer};
use crate::spaces::{Space, Spaces};
use crate::{CardTable, CollectionKind, Heap, RootVisitor, Vm};

pub struct Outcome {
    pub ages: AgeTable,
    /// How many threads were allocating.
    pub allocators: usize,
}

/// Empties eden and the survivor space in use. The old generation must have room for both.
pub fn collect(
    heap: &Heap,
    spaces: &mut Spaces,
    model: ObjectModel,
    tenuring_threshold: u32,
    vm: &mut dyn Vm,
) -> Outcome {
    let (young_start, old_objects) = (spaces.young_start(), spaces.old.used());
    let mut scavenger = Scavenger {
        model,
        young_start,
        tenuring_threshold,
        to: spaces.to,
        old: spaces.old,
        object_starts: &mut spaces.object_starts,
        cards: heap.cards(),
        pending_fields: Vec::with_capacity(1024),
        pending_runs: Vec::new(),
        discovered: Discovered::default(),
        outcome: Outcome { ages: AgeTable::default(), allocators: 0 },
    };
    vm.visit_roots(CollectionKind::Young, &mut scavenger);
    heap.roots().for_each_owning_set(|set| set.update_young(young_start, |root| Some(scavenger.object(root))));
    scavenger.scan_dirty_cards(old_objects);
    scavenger.drain();
    references::process(&mut scavenger, &model, heap.pending_references);
    heap.roots().weak().update_young(young_start, |object| scavenger.survivor(object));

    let Scavenger { to, old, outcome, .. } = scavenger;
    spaces.old = old;
    spaces.to = Space { top: spaces.from.start, ..spaces.from };
    spaces.from = to;
    spaces.eden.top = spaces.eden.start;
    outcome
}

struct Scavenger<'a> {
    model: ObjectModel,
    young_start: usize,
    tenuring_threshold: u32,
    to: Space,
    old: Space,
    object_starts: &'a mut ObjectStarts,
    cards: &'a CardTable,
    /// Fields of old or copied objects that still hold a young object's former address.
    pending_fields: Vec<Field>,
    /// The unscanned remainders of long arrays.
    pending_runs: Vec<Fields>,
    discovered: Discovered,
    outcome: Outcome,
}

impl Scavenger<'_> {
    #[inline(always)]
    fn is_young(&self, object: Option<ObjRef>) -> bool {
        object.map_or(0, ObjRef::address) >= self.young_start
    }

    fn scan_dirty_cards(&mut self, mut unscanned: std::ops::Range<usize>) {
        let model = self.model;
        while let Some(run) = self.cards.take_dirty_run(unscanned.clone()) {
            let mut address = self.object_starts.object_at_card(run.start).address();
            while address < run.end {
                let object = object::at(address);
                let klass = object::klass(object);
                // An old reference object keeps its young referent until a full collection.
                model.all_fields(object, klass, |fields| self.push_fields(fields.within(&run)));
                address += model.size(object, klass);
                self.drain();
            }
            unscanned.start = run.end.next_multiple_of(card::BYTES);
        }
    }

    /// Pushes last to first, so that objects are copied in field order.
    #[inline(always)]
    fn push_fields(&mut self, mut fields: Fields) {
        if let Some(excess) = fields.split_off_excess() {
            self.pending_runs.push(excess);
        }
        for field in fields.rev() {
            if self.is_young(field.get()) {
                self.pending_fields.push(field);
            }
        }
    }

    fn drain(&mut self) {
        loop {
            while let Some(field) = self.pending_fields.pop() {
                let moved = field.get().map(|object| self.evacuate(object));
                self.store(field, moved);
            }
            let Some(fields) = self.pending_runs.pop() else { return };
            self.push_fields(fields);
        }
    }

    /// The new address of a young object, which is copied if it has not been.
    #[inline(always)]
    fn evacuate(&mut self, object: ObjRef) -> ObjRef {
        let mark = object::mark_word(object);
        if let Some(copy) = mark.forwardee().and_then(NarrowRef::decode) {
            return copy;
        }
        let (model, klass) = (self.model, object::klass(object));
        let (size, age) = (model.size(object, klass), mark.get(AGE));
        let survivor = if age < self.tenuring_threshold { self.to.allocate(size) } else { None };
        let (copy, mark) = match survivor {
            Some(copy) => {
                self.outcome.ages[(age as usize + 1) % self.outcome.ages.len()] += size;
                (copy, mark.with(AGE, age + 1))
            }
            None => {
                let copy = self.old.bump(size);
                self.object_starts.record(copy, size);
                (copy, mark)
            }
        };
        // SAFETY: the copy's bytes were just allocated, in another space than the object's.
        unsafe { copy_object(object, copy, size) };
        object::set_mark_word(copy, mark);
        object::set_mark_word(object, MarkWord::forwarding_to(NarrowRef::encode(Some(copy))));

        model.strong_fields(copy, klass, |fields| self.push_fields(fields));
        if object::is_reference(klass) {
            self.scan_referent(copy, klass);
        }
        copy
    }

    #[inline(never)]
    fn scan_referent(&mut self, reference: ObjRef, klass: &KlassHeader) {
        let referent = self.model.referent(reference);
        // Soft references give way only to a full collection.
        if self.is_young(referent.get())
            && (klass.shape == Shape::SoftReference || !self.discovered.defer(&self.model, reference, klass))
        {
            self.pending_fields.push(referent);
        }
    }
}

/// Copies `size` bytes, at least 16. Most objects are so small that a call to `memcpy` would cost more than the copy.
#[inline(always)]
unsafe fn copy_object(from: ObjRef, to: ObjRef, size: usize) {
    // SAFETY: each copy stays within the first `size` bytes, which the caller provides on both sides.
    unsafe {
        let copy = |offset, bytes| from.field::<u8>(offset).copy_to_nonoverlapping(to.field(offset), bytes);
        if size <= 32 {
            copy(0, 16);
            copy(size - 16, 16);
        } else if size <= 64 {
            copy(0, 32);
            copy(size - 32, 32);
        } else {
            copy(0, size);
        }
    }
}

impl RootVisitor for Scavenger<'_> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        if self.is_young(Some(object)) { self.evacuate(object) } else { object }
    }

    fn tlab(&mut self, tlab: &Tlab) {
        self.outcome.allocators += usize::from(tlab.end.take() != 0);
        tlab.top.set(0);
    }
}

impl Tracer for Scavenger<'_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        object::mark_word(object).forwardee().and_then(NarrowRef::decode)
    }

    fn trace(&mut self, field: Field) {
        self.pending_fields.push(field);
        self.drain();
    }

    #[inline(always)]
    fn store(&mut self, field: Field, value: Option<ObjRef>) {
        field.set(value);
        if field.address() < self.young_start && self.is_young(value) {
            self.cards.dirty(field.address());
        }
    }
}
