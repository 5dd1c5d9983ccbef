//! Making objects and arrays. The `try_` forms use only the thread's buffer, and never collect.

use std::ops::Range;

use davit_gc::{LargeBlock, access};
use davit_layout::klass::Shape;
use davit_layout::object::{ELEMENTS_OFFSET, FIELDS_OFFSET, KLASS_OFFSET, LENGTH_OFFSET, MAX_ARRAY_LENGTH};
use davit_layout::{BasicType, NarrowKlass, ObjRef};
use davit_loader::KlassRef;
use davit_platform::copy::copy_atomically;

use super::out_of_memory::{self, Shortage};
use super::{background, collection, critical, sampling};
use crate::object::{Obj, Primitive};
use crate::recording::{Interest, Occurrence};
use crate::thread::{Handle, Mutator, Result};
use crate::tool_interface::{self, Event};
use crate::vm::vm;

/// From this size on, zeroing an object would keep other threads from collecting for too long.
const LONG_ZEROING_BYTES: usize = 4 << 20;

enum Memory {
    Zeroed(ObjRef),
    Reserved(LargeBlock),
}

impl From<ObjRef> for Memory {
    fn from(memory: ObjRef) -> Self {
        Self::Zeroed(memory)
    }
}

/// Takes `size` zeroed bytes, collecting if need be. They must get a header before the next collection.
#[inline]
fn obtain(thread: &mut Mutator, size: usize) -> Option<ObjRef> {
    let heap = &vm().heap;
    let take = |thread: &Mutator| match size {
        // SAFETY: only this heap fills the buffer, and the size is an object's.
        ..LONG_ZEROING_BYTES => unsafe { heap.allocate(&thread.block.tlab, size) }.map(Memory::Zeroed),
        _ => heap.reserve_large(&thread.block.tlab, size).map(Memory::Reserved),
    };
    match take(thread).or_else(|| collection::make_room(thread, size, take))? {
        Memory::Zeroed(memory) => Some(memory),
        // SAFETY: this thread has not stopped since it reserved the block, and does so only with full collections kept away.
        Memory::Reserved(mut block) => unsafe {
            if block.unzeroed_bytes() >= LONG_ZEROING_BYTES {
                critical::without_full_collection(thread, || block.zero());
            }
            background::notify();
            Some(heap.finish_large(block))
        },
    }
}

/// Turns zeroed memory into an object. An instance passes zero for `length`, which leaves its first field zero.
///
/// # Safety
/// `memory` must be fresh from the heap, and as large as such an object.
#[inline]
unsafe fn with_header<'t>(_thread: &'t Mutator, memory: ObjRef, klass: KlassRef, length: u32) -> Obj<'t> {
    // SAFETY: the memory is the caller's, and no object is smaller than an array's header.
    unsafe {
        memory.field::<NarrowKlass>(KLASS_OFFSET as usize).write(klass.narrow());
        memory.field::<u32>(LENGTH_OFFSET as usize).write(length);
        Obj::from_raw(memory)
    }
}

#[inline]
fn size_of_object(klass: KlassRef, length: u32) -> usize {
    if klass.is_array() { klass.header.element_type.array_size(length) } else { klass.header.instance_size as usize }
}

/// # Safety
/// The class is concrete, and is not `java.lang.Class`.
#[inline]
pub unsafe fn try_instance<'t>(thread: &'t Mutator, klass: KlassRef) -> Option<Obj<'t>> {
    // SAFETY: only the heap fills the buffer, and the memory has the class's size.
    unsafe {
        let memory = thread.block.tlab.allocate(klass.header.instance_size as usize)?;
        Some(with_header(thread, memory, klass, 0))
    }
}

/// # Safety
/// The class is that of an array.
#[inline]
pub unsafe fn try_array<'t>(thread: &'t Mutator, array_klass: KlassRef, length: i32) -> Option<Obj<'t>> {
    let length = u32::try_from(length).ok()?;
    // SAFETY: only the heap fills the buffer, and the memory has the array's size.
    unsafe {
        let memory = thread.block.tlab.allocate(array_klass.header.element_type.array_size(length))?;
        Some(with_header(thread, memory, array_klass, length))
    }
}

/// An array, unless a collection is due.
#[inline(always)]
pub(super) fn from_buffer<'t>(thread: &'t Mutator, array_klass: KlassRef, length: u32) -> Option<Obj<'t>> {
    // SAFETY: only this heap fills the buffer, and the memory has the array's size.
    unsafe {
        let memory = vm().heap.allocate(&thread.block.tlab, size_of_object(array_klass, length))?;
        Some(with_header(thread, memory, array_klass, length))
    }
}

/// Makes an array that nobody wants, collecting if that is due. It is no error if there is no room.
pub(super) fn discard_array(thread: &mut Mutator, array_klass: KlassRef, length: u32) {
    if let Some(memory) = obtain(thread, size_of_object(array_klass, length)) {
        // SAFETY: the memory is fresh, and has the array's size.
        unsafe { with_header(thread, memory, array_klass, length) };
    }
}

/// For a thread that must not collect. `length` is zero unless the class is an array's.
pub(super) fn without_collecting<'t>(thread: &'t Mutator, klass: KlassRef, length: u32) -> Option<Obj<'t>> {
    let memory = vm().heap.allocate_without_collecting(size_of_object(klass, length))?;
    // SAFETY: the memory is fresh, and has the object's size.
    Some(unsafe { with_header(thread, memory, klass, length) })
}

/// # Safety
/// The collector will take an object of this class and `length` to have `size` bytes.
#[inline]
pub(crate) unsafe fn allocate<'s>(
    thread: &mut Mutator<'s>,
    klass: KlassRef,
    length: u32,
    size: usize,
) -> Result<Handle<'s>> {
    // SAFETY: only this heap fills the buffer, the memory has the object's size, and the caller vouches for that size.
    let object = unsafe {
        match thread.block.tlab.allocate(size) {
            Some(memory) => thread.handle(with_header(thread, memory, klass, length)),
            None => allocate_slowly(thread, klass, length, size)?,
        }
    };
    if tool_interface::wants_either(Event::SampledObjectAlloc, Event::VmObjectAlloc) {
        sampling::report(thread, object);
    }
    Ok(object)
}

/// # Safety
/// As for [`allocate`].
#[inline(never)]
unsafe fn allocate_slowly<'s>(
    thread: &mut Mutator<'s>,
    klass: KlassRef,
    length: u32,
    size: usize,
) -> Result<Handle<'s>> {
    let memory = obtain(thread, size).ok_or_else(|| out_of_memory::throw(thread, Shortage::Heap))?;
    // SAFETY: the memory is fresh, and has the object's size.
    let object = unsafe { with_header(thread, memory, klass, length) };
    if let Some(recorder) = Interest::Allocation.recorder() {
        recorder.record(thread, Occurrence::Allocated { object, total: thread.block.tlab.allocated() });
    }
    Ok(thread.handle(object))
}

/// An instance with its fields zero. The caller sees to the class's initialization.
#[inline]
pub fn new_instance<'s>(thread: &mut Mutator<'s>, klass: KlassRef) -> Result<Handle<'s>> {
    assert!(!klass.is_array() && !klass.is_interface() && klass.header.shape != Shape::Mirror);
    // SAFETY: every instance of such a class has the class's size.
    unsafe { allocate(thread, klass, 0, klass.header.instance_size as usize) }
}

#[inline]
pub fn new_array<'s>(thread: &mut Mutator<'s>, array_klass: KlassRef, length: usize) -> Result<Handle<'s>> {
    assert!(array_klass.is_array());
    let Ok(length @ ..=MAX_ARRAY_LENGTH) = u32::try_from(length) else {
        return Err(out_of_memory::throw(thread, Shortage::ArraySize));
    };
    // SAFETY: the size is that of such an array.
    unsafe { allocate(thread, array_klass, length, array_klass.header.element_type.array_size(length)) }
}

/// A primitive array that holds a copy of `values`.
pub fn new_array_of<'s, T: Primitive>(thread: &mut Mutator<'s>, values: &[T]) -> Result<Handle<'s>> {
    let array = new_array(thread, vm().classes.primitive_array(T::TYPE), values.len())?;
    thread.write_elements(array, 0, values);
    Ok(array)
}

/// Copies some of an object's bytes, from beyond its header.
///
/// # Safety
/// Both objects have this class and these bytes.
#[inline(always)]
unsafe fn copy_bytes(klass: KlassRef, copy: ObjRef, original: ObjRef, range: Range<usize>) {
    let (target, source) = (copy.field(range.start), original.field(range.start));
    // SAFETY: both objects have this size and layout, and lie in the heap.
    unsafe {
        if !klass.is_array() || klass.header.element_type == BasicType::Reference {
            access::copy(&vm().heap, target, source, range.len());
        } else {
            copy_atomically(target, source, range.len());
        }
    }
}

/// Where a copy goes on after the first four bytes of an instance. One that began there could tear a `long`.
const ALIGNED_START: usize = ELEMENTS_OFFSET as usize;

/// A shallow copy of anything but a `Class`.
pub fn copy<'s>(thread: &mut Mutator<'s>, original: Handle) -> Result<Handle<'s>> {
    let klass = thread.get(original).klass();
    let copy = if klass.is_array() {
        new_array(thread, klass, thread.get(original).length())?
    } else {
        new_instance(thread, klass)?
    };
    if !klass.is_array() {
        // SAFETY: both are instances of the class, and no object is smaller than an array's header.
        unsafe { copy_bytes(klass, copy.raw(), original.raw(), FIELDS_OFFSET as usize..ALIGNED_START) };
    }
    thread.in_slices(thread.get(copy).size() - ALIGNED_START, false, |_, slice| {
        // SAFETY: both objects have this class and size.
        unsafe {
            copy_bytes(klass, copy.raw(), original.raw(), ALIGNED_START + slice.start..ALIGNED_START + slice.end)
        };
        true
    });
    Ok(copy)
}

/// Like [`copy`], in the thread's buffer. `None` also for an instance that the collector treats specially.
#[inline]
pub fn try_copy<'t>(thread: &'t Mutator, original: Obj<'_>) -> Option<Obj<'t>> {
    let (klass, size) = (original.klass(), original.size());
    if !klass.is_array() && (klass.header.shape != Shape::Instance || klass.header.has_finalizer) {
        return None;
    }
    // SAFETY: only the heap fills the buffer, and the memory has the original's size. It is young, so it needs no
    // barrier, and its first word is an array's length or an instance's first field.
    unsafe {
        let first_word = original.raw().field::<u32>(LENGTH_OFFSET as usize).read_volatile();
        let copy = with_header(thread, thread.block.tlab.allocate(size)?, klass, first_word);
        copy_atomically(copy.raw().field(ALIGNED_START), original.raw().field(ALIGNED_START), size - ALIGNED_START);
        Some(copy)
    }
}

/// An array like `original`, with `length` elements: those from `start` on, and then zeros. `None` also if `original` is
/// no array, or ends before `start`.
#[inline]
pub fn try_copy_of_range<'t>(thread: &'t Mutator, original: Obj<'t>, start: usize, length: i32) -> Option<Obj<'t>> {
    let shift = original.element_type()?.size_shift();
    let bytes = original.length().checked_sub(start)?.min(length as usize) << shift;
    // SAFETY: the class is an array's, and both arrays have the bytes. The copy is young, so it needs no barrier.
    unsafe {
        let copy = try_array(thread, original.klass(), length)?;
        let elements = ELEMENTS_OFFSET as usize;
        copy_atomically(copy.raw().field(elements), original.raw().field(elements + (start << shift)), bytes);
        Some(copy)
    }
}

/// The bytes that are left in the thread's allocation buffer, which the heap counts as used.
pub fn room_in_buffer(thread: &Mutator) -> usize {
    thread.block.tlab.room()
}
