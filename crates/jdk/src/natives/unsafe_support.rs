//! The rest of `Unsafe`: where fields and elements lie, classes, and parking.

use std::time::Duration;

use davit_layout::object::ELEMENTS_OFFSET;
use davit_loader::{FieldRef, KlassRef};
use davit_platform::time::epoch_nanoseconds;
use davit_runtime::native::Unused;
use davit_runtime::{Handle, Result, Thread, allocation, initialize, mirror, registry, strings, throwables, vm};

use super::nothing;
use super::reflection::field_of;
use crate::threads::thread_of;

natives! {
    "jdk/internal/misc/Unsafe" {
        "registerNatives()V" => nothing,
        "objectFieldOffset0(Ljava/lang/reflect/Field;)J" => field_offset::<false>,
        "objectFieldOffset1(Ljava/lang/Class;Ljava/lang/String;)J" => named_field_offset,
        "staticFieldOffset0(Ljava/lang/reflect/Field;)J" => field_offset::<true>,
        "staticFieldBase0(Ljava/lang/reflect/Field;)Ljava/lang/Object;" => static_field_base,
        "arrayBaseOffset0(Ljava/lang/Class;)I" =>
            |thread: &mut Thread, _: Unused, class| array_class(thread, class).map(|_| ELEMENTS_OFFSET as i32),
        "arrayIndexScale0(Ljava/lang/Class;)I" => array_index_scale,
        "shouldBeInitialized0(Ljava/lang/Class;)Z" => should_be_initialized,
        "ensureClassInitialized0(Ljava/lang/Class;)V" => ensure_initialized,
        "allocateInstance(Ljava/lang/Class;)Ljava/lang/Object;" => allocate_instance,
        "throwException(Ljava/lang/Throwable;)V" =>
            |thread: &mut Thread, _: Unused, exception| Err::<(), _>(thread.throw_object(thread.get(exception))),
        "park(ZJ)V" => park,
        "unpark(Ljava/lang/Object;)V" => unpark,
        "getLoadAverage0([DI)I" => load_average,
    }
    "java/util/concurrent/atomic/AtomicLong" {
        "VMSupportsCS8()Z" => |_: &mut Thread| true,
    }
    "jdk/internal/misc/ScopedMemoryAccess" {
        "registerNatives()V" => nothing,
        "closeScope0(Ljdk/internal/misc/ScopedMemoryAccess$Scope;Ljdk/internal/misc/ScopedMemoryAccess$Scope$ScopedAccessError;)Z" =>
            close_scope,
        "closeScope0(Ljdk/internal/foreign/MemorySessionImpl;)Z" =>
            close_scope,
        "closeScope0(Ljdk/internal/foreign/MemorySessionImpl;Ljdk/internal/misc/ScopedMemoryAccess$ScopedAccessError;)V" =>
            |thread: &mut Thread, this: Unused, scope: Handle| _ = close_scope(thread, this, scope),
    }
}

fn checked_field(thread: &mut Thread, field: Handle, is_static: bool) -> Result<FieldRef> {
    let field = Some(field_of(thread.get(field))).filter(|field| field.access.is_static() == is_static);
    field.ok_or_else(|| thread.throw_without_message(throwables::ILLEGAL_ARGUMENT))
}

fn field_offset<const IS_STATIC: bool>(thread: &mut Thread, _: Unused, field: Handle) -> Result<i64> {
    checked_field(thread, field, IS_STATIC).map(|field| field.offset.into())
}

fn static_field_base(thread: &mut Thread, _: Unused, field: Handle) -> Result<Handle> {
    checked_field(thread, field, true).and_then(|field| mirror::of(thread, field.holder))
}

fn named_field_offset(thread: &mut Thread, _: Unused, class: Handle, name: Handle) -> Result<i64> {
    let name = strings::to_symbol(thread.get(name));
    let field = mirror::klass(thread.get(class)).and_then(|class| class.fields().find(|field| field.name.0 == name));
    field.map(|field| field.offset.into()).ok_or_else(|| thread.throw_without_message(throwables::INTERNAL))
}

fn array_class(thread: &mut Thread, class: Handle) -> Result<KlassRef> {
    let class = mirror::klass(thread.get(class)).filter(|class| class.is_array());
    class.ok_or_else(|| thread.throw(throwables::ILLEGAL_ARGUMENT, "not an array class"))
}

fn array_index_scale(thread: &mut Thread, _: Unused, class: Handle) -> Result<i32> {
    array_class(thread, class).map(|class| class.header.element_type.size() as i32)
}

fn should_be_initialized(thread: &mut Thread, _: Unused, class: Handle) -> bool {
    mirror::klass(thread.get(class)).is_some_and(|class| !class.is_initialized())
}

fn ensure_initialized(thread: &mut Thread, _: Unused, class: Handle) -> Result<()> {
    mirror::klass(thread.get(class)).map_or(Ok(()), |class| initialize(thread, class))
}

fn allocate_instance(thread: &mut Thread, _: Unused, class: Handle) -> Result<Handle> {
    let class =
        mirror::klass(thread.get(class)).ok_or_else(|| thread.throw_without_message(throwables::INSTANTIATION))?;
    allocation::prepare_instantiation(thread, class, throwables::INSTANTIATION)?;
    allocation::new_instance(thread, class)
}

/// `time` is an epoch millisecond, or else a number of nanoseconds of which zero means for ever.
fn park(thread: &mut Thread, _: Unused, is_absolute: bool, time: i64) {
    let nanoseconds = if is_absolute { i128::from(time) * 1_000_000 - epoch_nanoseconds() } else { time.into() };
    let timeout = Duration::from_nanos(nanoseconds.clamp(0, u64::MAX.into()) as u64);
    thread.park((is_absolute || time != 0).then_some(timeout));
}

fn unpark(thread: &mut Thread, _: Unused, target: Option<Handle>) {
    if let Some(target) = thread.get_nullable(target).and_then(thread_of) {
        target.unpark();
    }
}

fn load_average(thread: &mut Thread, _: Unused, averages: Handle, count: i32) -> i32 {
    let mut samples = [0.0; 3];
    // SAFETY: no more samples are asked for than there is room for.
    let taken = unsafe { libc::getloadavg(samples.as_mut_ptr(), count.min(3)) };
    thread.get(averages).write_elements(0, &samples[..taken.max(0) as usize]);
    taken
}

/// Waits until each other thread has been seen outside a memory access. Its later ones find the scope closed.
fn close_scope(thread: &mut Thread, _: Unused, scope: Handle) -> bool {
    let class = thread.get(scope).klass();
    vm().tiering.scope_closed(thread, class);
    let is_accessing = |_: &Thread, target: &Thread| {
        let is_access = |method: davit_loader::MethodRef| {
            method.holder.name == "jdk/internal/misc/ScopedMemoryAccess" && method.name.ends_with(b"Internal")
        };
        target.with_mounted().any(|stack| stack.find_frame(|frame| is_access(frame.method).then_some(())).is_some())
    };
    for other in registry::with_threads(thread, |_, all| all.to_vec()) {
        while thread.handshake(|_| Some(other), is_accessing) == Some(true) {
            thread.in_native(std::thread::yield_now);
        }
    }
    true
}
