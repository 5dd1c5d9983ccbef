//! Visiting everything that is reachable, without changing any of it.

use davit_layout::ObjRef;
use davit_layout::thread::Tlab;

use crate::bitmap::{Bitmap, WORD_BYTES};
use crate::object::{self, Field, ObjectModel};
use crate::{CollectionKind, Heap, RootVisitor, Vm};

/// Calls `visit` once with each object that a root or a reference of any strength leads to.
///
/// `check` sees each reference before its object is read. It also gets the object and field that hold the reference,
/// or `None` for a root.
pub fn walk(
    heap: &Heap,
    model: ObjectModel,
    vm: &mut dyn Vm,
    check: impl Fn(ObjRef, Option<(ObjRef, Field)>),
    mut visit: impl FnMut(ObjRef),
) {
    let seen = heap.visited.lock();
    let mut walker = Walker { check, seen: &seen, pending: Vec::new() };
    vm.visit_roots(CollectionKind::Full, &mut walker);
    heap.roots().for_each_owning_set(|set| set.update_all(|root| Some(walker.object(root))));
    heap.roots().weak().update_all(|root| Some(walker.object(root)));
    while let Some(holder) = walker.pending.pop() {
        visit(holder);
        model.all_fields(holder, object::klass(holder), |fields| {
            for field in fields {
                if let Some(target) = field.get() {
                    walker.reach(target, Some((holder, field)));
                }
            }
        });
    }
    seen.clear();
}

struct Walker<'a, Check> {
    check: Check,
    seen: &'a Bitmap,
    pending: Vec<ObjRef>,
}

impl<Check: Fn(ObjRef, Option<(ObjRef, Field)>)> Walker<'_, Check> {
    fn reach(&mut self, object: ObjRef, source: Option<(ObjRef, Field)>) {
        (self.check)(object, source);
        if self.seen.claim::<false>(object, WORD_BYTES) {
            self.pending.push(object);
        }
    }
}

impl<Check: Fn(ObjRef, Option<(ObjRef, Field)>)> RootVisitor for Walker<'_, Check> {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.reach(object, None);
        object
    }

    fn tlab(&mut self, _: &Tlab) {}
}
