//! Pointers to metadata, which never moves and is freed only when its classes are unloaded.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::ptr::NonNull;

use davit_layout::compression::{compress_metadata, decompress_metadata};

/// A pointer that compares by address.
///
/// It is valid, as is all that is borrowed from it, while the class or loader that owns the target is reachable: from
/// an instance, a mirror, a frame, or another class that has resolved it.
#[repr(transparent)]
pub struct Pointer<T>(NonNull<T>);

/// A root that belongs to metadata, and lasts as long as that does.
pub type RootRef = Pointer<davit_gc::Root>;

// SAFETY: a pointer gives only shared access.
unsafe impl<T: Sync> Send for Pointer<T> {}
// SAFETY: a pointer gives only shared access, to a `T` that is `Sync`.
unsafe impl<T: Sync> Sync for Pointer<T> {}

impl<T> Pointer<T> {
    /// `target` is metadata in its final place.
    #[inline]
    pub(crate) fn to(target: &T) -> Self {
        Self(NonNull::from(target))
    }

    /// The pointer with this address, unless that is zero.
    ///
    /// # Safety
    /// `address` is zero, or the [`Self::address`] of a pointer that is still valid.
    #[inline]
    pub unsafe fn from_address(address: usize) -> Option<Self> {
        NonNull::new(address as *mut T).map(Self)
    }

    /// # Safety
    /// `compressed` is the [`Self::compressed`] form of a Klass or Method pointer that is still valid.
    #[inline]
    pub unsafe fn from_compressed(compressed: u32) -> Self {
        // SAFETY: a valid pointer is not null.
        Self(unsafe { NonNull::new_unchecked(decompress_metadata(compressed) as *mut T) })
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// The 32-bit form of a Klass or Method pointer.
    #[inline]
    pub fn compressed(self) -> u32 {
        debug_assert_eq!(decompress_metadata(compress_metadata(self.address())), self.address());
        compress_metadata(self.address())
    }

    /// The target, borrowed for longer than this copy of the pointer lives. The borrow must not leave this crate.
    #[inline]
    pub(crate) fn unbounded(self) -> &'static T {
        // SAFETY: the pointer is valid, as the type's comment says.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Deref for Pointer<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the pointer is valid, as the type's comment says.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Clone for Pointer<T> {
    #[inline]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pointer<T> {}

impl<T> PartialEq for Pointer<T> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Pointer<T> {}

impl<T> Hash for Pointer<T> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher)
    }
}

impl<T: fmt::Display> fmt::Display for Pointer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        T::fmt(self, formatter)
    }
}

impl<T: fmt::Display> fmt::Debug for Pointer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        T::fmt(self, formatter)
    }
}

/// Bytes that metadata borrows from, kept beside it so that both go together.
#[derive(Default)]
pub(crate) struct Storage(Vec<Vec<u8>>);

impl Storage {
    /// Takes `bytes`, and lends them for as long as the metadata that owns this storage is valid.
    pub fn keep(&mut self, bytes: Vec<u8>) -> &'static [u8] {
        // SAFETY: moving a vector does not move its contents, and nothing changes them until the owner is freed.
        let lent = unsafe { std::slice::from_raw_parts(bytes.as_ptr(), bytes.len()) };
        self.0.push(bytes);
        lent
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }
}
