//! `Unsafe`'s loads, stores and atomics, and its raw memory.
//!
//! Each takes an object and an offset in it, or null and an address. They are sound if the Java caller keeps to
//! `Unsafe`'s contract: that the place exists and has the type.  An address
//! may lie in a mapped file that has since been cut short, so each access to one can be abandoned.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use davit_platform::c_heap;
use davit_platform::copy::copy_atomically;
use davit_runtime::native::Unused;
use davit_runtime::{Handle, Mutator, Obj, mapped_memory};

natives! {
    "jdk/internal/misc/Unsafe" {
        "getBoolean(Ljava/lang/Object;J)Z" => |t: &mut Mutator, u, base, offset| get::<u8>(t, u, base, offset) != 0,
        "getByte(Ljava/lang/Object;J)B" => get::<i8>,
        "getChar(Ljava/lang/Object;J)C" => get::<u16>,
        "getShort(Ljava/lang/Object;J)S" => get::<i16>,
        "getInt(Ljava/lang/Object;J)I" => get::<i32>,
        "getLong(Ljava/lang/Object;J)J" => get::<i64>,
        "getFloat(Ljava/lang/Object;J)F" => get::<f32>,
        "getDouble(Ljava/lang/Object;J)D" => get::<f64>,
        "getReference(Ljava/lang/Object;J)Ljava/lang/Object;" => get_reference,
        "getBooleanVolatile(Ljava/lang/Object;J)Z" =>
            |t: &mut Mutator, u, base, offset| get_volatile::<u8>(t, u, base, offset) != 0,
        "getByteVolatile(Ljava/lang/Object;J)B" => get_volatile::<i8>,
        "getCharVolatile(Ljava/lang/Object;J)C" => get_volatile::<u16>,
        "getShortVolatile(Ljava/lang/Object;J)S" => get_volatile::<i16>,
        "getIntVolatile(Ljava/lang/Object;J)I" => get_volatile::<i32>,
        "getLongVolatile(Ljava/lang/Object;J)J" => get_volatile::<i64>,
        "getFloatVolatile(Ljava/lang/Object;J)F" => get_volatile::<f32>,
        "getDoubleVolatile(Ljava/lang/Object;J)D" => get_volatile::<f64>,
        "getReferenceVolatile(Ljava/lang/Object;J)Ljava/lang/Object;" => get_reference,
        "putBoolean(Ljava/lang/Object;JZ)V" => put::<bool>,
        "putByte(Ljava/lang/Object;JB)V" => put::<i8>,
        "putChar(Ljava/lang/Object;JC)V" => put::<u16>,
        "putShort(Ljava/lang/Object;JS)V" => put::<i16>,
        "putInt(Ljava/lang/Object;JI)V" => put::<i32>,
        "putLong(Ljava/lang/Object;JJ)V" => put::<i64>,
        "putFloat(Ljava/lang/Object;JF)V" => put::<f32>,
        "putDouble(Ljava/lang/Object;JD)V" => put::<f64>,
        "putReference(Ljava/lang/Object;JLjava/lang/Object;)V" => put_reference,
        "putBooleanVolatile(Ljava/lang/Object;JZ)V" => put_volatile::<bool>,
        "putByteVolatile(Ljava/lang/Object;JB)V" => put_volatile::<i8>,
        "putCharVolatile(Ljava/lang/Object;JC)V" => put_volatile::<u16>,
        "putShortVolatile(Ljava/lang/Object;JS)V" => put_volatile::<i16>,
        "putIntVolatile(Ljava/lang/Object;JI)V" => put_volatile::<i32>,
        "putLongVolatile(Ljava/lang/Object;JJ)V" => put_volatile::<i64>,
        "putFloatVolatile(Ljava/lang/Object;JF)V" => put_volatile::<f32>,
        "putDoubleVolatile(Ljava/lang/Object;JD)V" => put_volatile::<f64>,
        "putReferenceVolatile(Ljava/lang/Object;JLjava/lang/Object;)V" => put_reference_volatile,
        "compareAndSetInt(Ljava/lang/Object;JII)Z" =>
            |t: &mut Mutator, u, base, offset, old, new| exchange_int(t, u, base, offset, old, new) == old,
        "compareAndSetLong(Ljava/lang/Object;JJJ)Z" =>
            |t: &mut Mutator, u, base, offset, old, new| exchange_long(t, u, base, offset, old, new) == old,
        "compareAndSetReference(Ljava/lang/Object;JLjava/lang/Object;Ljava/lang/Object;)Z" =>
            |t: &mut Mutator, _: Unused, base, offset, old, new| {
                swap_reference(t, base, offset, old, new) == t.get_nullable(old)
            },
        "compareAndExchangeInt(Ljava/lang/Object;JII)I" => exchange_int,
        "compareAndExchangeLong(Ljava/lang/Object;JJJ)J" => exchange_long,
        "compareAndExchangeReference(Ljava/lang/Object;JLjava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;" =>
            exchange_reference,
        "loadFence()V" => |_: &mut Mutator| fence(Acquire),
        "storeFence()V" => |_: &mut Mutator| fence(Release),
        "fullFence()V" => |_: &mut Mutator| fence(SeqCst),
        "allocateMemory0(J)J" => |t: &mut Mutator, u, size| reallocate(t, u, 0, size),
        "reallocateMemory0(JJ)J" => reallocate,
        "freeMemory0(J)V" => free,
        "setMemory0(Ljava/lang/Object;JJB)V" => set_memory,
        "copyMemory0(Ljava/lang/Object;JLjava/lang/Object;JJ)V" => copy_memory,
        "copySwapMemory0(Ljava/lang/Object;JLjava/lang/Object;JJJ)V" => copy_swapping,
    }
}

type Base<'s> = Option<Handle<'s>>;

#[inline]
fn place<T>(base: Base, offset: i64) -> *mut T {
    base.map_or(0, |base| base.raw().address()).wrapping_add(offset as usize) as *mut T
}

/// Runs an access, which may fault unless all its places are in objects.
///
/// # Safety
/// As for [`mapped_memory::access`].
#[inline]
unsafe fn guarded<R: Default, const N: usize>(bases: [Base; N], access: impl FnOnce() -> R) -> R {
    // SAFETY: by the caller's promise.
    if bases.iter().all(Option::is_some) { access() } else { unsafe { mapped_memory::access(access) } }
}

fn get<T: Default>(_: &mut Mutator, _: Unused, base: Base, offset: i64) -> T {
    // SAFETY: by `Unsafe`'s contract.
    unsafe { guarded([base], || place::<T>(base, offset).read_unaligned()) }
}

fn put<T: Copy>(_: &mut Mutator, _: Unused, base: Base, offset: i64, value: T) {
    // SAFETY: by `Unsafe`'s contract.
    unsafe { guarded([base], || place::<T>(base, offset).write_unaligned(value)) }
}

fn get_volatile<T: Default>(_: &mut Mutator, _: Unused, base: Base, offset: i64) -> T {
    // SAFETY: by `Unsafe`'s contract, which has volatile places aligned.
    let value = unsafe { guarded([base], || place::<T>(base, offset).read_volatile()) };
    fence(Acquire);
    value
}

fn put_volatile<T: Copy>(_: &mut Mutator, _: Unused, base: Base, offset: i64, value: T) {
    fence(Release);
    // SAFETY: by `Unsafe`'s contract, which has volatile places aligned.
    unsafe { guarded([base], || place::<T>(base, offset).write_volatile(value)) };
    fence(SeqCst);
}

fn get_reference<'s>(thread: &mut Mutator<'s>, _: Unused, base: Handle, offset: i64) -> Option<Handle<'s>> {
    // SAFETY: by `Unsafe`'s contract.
    unsafe { thread.get(base).read_reference(offset as usize) }.map(|object| thread.handle(object))
}

fn put_reference(thread: &mut Mutator, _: Unused, base: Handle, offset: i64, value: Option<Handle>) {
    // SAFETY: by `Unsafe`'s contract.
    unsafe { thread.get(base).write_reference(offset as usize, thread.get_nullable(value)) }
}

fn put_reference_volatile(thread: &mut Mutator, _: Unused, base: Handle, offset: i64, value: Option<Handle>) {
    put_reference(thread, Unused, base, offset, value);
    fence(SeqCst);
}

/// Passes on the result of an atomic update. Volatile loads are plain loads with a fence after them, so on a weakly
/// ordered CPU they could otherwise pass it.
fn fenced<T>(result: T) -> T {
    if !cfg!(target_arch = "x86_64") {
        fence(SeqCst);
    }
    result
}

fn exchange_int(_: &mut Mutator, _: Unused, base: Base, offset: i64, old: i32, new: i32) -> i32 {
    // SAFETY: by `Unsafe`'s contract.
    unsafe {
        let cell = AtomicI32::from_ptr(place(base, offset));
        fenced(guarded([base], || cell.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)))
    }
}

fn exchange_long(_: &mut Mutator, _: Unused, base: Base, offset: i64, old: i64, new: i64) -> i64 {
    // SAFETY: by `Unsafe`'s contract.
    unsafe {
        let cell = AtomicI64::from_ptr(place(base, offset));
        fenced(guarded([base], || cell.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)))
    }
}

/// Stores `new` if the place holds `old`. Either way it returns what was there.
fn swap_reference<'t>(thread: &'t Mutator, base: Handle, offset: i64, old: Base, new: Base) -> Option<Obj<'t>> {
    let (old, new) = (thread.get_nullable(old), thread.get_nullable(new));
    // SAFETY: by `Unsafe`'s contract, the place is a reference in the heap.
    fenced(unsafe { thread.get(base).exchange_reference(offset as usize, old, new) })
}

fn exchange_reference<'s>(
    thread: &mut Mutator<'s>,
    _: Unused,
    base: Handle,
    offset: i64,
    old: Base,
    new: Base,
) -> Base<'s> {
    swap_reference(thread, base, offset, old, new).map(|object| thread.handle(object))
}

fn reallocate(_: &mut Mutator, _: Unused, address: i64, size: i64) -> i64 {
    // SAFETY: by `Unsafe`'s contract, the address is null or came from here.
    unsafe { c_heap::reallocate(address as *mut _, size as usize) as i64 }
}

fn free(_: &mut Mutator, _: Unused, address: i64) {
    // SAFETY: by `Unsafe`'s contract, the address came from `reallocate`.
    unsafe { c_heap::free(address as *mut _) }
}

fn set_memory(thread: &mut Mutator, _: Unused, base: Base, offset: i64, size: i64, value: i8) {
    thread.in_slices(size as usize, false, |_, slice| {
        // SAFETY: by `Unsafe`'s contract.
        unsafe { guarded([base], || place::<u8>(base, offset).add(slice.start).write_bytes(value as u8, slice.len())) };
        true
    });
}

/// Has `copy` move each slice of `size` bytes to its output from its input, in an order that allows them to overlap.
///
/// # Safety
/// `copy` can be abandoned at any instruction.
unsafe fn copy_in_slices(
    thread: &mut Mutator,
    [(source, from), (target, to)]: [(Base, i64); 2],
    size: i64,
    copy: impl Fn(*mut u8, *mut u8, usize),
) {
    thread.in_slices(size as usize, place::<u8>(source, from) < place(target, to), |_, slice| {
        let at = |base, offset| place::<u8>(base, offset).wrapping_add(slice.start);
        // SAFETY: the caller vouches for `copy`.
        unsafe { guarded([source, target], || copy(at(target, to), at(source, from), slice.len())) };
        true
    });
}

fn copy_memory(thread: &mut Mutator, _: Unused, source: Base, from: i64, target: Base, to: i64, size: i64) {
    // SAFETY: by `Unsafe`'s contract, and a copy owns nothing.
    unsafe {
        copy_in_slices(thread, [(source, from), (target, to)], size, |output, input, size| {
            copy_atomically(output, input, size)
        });
    }
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn copy_swapping(
    thread: &mut Mutator,
    _: Unused,
    source: Base,
    from: i64,
    target: Base,
    to: i64,
    size: i64,
    unit: i64,
) {
    // SAFETY: by `Unsafe`'s contract, and a copy owns nothing.
    unsafe {
        copy_in_slices(thread, [(source, from), (target, to)], size, |output, input, size| {
            swap_bytes(output, input, size, unit)
        });
    }
}

/// # Safety
/// Both places have `size` bytes.
unsafe fn swap_bytes(output: *mut u8, input: *mut u8, size: usize, unit: i64) {
    // Swapping in the target would show a racing thread values that have yet to be swapped.
    const PIECE: usize = 512;
    let mut buffer = [0_u64; PIECE / size_of::<u64>()];
    let buffer = buffer.as_mut_ptr().cast::<u8>();
    let copy_piece = |start: usize| {
        let length = PIECE.min(size - start);
        // SAFETY: by `Unsafe`'s contract, and the buffer holds a piece.
        unsafe {
            copy_atomically(buffer, input.add(start), length);
            std::slice::from_raw_parts_mut(buffer, length).chunks_exact_mut(unit as usize).for_each(<[u8]>::reverse);
            copy_atomically(output.add(start), buffer, length);
        }
    };
    let starts = (0..size).step_by(PIECE);
    if output < input { starts.for_each(copy_piece) } else { starts.rev().for_each(copy_piece) }
}
