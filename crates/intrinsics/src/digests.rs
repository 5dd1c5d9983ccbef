//! Checksums, and the compression functions of message digests.

use crate::words::{Array, brief, field_array};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::{Obj, Reference, mapped_memory};

type Bytes<'a> = Array<'a, u8>;

/// # Safety
/// There are `start + count` bytes at `address`.
unsafe fn native_bytes<'a>(address: i64, start: usize, count: usize) -> Option<&'a [u8]> {
    // SAFETY: the memory at `address` has `start + count` bytes.
    (address != 0).then(|| unsafe { std::slice::from_raw_parts((address as usize + start) as *const u8, count) })
}

fn crc32(crc: i32, bytes: &[u8]) -> i32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc as u32);
    hasher.update(bytes);
    hasher.finalize() as i32
}

fn adler32(sum: i32, bytes: &[u8]) -> i32 {
    let mut hasher = simd_adler32::Adler32::from_checksum(sum as u32);
    hasher.write(bytes);
    hasher.finish() as i32
}

/// The JDK keeps this one inverted.
fn crc32c(crc: i32, bytes: &[u8]) -> i32 {
    !crc32c::crc32c_append(!crc as u32, bytes) as i32
}

macro_rules! checksums {
    ($($update:ident: $of_array:ident $of_memory:ident, |$start:ident, $extent:ident| $count:expr;)*) => {$(
        pub fn $of_array(sum: i32, bytes: Bytes, $start: usize, $extent: usize) -> Option<i32> {
            Some($update(sum, bytes.range($start, $count)?))
        }

        /// # Safety
        /// The range lies in the memory at `address`.
        pub unsafe fn $of_memory(sum: i32, address: i64, $start: usize, $extent: usize) -> Option<i32> {
            let count = brief($count)?;
            // SAFETY: the range lies in the memory at `address`, and a checksum keeps all its state on the stack.
            unsafe { native_bytes(address, $start, count).map(|bytes| mapped_memory::access(|| $update(sum, bytes))) }
        }
    )*};
}

checksums! {
    crc32: crc32_of_array crc32_of_memory, |start, count| count;
    adler32: adler32_of_array adler32_of_memory, |start, count| count;
    crc32c: crc32c_of_array crc32c_of_memory, |start, end| end.checked_sub(start)?;
}

pub fn crc32_of_byte(crc: i32, byte: i32) -> Option<i32> {
    Some(crc32(crc, &[byte as u8]))
}

/// Compresses the blocks that begin from `start` to `last`, and returns where they end.
fn compress<Word, const WORDS: usize, const BLOCK: usize>(
    state: Array<Word>,
    function: fn(&mut [Word; WORDS], &[[u8; BLOCK]]),
    bytes: Bytes,
    start: usize,
    last: usize,
) -> Option<usize> {
    let length = (last.checked_sub(start)? / BLOCK + 1) * BLOCK;
    // SAFETY: the state is an array of ints or longs, and the only other slice is of an array of bytes.
    function(unsafe { state.all_mut() }.as_mut_array()?, bytes.range(start, length)?.as_chunks().0);
    Some(start + length)
}

macro_rules! digests {
    ($($name:ident $class:literal $function:path;)*) => {
        $(pub mod $name {
            use super::*;

            static CLASS: KnownClass = KnownClass::new($class);
            static STATE: KnownField<Reference> = CLASS.field("state");

            pub fn blocks(digest: Obj<'_>, bytes: Bytes, start: usize, last: usize) -> Option<usize> {
                compress(field_array(digest, &STATE)?, $function, bytes, start, last)
            }

            pub fn block(digest: Obj<'_>, bytes: Bytes, start: usize) -> Option<()> {
                blocks(digest, bytes, start, start).map(drop)
            }
        })*

        pub fn blocks_of_any(digest: Obj<'_>, bytes: Bytes, start: usize, last: usize) -> Option<usize> {
            let is = |name: &str| digest.klass().ancestry().any(|class| class.name() == name);
            $(if is($class) {
                return $name::blocks(digest, bytes, start, last);
            })*
            None
        }
    };
}

digests! {
    sha256 "sun/security/provider/SHA2" ::sha2::block_api::compress256;
    sha512 "sun/security/provider/SHA5" ::sha2::block_api::compress512;
    sha1 "sun/security/provider/SHA" ::sha1::block_api::compress;
    md5 "sun/security/provider/MD5" ::md5::block_api::compress;
}

pub mod sha3 {
    use super::*;

    const LANES: usize = 25;

    static CLASS: KnownClass = KnownClass::new("sun/security/provider/SHA3");
    static STATE: KnownField<Reference> = CLASS.field("state");
    static BASE: KnownClass = KnownClass::new("sun/security/provider/DigestBase");
    static BLOCK_SIZE: KnownField<i32> = BASE.field("blockSize");

    pub fn permute(state: Array<u64>) -> Option<()> {
        // SAFETY: this is the only slice of the state, and a block is in an array that the digest does not own.
        let lanes: &mut [u64; LANES] = unsafe { state.all_mut() }.as_mut_array()?;
        keccak::Keccak::new().with_f1600(|permute| permute(lanes));
        Some(())
    }

    /// The state is lanes in later JDKs, and their little-endian bytes in earlier ones.
    pub fn block(digest: Obj<'_>, bytes: Bytes, start: usize) -> Option<()> {
        let state = field_array(digest, &STATE).or_else(|| Some(field_array::<u8>(digest, &STATE)?.longs()))?;
        let block = bytes.range(start, digest.get(&BLOCK_SIZE) as usize)?;
        // SAFETY: the state is private to the digest, which never passes it as data.
        let lanes: &mut [u64; LANES] = unsafe { state.all_mut() }.as_mut_array()?;
        for (lane, &input) in lanes.iter_mut().zip(block.as_chunks().0) {
            *lane ^= u64::from_le_bytes(input);
        }
        permute(state)
    }
}
