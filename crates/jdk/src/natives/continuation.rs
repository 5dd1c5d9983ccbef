//! `Continuation` and `VirtualThread`, and what `Thread` has for them and for scoped values.

use davit_runtime::native::Unused;
use davit_runtime::recording::{Interest, Occurrence};
use davit_runtime::{Handle, Mutator, Result, continuation, strings, virtual_thread};

use super::nothing;

natives! {
    "jdk/internal/vm/ContinuationSupport" {
        "isSupported0()Z" => |_: &mut Mutator| true,
    }
    "jdk/internal/vm/Continuation" {
        "registerNatives()V" => |_: &mut Mutator| continuation::link_switches(),
        "enterSpecial(Ljdk/internal/vm/Continuation;ZZ)V" => enter,
        "doYield()I" => do_yield,
        "isPinned0(Ljdk/internal/vm/ContinuationScope;)I" =>
            |thread: &mut Mutator| thread.check_unpinned(1).map_or_else(|pinned| pinned as i32, |()| 0),
        "pin()V" => |thread: &mut Mutator| thread.pin(),
        "unpin()V" => |thread: &mut Mutator| thread.unpin(),
    }
    "java/lang/VirtualThread" {
        "registerNatives()V" => nothing,
        "takeVirtualThreadListToUnblock()Ljava/lang/VirtualThread;" => virtual_thread::take_unblocked,
        // The runtime itself tells agents of these steps.
        "notifyJvmtiStart()V" => nothing,
        "notifyJvmtiEnd()V" => nothing,
        "notifyJvmtiMount(Z)V" => nothing,
        "notifyJvmtiUnmount(Z)V" => nothing,
        "notifyJvmtiHideFrames(Z)V" => nothing,
        "notifyJvmtiDisableSuspend(Z)V" => nothing,
        "postPinnedEvent(Ljava/lang/String;)V" => waited_on_carrier,
    }
    "java/lang/Thread" {
        "currentCarrierThread()Ljava/lang/Thread;" =>
            |thread: &mut Mutator<'s>| thread.thread_object().map(|object| thread.handle(object)),
        "setCurrentThread(Ljava/lang/Thread;)V" =>
            |thread: &mut Mutator, _: Unused, current: Handle| thread.set_current_thread(thread.get(current)),
        "scopedValueCache()[Ljava/lang/Object;" =>
            |thread: &mut Mutator<'s>| thread.scoped_value_cache().map(|cache| thread.handle(cache)),
        "setScopedValueCache([Ljava/lang/Object;)V" =>
            |thread: &mut Mutator, cache: Option<Handle>| thread.set_scoped_value_cache(thread.get_nullable(cache)),
        // The JDK searches the stack only for bindings that the VM has dropped, which this one never does.
        "findScopedValueBindings()Ljava/lang/Object;" => |_: &mut Mutator| None::<Handle>,
        "ensureMaterializedForStackWalk(Ljava/lang/Object;)V" => nothing,
    }
}

#[inline(always)]
fn enter(thread: &mut Mutator, continuation: Handle, _has_begun: Unused, is_virtual_thread: bool) -> Result<()> {
    // SAFETY: the argument has that type, and `Continuation.run` gets here only once it has atomically marked it as mounted.
    unsafe { continuation::run(thread, continuation, is_virtual_thread) }
}

#[inline(always)]
fn do_yield(thread: &mut Mutator) -> i32 {
    // SAFETY: this is that native method.
    unsafe { continuation::do_yield(thread) }
}

fn waited_on_carrier(thread: &mut Mutator, operation: Handle) {
    if let Some(recorder) = Interest::Pinning.recorder() {
        recorder.record(thread, Occurrence::WaitedOnCarrier(&strings::to_text(thread.get(operation))));
    }
}
