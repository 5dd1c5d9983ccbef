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
        "maxObjectInspectionAge()J" => time_since_full_collection,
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
    if !vm().flags().disable_explicit_gc {
        collection::collect(thread, Cause::Explicit);
    }
}

/// In milliseconds. RMI asks for a collection when this grows long, so that unused remote objects are let go.
fn time_since_full_collection(_: &mut Mutator) -> i64 {
    let last = vm().heap.totals(CollectionKind::Full).last.map(|collection| collection.start);
    vm().started.elapsed().saturating_sub(last.unwrap_or_default()).as_millis() as i64
}
