//! `jdk.internal.perf.Perf`: the JDK's own counters, and those of other VMs for `jps` and `jstat`.

use std::ops::Range;

use davit_platform::counter_file::ForeignCounters;
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::native::Unused;
use davit_runtime::{Handle, Loadable, Mutator, Result, strings, throw, throwables, vm};
use davit_tooling::counters::{self, Entry};
use parking_lot::Mutex;

use super::nothing;
use crate::jni::buffer_over;

natives! {
    "jdk/internal/perf/Perf" {
        "registerNatives()V" => nothing,
        "createLong(Ljava/lang/String;IIJ)Ljava/nio/ByteBuffer;" => create_long,
        "createByteArray(Ljava/lang/String;II[BI)Ljava/nio/ByteBuffer;" => create_bytes,
        "highResCounter()J" => |_: &mut Mutator| vm().started.elapsed().as_nanos() as i64,
        "highResFrequency()J" => |_: &mut Mutator| 1_000_000_000_i64,
        "attach(Ljava/lang/String;II)Ljava/nio/ByteBuffer;" => attach_in_mode,
        "attach0(I)Ljava/nio/ByteBuffer;" =>
            |thread: &mut Mutator<'s>, _: Unused, process: i32| attach(thread, process),
        "detach(Ljava/nio/ByteBuffer;)V" => detach,
    }
}

static BUFFER: KnownClass = KnownClass::new("java/nio/Buffer");
static ADDRESS: KnownField<i64> = BUFFER.field("address");

static ATTACHED: Mutex<Vec<ForeignCounters>> = Mutex::new(Vec::new());

fn create<'s>(
    thread: &mut Mutator<'s>,
    name: Handle,
    [variability, units]: [i32; 2],
    is_array: bool,
    value: &[u8],
) -> Result<Handle<'s>> {
    // One entry that readers cannot parse would hide all the others.
    let (variability @ 1..=3, units @ 1..=6) = (variability, units) else {
        return Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "no such units or variability"));
    };
    let name = strings::to_text(thread.get(name));
    let address =
        counters::add(Entry { name: &name, units: units as u8, variability: variability as u8, is_array, value });
    buffer_over(thread, address, value.len() as i64)
}

fn create_long<'s>(
    thread: &mut Mutator<'s>,
    _: Unused,
    name: Handle,
    variability: i32,
    units: i32,
    value: i64,
) -> Result<Handle<'s>> {
    create(thread, name, [variability, units], false, &value.to_ne_bytes())
}

fn create_bytes<'s>(
    thread: &mut Mutator<'s>,
    _: Unused,
    name: Handle,
    variability: i32,
    units: i32,
    value: Handle,
    size: i32,
) -> Result<Handle<'s>> {
    let mut contents = thread.get(value).elements::<u8>().to_vec();
    contents.resize(size.max(0) as usize, 0);
    create(thread, name, [variability, units], true, &contents)
}

fn is_this_process(process: i32) -> bool {
    process == 0 || process.cast_unsigned() == std::process::id()
}

fn attach_in_mode<'s>(thread: &mut Mutator<'s>, _: Unused, _: Unused, process: i32, mode: i32) -> Result<Handle<'s>> {
    const READ_ONLY: i32 = 0;
    if mode != READ_ONLY && !is_this_process(process) {
        return Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "another VM's counters can only be read"));
    }
    attach(thread, process)
}

fn attach<'s>(thread: &mut Mutator<'s>, process: i32) -> Result<Handle<'s>> {
    let Range { start, end } = if is_this_process(process) {
        counters::update(thread);
        counters::addresses()
    } else {
        let found = thread.in_native(|| ForeignCounters::open(process.cast_unsigned())).map_err(|error| {
            throw(thread, throwables::ILLEGAL_ARGUMENT, format_args!("no counters of process {process}: {error}"))
        })?;
        let addresses = found.addresses();
        ATTACHED.lock().push(found);
        addresses
    };
    buffer_over(thread, start, (end - start) as i64)
}

/// The JDK calls this once the buffer's users are gone.
fn detach(thread: &mut Mutator, _: Unused, buffer: Handle) -> Result<()> {
    BUFFER.load(thread)?;
    let address = thread.get(buffer).get(&ADDRESS) as usize;
    ATTACHED.lock().retain(|counters| counters.addresses().start != address);
    Ok(())
}
