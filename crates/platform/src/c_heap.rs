//! The C library's allocator, for blocks that are resized or freed by their address alone.

/// A block of `size` uninitialized bytes, or null if there is no memory for it.
#[inline]
pub fn allocate(size: usize) -> *mut u8 {
    // SAFETY: `malloc` has no preconditions.
    unsafe { libc::malloc(size).cast() }
}

/// Resizes `block`, or allocates if it is null. If there is no memory, it returns null and leaves the block as it is.
///
/// # Safety
/// `block` is null or a live block of this allocator, and is not used again once another has been returned.
#[inline]
pub unsafe fn reallocate(block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the caller owns the block.
    unsafe { libc::realloc(block.cast(), size).cast() }
}

/// # Safety
/// `block` is null or a live block of this allocator, and is not used again.
#[inline]
pub unsafe fn free(block: *mut u8) {
    // SAFETY: the caller owns the block.
    unsafe { libc::free(block.cast()) }
}
