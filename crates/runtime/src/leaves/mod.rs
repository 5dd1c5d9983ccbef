//! Routines that stand in for methods of the JDK, in every tier.
//!
//! A leaf neither allocates, throws nor polls. Where its method would throw, it changes nothing and *declines*, and the
//! caller calls the method itself.

mod arrays;
mod math;
mod text;
mod words;

use davit_layout::Slot;
use davit_loader::MethodRef;

use self::words::{Slots, result, take};
use crate::vm;

pub use arrays::array_copy;

/// What a leaf that [may decline](Leaf::may_decline) returns when it does.
pub const DECLINED: Slot = i64::MIN as Slot;

pub struct Leaf {
    name: &'static str,
    descriptor: &'static str,
    /// The address of a C function that takes one word for each argument, and returns a word.
    pub address: fn() -> usize,
    /// The same routine, for arguments that lie in an interpreter's slots. They must be current values of the method's
    /// argument types.
    pub from_slots: unsafe fn(*const Slot) -> Slot,
    pub writes_arrays: bool,
    pub may_decline: bool,
}

/// A leaf is `total`, `reads` or `writes`. Its function takes [arguments](words::Argument), and gives `None` to decline.
macro_rules! leaves {
    ($($class:literal { $($kind:ident $name:literal $descriptor:literal => $($path:ident)::+($($word:ident)*);)* })*) => {
        const CLASSES: &[(&str, usize)] = &[$(($class, [$($name),*].len())),*];

        static LEAVES: &[Leaf] = &[$($({
            unsafe extern "C" fn from_words($($word: Slot),*) -> Slot {
                // SAFETY: compiled code passes the method's arguments, whose types the function's match.
                result(|| unsafe { $($path)::+($(take($word)?),*) })
            }
            unsafe fn from_slots(slots: *const Slot) -> Slot {
                let mut slots = Slots(slots);
                // SAFETY: by the caller's promise, and the function's types match the method's.
                result(|| unsafe { $($path)::+($({ let $word = slots.take()?; $word }),*) })
            }
            Leaf {
                name: $name,
                descriptor: $descriptor,
                address: || from_words as *const () as usize,
                from_slots,
                writes_arrays: matches!(stringify!($kind).as_bytes(), b"writes"),
                may_decline: !matches!(stringify!($kind).as_bytes(), b"total"),
            }
        },)*)*];
    };
}

leaves! {
    "java/lang/System" {
        writes "arraycopy" "(Ljava/lang/Object;ILjava/lang/Object;II)V" => arrays::array_copy(a b c d e);
        reads "identityHashCode" "(Ljava/lang/Object;)I" => words::identity_hash(a);
    }
    "java/lang/Object" {
        reads "hashCode" "()I" => words::identity_hash(a);
        reads "getClass" "()Ljava/lang/Class;" => words::class_of(a);
    }
    "java/lang/StringLatin1" {
        reads "hashCode" "([B)I" => text::hash_latin1(a);
        reads "equals" "([B[B)Z" => text::equals(a b);
        reads "compareTo" "([B[B)I" => text::compare_latin1(a b);
        reads "indexOfChar" "([BIII)I" => text::index_of_byte(a b c d);
        reads "indexOf" "([BI[BII)I" => text::index_of_bytes(a b c d e);
        writes "inflate" "([BI[CII)V" => text::inflate_to_chars(a b c d e);
        writes "inflate" "([BI[BII)V" => text::inflate_to_utf16(a b c d e);
    }
    "java/lang/StringUTF16" {
        reads "hashCode" "([B)I" => text::hash_utf16(a);
        reads "equals" "([B[B)Z" => text::equals(a b);
        writes "compress" "([CI[BII)I" => text::compress_chars(a b c d e);
        writes "compress" "([BI[BII)I" => text::compress_utf16(a b c d e);
        writes "getChars" "([BII[CI)V" => text::utf16_to_chars(a b c d e);
    }
    "java/lang/StringCoding" {
        reads "hasNegatives" "([BII)Z" => text::has_negatives(a b c);
        reads "countPositives" "([BII)I" => text::count_positives(a b c);
        writes "implEncodeAsciiArray" "([CI[BII)I" => text::encode_ascii(a b c d e);
    }
    "jdk/internal/util/ArraysSupport" {
        reads "vectorizedMismatch" "(Ljava/lang/Object;JLjava/lang/Object;JII)I" => arrays::mismatch(a b c d e f);
        reads "vectorizedHashCode" "(Ljava/lang/Object;IIII)I" => arrays::hash_range(a b c d e);
    }
    "java/util/Arrays" {
        writes "fill" "([ZZ)V" => arrays::fill_booleans(a b);
        writes "fill" "([BB)V" => arrays::fill_bytes(a b);
        writes "fill" "([CC)V" => arrays::fill_chars(a b);
        writes "fill" "([II)V" => arrays::fill_ints(a b);
        writes "fill" "([JJ)V" => arrays::fill_longs(a b);
    }
    "java/lang/Math" {
        total "sqrt" "(D)D" => math::sqrt(a);
        total "sin" "(D)D" => math::sin(a);
        total "cos" "(D)D" => math::cos(a);
        total "tan" "(D)D" => math::tan(a);
        total "exp" "(D)D" => math::exp(a);
        total "log" "(D)D" => math::ln(a);
        total "log10" "(D)D" => math::log10(a);
        total "pow" "(DD)D" => math::pow(a b);
    }
    "java/lang/Float" {
        total "floatToRawIntBits" "(F)I" => math::same_narrow_bits(a);
        total "intBitsToFloat" "(I)F" => math::same_narrow_bits(a);
    }
    "java/lang/Double" {
        total "doubleToRawLongBits" "(D)J" => math::same_bits(a);
        total "longBitsToDouble" "(J)D" => math::same_bits(a);
    }
}

/// The number of the leaf that stands in for `method`.
pub fn find(method: MethodRef) -> Option<u16> {
    let mut start = 0;
    for &(class, count) in CLASSES {
        if method.holder.name == class && method.holder.loader == vm().classes.boot_loader() {
            let is_match = |leaf: &Leaf| method.name == leaf.name && method.descriptor == leaf.descriptor;
            return LEAVES[start..][..count].iter().position(is_match).map(|index| (start + index) as u16);
        }
        start += count;
    }
    None
}

#[inline]
pub fn get(number: u16) -> &'static Leaf {
    &LEAVES[usize::from(number)]
}
