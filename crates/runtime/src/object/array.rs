//! The elements of arrays.

use std::sync::atomic::Ordering::Release;
use std::sync::atomic::fence;

use davit_gc::access;
use davit_layout::klass::Shape;
use davit_layout::object::{ELEMENTS_OFFSET, LENGTH_OFFSET};
use davit_layout::{BasicType, NarrowRef};
use davit_platform::copy::copy_atomically;

use super::{Obj, Primitive};

impl<'t> Obj<'t> {
    /// The type of the elements, if this is an array.
    #[inline]
    pub fn element_type(self) -> Option<BasicType> {
        let klass = self.klass();
        matches!(klass.header.shape, Shape::ReferenceArray | Shape::PrimitiveArray).then_some(klass.header.element_type)
    }

    /// The length of an array.
    #[inline]
    pub fn length(self) -> usize {
        debug_assert!(self.element_type().is_some());
        // SAFETY: every object is at least 16 bytes long, and an array has its length here.
        unsafe { *self.raw().field::<u32>(LENGTH_OFFSET as usize) as usize }
    }

    /// The elements of a primitive array.
    #[inline]
    pub fn elements_pointer<T: Primitive>(self) -> *mut [T] {
        assert_eq!(self.element_type(), Some(T::TYPE));
        std::ptr::slice_from_raw_parts_mut(self.raw().field(ELEMENTS_OFFSET as usize), self.length())
    }

    /// The elements of a primitive array that no Java thread is writing.
    #[inline]
    pub fn elements<T: Primitive>(self) -> &'t [T] {
        // SAFETY: the pointer covers the elements, which stay put during `'t`. Whatever writes them from Rust
        // is unsafe, or takes the mutator that `self` is borrowed from.
        unsafe { &*self.elements_pointer() }
    }

    /// Copies `values` into a primitive array, from index `start` on.
    ///
    /// # Safety
    /// No slice of the array's [elements](Self::elements) is in use.
    #[inline]
    pub unsafe fn write_elements<T: Primitive>(self, start: usize, values: &[T]) {
        let elements = self.elements_pointer::<T>();
        assert!(start <= elements.len() && values.len() <= elements.len() - start);
        // SAFETY: the range was just checked, and `copy_from` allows overlap.
        unsafe { elements.cast::<T>().add(start).copy_from(values.as_ptr(), values.len()) };
    }

    #[inline]
    fn element_offset(self, index: usize) -> usize {
        assert!(self.klass().header.shape == Shape::ReferenceArray && index < self.length());
        ELEMENTS_OFFSET as usize + index * size_of::<NarrowRef>()
    }

    /// An element of an array of references.
    #[inline]
    pub fn element(self, index: usize) -> Option<Obj<'t>> {
        // SAFETY: `element_offset` checks the array's shape and bounds.
        unsafe { self.read_reference(self.element_offset(index)) }
    }

    /// Stores into an array of references, whose type must admit `value`.
    #[inline]
    pub fn set_element(self, index: usize, value: Option<Obj<'_>>) {
        let offset = self.element_offset(index);
        assert!(value.is_none_or(|value| self.admits(value)), "the value does not have the array's component type");
        // SAFETY: the array's shape and bounds and the value's type have been checked.
        unsafe { self.write_reference(offset, value) }
    }

    #[inline]
    fn admits(self, element: Obj<'_>) -> bool {
        self.klass().component.is_some_and(|component| element.is_instance_of(component))
    }

    /// Copies elements as `System.arraycopy` does, and returns false where that would throw. If it is an element that
    /// does not fit, those before it have been copied.
    ///
    /// # Safety
    /// No slice of the target's [elements](Self::elements) is in use.
    #[inline]
    pub unsafe fn copy_elements(self, from: usize, target: Obj<'_>, to: usize, length: usize) -> bool {
        let Some(element_type) = self.element_type() else { return false };
        let fits = |array: Obj, start: usize| start.saturating_add(length) <= array.length();
        if target.element_type() != Some(element_type) || !fits(self, from) || !fits(target, to) {
            return false;
        }
        if self.narrow_klass() != target.narrow_klass() && !self.is_instance_of(target.klass()) {
            return self.copy_checking_each(from, target, to, length);
        }
        // The elements may be new objects, which other threads must not find unfinished.
        fence(Release);
        let shift = element_type.size_shift();
        let address = |array: Obj, index: usize| array.raw().field::<u8>(ELEMENTS_OFFSET as usize + (index << shift));
        let (target, source, bytes) = (address(target, to), address(self, from), length << shift);
        // SAFETY: both ranges are within their arrays, and the target's type admits every element.
        unsafe {
            if element_type == BasicType::Reference {
                access::copy(self.heap(), target, source, bytes);
            } else {
                copy_atomically(target, source, bytes);
            }
        }
        true
    }

    #[inline(never)]
    fn copy_checking_each(self, from: usize, target: Obj<'_>, to: usize, length: usize) -> bool {
        for index in 0..length {
            let element = self.element(from + index);
            if element.is_some_and(|element| !target.admits(element)) {
                return false;
            }
            // SAFETY: the target's shape and bounds and the element's type have been checked.
            unsafe { target.write_reference(target.element_offset(to + index), element) };
        }
        true
    }
}
