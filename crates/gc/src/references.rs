//! Soft, weak, final and phantom references, as the `java.lang.ref` package describes them.
//!
//! Tracing sets aside the references whose referents may be dead. Afterwards they are processed from strongest to
//! weakest, and those to be enqueued are linked through `discovered` for the JDK's reference handler thread.
//! This file does that in a pause, and [`crate::cycle`] mostly outside one.

use davit_layout::klass::Shape;
use davit_layout::{KlassHeader, ObjRef};

use crate::Root;
use crate::object::{Field, ObjectModel};

/// What reference processing needs from a collection.
pub trait Tracer {
    fn discovered(&mut self) -> &mut Discovered;

    /// Where `object` now is, if it is known to be alive.
    fn survivor(&self, object: ObjRef) -> Option<ObjRef>;

    /// Keeps alive all that `field` reaches.
    fn trace(&mut self, field: Field);

    fn store(&mut self, field: Field, value: Option<ObjRef>);
}

#[derive(Default)]
pub struct Discovered {
    /// Weak references, and the soft ones that may be cleared.
    pub weak: Vec<ObjRef>,
    pub finalizers: Vec<ObjRef>,
    pub phantom: Vec<ObjRef>,
    /// Set while objects are kept for their finalizers, when it is too late to clear weak references.
    pub phantom_only: bool,
}

impl Discovered {
    pub fn append(&mut self, other: Self) {
        self.weak.extend(other.weak);
        self.finalizers.extend(other.finalizers);
        self.phantom.extend(other.phantom);
    }

    /// Sets `reference` aside, or returns false if its referent is to be traced like any field.
    pub fn defer(&mut self, model: &ObjectModel, reference: ObjRef, klass: &KlassHeader) -> bool {
        let list = match klass.shape {
            Shape::PhantomReference => &mut self.phantom,
            _ if self.phantom_only => return false,
            // An enqueued final reference holds its referent until the finalizer has run.
            Shape::FinalReference if Field::of(reference, model.reference.next).get().is_some() => return false,
            Shape::FinalReference => &mut self.finalizers,
            _ => &mut self.weak,
        };
        list.push(reference);
        true
    }
}

/// Processes all discovered references, and adds those whose referents died to the `pending` list.
pub fn process(tracer: &mut impl Tracer, model: &ObjectModel, pending: &Root) {
    let weak = std::mem::take(&mut tracer.discovered().weak);
    clear_dead(tracer, model, pending, weak);

    // All dead referents are found before any is traced, since one finalizable object may reach another.
    tracer.discovered().phantom_only = true;
    let mut finalizers = std::mem::take(&mut tracer.discovered().finalizers);
    finalizers.retain(|&reference| !update_if_alive(tracer, model.referent(reference)));
    for reference in finalizers {
        tracer.trace(model.referent(reference));
        tracer.store(Field::of(reference, model.reference.next), Some(reference));
        make_pending(tracer, model, pending, reference);
    }

    let phantom = std::mem::take(&mut tracer.discovered().phantom);
    clear_dead(tracer, model, pending, phantom);
}

fn clear_dead(tracer: &mut impl Tracer, model: &ObjectModel, pending: &Root, references: Vec<ObjRef>) {
    for reference in references {
        if !update_if_alive(tracer, model.referent(reference)) {
            tracer.store(model.referent(reference), None);
            make_pending(tracer, model, pending, reference);
        }
    }
}

fn update_if_alive(tracer: &mut impl Tracer, referent: Field) -> bool {
    let Some(object) = referent.get() else { return false };
    let Some(survivor) = tracer.survivor(object) else { return false };
    tracer.store(referent, Some(survivor));
    true
}

fn make_pending(tracer: &mut impl Tracer, model: &ObjectModel, pending: &Root, reference: ObjRef) {
    tracer.store(model.discovered(reference), pending.get());
    pending.store(Some(reference));
}
