//! Which method each leaf stands in for.

use davit_layout::Slot;

use crate::words::{Slots, result, take};
use crate::{
    Leaf, Writes, arrays, base64, big_integer, bits, chacha, ciphers, classes, curves, digests, math, raw_memory,
    reflection, sorting, text, threads, words,
};

/// A leaf is `total` (it never declines), `constant`, only `reads`, `allocates`, `writes` to arrays, or `changes`
/// fields too. A `barrier` is total, and has compiled code read all memory anew.
/// Its function takes an [argument](words::Argument) for each letter, and gives `None` to decline.
macro_rules! leaves {
    ($($class:literal { $($kind:ident $name:literal $descriptor:literal => $function:path, $($word:ident)*;)* })*) => {
        pub const CLASSES: &[(&str, usize)] = &[$(($class, [$($name),*].len())),*];

        pub static LEAVES: &[Leaf] = &[$($(#[allow(unused_mut, unused_variables, unused_unsafe, reason = "some leaves take nothing")] {
            unsafe extern "C" fn from_words($($word: Slot),*) -> Slot {
                // SAFETY: compiled code passes the method's arguments, whose types the function's match.
                result(|| unsafe { $function($(take($word)?),*) })
            }
            unsafe fn from_slots(slots: *const Slot) -> Slot {
                let mut slots = Slots(slots);
                // SAFETY: the slots hold the method's arguments, whose types the function's match.
                result(|| unsafe { $function($({ let $word = slots.take()?; $word }),*) })
            }
            Leaf {
                name: $name,
                descriptor: $descriptor,
                address: || from_words as *const () as usize,
                from_slots,
                writes: match stringify!($kind).as_bytes() {
                    b"writes" => Writes::Arrays,
                    b"changes" | b"barrier" => Writes::Anything,
                    _ => Writes::Nothing,
                },
                is_constant: matches!(stringify!($kind).as_bytes(), b"constant"),
                may_decline: !matches!(stringify!($kind).as_bytes(), b"total" | b"barrier"),
                allocates: matches!(stringify!($kind).as_bytes(), b"allocates"),
            }
        },)*)*];
    };
}

leaves! {
    "java/lang/System" {
        writes "arraycopy" "(Ljava/lang/Object;ILjava/lang/Object;II)V" => arrays::array_copy, a b c d e;
        reads "identityHashCode" "(Ljava/lang/Object;)I" => words::identity_hash, a;
        total "nanoTime" "()J" => threads::nano_time,;
        total "currentTimeMillis" "()J" => threads::current_time_millis,;
    }
    "java/lang/Object" {
        reads "hashCode" "()I" => words::identity_hash, a;
        reads "getClass" "()Ljava/lang/Class;" => words::class_of, a;
        allocates "clone" "()Ljava/lang/Object;" => reflection::clone, a;
    }
    "java/lang/Class" {
        constant "isInstance" "(Ljava/lang/Object;)Z" => classes::is_instance, a b;
        constant "isAssignableFrom" "(Ljava/lang/Class;)Z" => classes::is_assignable_from, a b;
        constant "isPrimitive" "()Z" => classes::is_primitive, a;
        constant "isArray" "()Z" => classes::is_array, a;
        constant "isInterface" "()Z" => classes::is_interface, a;
        constant "getModifiers" "()I" => classes::modifiers, a;
        constant "isHidden" "()Z" => classes::is_hidden, a;
        reads "getSuperclass" "()Ljava/lang/Class;" => classes::superclass, a;
    }
    "java/lang/ref/Reference" {
        total "get" "()Ljava/lang/Object;" => words::referent, a;
    }
    "jdk/internal/reflect/Reflection" {
        constant "getClassAccessFlags" "(Ljava/lang/Class;)I" => classes::access_flags, a;
    }
    "java/lang/reflect/Array" {
        reads "getLength" "(Ljava/lang/Object;)I" => reflection::array_length, a;
        reads "get" "(Ljava/lang/Object;I)Ljava/lang/Object;" => reflection::array_element, a b;
        writes "set" "(Ljava/lang/Object;ILjava/lang/Object;)V" => reflection::set_array_element, a b c;
        allocates "newArray" "(Ljava/lang/Class;I)Ljava/lang/Object;" => reflection::new_array, a b;
    }
    "jdk/internal/misc/Unsafe" {
        allocates "allocateInstance" "(Ljava/lang/Class;)Ljava/lang/Object;" => reflection::allocate_instance, a b;
        changes "copyMemory0" "(Ljava/lang/Object;JLjava/lang/Object;JJ)V" => raw_memory::copy, a b c d e f;
        changes "setMemory0" "(Ljava/lang/Object;JJB)V" => raw_memory::fill, a b c d e;
        total "allocateMemory0" "(J)J" => raw_memory::allocate, a b;
        total "freeMemory0" "(J)V" => raw_memory::free, a b;
    }
    "java/util/DualPivotQuicksort" {
        writes "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V" => sorting::ints, a b c d e;
        writes "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V" => sorting::longs, a b c d e;
        writes "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[FIII)V" => sorting::floats, a b c d e;
        writes "sort" "(Ljava/util/DualPivotQuicksort$Sorter;[DIII)V" => sorting::doubles, a b c d e;
    }
    "java/lang/StringLatin1" {
        reads "hashCode" "([B)I" => text::hash_latin1, a;
        reads "equals" "([B[B)Z" => text::equals, a b;
        reads "compareTo" "([B[B)I" => text::compare_latin1, a b;
        reads "compareToUTF16" "([B[B)I" => text::compare_latin1_to_utf16, a b;
        reads "indexOfChar" "([BIII)I" => text::index_of_byte, a b c d;
        reads "indexOf" "([BI[BII)I" => text::index_of_bytes, a b c d e;
        reads "indexOf" "([B[B)I" => text::first_latin1_in_latin1, a b;
        writes "inflate" "([BI[CII)V" => text::inflate_to_chars, a b c d e;
        writes "inflate" "([BI[BII)V" => text::inflate_to_utf16, a b c d e;
    }
    "java/lang/StringUTF16" {
        reads "hashCode" "([B)I" => text::hash_utf16, a;
        reads "equals" "([B[B)Z" => text::equals, a b;
        reads "compareTo" "([B[B)I" => text::compare_utf16, a b;
        reads "compareToLatin1" "([B[B)I" => text::compare_utf16_to_latin1, a b;
        reads "indexOfChar" "([BIII)I" => text::index_of_char, a b c d;
        reads "indexOf" "([BI[BII)I" => text::index_of_utf16, a b c d e;
        reads "indexOf" "([B[B)I" => text::first_utf16_in_utf16, a b;
        reads "indexOfLatin1" "([BI[BII)I" => text::index_of_latin1, a b c d e;
        reads "indexOfLatin1" "([B[B)I" => text::first_latin1_in_utf16, a b;
        writes "compress" "([CI[BII)I" => text::compress_chars, a b c d e;
        writes "compress" "([BI[BII)I" => text::compress_utf16, a b c d e;
        writes "getChars" "([BII[CI)V" => text::utf16_to_chars, a b c d e;
    }
    "java/lang/StringCoding" {
        reads "hasNegatives" "([BII)Z" => text::has_negatives, a b c;
        reads "countPositives" "([BII)I" => text::count_positives, a b c;
        writes "implEncodeAsciiArray" "([CI[BII)I" => text::encode_ascii, a b c d e;
    }
    "jdk/internal/util/ArraysSupport" {
        reads "vectorizedMismatch" "(Ljava/lang/Object;JLjava/lang/Object;JII)I" => arrays::mismatch, a b c d e f;
        reads "vectorizedHashCode" "(Ljava/lang/Object;IIII)I" => arrays::hash_range, a b c d e;
    }
    "java/util/Arrays" {
        allocates "copyOf" "([Ljava/lang/Object;I)[Ljava/lang/Object;" => reflection::copy_of, a b;
        allocates "copyOfRange" "([Ljava/lang/Object;II)[Ljava/lang/Object;" => reflection::copy_of_range, a b c;
        writes "fill" "([ZZ)V" => arrays::fill_booleans, a b;
        writes "fill" "([BB)V" => arrays::fill_bytes, a b;
        writes "fill" "([CC)V" => arrays::fill_shorts, a b;
        writes "fill" "([SS)V" => arrays::fill_shorts, a b;
        writes "fill" "([II)V" => arrays::fill_ints, a b;
        writes "fill" "([JJ)V" => arrays::fill_longs, a b;
        writes "fill" "([ZIIZ)V" => arrays::fill_boolean_range, a b c d;
        writes "fill" "([BIIB)V" => arrays::fill_byte_range, a b c d;
        writes "fill" "([CIIC)V" => arrays::fill_short_range, a b c d;
        writes "fill" "([SIIS)V" => arrays::fill_short_range, a b c d;
        writes "fill" "([IIII)V" => arrays::fill_int_range, a b c d;
        writes "fill" "([JIIJ)V" => arrays::fill_long_range, a b c d;
    }
    "java/lang/Math" {
        total "sqrt" "(D)D" => math::sqrt, a;
        total "sin" "(D)D" => math::sin, a;
        total "cos" "(D)D" => math::cos, a;
        total "tan" "(D)D" => math::tan, a;
        total "asin" "(D)D" => math::asin, a;
        total "acos" "(D)D" => math::acos, a;
        total "atan" "(D)D" => math::atan, a;
        reads "atan2" "(DD)D" => math::atan2, a b;
        total "exp" "(D)D" => math::exp, a;
        total "log" "(D)D" => math::log, a;
        total "log10" "(D)D" => math::log10, a;
        total "pow" "(DD)D" => math::pow, a b;
    }
    "java/lang/Float" {
        total "floatToRawIntBits" "(F)I" => math::same_narrow_bits, a;
        total "intBitsToFloat" "(I)F" => math::same_narrow_bits, a;
        reads "floatToFloat16" "(F)S" => bits::to_half, a;
        reads "float16ToFloat" "(S)F" => bits::from_half, a;
    }
    "java/lang/Integer" {
        reads "compress" "(II)I" => bits::compress_int, a b;
        reads "expand" "(II)I" => bits::expand_int, a b;
    }
    "java/lang/Long" {
        reads "compress" "(JJ)J" => bits::compress_long, a b;
        reads "expand" "(JJ)J" => bits::expand_long, a b;
    }
    "java/lang/Double" {
        total "doubleToRawLongBits" "(D)J" => math::same_bits, a;
        total "longBitsToDouble" "(J)D" => math::same_bits, a;
    }
    "java/lang/Thread" {
        barrier "onSpinWait" "()V" => threads::spin,;
        reads "holdsLock" "(Ljava/lang/Object;)Z" => threads::holds_lock, a;
    }
    "java/math/BigInteger" {
        writes "implMultiplyToLen" "([II[II[I)[I" => big_integer::multiply, a b c d e;
        writes "implSquareToLen" "([II[II)[I" => big_integer::square, a b c d;
        writes "implMontgomeryMultiply" "([I[I[IIJ[I)[I" => big_integer::montgomery_multiply, a b c d e f;
        writes "implMontgomerySquare" "([I[IIJ[I)[I" => big_integer::montgomery_square, a b c d e;
    }
    "sun/nio/cs/ISO_8859_1$Encoder" {
        writes "implEncodeISOArray" "([CI[BII)I" => text::encode_latin1, a b c d e;
    }
    "java/util/Base64$Encoder" {
        writes "encodeBlock" "([BII[BIZ)V" => base64::encode, a b c d e f g;
    }
    "java/util/Base64$Decoder" {
        writes "decodeBlock" "([BII[BIZZ)I" => base64::decode, a b c d e f g h;
    }
    "java/util/zip/CRC32" {
        reads "update" "(II)I" => digests::crc32_of_byte, a b;
        reads "updateBytes0" "(I[BII)I" => digests::crc32_of_array, a b c d;
        reads "updateByteBuffer0" "(IJII)I" => digests::crc32_of_memory, a b c d;
    }
    "java/util/zip/CRC32C" {
        reads "updateBytes" "(I[BII)I" => digests::crc32c_of_array, a b c d;
        reads "updateDirectByteBuffer" "(IJII)I" => digests::crc32c_of_memory, a b c d;
    }
    "java/util/zip/Adler32" {
        reads "updateBytes" "(I[BII)I" => digests::adler32_of_array, a b c d;
        reads "updateByteBuffer" "(IJII)I" => digests::adler32_of_memory, a b c d;
    }
    "sun/security/provider/DigestBase" {
        writes "implCompressMultiBlock0" "([BII)I" => digests::blocks_of_any, a b c d;
    }
    "sun/security/provider/MD5" {
        writes "implCompress0" "([BI)V" => digests::md5::block, a b c;
    }
    "sun/security/provider/SHA" {
        writes "implCompress0" "([BI)V" => digests::sha1::block, a b c;
    }
    "sun/security/provider/SHA2" {
        writes "implCompress0" "([BI)V" => digests::sha256::block, a b c;
    }
    "sun/security/provider/SHA5" {
        writes "implCompress0" "([BI)V" => digests::sha512::block, a b c;
    }
    "sun/security/provider/SHA3" {
        writes "implCompress0" "([BI)V" => digests::sha3::block, a b c;
        writes "keccak" "([J)V" => digests::sha3::permute, a;
    }
    "com/sun/crypto/provider/AESCrypt" {
        writes "implEncryptBlock" "([BI[BI)V" => ciphers::one_block::<true>, a b c d e;
        writes "implDecryptBlock" "([BI[BI)V" => ciphers::one_block::<false>, a b c d e;
    }
    "com/sun/crypto/provider/ElectronicCodeBook" {
        writes "implECBEncrypt" "([BII[BI)I" => ciphers::code_book::<true>, a b c d e f;
        writes "implECBDecrypt" "([BII[BI)I" => ciphers::code_book::<false>, a b c d e f;
    }
    "com/sun/crypto/provider/CipherBlockChaining" {
        writes "implEncrypt" "([BII[BI)I" => ciphers::chain::<true>, a b c d e f;
        writes "implDecrypt" "([BII[BI)I" => ciphers::chain::<false>, a b c d e f;
    }
    "com/sun/crypto/provider/CounterMode" {
        changes "implCrypt" "([BII[BI)I" => ciphers::count, a b c d e f;
    }
    "com/sun/crypto/provider/GHASH" {
        writes "processBlocks" "([BII[J[J)V" => ciphers::ghash, a b c d e;
    }
    "com/sun/crypto/provider/ChaCha20Cipher" {
        writes "implChaCha20Block" "([I[B)I" => chacha::key_stream, a b;
    }
    "com/sun/crypto/provider/Poly1305" {
        writes "processMultipleBlocks" "([BII[J[J)V" => chacha::authenticate, a b c d e f;
    }
    "sun/security/util/math/intpoly/MontgomeryIntegerPolynomialP256" {
        writes "mult" "([J[J[J)V" => curves::multiply_p256, a b c d;
    }
}
