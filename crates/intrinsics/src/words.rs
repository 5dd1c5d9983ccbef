//! A leaf's arguments and result, to and from machine words.

use std::marker::PhantomData;

use davit_layout::object::{ELEMENTS_OFFSET, MAX_UNPOLLED_ELEMENTS};
use davit_layout::{BasicType, Slot};

use crate::DECLINED;
use davit_runtime::known::KnownField;
use davit_runtime::{Obj, Reference};

pub trait Argument: Sized {
    const SLOTS: usize = 1;

    /// `None` makes the leaf decline.
    ///
    /// # Safety
    /// `word` is a current value of this type.
    unsafe fn from_word(word: Slot) -> Option<Self>;
}

macro_rules! arguments {
    ($($type:ty, $slots:literal, |$word:ident| $value:expr;)*) => {$(
        impl Argument for $type {
            const SLOTS: usize = $slots;

            #[inline(always)]
            unsafe fn from_word($word: Slot) -> Option<Self> {
                $value
            }
        }
    )*};
}

arguments! {
    i32, 1, |word| Some(word as i32);
    i64, 2, |word| Some(word as i64);
    f64, 2, |word| Some(f64::from_bits(word));
    // An index or a count.
    usize, 1, |word| usize::try_from(word as i32).ok();
}

impl Argument for Option<Obj<'_>> {
    #[inline(always)]
    unsafe fn from_word(word: Slot) -> Option<Self> {
        // SAFETY: the word is null or a current reference, and no leaf meets a collection.
        Some(unsafe { Obj::from_slot(word) })
    }
}

impl Argument for Obj<'_> {
    #[inline(always)]
    unsafe fn from_word(word: Slot) -> Option<Self> {
        // SAFETY: the word is null or a current reference, and no leaf meets a collection.
        unsafe { Obj::from_slot(word) }
    }
}

/// Declines more bytes than a leaf gets through in about a millisecond. The method's own code polls as it goes.
#[inline(always)]
pub fn brief(bytes: usize) -> Option<usize> {
    Some(bytes).filter(|&bytes| bytes <= MAX_UNPOLLED_ELEMENTS * size_of::<u64>())
}

/// A primitive array's memory, seen as elements of type `T`.
#[derive(Clone, Copy)]
pub struct Array<'a, T> {
    start: *mut T,
    length: usize,
    object: PhantomData<Obj<'a>>,
}

impl<T> Argument for Array<'_, T> {
    #[inline(always)]
    unsafe fn from_word(word: Slot) -> Option<Self> {
        // SAFETY: the word is null or a current array of `T`, and no leaf meets a collection.
        let array = unsafe { Obj::from_slot(word) }?;
        Some(Self { start: array.raw().field(ELEMENTS_OFFSET as usize), length: array.length(), object: PhantomData })
    }
}

impl<'a, T> Array<'a, T> {
    #[inline(always)]
    pub fn all(&self) -> &'a [T] {
        // SAFETY: these are the array's elements. A Java thread that races with a leaf changes only what it computes.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    #[inline(always)]
    pub fn range(&self, start: usize, count: usize) -> Option<&'a [T]> {
        self.between(start, start + count)
    }

    /// Like the other ranges, it is [`brief`].
    #[inline(always)]
    pub fn between(&self, start: usize, end: usize) -> Option<&'a [T]> {
        self.all().get(start..end).filter(|range| brief(size_of_val(*range)).is_some())
    }

    #[inline(always)]
    pub fn whole(&self) -> Option<&'a [T]> {
        self.between(0, self.length)
    }

    /// A range to write to, unless this array is also the one that is being read.
    ///
    /// # Safety
    /// While the result is in use, slices are taken only of `source`, or of arrays that cannot be this one.
    #[inline(always)]
    pub unsafe fn range_apart_from<S>(self, source: &Array<S>, start: usize, count: usize) -> Option<&'a mut [T]> {
        if std::ptr::addr_eq(self.start, source.start) {
            return None;
        }
        // SAFETY: the only other slices are of `source`, which is another array.
        unsafe { self.all_mut() }.get_mut(start..start + count)
    }

    /// Copies a range of `source`, which may be this array, and returns the copy to work on. Declines if a loop that
    /// goes upwards would read what it has written.
    ///
    /// # Safety
    /// No other slice of this array is in use while the result is.
    pub unsafe fn copy_range(self, to: usize, source: Self, from: usize, count: usize) -> Option<&'a mut [T]> {
        let overtakes = self.start == source.start && from < to && to < from + count;
        brief(count * size_of::<T>())?;
        if overtakes || from + count > source.length || to + count > self.length {
            return None;
        }
        // SAFETY: both ranges lie within their arrays.
        unsafe { self.start.add(to).copy_from(source.start.add(from), count) };
        // SAFETY: the copy took no slice, and the caller has no other.
        unsafe { self.all_mut() }.get_mut(to..to + count)
    }

    /// # Safety
    /// No other slice of this array is in use while the result is.
    #[inline(always)]
    pub unsafe fn all_mut(self) -> &'a mut [T] {
        // SAFETY: these are the array's elements, and no other slice of them is in use.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl<'a> Array<'a, u8> {
    /// The characters of a UTF-16 string's value.
    #[inline(always)]
    pub fn utf16(self) -> Array<'a, u16> {
        Array { start: self.start.cast(), length: self.length / 2, object: PhantomData }
    }

    /// The same memory, eight bytes at a time. An array's elements are aligned for that.
    #[inline(always)]
    pub fn longs(self) -> Array<'a, u64> {
        Array { start: self.start.cast(), length: self.length / 8, object: PhantomData }
    }
}

/// # Safety
/// As for [`Argument::from_word`].
#[inline(always)]
pub unsafe fn take<T: Argument>(word: Slot) -> Option<T> {
    // SAFETY: the word is a current value of type `T`.
    unsafe { T::from_word(word) }
}

/// The primitive array in a field, unless its elements are of another size than `T`.
pub fn field_array<'a, T>(holder: Obj<'a>, field: &KnownField<Reference>) -> Option<Array<'a, T>> {
    let fits = |element: BasicType| element != BasicType::Reference && element.size() as usize == size_of::<T>();
    let array = holder.reference(field).filter(|array| array.element_type().is_some_and(fits))?;
    // SAFETY: its type has just been checked.
    unsafe { take(array.slot()) }
}

/// Where the next argument lies.
pub struct Slots(pub *const Slot);

impl Slots {
    /// # Safety
    /// The next argument is a current value of this type.
    #[inline(always)]
    pub unsafe fn take<T: Argument>(&mut self) -> Option<T> {
        let place = self.0;
        self.0 = place.wrapping_add(T::SLOTS);
        // SAFETY: the slot is that of the next argument, which is a current value of type `T`.
        unsafe { T::from_word(place.read()) }
    }
}

pub trait Outcome {
    fn into_word(self) -> Slot;
}

macro_rules! outcomes {
    ($($type:ty, |$value:pat_param| $word:expr;)*) => {$(
        impl Outcome for $type {
            #[inline(always)]
            fn into_word(self) -> Slot {
                let $value = self;
                $word
            }
        }
    )*};
}

outcomes! {
    (), |()| 0;
    bool, |value| value.into();
    i32, |value| value as u32 as Slot;
    usize, |value| value as Slot;
    i64, |value| value as Slot;
    f64, |value| value.to_bits();
    Obj<'_>, |value| value.slot();
    Option<Obj<'_>>, |value| value.map_or(0, Obj::slot);
}

#[inline(always)]
pub fn result<T: Outcome>(leaf: impl FnOnce() -> Option<T>) -> Slot {
    leaf().map_or(DECLINED, T::into_word)
}

/// Declines until the object has drawn its hash.
pub fn identity_hash(object: Obj<'_>) -> Option<i32> {
    object.existing_hash()
}

/// Declines until the class has its mirror.
pub fn class_of(object: Obj<'_>) -> Option<Obj<'_>> {
    // SAFETY: the address comes from a root, and is good for as long as `object` is.
    object.klass().mirror.get().map(|mirror| unsafe { Obj::from_raw(mirror) })
}

pub fn referent(reference: Obj<'_>) -> Option<Option<Obj<'_>>> {
    Some(davit_runtime::references::referent(reference))
}
