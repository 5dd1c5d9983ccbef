//! Arrays and instances whose classes are known only at run time.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::fence;

use davit_layout::BasicType;
use davit_layout::klass::Shape;
use davit_runtime::known::KnownClass;
use davit_runtime::tool_interface::SHOWS_NATIVE_ALLOCATIONS;
use davit_runtime::{Mutator, Obj, allocation, mirror, vm};

pub fn array_length(array: Obj<'_>) -> Option<usize> {
    array.element_type().map(|_| array.length())
}

fn has_reference_at(array: Obj<'_>, index: usize) -> bool {
    array.element_type() == Some(BasicType::Reference) && index < array.length()
}

/// Declines for a primitive, which needs a box.
pub fn array_element(array: Obj<'_>, index: usize) -> Option<Option<Obj<'_>>> {
    has_reference_at(array, index).then(|| array.element(index))
}

pub fn set_array_element(array: Obj<'_>, index: usize, value: Option<Obj<'_>>) -> Option<()> {
    let component = array.klass().component.filter(|_| has_reference_at(array, index))?;
    value.is_none_or(|value| value.is_instance_of(component)).then(|| array.set_element(index, value))
}

/// Makes an object in the thread's buffer. Declines if that is used up, or if an agent is to hear of the object.
///
/// # Safety
/// The caller is a leaf.
#[inline]
unsafe fn from_buffer<'t>(make: impl FnOnce(&'t Mutator) -> Option<Obj<'t>>) -> Option<Obj<'t>> {
    // SAFETY: a leaf's thread is running, and does not collect.
    let object = make(unsafe { Mutator::current() }.filter(|_| !SHOWS_NATIVE_ALLOCATIONS.load(Relaxed))?);
    // A thread that is handed the object without synchronization must find its header.
    fence(Release);
    object
}

/// # Safety
/// The caller is a leaf.
pub unsafe fn new_array(component: Obj<'_>, length: i32) -> Option<Obj<'_>> {
    let class = match mirror::klass(component) {
        Some(class) => class.array_type()?,
        None => vm().classes.primitive_array(mirror::basic_type(component)?),
    };
    // SAFETY: the class is that of an array.
    unsafe { from_buffer(|thread| allocation::try_array(thread, class, length)) }
}

/// # Safety
/// The caller is a leaf.
pub unsafe fn allocate_instance<'t>(_unsafe: Obj<'t>, class: Obj<'t>) -> Option<Obj<'t>> {
    let class = mirror::klass(class).filter(|class| class.is_initialized() && class.header.shape == Shape::Instance)?;
    if class.access.is_abstract() || class.is_interface() {
        return None;
    }
    // SAFETY: the class is concrete, and its shape is not a mirror's.
    unsafe { from_buffer(|thread| allocation::try_instance(thread, class)) }
}

/// # Safety
/// The caller is a leaf.
pub unsafe fn clone(original: Obj<'_>) -> Option<Obj<'_>> {
    static CLONEABLE: KnownClass = KnownClass::new("java/lang/Cloneable");
    let original = Some(original).filter(|&original| original.klass().is_array() || CLONEABLE.is_instance(original))?;
    // SAFETY: the caller is a leaf.
    unsafe { from_buffer(|thread| allocation::try_copy(thread, original)) }
}

/// # Safety
/// The caller is a leaf.
pub unsafe fn copy_of(original: Obj<'_>, length: i32) -> Option<Obj<'_>> {
    // SAFETY: the caller is a leaf.
    unsafe { copy_of_range(original, 0, length) }
}

/// # Safety
/// The caller is a leaf.
#[inline]
pub unsafe fn copy_of_range(original: Obj<'_>, start: i32, end: i32) -> Option<Obj<'_>> {
    let (length, start) = (end.checked_sub(start)?, usize::try_from(start).ok()?);
    // SAFETY: the caller is a leaf.
    unsafe { from_buffer(|thread| allocation::try_copy_of_range(thread, original, start, length)) }
}
