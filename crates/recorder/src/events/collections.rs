//! The events of garbage collections.

use std::sync::Once;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use davit_gc::{Collection, CollectionKind, ConcurrentPhase};
use davit_runtime::recording::ticks;
use davit_runtime::{Mutator, Observer, World, observe, vm};

use super::Event;
use crate::store::value::{Value, fields};

/// HotSpot's names for the collectors that the management beans present Davit's as. Tools tell the kinds apart by them.
pub const YOUNG_COLLECTOR: &str = "DefNew";
pub const FULL_COLLECTOR: &str = "SerialOld";
const CONCURRENT_COLLECTOR: &str = "G1Old";

/// When the last collection ended, in ticks.
pub static LAST_END: AtomicU64 = AtomicU64::new(0);

struct Collections;

/// Comes before the first recording.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| observe(&Collections));
}

impl Observer for Collections {
    fn concurrent_phase_ended(&self, thread: &Mutator, phase: &ConcurrentPhase) {
        let start = ticks().saturating_sub(phase.start.elapsed().as_nanos() as u64);
        if let Some(event) = Event::between("jdk.GCPhaseConcurrent", start, start + phase.duration.as_nanos() as u64) {
            event.commit(thread, fields!["gcId": phase.number, "name": phase.name]);
        }
    }

    fn collected(&self, thread: &Mutator, _: &World, collection: &Collection) {
        let (end, pause, id) = (ticks(), collection.pause.as_nanos() as u64, collection.number);
        let start = end.saturating_sub(pause);
        LAST_END.store(end, Relaxed);
        let (collector, kind_event) = match collection.kind {
            CollectionKind::Young => (YOUNG_COLLECTOR, "jdk.YoungGarbageCollection"),
            CollectionKind::Full => (FULL_COLLECTOR, "jdk.OldGarbageCollection"),
            CollectionKind::Concurrent => (CONCURRENT_COLLECTOR, "jdk.OldGarbageCollection"),
        };
        if let Some(event) = Event::between("jdk.GarbageCollection", start, end) {
            let cause = collection.cause.to_string();
            let fields =
                fields!["gcId": id, "name": collector, "cause": &cause, "sumOfPauses": pause, "longestPause": pause];
            event.commit(thread, fields);
        }
        for name in [kind_event, "jdk.GCPhasePause"] {
            if let Some(event) = Event::between(name, start, end) {
                event.commit(thread, fields!["gcId": id, "name": if collection.kind == CollectionKind::Concurrent { "Pause Remark" } else { "GC Pause" }]);
            }
        }
        for (when, time, usage) in [("Before GC", start, collection.before), ("After GC", end, collection.after)] {
            if let Some(event) = Event::between("jdk.GCHeapSummary", time, time) {
                let addresses = vm().heap.addresses();
                let space = fields![
                    "start": addresses.start,
                    "committedEnd": addresses.start + usage.capacity(),
                    "committedSize": usage.capacity(),
                    "reservedEnd": addresses.end,
                    "reservedSize": addresses.len(),
                ];
                let fields =
                    fields!["gcId": id, "when": when, "heapSpace": Value::Struct(space), "heapUsed": usage.used()];
                event.commit(thread, fields);
            }
        }
    }
}
