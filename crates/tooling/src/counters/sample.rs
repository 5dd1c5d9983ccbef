//! The VM's own counters, under the names that `jstat` knows.

use std::time::Duration;

use davit_gc::{CollectionKind, Totals, Usage};
use davit_loader::Statistics;
use davit_runtime::inspection::{CompiledMethod, CompilerActivity};
use davit_runtime::registry::{self, SafepointTotals, ThreadCounts};
use davit_runtime::{Mutator, seams, vm};

use super::buffer::units::{BYTES, EVENTS, NONE, TICKS};
use super::buffer::variability::{MONOTONIC, VARIABLE};

/// The VM's figures at one moment.
pub struct Sample {
    uptime: Duration,
    heap: Usage,
    young: Totals,
    full: Totals,
    remarks: Totals,
    classes: Statistics,
    compilers: CompilerActivity,
    threads: ThreadCounts,
    safepoints: SafepointTotals,
}

impl Sample {
    pub fn take(thread: &mut Mutator) -> Self {
        Self {
            threads: registry::thread_counts(thread),
            safepoints: registry::safepoint_totals(thread),
            uptime: vm().started.elapsed(),
            heap: vm().heap.usage(),
            young: vm().heap.totals(CollectionKind::Young),
            full: vm().heap.totals(CollectionKind::Full),
            remarks: vm().heap.totals(CollectionKind::Concurrent),
            classes: vm().classes.statistics(),
            compilers: seams().tiering.inspection().map(|compilers| compilers.activity()).unwrap_or_default(),
        }
    }
}

fn ticks(time: Duration) -> u64 {
    time.as_nanos() as u64
}

/// HotSpot's numbers for no compilation, that of a loop, and that of a whole method.
fn kind_of(method: Option<&CompiledMethod>) -> u64 {
    method.map_or(0, |method| if method.is_for_loop { 2 } else { 1 })
}

fn name_of(method: Option<&CompiledMethod>) -> String {
    method.map(|method| method.name.clone()).unwrap_or_default()
}

/// A counter's name, units and variability, and its value.
type Number = (&'static str, u8, u8, fn(&Sample) -> u64);

/// Only one survivor space is in use between collections. It is shown as the second, as G1's is.
pub const NUMBERS: &[Number] = &[
    ("sun.os.hrt.ticks", TICKS, MONOTONIC, |it| ticks(it.uptime)),
    ("sun.gc.collector.0.invocations", EVENTS, MONOTONIC, |it| it.young.count),
    ("sun.gc.collector.0.time", TICKS, MONOTONIC, |it| ticks(it.young.time)),
    ("sun.gc.collector.1.invocations", EVENTS, MONOTONIC, |it| it.full.count),
    ("sun.gc.collector.1.time", TICKS, MONOTONIC, |it| ticks(it.full.time)),
    ("sun.gc.collector.2.invocations", EVENTS, MONOTONIC, |it| it.remarks.count),
    ("sun.gc.collector.2.time", TICKS, MONOTONIC, |it| ticks(it.remarks.time)),
    ("sun.gc.generation.0.capacity", BYTES, VARIABLE, |it| (it.heap.eden.capacity + it.heap.survivor.capacity) as u64),
    ("sun.gc.generation.0.space.0.capacity", BYTES, VARIABLE, |it| it.heap.eden.capacity as u64),
    ("sun.gc.generation.0.space.0.used", BYTES, VARIABLE, |it| it.heap.eden.used as u64),
    ("sun.gc.generation.0.space.2.capacity", BYTES, VARIABLE, |it| it.heap.survivor.capacity as u64),
    ("sun.gc.generation.0.space.2.used", BYTES, VARIABLE, |it| it.heap.survivor.used as u64),
    ("sun.gc.generation.1.capacity", BYTES, VARIABLE, |it| it.heap.old.capacity as u64),
    ("sun.gc.generation.1.space.0.capacity", BYTES, VARIABLE, |it| it.heap.old.capacity as u64),
    ("sun.gc.generation.1.space.0.used", BYTES, VARIABLE, |it| it.heap.old.used as u64),
    ("sun.gc.metaspace.capacity", BYTES, VARIABLE, |it| it.classes.metadata_bytes as u64),
    ("sun.gc.metaspace.used", BYTES, VARIABLE, |it| it.classes.metadata_bytes as u64),
    ("java.cls.loadedClasses", EVENTS, MONOTONIC, |it| it.classes.loaded_classes),
    ("java.cls.unloadedClasses", EVENTS, MONOTONIC, |it| it.classes.unloaded_classes),
    ("sun.cls.loadedBytes", BYTES, MONOTONIC, |it| {
        (it.classes.metadata_bytes + it.classes.freed_metadata_bytes) as u64
    }),
    ("sun.cls.unloadedBytes", BYTES, MONOTONIC, |it| it.classes.freed_metadata_bytes as u64),
    ("sun.cls.time", TICKS, MONOTONIC, |it| ticks(it.classes.loading_time)),
    ("java.ci.totalTime", TICKS, MONOTONIC, |it| ticks(it.compilers.time)),
    ("sun.ci.totalCompiles", EVENTS, MONOTONIC, |it| it.compilers.compilations),
    ("sun.ci.totalBailouts", EVENTS, MONOTONIC, |it| it.compilers.failures),
    ("sun.ci.totalInvalidates", EVENTS, MONOTONIC, |it| it.compilers.outdated),
    ("sun.ci.lastSize", BYTES, VARIABLE, |it| it.compilers.last.as_ref().map_or(0, |last| last.bytecode_size as u64)),
    ("sun.ci.lastType", NONE, VARIABLE, |it| kind_of(it.compilers.last.as_ref())),
    ("sun.ci.lastFailedType", NONE, VARIABLE, |it| kind_of(it.compilers.last_failed.as_ref())),
    ("java.threads.live", NONE, VARIABLE, |it| it.threads.live as u64),
    ("java.threads.daemon", NONE, VARIABLE, |it| it.threads.daemons as u64),
    ("java.threads.livePeak", NONE, VARIABLE, |it| it.threads.peak as u64),
    ("java.threads.started", EVENTS, MONOTONIC, |it| it.threads.started),
    ("sun.rt.safepoints", EVENTS, MONOTONIC, |it| it.safepoints.count),
    ("sun.rt.safepointTime", TICKS, MONOTONIC, |it| ticks(it.safepoints.time)),
    ("sun.rt.safepointSyncTime", TICKS, MONOTONIC, |it| ticks(it.safepoints.time_to_stop)),
];

type Text = (&'static str, fn(&Sample) -> String);

pub const TEXTS: &[Text] = &[
    ("sun.gc.lastCause", |it| {
        let last = it.young.last.into_iter().chain(it.full.last).max_by_key(|collection| collection.number);
        last.map_or("No GC".into(), |collection| collection.cause.to_string())
    }),
    ("sun.ci.lastMethod", |it| name_of(it.compilers.last.as_ref())),
    ("sun.ci.lastFailedMethod", |it| name_of(it.compilers.last_failed.as_ref())),
];
