//! Copying, filling, comparing and hashing arrays.

use davit_layout::BasicType;
use davit_layout::object::MAX_UNPOLLED_ELEMENTS;
use davit_platform::vectors::widest;
use davit_runtime::{Obj, mapped_memory};

use crate::words::{Array, brief, take};

/// If an element does not fit, this declines after copying those before it, which doing it again will not change.
#[inline]
pub fn array_copy(source: Obj<'_>, from: usize, target: Obj<'_>, to: usize, length: usize) -> Option<()> {
    if length > MAX_UNPOLLED_ELEMENTS {
        return None;
    }
    // SAFETY: a leaf is called from Java code, and this one takes no slice of either array.
    unsafe { source.copy_elements(from, target, to, length) }.then_some(())
}

/// The length from which a loop repays the choice of wider instructions.
const LONG: usize = 32;

macro_rules! fills {
    ($($name:ident $ranged:ident $element:ty, |$value:ident: $type:ty| $stored:expr;)*) => {$(
        pub fn $ranged(array: Array<$element>, start: usize, end: usize, $value: $type) -> Option<()> {
            // SAFETY: this is the only slice that the leaf takes.
            let (elements, stored) = (unsafe { array.all_mut() }.get_mut(start..end)?, $stored);
            brief(size_of_val(elements))?;
            widest(|| {
                for element in elements {
                    *element = stored;
                }
            });
            Some(())
        }

        pub fn $name(array: Array<$element>, value: $type) -> Option<()> {
            $ranged(array, 0, array.all().len(), value)
        }
    )*};
}

fills! {
    fill_booleans fill_boolean_range u8, |value: i32| value as u8 & 1;
    fill_bytes fill_byte_range u8, |value: i32| value as u8;
    fill_shorts fill_short_range u16, |value: i32| value as u16;
    fill_ints fill_int_range i32, |value: i32| value;
    fill_longs fill_long_range i64, |value: i64| value;
}

/// How many bytes two slices have in common at their start.
#[inline]
pub fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    const CHUNK: usize = 128;
    let mut same = 0;
    if left.len() >= CHUNK {
        let differences = |(left, right): (&[u8; CHUNK], &[u8; CHUNK])| {
            (0..CHUNK).fold(0, |bits, index| bits | left[index] ^ right[index])
        };
        let pairs = left.as_chunks().0.iter().zip(right.as_chunks().0);
        same = CHUNK * widest(|| pairs.map(differences).take_while(|&bits| bits == 0).count());
    }
    for (&left, &right) in left[same..].as_chunks().0.iter().zip(right[same..].as_chunks().0) {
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
    let size = brief(length << shift).filter(|&size| size != 0)?;
    let is_in_heap = left.is_some() && right.is_some();
    let [left, right] = [(left, left_offset), (right, right_offset)].map(|(base, offset)| {
        // SAFETY: each range lies in its array, or with no base in native memory.
        unsafe { std::slice::from_raw_parts(base.map_or(0, Obj::slot).wrapping_add(offset as u64) as *const u8, size) }
    });
    let compare = || common_prefix(left, right);
    // SAFETY: a comparison owns nothing.
    let same = if is_in_heap { compare() } else { unsafe { mapped_memory::access(compare) } };
    Some(if same == size { -1 } else { (same >> shift) as i32 })
}

/// The polynomial hash of strings and arrays, continued from `start`.
#[inline]
pub fn hash<T: Copy + Into<i32>>(start: i32, elements: &[T]) -> i32 {
    let (mut hash, mut rest) = (start, elements);
    if elements.len() >= LONG {
        (hash, rest) = widest(|| hash_chunks::<T, LONG>(hash, rest));
    }
    (hash, rest) = hash_chunks::<T, 4>(hash, rest);
    hash_chunks::<T, 1>(hash, rest).0
}

/// Hashes whole chunks, whose products do not wait for one another, and returns what is left.
#[inline(always)]
fn hash_chunks<T: Copy + Into<i32>, const N: usize>(mut hash: i32, elements: &[T]) -> (i32, &[T]) {
    let powers = const {
        let (mut powers, mut index) = ([0; N], 0);
        while index < N {
            powers[index] = 31_i32.wrapping_pow((N - 1 - index) as u32);
            index += 1;
        }
        powers
    };
    let (chunks, rest) = elements.as_chunks::<N>();
    for chunk in chunks {
        let sum = (0..N).fold(0_i32, |sum, index| sum.wrapping_add(powers[index].wrapping_mul(chunk[index].into())));
        hash = hash.wrapping_mul(powers[0].wrapping_mul(31)).wrapping_add(sum);
    }
    (hash, rest)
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
