//! `Runtime` and `Shutdown`.

use davit_gc::{Cause, CollectionKind};
use davit_runtime::{Mutator, allocation, collection, vm};

use super::nothing;
use crate::shutdown;

natives! {
    "java/lang/Runtime" {
        "availableProcessors()I" => |_: &mut Mutator| vm().machine.processors() as i32,
        "freeMemory()J" => free_memory,
        "totalMemory()J" => |_: &mut Mutator| vm().heap.usage().capacity() as i64,
        "maxMemory()J" => |_: &mut Mutator| vm().heap.max_size() as i64,
        "gc()V" => gc,
    }
    "sun/rmi/transport/GC" {
        "maxObjectInspectionAge()J" => time_since_marking,
    }
    "java/lang/Shutdown" {
        "beforeHalt()V" => nothing,
        "halt0(I)V" => |thread: &mut Mutator, status: i32| -> () { shutdown::halt(thread, status) },
    }
}

fn free_memory(thread: &mut Mutator) -> i64 {
    let usage = vm().heap.usage();
    (usage.capacity() + allocation::room_in_buffer(thread)).saturating_sub(usage.used()) as i64
}

fn gc(thread: &mut Mutator) {
    match vm().flags() {
        flags if flags.disable_explicit_gc => {}
        flags if flags.explicit_gc_invokes_concurrent && collection::collect_concurrently(thread, Cause::Explicit) => {}
        _ => collection::collect(thread, Cause::Explicit),
    }
}

/// In milliseconds. RMI asks for a collection when this grows long, so that unused remote objects are let go.
fn time_since_marking(_: &mut Mutator) -> i64 {
    let kinds = [CollectionKind::Full, CollectionKind::Concurrent];
    let last =
        kinds.into_iter().filter_map(|kind| vm().heap.totals(kind).last).map(|collection| collection.start).max();
    vm().started.elapsed().saturating_sub(last.unwrap_or_default()).as_millis() as i64
}
