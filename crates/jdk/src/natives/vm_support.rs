//! What the VM tells tools about itself: its arguments, and the memory behind `Perf` counters.

use davit_runtime::native::Unused;
use davit_runtime::{Handle, Mutator, Result, strings, throw, throwables, vm};

use super::nothing;
use crate::jni::{buffer_over, platform_strings};

natives! {
    "jdk/internal/misc/VM" {
        "getRuntimeArguments()[Ljava/lang/String;" => vm_arguments,
    }
    "jdk/internal/vm/VMSupport" {
        "initAgentProperties(Ljava/util/Properties;)Ljava/util/Properties;" =>
            |_: &mut Mutator<'s>, given: Handle<'s>| given,
        "getVMTemporaryDirectory()Ljava/lang/String;" => |thread: &mut Mutator<'s>| strings::new(thread, "/tmp"),
    }
    "jdk/internal/perf/Perf" {
        "registerNatives()V" => nothing,
        "createLong(Ljava/lang/String;IIJ)Ljava/nio/ByteBuffer;" => create_long,
        "createByteArray(Ljava/lang/String;II[BI)Ljava/nio/ByteBuffer;" => create_bytes,
        "highResCounter()J" => |_: &mut Mutator| vm().started.elapsed().as_nanos() as i64,
        "highResFrequency()J" => |_: &mut Mutator| 1_000_000_000_i64,
        "attach(Ljava/lang/String;II)Ljava/nio/ByteBuffer;" => attach,
        "attach0(I)Ljava/nio/ByteBuffer;" => attach,
    }
    "jdk/internal/platform/CgroupMetrics" {
        "isContainerized0()Z" => |_: &mut Mutator| vm().machine.is_containerized(),
    }
    // With no lanes to offer, the vector API runs its own loops.
    "jdk/internal/vm/vector/VectorSupport" {
        "registerNatives()I" => |_: &mut Mutator| 0,
        "getMaxLaneCount(Ljava/lang/Class;)I" => |_: &mut Mutator| -1,
        "getCPUFeatures()Ljava/lang/String;" => |thread: &mut Mutator<'s>| strings::new(thread, ""),
    }
}

pub(super) fn vm_arguments<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    platform_strings(thread, &vm().options.arguments)
}

/// A counter lasts as long as the VM. No other process can see it.
fn counter<'s>(thread: &mut Mutator<'s>, contents: Vec<u8>) -> Result<Handle<'s>> {
    let memory = contents.leak();
    buffer_over(thread, memory.as_mut_ptr() as usize, memory.len() as i64)
}

fn create_long<'s>(
    thread: &mut Mutator<'s>,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    value: i64,
) -> Result<Handle<'s>> {
    counter(thread, value.to_ne_bytes().into())
}

fn create_bytes<'s>(
    thread: &mut Mutator<'s>,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    value: Handle,
    size: i32,
) -> Result<Handle<'s>> {
    let mut contents = thread.get(value).elements::<u8>().to_vec();
    contents.resize(size.max(0) as usize, 0);
    counter(thread, contents)
}

fn attach(thread: &mut Mutator) -> Result<()> {
    Err(throw(thread, throwables::ILLEGAL_ARGUMENT, "Davit does not share performance counters between processes"))
}
