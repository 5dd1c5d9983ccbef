//! `Continuation` and `VirtualThread`, and what `Thread` has for them and for scoped values.

use davit_runtime::continuation::{self, Pinned, virtual_thread};
use davit_runtime::native::Unused;
use davit_runtime::{Handle, Result, Thread};

use super::nothing;

natives! {
    "jdk/internal/vm/ContinuationSupport" {
        "isSupported0()Z" => |_: &mut Thread| true,
    }
    "jdk/internal/vm/Continuation" {
        "registerNatives()V" => nothing,
        "enterSpecial(Ljdk/internal/vm/Continuation;ZZ)V" => enter,
        "doYield()I" => |thread: &mut Thread| code(continuation::suspend(thread)),
        "isPinned0(Ljdk/internal/vm/ContinuationScope;)I" => |thread: &mut Thread| code(thread.check_unpinned(1)),
        "pin()V" => |thread: &mut Thread| thread.pin(),
        "unpin()V" => |thread: &mut Thread| thread.unpin(),
    }
    "java/lang/VirtualThread" {
        "registerNatives()V" => nothing,
        "takeVirtualThreadListToUnblock()Ljava/lang/VirtualThread;" => virtual_thread::take_unblocked,
        // These tell debuggers and the flight recorder, which Davit does not have.
        "notifyJvmtiStart()V" => nothing,
        "notifyJvmtiEnd()V" => nothing,
        "notifyJvmtiMount(Z)V" => nothing,
        "notifyJvmtiUnmount(Z)V" => nothing,
        "notifyJvmtiHideFrames(Z)V" => nothing,
        "notifyJvmtiDisableSuspend(Z)V" => nothing,
        "postPinnedEvent(Ljava/lang/String;)V" => nothing,
    }
    "java/lang/Thread" {
        "currentCarrierThread()Ljava/lang/Thread;" => |thread: &mut Thread| Handle::from_cell(&thread.thread_object),
        "setCurrentThread(Ljava/lang/Thread;)V" =>
            |thread: &mut Thread, _: Unused, current: Handle| thread.current_thread.set(Some(current.raw())),
        "scopedValueCache()[Ljava/lang/Object;" =>
            |thread: &mut Thread| Handle::from_cell(&thread.host().scoped_value_cache),
        "setScopedValueCache([Ljava/lang/Object;)V" =>
            |thread: &mut Thread, cache: Option<Handle>| thread.host().scoped_value_cache.set(cache.map(Handle::raw)),
        // The JDK searches the stack only for bindings that the VM has dropped, which this one never does.
        "findScopedValueBindings()Ljava/lang/Object;" => |_: &mut Thread| None::<Handle>,
        "ensureMaterializedForStackWalk(Ljava/lang/Object;)V" => nothing,
    }
}

fn enter(thread: &mut Thread, continuation: Handle, _has_begun: Unused, is_virtual_thread: bool) -> Result<()> {
    continuation::run(thread, continuation, is_virtual_thread)
}

fn code(outcome: Result<(), Pinned>) -> i32 {
    outcome.map_or_else(|pinned| pinned as i32, |()| 0)
}
