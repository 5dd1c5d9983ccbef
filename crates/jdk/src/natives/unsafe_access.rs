//! `Unsafe`'s loads, stores and atomics, and its raw memory.
//!
//! Each takes an object and an offset in it, or null and an address. They are sound if the Java caller keeps to
//! `Unsafe`'s contract: that the place exists and has the type. The safety comments below rest on that. An address
//! may lie in a mapped file that has since been cut short, so each access to one can be abandoned.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, fence};

use davit_layout::{NarrowRef, Slot};
use davit_platform::copy::copy_atomically;
use davit_runtime::native::Unused;
use davit_runtime::{Handle, Obj, Thread, dirty_card, mapped_memory};

natives! {
    "jdk/internal/misc/Unsafe" {
        "getBoolean(Ljava/lang/Object;J)Z" => |t: &mut Thread, u, base, offset| get::<u8>(t, u, base, offset) != 0,
        "getByte(Ljava/lang/Object;J)B" => get::<i8>,
        "getChar(Ljava/lang/Object;J)C" => get::<u16>,
        "getShort(Ljava/lang/Object;J)S" => get::<i16>,
        "getInt(Ljava/lang/Object;J)I" => get::<i32>,
        "getLong(Ljava/lang/Object;J)J" => get::<i64>,
        "getFloat(Ljava/lang/Object;J)F" => get::<f32>,
        "getDouble(Ljava/lang/Object;J)D" => get::<f64>,
        "getReference(Ljava/lang/Object;J)Ljava/lang/Object;" => get_reference,
        "getBooleanVolatile(Ljava/lang/Object;J)Z" =>
            |t: &mut Thread, u, base, offset| get_volatile::<u8>(t, u, base, offset) != 0,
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
            |t: &mut Thread, u, base, offset, old, new| exchange_int(t, u, base, offset, old, new) == old,
        "compareAndSetLong(Ljava/lang/Object;JJJ)Z" =>
            |t: &mut Thread, u, base, offset, old, new| exchange_long(t, u, base, offset, old, new) == old,
        "compareAndSetReference(Ljava/lang/Object;JLjava/lang/Object;Ljava/lang/Object;)Z" =>
            |_: &mut Thread, _: Unused, base, offset, old, new| swap_reference(base, offset, old, new).is_ok(),
        "compareAndExchangeInt(Ljava/lang/Object;JII)I" => exchange_int,
        "compareAndExchangeLong(Ljava/lang/Object;JJJ)J" => exchange_long,
        "compareAndExchangeReference(Ljava/lang/Object;JLjava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;" =>
            exchange_reference,
        "loadFence()V" => |_: &mut Thread| fence(Acquire),
        "storeFence()V" => |_: &mut Thread| fence(Release),
        "fullFence()V" => |_: &mut Thread| fence(SeqCst),
        "allocateMemory0(J)J" => |t: &mut Thread, u, size| reallocate(t, u, 0, size),
        "reallocateMemory0(JJ)J" => reallocate,
        "freeMemory0(J)V" => free,
        "setMemory0(Ljava/lang/Object;JJB)V" => set_memory,
        "copyMemory0(Ljava/lang/Object;JLjava/lang/Object;JJ)V" => copy_memory,
        "copySwapMemory0(Ljava/lang/Object;JLjava/lang/Object;JJJ)V" => copy_swapping,
    }
}

type Base = Option<Handle>;

#[inline]
fn place<T>(base: Base, offset: i64) -> *mut T {
    base.map_or(0, |base| base.raw().address()).wrapping_add(offset as usize) as *mut T
}

/// Runs an access, which may fault unless all its places are in objects.
///
/// # Safety
/// As for [`mapped_memory::access`].
#[inline]
unsafe fn at<R: Default, const N: usize>(bases: [Base; N], access: impl FnOnce() -> R) -> R {
    // SAFETY: by the caller's promise.
    if bases.iter().all(Option::is_some) { access() } else { unsafe { mapped_memory::access(access) } }
}

fn get<T: Default>(_: &mut Thread, _: Unused, base: Base, offset: i64) -> T {
    // SAFETY: by the contract.
    unsafe { at([base], || place::<T>(base, offset).read_unaligned()) }
}

fn put<T: Copy>(_: &mut Thread, _: Unused, base: Base, offset: i64, value: T) {
    // SAFETY: by the contract.
    unsafe { at([base], || place::<T>(base, offset).write_unaligned(value)) }
}

fn get_volatile<T: Default>(_: &mut Thread, _: Unused, base: Base, offset: i64) -> T {
    // SAFETY: by the contract, which has volatile places aligned.
    let value = unsafe { at([base], || place::<T>(base, offset).read_volatile()) };
    fence(Acquire);
    value
}

fn put_volatile<T: Copy>(_: &mut Thread, _: Unused, base: Base, offset: i64, value: T) {
    fence(Release);
    // SAFETY: by the contract, which has volatile places aligned.
    unsafe { at([base], || place::<T>(base, offset).write_volatile(value)) };
    fence(SeqCst);
}

fn get_reference(thread: &mut Thread, _: Unused, base: Handle, offset: i64) -> Option<Handle> {
    // SAFETY: by the contract.
    unsafe { thread.get(base).read_reference(offset as usize) }.map(|object| thread.handle(object))
}

fn put_reference(thread: &mut Thread, _: Unused, base: Handle, offset: i64, value: Option<Handle>) {
    // SAFETY: by the contract.
    unsafe { thread.get(base).write_reference(offset as usize, thread.get_nullable(value)) }
}

fn put_reference_volatile(thread: &mut Thread, _: Unused, base: Handle, offset: i64, value: Option<Handle>) {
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

fn exchange_int(_: &mut Thread, _: Unused, base: Base, offset: i64, old: i32, new: i32) -> i32 {
    // SAFETY: by the contract.
    unsafe {
        let cell = AtomicI32::from_ptr(place(base, offset));
        fenced(at([base], || cell.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)))
    }
}

fn exchange_long(_: &mut Thread, _: Unused, base: Base, offset: i64, old: i64, new: i64) -> i64 {
    // SAFETY: by the contract.
    unsafe {
        let cell = AtomicI64::from_ptr(place(base, offset));
        fenced(at([base], || cell.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|found| found)))
    }
}

/// Stores `new` if the place holds `old`. Either way it returns the compressed reference that was there.
fn swap_reference(base: Handle, offset: i64, old: Option<Handle>, new: Option<Handle>) -> Result<u32, u32> {
    let [old, new] = [old, new].map(|handle| NarrowRef::encode(handle.map(Handle::raw)).0);
    let place = place(Some(base), offset);
    // SAFETY: by the contract, the place is a reference in the heap.
    unsafe {
        let cell = AtomicU32::from_ptr(place);
        fenced(cell.compare_exchange(old, new, SeqCst, SeqCst)).inspect(|_| dirty_card(place as usize))
    }
}

fn exchange_reference(thread: &mut Thread, _: Unused, base: Handle, offset: i64, old: Base, new: Base) -> Base {
    let found = NarrowRef(swap_reference(base, offset, old, new).unwrap_or_else(|found| found)).decode()?;
    // SAFETY: the reference was just read from the heap.
    unsafe { Obj::from_slot(found.address() as Slot) }.map(|object| thread.handle(object))
}

fn reallocate(_: &mut Thread, _: Unused, address: i64, size: i64) -> i64 {
    // SAFETY: by the contract, the address is null or came from here.
    unsafe { libc::realloc(address as *mut _, size as usize) as i64 }
}

fn free(_: &mut Thread, _: Unused, address: i64) {
    // SAFETY: by the contract, the address came from `reallocate`.
    unsafe { libc::free(address as *mut _) }
}

fn set_memory(_: &mut Thread, _: Unused, base: Base, offset: i64, size: i64, value: i8) {
    // SAFETY: by the contract.
    unsafe { at([base], || place::<u8>(base, offset).write_bytes(value as u8, size as usize)) }
}

fn copy_memory(_: &mut Thread, _: Unused, source: Base, from: i64, target: Base, to: i64, size: i64) {
    // SAFETY: by the contract.
    unsafe { at([source, target], || copy_atomically(place(target, to), place(source, from), size as usize)) }
}

#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
fn copy_swapping(_: &mut Thread, _: Unused, source: Base, from: i64, target: Base, to: i64, size: i64, unit: i64) {
    // Swapping in the target would show a racing thread values that have yet to be swapped.
    const PIECE: usize = 512;
    let (input, output, size) = (place::<u8>(source, from), place::<u8>(target, to), size as usize);
    let mut buffer = [0_u64; PIECE / size_of::<u64>()];
    let buffer = buffer.as_mut_ptr().cast::<u8>();
    let copy_piece = |start: usize| {
        let length = PIECE.min(size - start);
        // SAFETY: by the contract, and the buffer holds a piece.
        unsafe {
            copy_atomically(buffer, input.add(start), length);
            std::slice::from_raw_parts_mut(buffer, length).chunks_exact_mut(unit as usize).for_each(<[u8]>::reverse);
            copy_atomically(output.add(start), buffer, length);
        }
    };
    let starts = (0..size).step_by(PIECE);
    let copy = || if output < input { starts.for_each(copy_piece) } else { starts.rev().for_each(copy_piece) };
    // SAFETY: the copy owns nothing.
    unsafe { at([source, target], copy) }
}
