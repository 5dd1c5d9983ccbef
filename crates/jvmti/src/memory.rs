//! The memory that agents are given, and free with `Deallocate`.

use std::ffi::c_char;
use std::ptr;

use davit_platform::c_heap;

use crate::error::{Error, Result};

/// Room for `count` values, which is null if there are none.
pub fn allocate<T>(count: usize) -> Result<*mut T> {
    match count.checked_mul(size_of::<T>()).ok_or(Error::OutOfMemory)? {
        0 => Ok(ptr::null_mut()),
        size => Some(c_heap::allocate(size).cast::<T>()).filter(|block| !block.is_null()).ok_or(Error::OutOfMemory),
    }
}

pub fn copy_of<T: Copy>(values: &[T]) -> Result<*mut T> {
    let block = allocate::<T>(values.len())?;
    // SAFETY: the block is new, and has room for the values. A copy of none may go to null.
    unsafe { block.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
    Ok(block)
}

pub fn c_string(text: impl AsRef<[u8]>) -> Result<*mut c_char> {
    copy_of(&[text.as_ref(), &[0]].concat()).map(<*mut u8>::cast)
}

/// Null for no text.
pub fn optional_c_string(text: Option<impl AsRef<[u8]>>) -> Result<*mut c_char> {
    text.map_or(Ok(ptr::null_mut()), c_string)
}
