//! The first half of a full collection: finds every live object and class.

use davit_layout::klass::Shape;
use davit_layout::{KlassHeader, ObjRef};
use davit_platform::memory::prefetch;

use crate::bitmap::{Bitmap, PendingMarks};
use crate::object::{self, Field, Fields, ObjectModel};
use crate::references::{self, Discovered, Tracer};
use crate::spaces::Spaces;
use crate::work::{self, Work, Worker};
use crate::{CollectionKind, Heap, RootSet, RootVisitor, Vm};

/// Marks what is reachable and processes references. Soft references last used before `soft_cutoff` count as weak.
pub fn mark(heap: &Heap, spaces: &Spaces, model: ObjectModel, soft_cutoff: i64, live: &Bitmap, vm: &mut dyn Vm) {
    live.expect_dense(spaces.old.used().len());
    let mut marker = Marker::new(model, soft_cutoff, live);
    vm.visit_roots(CollectionKind::Full, &mut marker);
    heap.roots().strong().update_all(|root| Some(marker.object(root)));
    work::finish(&mut marker, &heap.workers, heap.config.parallelism());
    references::process(&mut marker, &model, &heap.pending_references);
    heap.roots().weak().update_all(|object| marker.survivor(object));
}

/// A worker that marks. The alignment keeps it from sharing a cache line with what other workers read.
#[repr(align(128))]
struct Marker<'a> {
    model: ObjectModel,
    soft_cutoff: i64,
    live: &'a Bitmap,
    pending: PendingMarks,
    /// Its items are objects that were unmarked when they were reached. One may be there more than once.
    work: Work<ObjRef>,
    discovered: Discovered,
}

impl<'a> Marker<'a> {
    fn new(model: ObjectModel, soft_cutoff: i64, live: &'a Bitmap) -> Self {
        let (pending, work, discovered) = Default::default();
        Self { model, soft_cutoff, live, pending, work, discovered }
    }

    #[inline(always)]
    fn reach(&mut self, object: Option<ObjRef>) {
        if let Some(object) = object
            && !self.live.is_marked(object)
        {
            prefetch(object.address());
            self.work.items.push(object);
        }
    }

    #[inline(always)]
    fn reach_set(&mut self, set: Option<&RootSet>) {
        if let Some(set) = set
            && set.claim()
        {
            set.update_all(|root| Some(self.object(root)));
        }
    }

    fn scan_referent(&mut self, reference: ObjRef, klass: &KlassHeader) {
        let Some(referent) = self.model.referent(reference).get() else { return };
        let is_kept = self.live.is_marked(referent)
            || klass.shape == Shape::SoftReference
                && object::read::<i64>(reference, self.model.reference.timestamp) >= self.soft_cutoff;
        if is_kept || !self.discovered.defer(&self.model, reference, klass) {
            self.reach(Some(referent));
        }
    }
}

impl Worker for Marker<'_> {
    type Item = ObjRef;

    #[inline(always)]
    fn work(&mut self) -> &mut Work<ObjRef> {
        &mut self.work
    }

    #[inline(always)]
    fn process<const IS_SHARED: bool>(&mut self, object: ObjRef) {
        let (model, klass) = (self.model, object::klass(object));
        let size = model.size(object, klass);
        // It does no harm if two workers scan an object, unless both could discover it as a reference.
        let is_claimed = if IS_SHARED && !object::is_reference(klass) {
            self.live.claim_buffered(object, size, &mut self.pending)
        } else {
            self.live.claim::<IS_SHARED>(object, size)
        };
        if !is_claimed {
            return;
        }
        self.reach_set(object::root_set_of(klass));
        model.strong_fields(object, klass, |fields| self.scan(fields));
        match klass.shape {
            Shape::Instance | Shape::ReferenceArray | Shape::PrimitiveArray => {}
            Shape::Mirror => self.reach_set(model.mirrored_klass(object).and_then(object::root_set_of)),
            Shape::Loader => self.reach_set(model.root_set_of_loader(object)),
            _ => self.scan_referent(object, klass),
        }
    }

    #[inline(always)]
    fn scan(&mut self, fields: Fields) {
        for field in self.work.first_part(fields).rev() {
            self.reach(field.get());
        }
    }

    fn find_more(&mut self) -> bool {
        self.live.publish(&mut self.pending);
        false
    }

    fn helper(&self) -> Self {
        Self::new(self.model, self.soft_cutoff, self.live)
    }

    fn absorb(&mut self, helper: Self) {
        self.discovered.append(helper.discovered);
    }
}

impl RootVisitor for Marker<'_> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.reach(Some(object));
        object
    }

    fn klass(&mut self, klass: &KlassHeader) {
        self.reach_set(object::root_set_of(klass));
    }
}

impl Tracer for Marker<'_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        if self.live.is_marked(object) { Some(object) } else { None }
    }

    fn trace(&mut self, field: Field) {
        self.reach(field.get());
        work::finish_alone(self);
    }

    fn store(&mut self, field: Field, value: Option<ObjRef>) {
        field.set(value);
    }
}
