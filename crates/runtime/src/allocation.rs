//! Making objects and arrays. The `try_` forms use only the thread's buffer, and never collect.

use davit_layout::object::{ELEMENTS_OFFSET, FIELDS_OFFSET, KLASS_OFFSET, LENGTH_OFFSET, MAX_ARRAY_LENGTH};
use davit_layout::{BasicType, NarrowKlass, ObjRef};
use davit_loader::KlassRef;
use davit_platform::copy::copy_atomically;

use crate::implicit::{self, Shortage};
use crate::known::{KnownClass, KnownMethod};
use crate::object::{Primitive, dirty_cards};
use crate::{Handle, Obj, Result, Thread, call, collection, known, throwables, vm};

static FINALIZER: KnownClass = KnownClass::new("java/lang/ref/Finalizer");
static REGISTER_FINALIZER: KnownMethod = FINALIZER.method("register", "(Ljava/lang/Object;)V");

/// Turns zeroed memory into an object. An instance passes zero for `length`, which leaves its first field zero.
///
/// # Safety
/// `memory` must be fresh from the heap, and as large as such an object.
#[inline]
unsafe fn with_header(_thread: &Thread, memory: ObjRef, klass: KlassRef, length: u32) -> Obj<'_> {
    // SAFETY: by the caller's promise, and no object is smaller than an array's header.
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

/// An instance of a concrete class.
#[inline]
pub fn try_instance(thread: &Thread, klass: KlassRef) -> Option<Obj<'_>> {
    let memory = thread.tlab.allocate(klass.header.instance_size as usize)?;
    // SAFETY: the memory is fresh, and has the class's size.
    Some(unsafe { with_header(thread, memory, klass, 0) })
}

#[inline]
pub fn try_array(thread: &Thread, array_klass: KlassRef, length: i32) -> Option<Obj<'_>> {
    let length = u32::try_from(length).ok()?;
    let memory = thread.tlab.allocate(array_klass.header.element_type.array_size(length))?;
    // SAFETY: the memory is fresh, and has the array's size.
    Some(unsafe { with_header(thread, memory, array_klass, length) })
}

pub(crate) fn without_collecting(thread: &Thread, klass: KlassRef, length: u32) -> Option<Obj<'_>> {
    let memory = vm().heap.allocate_without_collecting(size_of_object(klass, length))?;
    // SAFETY: the memory is fresh, and has the object's size.
    Some(unsafe { with_header(thread, memory, klass, length) })
}

/// An object of `size` bytes, which are at least as many as its class and `length` need.
#[inline]
pub(crate) fn allocate(thread: &mut Thread, klass: KlassRef, length: u32, size: usize) -> Result<Handle> {
    let memory = vm().heap.allocate(&thread.tlab, size).or_else(|| collection::make_room(thread, size));
    let memory = memory.ok_or_else(|| implicit::out_of_memory(thread, Shortage::Heap))?;
    // SAFETY: the memory is fresh, and has the object's size.
    Ok(thread.handle(unsafe { with_header(thread, memory, klass, length) }))
}

/// An instance of a concrete class, with its fields zero. The caller sees to the class's initialization.
#[inline]
pub fn new_instance(thread: &mut Thread, klass: KlassRef) -> Result<Handle> {
    allocate(thread, klass, 0, klass.header.instance_size as usize)
}

/// Has the object finalized once it is unreachable, if its class has a finalizer. That is due when `Object`'s
/// constructor completes (JLS 12.6.1), and for a clone.
pub fn register_finalizer(thread: &mut Thread, object: Handle) -> Result<()> {
    if thread.get(object).klass().header.has_finalizer && !vm().options.finalization_disabled {
        call(thread, &REGISTER_FINALIZER, &[object.into()])?;
    }
    Ok(())
}

/// What `new` does once its class is resolved: checks the class, initializes it and allocates.
pub fn instantiate(thread: &mut Thread, klass: KlassRef) -> Result<Handle> {
    prepare_instantiation(thread, klass, throwables::INSTANTIATION_ERROR)?;
    new_instance(thread, klass)
}

/// Initializes a class that can have instances, and throws `failure` for one that cannot.
pub fn prepare_instantiation(thread: &mut Thread, klass: KlassRef, failure: &str) -> Result<()> {
    if klass.access.is_abstract() || klass.is_interface() || klass.is_array() {
        return Err(thread.throw(failure, klass));
    }
    if klass == known::class::CLASS.get() {
        return Err(thread.throw(throwables::ILLEGAL_ACCESS, klass));
    }
    crate::initialize(thread, klass)
}

#[inline]
pub fn new_array(thread: &mut Thread, array_klass: KlassRef, length: i32) -> Result<Handle> {
    match u32::try_from(length) {
        Ok(length @ ..=MAX_ARRAY_LENGTH) => {
            allocate(thread, array_klass, length, array_klass.header.element_type.array_size(length))
        }
        Ok(_) => Err(implicit::out_of_memory(thread, Shortage::ArraySize)),
        Err(_) => Err(implicit::negative_array_size(thread, length)),
    }
}

fn clamped(length: usize) -> i32 {
    length.try_into().unwrap_or(i32::MAX)
}

/// A primitive array that holds a copy of `values`, which must not lie in the heap.
pub fn new_array_of<T: Primitive>(thread: &mut Thread, values: &[T]) -> Result<Handle> {
    let array = new_array(thread, vm().classes.primitive_array(T::TYPE), clamped(values.len()))?;
    thread.get(array).write_elements(0, values);
    Ok(array)
}

/// An array of `component` with one element for each item. Each call of `element` has a handle scope of its own.
pub fn new_array_from<T, E: Into<Option<Handle>>>(
    thread: &mut Thread,
    component: KlassRef,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut element: impl FnMut(&mut Thread, T) -> Result<E>,
) -> Result<Handle> {
    let items = items.into_iter();
    let array_klass = crate::array_of(thread, component)?;
    let array = new_array(thread, array_klass, clamped(items.len()))?;
    for (index, item) in items.enumerate() {
        thread.scope(|thread| {
            let value = element(thread, item)?.into();
            thread.get(array).set_element(index, thread.get_nullable(value));
            Ok(())
        })?;
    }
    Ok(array)
}

/// `multianewarray`. There must be at least one length, and no more than the class has dimensions.
pub fn new_multi_array(thread: &mut Thread, array_klass: KlassRef, lengths: &[i32]) -> Result<Handle> {
    if let Some(&negative) = lengths.iter().find(|&&length| length < 0) {
        return Err(implicit::negative_array_size(thread, negative));
    }
    match array_klass.component {
        Some(component) if lengths.len() > 1 => {
            let inner = |thread: &mut Thread, _| new_multi_array(thread, component, &lengths[1..]);
            new_array_from(thread, component, 0..lengths[0], inner)
        }
        _ => new_array(thread, array_klass, lengths[0]),
    }
}

/// A shallow copy, as `Object.clone` makes of anything that is `Cloneable`.
pub fn clone(thread: &mut Thread, original: Handle) -> Result<Handle> {
    let klass = thread.get(original).klass();
    let (length, start) = match klass.is_array() {
        true => (thread.get(original).length() as u32, ELEMENTS_OFFSET as usize),
        false => (0, FIELDS_OFFSET as usize),
    };
    let size = size_of_object(klass, length);
    let copy = allocate(thread, klass, length, size)?;
    let (from, to) = (original.raw(), copy.raw());
    // SAFETY: both objects have this size and layout, and the copy is in the heap.
    unsafe {
        // A copy that began at the first field, which is not aligned for a `long`, could tear the ones after it.
        let aligned = start.next_multiple_of(size_of::<u64>());
        for range in [start..aligned, aligned..size] {
            copy_atomically(to.field(range.start), from.field(range.start), range.len());
        }
        if !klass.is_array() || klass.header.element_type == BasicType::Reference {
            dirty_cards(to.address()..to.address() + size);
        }
    }
    register_finalizer(thread, copy).map(|()| copy)
}
