//! `Unsafe`'s blocks of memory. A place is an offset in an object, or else an address.

use davit_platform::copy::copy_atomically;
use davit_platform::{c_heap, mapping_faults};
use davit_runtime::Obj;

use crate::words::brief;

type Base<'t> = Option<Obj<'t>>;

fn place(base: Base<'_>, offset: i64) -> *mut u8 {
    base.map_or(0, Obj::slot).wrapping_add(offset as u64) as *mut u8
}

/// Runs an access. If that meets a mapped file that has been cut short it declines, and the method throws.
///
/// # Safety
/// The access can be abandoned at any instruction.
#[inline]
unsafe fn unless_it_faults(is_in_heap: bool, access: impl FnOnce()) -> Option<()> {
    if is_in_heap {
        access();
        return Some(());
    }
    // SAFETY: the caller vouches for the access.
    unsafe { mapping_faults::catch(access) }
}

/// # Safety
/// Both places have `size` bytes of primitives.
pub unsafe fn copy(_unsafe: Obj<'_>, source: Base<'_>, from: i64, target: Base<'_>, to: i64, size: i64) -> Option<()> {
    let (is_in_heap, size) = (source.is_some() && target.is_some(), brief(size as usize)?);
    let (target, source) = (place(target, to), place(source, from));
    // SAFETY: the caller vouches for the places, and a copy owns nothing.
    unsafe { unless_it_faults(is_in_heap, move || copy_atomically(target, source, size)) }
}

/// # Safety
/// The place has `size` bytes of primitives.
pub unsafe fn fill(_unsafe: Obj<'_>, base: Base<'_>, offset: i64, size: i64, value: i32) -> Option<()> {
    let (start, size) = (place(base, offset), brief(size as usize)?);
    // SAFETY: the caller vouches for the place, and a fill owns nothing.
    unsafe { unless_it_faults(base.is_some(), move || start.write_bytes(value as u8, size)) }
}

pub fn allocate(_unsafe: Base<'_>, size: i64) -> Option<i64> {
    Some(c_heap::allocate(size as usize) as i64)
}

/// # Safety
/// The address is that of a block of the C heap, which is not used again.
pub unsafe fn free(_unsafe: Base<'_>, address: i64) -> Option<()> {
    // SAFETY: the caller vouches for the block.
    unsafe { c_heap::free(address as *mut u8) };
    Some(())
}
