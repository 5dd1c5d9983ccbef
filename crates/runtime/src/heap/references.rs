//! `java.lang.ref`: reading a referent, and the hand-over of cleared references to the JDK's reference handler.

use davit_loader::FieldRef;

use super::STATE;
use crate::object::Obj;
use crate::object::known::reference::{CLASS, DISCOVERED, REFERENT};
use crate::thread::{Handle, Mutator};
use crate::vm::vm;

/// Whether a field must be read through [`referent`].
pub fn is_referent(field: FieldRef) -> bool {
    Some(field.holder) == CLASS.loaded() && field.name() == "referent"
}

/// What `Reference.get` returns. Compiled code has the same test inline.
#[inline]
pub fn referent(reference: Obj<'_>) -> Option<Obj<'_>> {
    let referent = reference.reference(&REFERENT);
    if reference.reference(&DISCOVERED).is_none() {
        return referent;
    }
    let checked = vm().heap.checked_referent(|| reference.reference(&REFERENT).map(Obj::live));
    referent.filter(|_| checked.is_some())
}

/// Blocks until a collection has found references to enqueue.
pub fn wait_for_pending_references(thread: &mut Mutator) {
    let has_none = |(): &mut ()| !vm().heap.has_pending_references();
    thread.in_native(|| STATE.references_pending.wait_while(&mut STATE.pending_lock.lock(), has_none));
}

/// Takes the list of references to enqueue.
pub fn take_pending_references<'s>(thread: &mut Mutator<'s>) -> Option<Handle<'s>> {
    // SAFETY: the reference comes straight from a root.
    vm().heap.take_pending_references().map(|head| thread.handle(unsafe { Obj::from_raw(head) }))
}
