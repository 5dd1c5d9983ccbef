//! Every load, store, exchange and bulk copy of references by a running thread, each with its barrier.
//!
//! Compiled code does the same through `lower/access.rs` in `ir-lowering`, so the two change together. References are
//! copied whole, never as bytes, and a card is marked after the store that it records.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

use davit_layout::{NarrowRef, ObjRef};
use davit_platform::copy::copy_atomically;

use crate::Heap;

/// The address of an object that does not move during `'t`. Unlike a bare [`ObjRef`], it may be stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct LiveRef<'t>(ObjRef, PhantomData<*const &'t ()>);

impl LiveRef<'_> {
    /// # Safety
    /// `object` is the present address of an object, and no collection happens while the result is in use.
    #[inline]
    pub unsafe fn new(object: ObjRef) -> Self {
        Self(object, PhantomData)
    }

    #[inline]
    pub fn raw(self) -> ObjRef {
        self.0
    }
}

/// # Safety
/// `holder` has a reference at `offset`.
#[inline]
unsafe fn field<'t>(holder: LiveRef<'t>, offset: usize) -> &'t AtomicU32 {
    // SAFETY: a reference field is aligned, and stays where it is during `'t`.
    unsafe { AtomicU32::from_ptr(holder.0.field(offset)) }
}

#[inline]
fn encode(object: Option<LiveRef<'_>>) -> u32 {
    NarrowRef::encode(object.map(LiveRef::raw)).0
}

/// # Safety
/// `narrow` was read from a reference field since the last collection, and none happens during `'t`.
#[inline]
unsafe fn decode<'t>(narrow: u32) -> Option<LiveRef<'t>> {
    // SAFETY: a reference field holds null or the address of an object.
    unsafe { NarrowRef(narrow).decode().map(|object| LiveRef::new(object)) }
}

/// # Safety
/// `holder` has a reference at `offset`.
#[inline]
pub unsafe fn load<'t>(holder: LiveRef<'t>, offset: usize) -> Option<LiveRef<'t>> {
    // SAFETY: the field exists, and whatever keeps its holder from moving keeps its value from moving too.
    unsafe { decode(field(holder, offset).load(Acquire)) }
}

/// # Safety
/// `holder` lies in `heap`, and has a reference at `offset` whose type admits `value`.
#[inline]
pub unsafe fn store(heap: &Heap, holder: LiveRef<'_>, offset: usize, value: Option<LiveRef<'_>>) {
    // SAFETY: the field exists and lies in the heap.
    unsafe {
        field(holder, offset).store(encode(value), Release);
        heap.cards().mark(holder.0.address() + offset);
    }
}

/// Stores into consecutive fields or elements, which no other Java thread reads until it has synchronized with this one.
///
/// # Safety
/// `holder` lies in `heap`, and from `offset` on has a reference for each value, whose type admits it.
#[inline(always)]
pub unsafe fn store_all<'v>(
    heap: &Heap,
    holder: LiveRef<'_>,
    offset: usize,
    values: impl Iterator<Item = Option<LiveRef<'v>>>,
) {
    // A cycle may read them at once, and must then find the objects' headers.
    fence(Release);
    let mut end = offset;
    // SAFETY: the fields exist and lie in the heap.
    unsafe {
        for value in values {
            field(holder, end).store(encode(value), Relaxed);
            end += size_of::<NarrowRef>();
        }
        if end > offset {
            heap.cards().mark_range(holder.0.address() + offset..holder.0.address() + end);
        }
    }
}

/// Stores `new` if the field holds `expected`. Either way, returns what it held.
///
/// # Safety
/// As for [`store`].
#[inline]
pub unsafe fn compare_exchange<'t>(
    heap: &Heap,
    holder: LiveRef<'t>,
    offset: usize,
    expected: Option<LiveRef<'_>>,
    new: Option<LiveRef<'_>>,
) -> Option<LiveRef<'t>> {
    // SAFETY: the field exists and lies in the heap, and its old value cannot move during `'t`.
    unsafe {
        match field(holder, offset).compare_exchange(encode(expected), encode(new), SeqCst, SeqCst) {
            Ok(found) => {
                heap.cards().mark(holder.0.address() + offset);
                decode(found)
            }
            Err(found) => decode(found),
        }
    }
}

/// Copies elements or fields among which there may be references. The ranges may overlap.
///
/// # Safety
/// Both ranges lie within objects of `heap`, and the type of each place in the target admits what is copied to it.
#[inline]
pub unsafe fn copy(heap: &Heap, target: *mut u8, source: *const u8, bytes: usize) {
    if bytes > 0 {
        // SAFETY: both ranges are valid, and the target lies in the heap.
        unsafe {
            copy_atomically(target, source, bytes);
            heap.cards().mark_range(target as usize..target as usize + bytes);
        }
    }
}

/// Lets compiled code store into these bytes of a new object with no barrier until its next safepoint, even if the
/// object was made in the old generation.
///
/// # Safety
/// `object` lies in `heap`, and has these offsets.
#[inline]
pub unsafe fn waive_barriers(heap: &Heap, object: LiveRef<'_>, offsets: Range<usize>) {
    let start = object.0.address();
    // SAFETY: the addresses lie within an object of the heap.
    unsafe { heap.cards().mark_range(start + offsets.start..start + offsets.end) };
}
