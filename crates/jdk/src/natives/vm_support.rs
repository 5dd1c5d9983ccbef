//! What the VM tells tools about itself: its arguments, and the memory behind `Perf` counters.

use davit_runtime::native::Unused;
use davit_runtime::{Handle, Result, Thread, strings, throwables, vm};

use super::nothing;
use crate::jni::buffer_over;

natives! {
    "jdk/internal/misc/VM" {
        "getRuntimeArguments()[Ljava/lang/String;" => vm_arguments,
    }
    "jdk/internal/vm/VMSupport" {
        "initAgentProperties(Ljava/util/Properties;)Ljava/util/Properties;" => |_: &mut Thread, given: Handle| given,
        "getVMTemporaryDirectory()Ljava/lang/String;" => |thread: &mut Thread| strings::new(thread, "/tmp"),
    }
    "jdk/internal/perf/Perf" {
        "registerNatives()V" => nothing,
        "createLong(Ljava/lang/String;IIJ)Ljava/nio/ByteBuffer;" => create_long,
        "createByteArray(Ljava/lang/String;II[BI)Ljava/nio/ByteBuffer;" => create_bytes,
        "highResCounter()J" => |_: &mut Thread| vm().started.elapsed().as_nanos() as i64,
        "highResFrequency()J" => |_: &mut Thread| 1_000_000_000_i64,
        "attach(Ljava/lang/String;II)Ljava/nio/ByteBuffer;" => attach,
        "attach0(I)Ljava/nio/ByteBuffer;" => attach,
    }
    "jdk/internal/platform/CgroupMetrics" {
        "isContainerized0()Z" => |_: &mut Thread| vm().machine.is_containerized(),
    }
    // With no lanes to offer, the vector API runs its own loops.
    "jdk/internal/vm/vector/VectorSupport" {
        "registerNatives()I" => |_: &mut Thread| 0,
        "getMaxLaneCount(Ljava/lang/Class;)I" => |_: &mut Thread| -1,
        "getCPUFeatures()Ljava/lang/String;" => |thread: &mut Thread| strings::new(thread, ""),
    }
}

pub(super) fn vm_arguments(thread: &mut Thread) -> Result<Handle> {
    crate::launch::string_array(thread, &vm().options.arguments)
}

/// A counter lasts as long as the VM. No other process can see it.
fn counter(thread: &mut Thread, contents: Vec<u8>) -> Result<Handle> {
    let memory = contents.leak();
    buffer_over(thread, memory.as_mut_ptr() as usize, memory.len() as i64)
}

fn create_long(thread: &mut Thread, _: Unused, _: Unused, _: Unused, _: Unused, value: i64) -> Result<Handle> {
    counter(thread, value.to_ne_bytes().into())
}

fn create_bytes(
    thread: &mut Thread,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    value: Handle,
    size: i32,
) -> Result<Handle> {
    let mut contents = thread.get(value).elements::<u8>().to_vec();
    contents.resize(size.max(0) as usize, 0);
    counter(thread, contents)
}

fn attach(thread: &mut Thread) -> Result<()> {
    Err(thread.throw(throwables::ILLEGAL_ARGUMENT, "Davit does not share performance counters between processes"))
}
