//! The events that the JDK asks for, at intervals or as a chunk begins or ends.

use std::ffi::OsString;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use davit_layout::compression::{ReferenceEncoding, object_alignment};
use davit_platform::resources::{self, MachineTime};
use davit_platform::time::ProcessorTime;
use davit_runtime::{Mutator, known, registry, vm};
use davit_tooling::thread_dump::{self, Detail};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::collections::{FULL_COLLECTOR, YOUNG_COLLECTOR};
use super::{Event, settings};
use crate::format::chunk::TICKS_PER_SECOND;
use crate::store::value::{Value, fields};

/// Gives each name with its value. The last value of a name counts.
pub type Properties = fn() -> Vec<(OsString, OsString)>;

pub static INITIAL_PROPERTIES: OnceLock<Properties> = OnceLock::new();

type Emitter = fn(&mut Mutator, Event);

const EMITTERS: [(&str, Emitter); 13] = [
    ("jdk.CPULoad", processor_load),
    ("jdk.CPUTimeStampCounter", |thread, event| event.commit(thread, fields!["osFrequency": TICKS_PER_SECOND])),
    ("jdk.ClassLoadingStatistics", class_counts),
    ("jdk.GCConfiguration", collectors),
    ("jdk.GCHeapConfiguration", heap_configuration),
    ("jdk.InitialEnvironmentVariable", |thread, event| pairs(thread, event, std::env::vars_os())),
    ("jdk.InitialSystemProperty", |thread, event| pairs(thread, event, properties())),
    ("jdk.JVMInformation", vm_information),
    ("jdk.JavaThreadStatistics", thread_counts),
    ("jdk.OSInformation", |thread, event| event.commit(thread, fields!["osVersion": &resources::system_name()])),
    ("jdk.ThreadAllocationStatistics", thread_allocations),
    ("jdk.ThreadCPULoad", thread_loads),
    ("jdk.ThreadDump", dump_threads),
];

/// Says whether the event is enabled.
pub fn emit(thread: &mut Mutator, id: i64) -> bool {
    let Some(name) = settings::with_id(id).map(|settings| &settings.of_type.name) else { return false };
    let Some(event) = Event::now(name) else { return false };
    if let Some((_, emitter)) = EMITTERS.iter().find(|(known, _)| known == name) {
        emitter(thread, event);
    }
    true
}

fn properties() -> std::collections::BTreeMap<OsString, OsString> {
    INITIAL_PROPERTIES.get().map(|all| all()).unwrap_or_default().into_iter().collect()
}

fn pairs(thread: &Mutator, event: Event, pairs: impl IntoIterator<Item = (OsString, OsString)>) {
    for (key, value) in pairs {
        event.commit(thread, fields!["key": &*key.to_string_lossy(), "value": &*value.to_string_lossy()]);
    }
}

fn vm_information(thread: &mut Mutator, event: Event) {
    let properties = properties();
    let property = |name: &str| properties.get(&OsString::from(name)).map(|value| value.to_string_lossy().into_owned());
    let [name, version, command] = ["java.vm.name", "java.vm.version", "sun.java.command"].map(property);
    let arguments = vm().options.arguments.join(" ".as_ref()).to_string_lossy().into_owned();
    let start = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(vm().started.elapsed());
    let fields = fields![
        "jvmName": name.as_ref(),
        "jvmVersion": version.as_ref(),
        "jvmArguments": &arguments,
        "javaArguments": command.as_ref(),
        "jvmStartTime": start.as_millis() as u64,
        "pid": std::process::id(),
    ];
    event.commit(thread, fields);
}

fn class_counts(thread: &mut Mutator, event: Event) {
    let counts = vm().classes.statistics();
    event.commit(
        thread,
        fields!["loadedClassCount": counts.loaded_classes, "unloadedClassCount": counts.unloaded_classes],
    );
}

fn collectors(thread: &mut Mutator, event: Event) {
    let fields = fields![
        "youngCollector": YOUNG_COLLECTOR,
        "oldCollector": FULL_COLLECTOR,
        "isExplicitGCDisabled": vm().flags().disable_explicit_gc,
        "pauseTarget": vm().flags().max_gc_pause_millis,
    ];
    event.commit(thread, fields);
}

fn heap_configuration(thread: &mut Mutator, event: Event) {
    let fields = fields![
        "minSize": davit_gc::MIN_HEAP_SIZE,
        "maxSize": vm().heap.max_size(),
        "initialSize": vm().flags().initial_heap_size,
        "usesCompressedOops": true,
        "compressedOopsMode": if ReferenceEncoding::get().base() == 0 { "Zero based" } else { "Non-zero disjoint base" },
        "objectAlignment": object_alignment(),
        "heapAddressBits": u32::BITS,
    ];
    event.commit(thread, fields);
}

fn thread_counts(thread: &mut Mutator, event: Event) {
    let counts = registry::thread_counts(thread);
    let fields = fields![
        "activeCount": counts.live,
        "daemonCount": counts.daemons,
        "accumulatedCount": counts.started,
        "peakCount": counts.peak,
    ];
    event.commit(thread, fields);
}

fn dump_threads(thread: &mut Mutator, event: Event) {
    let text = thread_dump::all_threads(thread, Detail { synchronizers: false, allocation: false });
    event.commit(thread, fields!["result": &text]);
}

fn thread_allocations(thread: &mut Mutator, event: Event) {
    thread.stop_the_world_to("FlightRecorder", |thread, world| {
        for other in world.threads() {
            if let Some(object) = other.object() {
                event.commit(thread, fields!["thread": Value::Thread(object), "allocated": other.allocated_bytes()]);
            }
        }
    });
}

/// How much processor time a thread or the process had used at some time.
#[derive(Clone, Copy, Default)]
struct Reading {
    uptime: Duration,
    user: Duration,
    system: Duration,
}

impl Reading {
    fn new(ProcessorTime { user, total }: ProcessorTime) -> Self {
        Self { uptime: vm().started.elapsed(), user, system: total - user }
    }

    /// The shares of all the processors that were used since an earlier reading, in user mode and in the kernel.
    fn load_since(self, earlier: Self) -> [f32; 2] {
        let used = [self.user.saturating_sub(earlier.user), self.system.saturating_sub(earlier.system)];
        let available = self.uptime.saturating_sub(earlier.uptime) * vm().machine.processors() as u32;
        // The kernel counts in steps, so what was used may seem to be more.
        let whole = available.max(used[0] + used[1]).max(Duration::from_nanos(1));
        used.map(|time| time.div_duration_f32(whole))
    }
}

fn processor_load(thread: &mut Mutator, event: Event) {
    static LAST: Mutex<Option<(Reading, MachineTime)>> = Mutex::new(None);
    let usage = resources::process_usage();
    let own = Reading::new(ProcessorTime { user: usage.user_time, total: usage.processor_time });
    let machine = resources::machine_time().unwrap_or_default();
    let (own_before, machine_before) = LAST.lock().replace((own, machine)).unwrap_or((Reading::default(), machine));
    let [user, system] = own.load_since(own_before);
    let [busy, idle] =
        [machine.busy.saturating_sub(machine_before.busy), machine.idle.saturating_sub(machine_before.idle)];
    let total = (busy as f32 / (busy + idle).max(1) as f32).max(user + system).min(1.0);
    event.commit(thread, fields!["jvmUser": user, "jvmSystem": system, "machineTotal": total]);
}

fn thread_loads(thread: &mut Mutator, event: Event) {
    /// A thread that has used less since its last event gets none, as on HotSpot.
    const LEAST: Duration = Duration::from_millis(1);
    /// When this event was last emitted, and each thread's reading at its own last one, by `Thread.getId`.
    static LAST: Mutex<(Duration, FxHashMap<i64, Reading>)> =
        Mutex::new((Duration::ZERO, FxHashMap::with_hasher(FxBuildHasher)));
    thread.stop_the_world_to("FlightRecorder", |thread, world| {
        let mut last = LAST.lock();
        let (then, before) = std::mem::replace(&mut *last, (vm().started.elapsed(), FxHashMap::default()));
        for other in world.threads() {
            let Some((object, time)) = other.object().zip(other.processor_time()) else { continue };
            let (id, mut reading) = (object.get(&known::thread::ID), Reading::new(time));
            let earlier = before.get(&id).copied().unwrap_or(Reading { uptime: then, ..Reading::default() });
            if time.total < earlier.user + earlier.system + LEAST {
                reading = Reading { uptime: reading.uptime, ..earlier };
            } else {
                let [user, system] = reading.load_since(earlier);
                event.commit(thread, fields!["eventThread": Value::Thread(object), "user": user, "system": system]);
            }
            last.1.insert(id, reading);
        }
    });
}
