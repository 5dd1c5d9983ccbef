//! The first half of a full collection: finds every live object and class.

use davit_layout::klass::Shape;
use davit_layout::{KlassHeader, ObjRef};

use crate::bitmap::Bitmap;
use crate::object::{self, Field, Fields, ObjectModel};
use crate::references::{self, Discovered, Tracer};
use crate::spaces::Spaces;
use crate::{CollectionKind, Heap, RootSet, RootVisitor, Vm};

/// Marks what is reachable and settles references. Soft references last used before `soft_cutoff` count as weak.
pub fn mark(heap: &Heap, spaces: &Spaces, model: ObjectModel, soft_cutoff: i64, vm: &mut dyn Vm) -> Bitmap {
    let mut marker = Marker {
        model,
        soft_cutoff,
        live: Bitmap::new(&spaces.heap()),
        pending_objects: Vec::with_capacity(1024),
        pending_runs: Vec::new(),
        discovered: Discovered::default(),
    };
    vm.visit_roots(CollectionKind::Full, &mut marker);
    heap.roots().strong().update_all(|root| Some(marker.object(root)));
    marker.drain();
    references::process(&mut marker, &model, heap.pending_references);
    heap.roots().weak().update_all(|object| marker.survivor(object));
    marker.live
}

struct Marker {
    model: ObjectModel,
    soft_cutoff: i64,
    live: Bitmap,
    /// Objects whose first word is marked, and that are yet to be scanned.
    pending_objects: Vec<ObjRef>,
    /// The unscanned remainders of long arrays.
    pending_runs: Vec<Fields>,
    discovered: Discovered,
}

impl Marker {
    #[inline(always)]
    fn reach(&mut self, object: Option<ObjRef>) {
        if let Some(object) = object
            && self.live.claim(object)
        {
            self.pending_objects.push(object);
        }
    }

    #[inline(always)]
    fn reach_fields(&mut self, mut fields: Fields) {
        if let Some(excess) = fields.split_off_excess() {
            self.pending_runs.push(excess);
        }
        fields.rev().for_each(|field| self.reach(field.get()));
    }

    #[inline(always)]
    fn reach_set(&mut self, set: Option<&RootSet>) {
        if let Some(set) = set
            && set.claim()
        {
            set.update_all(|root| Some(self.object(root)));
        }
    }

    fn drain(&mut self) {
        let model = self.model;
        loop {
            while let Some(object) = self.pending_objects.pop() {
                let klass = object::klass(object);
                self.live.mark_extent(object, model.size(object, klass));
                self.reach_set(object::root_set_of(klass));
                model.strong_fields(object, klass, |fields| self.reach_fields(fields));
                match klass.shape {
                    Shape::Instance | Shape::ReferenceArray | Shape::PrimitiveArray => {}
                    Shape::Mirror => self.reach_set(model.mirrored_klass(object).and_then(object::root_set_of)),
                    Shape::Loader => self.reach_set(model.root_set_of_loader(object)),
                    _ => self.scan_referent(object, klass),
                }
            }
            let Some(fields) = self.pending_runs.pop() else { return };
            self.reach_fields(fields);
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

impl RootVisitor for Marker {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.reach(Some(object));
        object
    }

    fn klass(&mut self, klass: &KlassHeader) {
        self.reach_set(object::root_set_of(klass));
    }
}

impl Tracer for Marker {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: ObjRef) -> Option<ObjRef> {
        self.live.is_marked(object).then_some(object)
    }

    fn trace(&mut self, field: Field) {
        self.reach(field.get());
        self.drain();
    }

    fn store(&mut self, field: Field, value: Option<ObjRef>) {
        field.set(value);
    }
}
