//! `System`, its clocks and its properties.

use std::time::{SystemTime, UNIX_EPOCH};

use davit_runtime::{Handle, Result, Thread, allocation, known, mirror};

use super::nothing;
use crate::boot::SYSTEM;
use crate::properties;

natives! {
    "java/lang/System" {
        "registerNatives()V" => nothing,
        "setIn0(Ljava/io/InputStream;)V" => |thread: &mut Thread, stream| set_stream(thread, "in", stream),
        "setOut0(Ljava/io/PrintStream;)V" => |thread: &mut Thread, stream| set_stream(thread, "out", stream),
        "setErr0(Ljava/io/PrintStream;)V" => |thread: &mut Thread, stream| set_stream(thread, "err", stream),
        "currentTimeMillis()J" => |_: &mut Thread| (epoch_nanoseconds() / 1_000_000) as i64,
        "nanoTime()J" => |_: &mut Thread| nano_time(),
        "identityHashCode(Ljava/lang/Object;)I" => identity_hash_code,
    }
    "jdk/internal/util/SystemProps$Raw" {
        "vmProperties()[Ljava/lang/String;" => vm_properties,
    }
    "jdk/internal/misc/PreviewFeatures" {
        "isPreviewEnabled()Z" => |_: &mut Thread| davit_runtime::vm().options.enable_preview,
    }
    "jdk/internal/misc/VM" {
        "initialize()V" => nothing,
        "getNanoTimeAdjustment(J)J" => nano_time_adjustment,
        "latestUserDefinedLoader0()Ljava/lang/ClassLoader;" => super::stack_walker::latest_user_defined_loader,
    }
}

fn set_stream(thread: &mut Thread, name: &str, stream: Option<Handle>) -> Result<()> {
    mirror::set_static(thread, SYSTEM.get(), name, stream.into())
}

pub(crate) fn epoch_nanoseconds() -> i128 {
    match SystemTime::now().duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

pub(crate) fn nano_time() -> i64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

/// The nanoseconds since an epoch second, or -1 if that is more than 2^32 seconds away.
fn nano_time_adjustment(_: &mut Thread, seconds: i64) -> i64 {
    let adjustment = epoch_nanoseconds() - i128::from(seconds) * 1_000_000_000;
    if adjustment.abs() < 1_000_000_000 << 32 { adjustment as i64 } else { -1 }
}

fn identity_hash_code(thread: &mut Thread, object: Option<Handle>) -> i32 {
    thread.get_nullable(object).map_or(0, |object| object.identity_hash(thread))
}

/// Names and values in turn.
fn vm_properties(thread: &mut Thread) -> Result<Handle> {
    let texts: Vec<_> = properties::all().into_iter().flat_map(|(name, value)| [name, value]).collect();
    allocation::new_array_from(thread, known::string::CLASS.get(), texts, |thread, text| {
        crate::jni::platform_string(thread, &text)
    })
}
