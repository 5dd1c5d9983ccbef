//! Objects and references.
//!
//! ```text
//! instance: | Mark Word (8) | klass (4) | fields, packed by size ... | padding |
//! array:    | Mark Word (8) | klass (4) | length (4) | elements ...  | padding |
//! ```

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::compression::{ReferenceEncoding, padded};

pub const MARK_OFFSET: u32 = 0;
pub const KLASS_OFFSET: u32 = 8;
pub const FIELDS_OFFSET: u32 = 12;
pub const LENGTH_OFFSET: u32 = 12;
pub const ELEMENTS_OFFSET: u32 = 16;

/// The longest array that can be made, as on HotSpot.
pub const MAX_ARRAY_LENGTH: u32 = i32::MAX as u32 - 2;

/// No thread copies, fills or searches more elements than this between two chances to stop for a safepoint.
pub const MAX_UNPOLLED_ELEMENTS: usize = 1 << 20;

/// The value of the first of the preallocated `Integer` or `Long` objects.
pub const LEAST_CACHED_BOX: i64 = -128;

/// The type of a field or an array element, as far as storage goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum BasicType {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl BasicType {
    /// The base-two logarithm of [`Self::size`].
    #[inline]
    pub const fn size_shift(self) -> u32 {
        match self {
            Self::Boolean | Self::Byte => 0,
            Self::Char | Self::Short => 1,
            Self::Int | Self::Float | Self::Reference => 2,
            Self::Long | Self::Double => 3,
        }
    }

    /// The slots that a value takes among locals and operands.
    #[inline(always)]
    pub const fn slots(self) -> usize {
        if matches!(self, Self::Long | Self::Double) { 2 } else { 1 }
    }

    /// The bytes that a value takes in the heap.
    #[inline]
    pub const fn size(self) -> u32 {
        1 << self.size_shift()
    }

    /// The type that a field descriptor starting with this character names.
    pub const fn from_descriptor(first: u8) -> Option<Self> {
        Some(match first {
            b'Z' => Self::Boolean,
            b'B' => Self::Byte,
            b'C' => Self::Char,
            b'S' => Self::Short,
            b'I' => Self::Int,
            b'J' => Self::Long,
            b'F' => Self::Float,
            b'D' => Self::Double,
            b'L' | b'[' => Self::Reference,
            _ => return None,
        })
    }

    /// The bytes that an array of this type takes, with its header and padding. The padding stays zero, and compiled code
    /// counts on that to compare whole words.
    #[inline]
    pub fn array_size(self, length: u32) -> usize {
        padded(ELEMENTS_OFFSET as usize + ((length as usize) << self.size_shift()))
    }
}

/// The address of an object, good only until the next collection. `Option<ObjRef>` is one word, with null as zero.
///
/// Safe code can compare one, but can neither make one up, read through it, nor store it where the collector looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct ObjRef(NonZeroUsize);

impl ObjRef {
    /// # Safety
    /// `address` is zero, or a place in the heap at which an object starts or is about to.
    #[inline]
    pub const unsafe fn from_address(address: usize) -> Option<Self> {
        match NonZeroUsize::new(address) {
            Some(address) => Some(Self(address)),
            None => None,
        }
    }

    #[inline]
    pub const fn address(self) -> usize {
        self.0.get()
    }

    /// A pointer to the `T` at `offset` bytes into the object.
    #[inline]
    pub const fn field<T>(self, offset: usize) -> *mut T {
        (self.address() + offset) as *mut T
    }
}

/// A reference as it is stored in the heap. Null is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct NarrowRef(pub u32);

impl NarrowRef {
    #[inline]
    pub fn encode(object: Option<ObjRef>) -> Self {
        Self(ReferenceEncoding::get().compress(object.map_or(0, ObjRef::address)))
    }

    #[inline]
    pub fn address(self) -> usize {
        ReferenceEncoding::get().decompress(self.0)
    }

    /// # Safety
    /// This is null, or an encoded [`ObjRef`].
    #[inline]
    pub unsafe fn decode(self) -> Option<ObjRef> {
        // SAFETY: decoding gives back the address that was encoded.
        unsafe { ObjRef::from_address(self.address()) }
    }
}

/// A word outside the heap that holds a reference, and that the collector keeps up to date.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct RootCell(AtomicUsize);

impl RootCell {
    pub const fn empty() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline]
    pub fn get(&self) -> Option<ObjRef> {
        NonZeroUsize::new(self.0.load(Ordering::Acquire)).map(ObjRef)
    }

    /// Empties the cell, and returns what it held.
    pub fn take(&self) -> Option<ObjRef> {
        NonZeroUsize::new(self.0.swap(0, Ordering::AcqRel)).map(ObjRef)
    }

    /// Stores `object` if the cell is empty, and says whether it was.
    pub fn set_if_empty(&self, object: ObjRef) -> bool {
        self.0.compare_exchange(0, object.address(), Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    #[inline]
    pub fn set(&self, object: Option<ObjRef>) {
        self.0.store(object.map_or(0, ObjRef::address), Ordering::Release);
    }
}
