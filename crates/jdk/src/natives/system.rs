//! `System`, its clocks and its properties.

use davit_platform::time::{epoch_milliseconds, epoch_nanoseconds, monotonic_nanoseconds};
use davit_runtime::known::KnownClass;
use davit_runtime::{Handle, Mutator, Result, mirror, vm};

use super::nothing;
use crate::jni::platform_strings;

use crate::properties;

natives! {
    "java/lang/System" {
        "registerNatives()V" => nothing,
        "setIn0(Ljava/io/InputStream;)V" => |thread: &mut Mutator, stream| set_stream(thread, "in", stream),
        "setOut0(Ljava/io/PrintStream;)V" => |thread: &mut Mutator, stream| set_stream(thread, "out", stream),
        "setErr0(Ljava/io/PrintStream;)V" => |thread: &mut Mutator, stream| set_stream(thread, "err", stream),
        "currentTimeMillis()J" => |_: &mut Mutator| epoch_milliseconds(),
        "nanoTime()J" => |_: &mut Mutator| monotonic_nanoseconds(),
        "identityHashCode(Ljava/lang/Object;)I" => identity_hash_code,
    }
    "jdk/internal/util/SystemProps$Raw" {
        "vmProperties()[Ljava/lang/String;" => vm_properties,
    }
    "jdk/internal/misc/PreviewFeatures" {
        "isPreviewEnabled()Z" => |_: &mut Mutator| vm().options.enable_preview,
    }
    "jdk/internal/misc/VM" {
        "initialize()V" => nothing,
        "getNanoTimeAdjustment(J)J" => nano_time_adjustment,
        "latestUserDefinedLoader0()Ljava/lang/ClassLoader;" => super::stack_walker::latest_user_defined_loader,
    }
}

pub(crate) static SYSTEM: KnownClass = KnownClass::new("java/lang/System");

/// Sets the final field `name`, whose type is that of the native's parameter `stream`.
fn set_stream(thread: &mut Mutator, name: &str, stream: Option<Handle>) -> Result<()> {
    let field = SYSTEM.get().fields().find(|field| field.name() == name).expect("`System` has the three streams");
    let statics = mirror::of(thread, field.holder)?;
    // SAFETY: a class's mirror holds its static fields, and the stream has this one's type.
    unsafe { thread.get(statics).write_reference(field.offset as usize, thread.get_nullable(stream)) };
    Ok(())
}

/// The nanoseconds since an epoch second, or -1 if that is more than 2^32 seconds away.
fn nano_time_adjustment(_: &mut Mutator, seconds: i64) -> i64 {
    let adjustment = epoch_nanoseconds() - i128::from(seconds) * 1_000_000_000;
    if adjustment.abs() < 1_000_000_000 << 32 { adjustment as i64 } else { -1 }
}

fn identity_hash_code(thread: &mut Mutator, object: Option<Handle>) -> i32 {
    thread.get_nullable(object).map_or(0, |object| thread.identity_hash(object))
}

/// Names and values in turn.
fn vm_properties<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let texts: Vec<_> = properties::all().into_iter().flat_map(|(name, value)| [name, value]).collect();
    platform_strings(thread, &texts)
}
