//! Copying, filling, comparing and hashing arrays.

use davit_layout::BasicType;
use davit_layout::object::ELEMENTS_OFFSET;

use super::words::{Array, take};
use crate::{Obj, dirty_cards};

/// Declines if any element needs a type check.
#[inline]
pub fn array_copy(source: Obj<'_>, from: usize, target: Obj<'_>, to: usize, length: usize) -> Option<()> {
    let element_type = source.element_type()?;
    let is_assignable = source.narrow_klass() == target.narrow_klass() || source.is_instance_of(target.klass());
    if !is_assignable
        || target.element_type().is_none()
        || from + length > source.length()
        || to + length > target.length()
    {
        return None;
    }
    let shift = element_type.size_shift();
    let address = |array: Obj, index: usize| array.raw().field::<u8>(ELEMENTS_OFFSET as usize + (index << shift));
    // SAFETY: both ranges are within their arrays, and the target's type admits every element.
    unsafe {
        address(target, to).copy_from(address(source, from), length << shift);
        if element_type == BasicType::Reference && length > 0 {
            dirty_cards(address(target, to) as usize..address(target, to + length) as usize);
        }
    }
    Some(())
}

macro_rules! fills {
    ($($name:ident $element:ty, $value:ty;)*) => {$(
        pub fn $name(array: Array<$element>, value: $value) -> Option<()> {
            array.all_mut().fill(value as $element);
            Some(())
        }
    )*};
}

fills! {
    fill_bytes u8, i32;
    fill_chars u16, i32;
    fill_ints i32, i32;
    fill_longs i64, i64;
}

pub fn fill_booleans(array: Array<u8>, value: i32) -> Option<()> {
    fill_bytes(array, value & 1)
}

/// How many bytes two slices have in common at their start.
#[inline]
pub fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let mut same = 0;
    for (&left, &right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        let difference = u64::from_le_bytes(left) ^ u64::from_le_bytes(right);
        if difference != 0 {
            return same + difference.trailing_zeros() as usize / 8;
        }
        same += size_of::<u64>();
    }
    same + left[same..].iter().zip(&right[same..]).take_while(|(left, right)| left == right).count()
}

/// The index of the first of `length` elements that differs between two places, or -1.
///
/// # Safety
/// Each place, an offset in an object or else an address, has that many elements of `1 << shift` bytes.
pub unsafe fn mismatch(
    left: Option<Obj<'_>>,
    left_offset: i64,
    right: Option<Obj<'_>>,
    right_offset: i64,
    length: usize,
    shift: usize,
) -> Option<i32> {
    let size = Some(length << shift).filter(|&size| size != 0)?;
    let [left, right] = [(left, left_offset), (right, right_offset)].map(|(base, offset)| {
        // SAFETY: by the caller's promise.
        unsafe { std::slice::from_raw_parts(base.map_or(0, Obj::slot).wrapping_add(offset as u64) as *const u8, size) }
    });
    let same = common_prefix(left, right);
    Some(if same == size { -1 } else { (same >> shift) as i32 })
}

/// The polynomial hash of strings and arrays, continued from `hash`.
#[inline]
pub fn hash<T: Copy + Into<i32>>(mut hash: i32, elements: &[T]) -> i32 {
    const POWERS: [i32; 8] = {
        let (mut powers, mut index) = ([1_i32; 8], 7);
        while index > 0 {
            powers[index - 1] = powers[index].wrapping_mul(31);
            index -= 1;
        }
        powers
    };
    // A chunk's products do not wait for one another.
    let (chunks, rest) = elements.as_chunks::<8>();
    for chunk in chunks {
        let terms = chunk.iter().zip(POWERS).map(|(&element, power)| power.wrapping_mul(element.into()));
        hash = hash.wrapping_mul(POWERS[0].wrapping_mul(31)).wrapping_add(terms.fold(0, i32::wrapping_add));
    }
    rest.iter().fold(hash, |hash, &element| hash.wrapping_mul(31).wrapping_add(element.into()))
}

/// `view` is an operand of `newarray`, where "boolean" stands for unsigned bytes.
pub fn hash_range(array: Obj<'_>, start: usize, count: usize, initial: i32, view: i32) -> Option<i32> {
    fn over<T: Copy + Into<i32>>(array: Option<Array<T>>, start: usize, count: usize, initial: i32) -> Option<i32> {
        Some(hash(initial, array?.range(start, count)?))
    }
    let word = array.slot();
    // SAFETY: each arm has checked the size of the array's elements.
    unsafe {
        match (array.element_type()?, view) {
            (BasicType::Byte, 4) => over::<u8>(take(word), start, count, initial),
            (BasicType::Byte, 5) => over(take(word).map(Array::utf16), start, count, initial),
            (BasicType::Byte, 8) => over::<i8>(take(word), start, count, initial),
            (BasicType::Char, 5) => over::<u16>(take(word), start, count, initial),
            (BasicType::Short, 9) => over::<i16>(take(word), start, count, initial),
            (BasicType::Int, 10) => over::<i32>(take(word), start, count, initial),
            _ => None,
        }
    }
}
