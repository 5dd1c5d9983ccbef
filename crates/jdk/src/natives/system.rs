//! `System`, its clocks and its properties.

use davit_platform::time::{epoch_milliseconds, epoch_nanoseconds, monotonic_nanoseconds};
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
        "currentTimeMillis()J" => |_: &mut Thread| epoch_milliseconds(),
        "nanoTime()J" => |_: &mut Thread| monotonic_nanoseconds(),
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
