//! A cycle's processing of references, of which only the phantom ones are cleared in a pause.
//!
//! Before marking first ends, each weak reference that may have to be cleared is *flagged*: its `discovered` field
//! points to itself. That field stays set until a later pause, and sends `Reference.get` to
//! [`Heap::checked_referent`]. Weak references are then cleared and finalizers chosen while the program runs. Marking
//! goes on from the objects that are to be finalized, and ends a second time.

use std::sync::atomic::Ordering::Release;
use std::sync::atomic::fence;

use davit_layout::ObjRef;

use crate::Heap;
use crate::mark::Scope;
use crate::object::Field;
use crate::references::Discovered;

const REFERENCES_PER_STEP: usize = 512;

/// The references whose referents were still unmarked when marking had all but ended. A final or a phantom one may
/// be listed twice.
#[derive(Default)]
pub struct References {
    weak: Vec<ObjRef>,
    finalizers: Vec<ObjRef>,
    phantom: Vec<ObjRef>,
    is_clearing: bool,
    /// The first and the last of those to be enqueued. They are linked through `discovered`, and the last to itself.
    pending: Option<(ObjRef, ObjRef)>,
}

fn take_some(references: &mut Vec<ObjRef>) -> Vec<ObjRef> {
    references.split_off(references.len().saturating_sub(REFERENCES_PER_STEP))
}

fn unmarked_referent(heap: &Heap, scope: &Scope, reference: ObjRef) -> Option<ObjRef> {
    scope.model.referent(reference).get().filter(|&referent| scope.is_unmarked(heap, referent))
}

impl References {
    /// Takes over some of the discovered references, unless their referents live. Says whether there were any.
    pub fn sift_some(&mut self, heap: &Heap, scope: &Scope, discovered: &mut Discovered) -> bool {
        let has_any =
            !(discovered.weak.is_empty() && discovered.finalizers.is_empty() && discovered.phantom.is_empty());
        let sift = |references| {
            take_some(references).into_iter().filter(|&each| unmarked_referent(heap, scope, each).is_some())
        };
        self.finalizers.extend(sift(&mut discovered.finalizers));
        self.phantom.extend(sift(&mut discovered.phantom));
        for reference in sift(&mut discovered.weak) {
            let flag = scope.model.discovered(reference);
            if flag.get().is_none() {
                flag.set(Some(reference));
                self.weak.push(reference);
            }
        }
        has_any
    }

    /// The world is stopped, and all that is strongly reachable is marked.
    pub fn begin_clearing(&mut self, heap: &Heap) {
        self.is_clearing = true;
        heap.cycle.is_clearing.store(true, Release);
    }

    pub fn is_clearing(&self) -> bool {
        self.is_clearing
    }

    /// Adds the objects that are to be finalized to `revived`.
    pub fn clear_some(&mut self, heap: &Heap, scope: &Scope, revived: &mut Vec<ObjRef>) {
        for reference in take_some(&mut self.weak) {
            if !self.clear_if_dead(heap, scope, reference) {
                scope.model.discovered(reference).set(None);
            }
        }
        for reference in take_some(&mut self.finalizers) {
            let next = Field::of(reference, scope.model.reference.next);
            if let Some(referent) = unmarked_referent(heap, scope, reference).filter(|_| next.get().is_none()) {
                revived.push(referent);
                next.set(Some(reference));
                self.make_pending(scope, reference);
            }
        }
        if self.weak.is_empty() && self.finalizers.is_empty() {
            self.is_clearing = false;
            heap.cycle.is_clearing.store(false, Release);
            // Whoever sees a later mark must also see the cleared references.
            fence(Release);
        }
    }

    fn clear_if_dead(&mut self, heap: &Heap, scope: &Scope, reference: ObjRef) -> bool {
        let is_dead = unmarked_referent(heap, scope, reference).is_some();
        if is_dead {
            scope.model.referent(reference).set(None);
            self.make_pending(scope, reference);
        }
        is_dead
    }

    fn make_pending(&mut self, scope: &Scope, reference: ObjRef) {
        let (first, last) = self.pending.unwrap_or((reference, reference));
        scope.model.discovered(reference).set(Some(first));
        self.pending = Some((reference, last));
    }

    /// The world is stopped, and marking has ended for good.
    pub fn finish(&mut self, heap: &Heap, scope: &Scope) {
        for reference in std::mem::take(&mut self.phantom) {
            self.clear_if_dead(heap, scope, reference);
        }
        self.publish(heap, scope);
    }

    /// The world is stopped. A clearing that has begun is completed, since the program may have seen part of it.
    pub fn abandon(&mut self, heap: &Heap, scope: &Scope) {
        while self.is_clearing {
            self.clear_some(heap, scope, &mut Vec::new());
        }
        for reference in self.weak.drain(..) {
            scope.model.discovered(reference).set(None);
        }
        self.publish(heap, scope);
    }

    fn publish(&mut self, heap: &Heap, scope: &Scope) {
        if let Some((first, last)) = self.pending.take() {
            let link = scope.model.discovered(last);
            link.set(heap.pending_references.get());
            heap.cards().dirty(link.address());
            heap.pending_references.store(Some(first));
        }
    }
}
