//! Marking: finds the live objects and classes, for a full collection or for a cycle.

use davit_layout::klass::Shape;
use davit_layout::{KlassHeader, ObjRef};
use davit_platform::memory::prefetch;

use crate::bitmap::PendingMarks;
use crate::object::{self, Field, Fields, ObjectModel};
use crate::old::Status;
use crate::references::{Discovered, Tracer};
use crate::work::{self, Work, Worker};
use crate::{Heap, RootSet, RootVisitor};

/// Which objects a marking is about.
#[derive(Clone, Copy)]
pub struct Scope {
    pub model: ObjectModel,
    /// Soft references that were last used before this time count as weak.
    pub soft_cutoff: i64,
    /// Objects from here on, and young large ones, count as alive, and young collections report what they refer to.
    /// `None` for a full collection.
    pub young_start: Option<usize>,
}

impl Scope {
    /// Whether the object would be dead if marking ended now.
    #[inline(always)]
    pub fn is_unmarked(&self, heap: &Heap, object: ObjRef) -> bool {
        match self.young_start {
            None => !heap.marks.is_marked(object),
            Some(young_start) => {
                object.address() < young_start
                    && !heap.marks.is_marked(object)
                    && heap.regions.status(object) != Status::YoungLarge
            }
        }
    }
}

/// How far a marking has come.
#[derive(Default)]
pub struct Trace {
    /// Its items are objects that were unmarked when they were reached. One may be there more than once.
    work: Work<ObjRef>,
    pub discovered: Discovered,
    pub marked_bytes: usize,
}

/// A worker that marks. The alignment keeps it from sharing a cache line with what other workers read.
#[repr(align(128))]
pub struct Marker<'a> {
    heap: &'a Heap,
    scope: Scope,
    pending: PendingMarks,
    pub trace: Trace,
}

impl<'a> Marker<'a> {
    pub fn new(heap: &'a Heap, scope: Scope, trace: Trace) -> Self {
        Self { heap, scope, pending: PendingMarks::default(), trace }
    }

    #[inline(always)]
    pub fn reach(&mut self, object: Option<ObjRef>) {
        if let Some(object) = object
            && self.scope.is_unmarked(self.heap, object)
        {
            prefetch(object.address());
            self.trace.work.items.push(object);
        }
    }

    #[inline(always)]
    pub fn reach_set(&mut self, set: &RootSet) {
        if set.claim() {
            self.scan_set(set);
        }
    }

    #[inline(never)]
    fn scan_set(&mut self, set: &RootSet) {
        set.for_each(|root| self.reach(Some(root)));
    }

    #[inline(never)]
    pub fn scan_referent(&mut self, reference: ObjRef, klass: &KlassHeader) {
        let Scope { model, soft_cutoff, .. } = self.scope;
        let Some(referent) = model.referent(reference).acquire() else { return };
        let is_kept = !self.scope.is_unmarked(self.heap, referent)
            || klass.shape == Shape::SoftReference
                && object::read::<i64>(reference, model.reference.timestamp) >= soft_cutoff;
        if is_kept || !self.trace.discovered.defer(&model, reference, klass) {
            self.reach(Some(referent));
        }
    }
}

impl Worker for Marker<'_> {
    type Item = ObjRef;

    #[inline(always)]
    fn work(&mut self) -> &mut Work<ObjRef> {
        &mut self.trace.work
    }

    #[inline(always)]
    fn process<const IS_SHARED: bool>(&mut self, object: ObjRef) {
        let (model, klass) = (self.scope.model, object::klass(object));
        let size = model.size(object, klass);
        // It does no harm if two workers scan an object, unless both could discover it as a reference, or a cycle needs
        // the exact count of bytes.
        let is_claimed = if IS_SHARED && self.scope.young_start.is_none() && !object::is_reference(klass) {
            self.heap.marks.claim_buffered(object, size, &mut self.pending)
        } else {
            self.heap.marks.claim::<IS_SHARED>(object, size)
        };
        if !is_claimed {
            return;
        }
        self.trace.marked_bytes += size;
        model.strong_fields(
            object,
            klass,
            #[inline(always)]
            |fields| self.scan(fields),
        );
        if object::may_keep_classes(klass) {
            model.root_sets(object, klass).for_each(|set| self.reach_set(set));
        }
        if object::is_reference(klass) {
            self.scan_referent(object, klass);
        }
    }

    #[inline(always)]
    fn scan(&mut self, fields: Fields) {
        for field in self.trace.work.first_part(fields).rev() {
            self.reach(field.acquire());
        }
    }

    fn flush(&mut self) {
        self.heap.marks.publish(&mut self.pending);
    }

    fn helper(&self) -> Self {
        let discovered = Discovered { phantom_only: self.trace.discovered.phantom_only, ..Discovered::default() };
        Self::new(self.heap, self.scope, Trace { discovered, ..Trace::default() })
    }

    fn absorb(&mut self, helper: Self) {
        self.trace.discovered.append(helper.trace.discovered);
        self.trace.marked_bytes += helper.trace.marked_bytes;
    }
}

impl RootVisitor for Marker<'_> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.reach(Some(object));
        object
    }

    fn klass(&mut self, klass: &KlassHeader) {
        if let Some(set) = object::root_set_of(klass) {
            self.reach_set(set);
        }
    }
}

impl Tracer for Marker<'_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.trace.discovered
    }

    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        Some(object).filter(|&object| !self.scope.is_unmarked(self.heap, object))
    }

    fn trace(&mut self, field: Field) {
        self.reach(field.get());
        work::finish_alone(self);
    }

    fn store(&mut self, field: Field, value: Option<ObjRef>) {
        field.set(value);
    }
}
