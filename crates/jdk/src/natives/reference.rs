//! `java.lang.ref`: the hand-over of cleared references from the collector to the reference handler.

use davit_runtime::known::reference::REFERENT;
use davit_runtime::{Handle, Mutator, references, vm};

natives! {
    "java/lang/ref/Reference" {
        "getAndClearReferencePendingList()Ljava/lang/ref/Reference;" => references::take_pending_references,
        "hasReferencePendingList()Z" => |_: &mut Mutator| vm().heap.has_pending_references(),
        "waitForReferencePendingList()V" => references::wait_for_pending_references,
        "get0()Ljava/lang/Object;" => referent,
        "refersTo0(Ljava/lang/Object;)Z" => refers_to,
        "clear0()V" => clear,
    }
    "java/lang/ref/PhantomReference" {
        "refersTo0(Ljava/lang/Object;)Z" => refers_to,
        "clear0()V" => clear,
    }
    "java/lang/ref/Finalizer" {
        "isFinalizationEnabled()Z" => |_: &mut Mutator| !vm().options.finalization_disabled,
        "reportComplete(Ljava/lang/Object;)V" => super::nothing,
    }
}

fn clear(thread: &mut Mutator, this: Handle) {
    thread.get(this).set_reference(&REFERENT, None);
}

fn referent<'s>(thread: &mut Mutator<'s>, this: Handle) -> Option<Handle<'s>> {
    references::referent(thread.get(this)).map(|referent| thread.handle(referent))
}

fn refers_to(thread: &mut Mutator, this: Handle, object: Option<Handle>) -> bool {
    references::referent(thread.get(this)) == thread.get_nullable(object)
}
