//! The counters that `jps` and `jstat` read from a mapped file, and that `jdk.internal.perf.Perf` adds to.
//!
//! Nothing counts here as it happens. [`update`] copies the figures that the VM keeps anyway.

mod buffer;
mod sample;

use std::ffi::OsString;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use davit_platform::counter_file::CounterMemory;
use davit_platform::memory::page_size;
use davit_runtime::{Mutator, fatal, vm};

pub use self::buffer::Entry;
use self::buffer::variability::{CONSTANT, VARIABLE};
use self::buffer::{Buffer, Cell, units};
use self::sample::{NUMBERS, Sample, TEXTS};

/// How often [`update`] is to be called while the counters are [shared](are_shared).
pub const PERIOD: Duration = Duration::from_millis(50);

const SIZE: usize = 16 << 10;
/// The most bytes of a constant text, as on HotSpot.
const MAX_CONSTANT: usize = 1024;
/// The bytes for a text that changes, with its final zero.
const TEXT_BYTES: usize = 160;

/// As on HotSpot, a VM that cannot make its file runs without one, in silence.
static MEMORY: LazyLock<CounterMemory> = LazyLock::new(|| {
    let (flags, size) = (vm().flags(), SIZE.next_multiple_of(page_size()));
    let is_wanted = flags.use_perf_data && !flags.perf_disable_shared_mem;
    let shared = is_wanted.then(|| CounterMemory::shared(size).ok()).flatten();
    let memory = shared.map_or_else(|| CounterMemory::private(size), Ok);
    memory.unwrap_or_else(|error| fatal(format_args!("no memory for counters: {error}")))
});

static BUFFER: LazyLock<Buffer> = LazyLock::new(|| Buffer::new(MEMORY.words()));

/// The cells of [`NUMBERS`] and of [`TEXTS`].
static CELLS: OnceLock<[Vec<Cell>; 2]> = OnceLock::new();

/// Whether other processes can read the counters.
pub fn are_shared() -> bool {
    MEMORY.is_shared()
}

/// All of the counters' memory, which lasts as long as the process.
pub fn addresses() -> Range<usize> {
    BUFFER.addresses()
}

/// Adds a counter, and returns the address of its value.
pub fn add(entry: Entry) -> usize {
    BUFFER.add(entry).address()
}

fn add_number(name: &str, units: u8, variability: u8, value: u64) -> Cell {
    BUFFER.add(Entry { name, units, variability, is_array: false, value: &value.to_ne_bytes() })
}

fn add_text(name: &str, variability: u8, value: &[u8]) -> Cell {
    BUFFER.add(Entry { name, units: units::STRING, variability, is_array: true, value })
}

fn add_constant_text(name: &str, text: &[u8]) {
    add_text(name, CONSTANT, &[&text[..text.len().min(MAX_CONSTANT)], &[0]].concat());
}

/// Adds the VM's own counters, and lets tools read. They may attach from now on.
pub fn publish(thread: &mut Mutator, properties: &[(OsString, OsString)]) {
    if vm().flags().use_perf_data {
        describe_process(properties);
        describe_heap();
        CELLS.get_or_init(|| {
            let numbers = NUMBERS.iter().map(|&(name, units, variability, _)| add_number(name, units, variability, 0));
            [numbers.collect(), TEXTS.iter().map(|(name, _)| add_text(name, VARIABLE, &[0; TEXT_BYTES])).collect()]
        });
        update(thread);
    }
    BUFFER.open();
}

fn describe_process(properties: &[(OsString, OsString)]) {
    let property = |name: &str| {
        properties.iter().rfind(|(known, _)| known == name).map_or(&[][..], |(_, value)| value.as_encoded_bytes())
    };
    for name in ["java.home", "java.class.path", "java.vm.name", "java.vm.vendor", "java.vm.version", "java.vm.info"] {
        add_constant_text(&format!("java.property.{name}"), property(name));
    }
    add_constant_text("sun.rt.javaCommand", property("sun.java.command"));
    add_constant_text("java.rt.vmArgs", vm().options.arguments.join(" ".as_ref()).as_encoded_bytes());
    add_constant_text("java.rt.vmFlags", b"");
    let can_attach = u8::from(!vm().flags().disable_attach_mechanism);
    add_constant_text("sun.rt.jvmCapabilities", format!("{can_attach:0<64}").as_bytes());
    add_number("sun.os.hrt.frequency", units::HERTZ, CONSTANT, 1_000_000_000);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    for (name, time) in [("createVmBeginTime", now.saturating_sub(vm().started.elapsed())), ("vmInitDoneTime", now)] {
        add_number(&format!("sun.rt.{name}"), units::NONE, CONSTANT, time.as_millis() as u64);
    }
}

/// `jstat` adds up columns, so what Davit does not have must be there as zero: shared classes, and a second survivor
/// space in use.
fn describe_heap() {
    let (largest, oldest) = (vm().heap.max_size() as u64, vm().flags().max_tenuring_threshold.into());
    for (name, units, value) in [
        ("sun.gc.generation.1.maxCapacity", units::BYTES, largest),
        ("sun.gc.policy.maxTenuringThreshold", units::NONE, oldest),
        ("sun.gc.generation.0.space.1.capacity", units::BYTES, 0),
        ("sun.gc.generation.0.space.1.used", units::BYTES, 0),
        ("java.cls.sharedLoadedClasses", units::EVENTS, 0),
        ("java.cls.sharedUnloadedClasses", units::EVENTS, 0),
        ("sun.cls.sharedLoadedBytes", units::BYTES, 0),
        ("sun.cls.sharedUnloadedBytes", units::BYTES, 0),
    ] {
        add_number(name, units, CONSTANT, value);
    }
    // No sample is taken during a collection.
    add_constant_text("sun.gc.cause", b"No GC");
}

pub fn update(thread: &mut Mutator) {
    let Some([numbers, texts]) = CELLS.get() else { return };
    let sample = Sample::take(thread);
    // A store into a mapped file can wait for the disk, and must not hold up a safepoint meanwhile.
    thread.in_native(|| {
        for (cell, (.., value)) in numbers.iter().zip(NUMBERS) {
            cell.set(&value(&sample).to_ne_bytes());
        }
        for (cell, (_, value)) in texts.iter().zip(TEXTS) {
            let text = value(&sample);
            cell.set(&text.as_bytes()[..text.len().min(TEXT_BYTES - 1)]);
        }
    });
}
