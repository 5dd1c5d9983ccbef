//! Making objects and arrays. The `try_` forms use only the thread's buffer, and never collect.

use davit_gc::access;
use davit_layout::klass::Shape;
use davit_layout::object::{ELEMENTS_OFFSET, FIELDS_OFFSET, KLASS_OFFSET, LENGTH_OFFSET, MAX_ARRAY_LENGTH};
use davit_layout::{BasicType, NarrowKlass, ObjRef};
use davit_loader::KlassRef;
use davit_platform::copy::copy_atomically;

use super::out_of_memory::{self, Shortage};
use super::{collection, sampling};
use crate::object::{Obj, Primitive};
use crate::recording::{Interest, Occurrence};
use crate::thread::{Handle, Mutator, Result};
use crate::tool_interface::{self, Event};
use crate::vm::vm;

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
    if let Some(memory) = collection::make_room(thread, size_of_object(array_klass, length)) {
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
    // SAFETY: only this heap fills the buffer.
    let memory =
        unsafe { vm().heap.allocate(&thread.block.tlab, size) }.or_else(|| collection::make_room(thread, size));
    let memory = memory.ok_or_else(|| out_of_memory::throw(thread, Shortage::Heap))?;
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

/// A shallow copy of anything but a `Class`.
pub fn copy<'s>(thread: &mut Mutator<'s>, original: Handle) -> Result<Handle<'s>> {
    let klass = thread.get(original).klass();
    let (copy, start) = if klass.is_array() {
        (new_array(thread, klass, thread.get(original).length())?, ELEMENTS_OFFSET as usize)
    } else {
        (new_instance(thread, klass)?, FIELDS_OFFSET as usize)
    };
    let has_references = !klass.is_array() || klass.header.element_type == BasicType::Reference;
    // A copy that began at the first field, which is not aligned for a `long`, could tear the ones after it.
    let aligned = start.next_multiple_of(size_of::<u64>());
    for range in [start..aligned, aligned..thread.get(copy).size()] {
        let (target, source) = (copy.raw().field(range.start), original.raw().field(range.start));
        // SAFETY: both objects have this size and layout, and lie in the heap.
        unsafe {
            if has_references {
                access::copy(&vm().heap, target, source, range.len());
            } else {
                copy_atomically(target, source, range.len());
            }
        }
    }
    Ok(copy)
}

/// The bytes that are left in the thread's allocation buffer, which the heap counts as used.
pub fn room_in_buffer(thread: &Mutator) -> usize {
    thread.block.tlab.room()
}
