//! The rest of `Unsafe`: where fields and elements lie, classes, and parking.

use std::time::Duration;

use davit_layout::object::ELEMENTS_OFFSET;
use davit_loader::{FieldRef, KlassRef};
use davit_platform::resources::load_averages;
use davit_platform::time::epoch_nanoseconds;
use davit_runtime::native::Unused;
use davit_runtime::recording::{Interest, Occurrence};
use davit_runtime::threads::thread_of;
use davit_runtime::{
    Handle, Mutator, Result, Stopped, allocation, blocking, construction, initialize, known, mirror, registry, seams,
    strings, throw, throw_without_message, throwables,
};

use super::nothing;
use crate::classes::reflection::field_of;

natives! {
    "jdk/internal/misc/Unsafe" {
        "registerNatives()V" => nothing,
        "objectFieldOffset0(Ljava/lang/reflect/Field;)J" => field_offset::<false>,
        "objectFieldOffset1(Ljava/lang/Class;Ljava/lang/String;)J" => named_field_offset,
        "staticFieldOffset0(Ljava/lang/reflect/Field;)J" => field_offset::<true>,
        "staticFieldBase0(Ljava/lang/reflect/Field;)Ljava/lang/Object;" => static_field_base,
        "arrayBaseOffset0(Ljava/lang/Class;)I" =>
            |thread: &mut Mutator, _: Unused, class| array_class(thread, class).map(|_| ELEMENTS_OFFSET as i32),
        "arrayIndexScale0(Ljava/lang/Class;)I" => array_index_scale,
        "shouldBeInitialized0(Ljava/lang/Class;)Z" => should_be_initialized,
        "ensureClassInitialized0(Ljava/lang/Class;)V" => ensure_initialized,
        "allocateInstance(Ljava/lang/Class;)Ljava/lang/Object;" => allocate_instance,
        "throwException(Ljava/lang/Throwable;)V" =>
            |thread: &mut Mutator, _: Unused, exception| Err::<(), _>(thread.throw_object(thread.get(exception))),
        "park(ZJ)V" => park,
        "unpark(Ljava/lang/Object;)V" => unpark,
        "getLoadAverage0([DI)I" => load_average,
    }
    "java/util/concurrent/atomic/AtomicLong" {
        "VMSupportsCS8()Z" => |_: &mut Mutator| true,
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "registerNatives()V" => nothing,
        "closeScope0(Ljdk/internal/misc/ScopedMemoryAccess$Scope;Ljdk/internal/misc/ScopedMemoryAccess$Scope$ScopedAccessError;)Z" =>
            close_scope,
        "closeScope0(Ljdk/internal/foreign/MemorySessionImpl;)Z" =>
            close_scope,
        "closeScope0(Ljdk/internal/foreign/MemorySessionImpl;Ljdk/internal/misc/ScopedMemoryAccess$ScopedAccessError;)V" =>
            |thread: &mut Mutator, this: Unused, scope: Handle| _ = close_scope(thread, this, scope),
    }
}

fn checked_field(thread: &mut Mutator, field: Handle, is_static: bool) -> Result<FieldRef> {
    let field = Some(field_of(thread.get(field))).filter(|field| field.access.is_static() == is_static);
    field.ok_or_else(|| throw_without_message(thread, throwables::ILLEGAL_ARGUMENT))
}

fn field_offset<const IS_STATIC: bool>(thread: &mut Mutator, _: Unused, field: Handle) -> Result<i64> {
    checked_field(thread, field, IS_STATIC).map(|field| field.offset.into())
}

fn static_field_base<'s>(thread: &mut Mutator<'s>, _: Unused, field: Handle) -> Result<Handle<'s>> {
    checked_field(thread, field, true).and_then(|field| mirror::of(thread, field.holder))
}

fn named_field_offset(thread: &mut Mutator, _: Unused, class: Handle, name: Handle) -> Result<i64> {
    let name = strings::to_symbol(thread.get(name));
    let field = mirror::klass(thread.get(class)).and_then(|class| class.fields().find(|field| field.name().0 == name));
    field.map(|field| field.offset.into()).ok_or_else(|| throw_without_message(thread, throwables::INTERNAL))
}

fn array_class(thread: &mut Mutator, class: Handle) -> Result<KlassRef> {
    let class = mirror::klass(thread.get(class)).filter(|class| class.is_array());
    class.ok_or_else(|| throw(thread, throwables::ILLEGAL_ARGUMENT, "not an array class"))
}

fn array_index_scale(thread: &mut Mutator, _: Unused, class: Handle) -> Result<i32> {
    array_class(thread, class).map(|class| class.header.element_type.size() as i32)
}

fn should_be_initialized(thread: &mut Mutator, _: Unused, class: Handle) -> bool {
    mirror::klass(thread.get(class)).is_some_and(|class| !class.is_initialized())
}

fn ensure_initialized(thread: &mut Mutator, _: Unused, class: Handle) -> Result<()> {
    mirror::klass(thread.get(class)).map_or(Ok(()), |class| initialize(thread, class))
}

fn allocate_instance<'s>(thread: &mut Mutator<'s>, _: Unused, class: Handle) -> Result<Handle<'s>> {
    let class =
        mirror::klass(thread.get(class)).ok_or_else(|| throw_without_message(thread, throwables::INSTANTIATION))?;
    construction::prepare_instantiation(thread, class, throwables::INSTANTIATION)?;
    allocation::new_instance(thread, class)
}

/// `time` is an epoch millisecond, or else a number of nanoseconds of which zero means for ever.
fn park(thread: &mut Mutator, _: Unused, is_absolute: bool, time: i64) {
    let nanoseconds = if is_absolute { i128::from(time) * 1_000_000 - epoch_nanoseconds() } else { time.into() };
    let timeout = Duration::from_nanos(nanoseconds.clamp(0, u64::MAX.into()) as u64);
    let since = Interest::Park.begin();
    blocking::park(thread, (is_absolute || time != 0).then_some(timeout));
    if let Some(recorder) = Interest::Park.end(since) {
        recorder.record(thread, Occurrence::Parked { since, is_absolute, time });
    }
}

fn unpark(thread: &mut Mutator, _: Unused, target: Option<Handle>) {
    if let Some(target) =
        thread.get_nullable(target).filter(|&target| known::thread::CLASS.is_instance(target)).and_then(thread_of)
    {
        target.unpark();
    }
}

fn load_average(thread: &mut Mutator, _: Unused, averages: Handle, count: i32) -> i32 {
    let Some(samples) = load_averages() else { return -1 };
    let count = count.clamp(0, samples.len() as i32);
    thread.write_elements(averages, 0, &samples[..count as usize]);
    count
}

/// Waits until each other thread has been seen outside a memory access. Its later ones find the scope closed.
fn close_scope(thread: &mut Mutator, _: Unused, scope: Handle) -> bool {
    let class = thread.get(scope).klass();
    seams().tiering.scope_closed(thread, class);
    let is_accessing = |_: &Mutator, target: Stopped| {
        let is_access = |method: davit_loader::MethodRef| {
            method.holder.name() == "jdk/internal/misc/ScopedMemoryAccess" && method.name().ends_with(b"Internal")
        };
        target
            .stacks()
            .any(|stack| stack.find_frame(|frame| Some(frame.method).filter(|&method| is_access(method))).is_some())
    };
    for other in registry::with_threads(thread, |_, all| all.to_vec()) {
        while thread.handshake(|_| Some(other), is_accessing) == Some(true) {
            thread.in_native(std::thread::yield_now);
        }
    }
    true
}
