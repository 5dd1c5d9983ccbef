//! ChaCha20's key stream and the authenticator Poly1305 (RFC 8439), in constant time.

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
use davit_runtime::Obj;

use crate::words::Array;

const BLOCK_BYTES: usize = 64;
/// The JDK takes as many blocks as it is given. More would be wasted on short messages.
const BLOCKS: u32 = 8;

/// Writes some blocks of the stream, and gives their length. Declines near the counter's end.
pub fn key_stream(state: Array<u32>, result: Array<u8>) -> Option<usize> {
    let state: &[u32; 16] = state.all().as_array()?;
    let (bytes, counter) = (state.map(u32::to_le_bytes), state[12]);
    counter.checked_add(BLOCKS)?;
    let mut cipher = ChaCha20::new_from_slices(bytes[4..12].as_flattened(), bytes[13..].as_flattened()).ok()?;
    cipher.seek(u64::from(counter) * BLOCK_BYTES as u64);
    // SAFETY: the only other slice is of an array of another type.
    let stream = unsafe { result.all_mut() }.get_mut(..BLOCKS as usize * BLOCK_BYTES)?;
    stream.fill(0);
    cipher.apply_keystream(stream);
    Some(stream.len())
}

/// The JDK holds a number modulo 2^130 - 5 in five signed limbs of this many bits.
const LIMB_BITS: usize = 26;
const LIMB_MASK: i64 = (1 << LIMB_BITS) - 1;
/// The bits that may be set in the multiplier.
const CLAMP: u128 = 0x0fff_fffc_0fff_fffc_0fff_fffc_0fff_ffff;

/// The low 128 bits of the number.
fn join(limbs: [i64; 5]) -> u128 {
    limbs.iter().rfold(0, |high: u128, &limb| (high << LIMB_BITS).wrapping_add(limb as u128))
}

/// The same residue, with no limb negative and all but the last of their width.
fn normalized(limbs: [i64; 5]) -> [i64; 5] {
    let modulus = [LIMB_MASK - 4, LIMB_MASK, LIMB_MASK, LIMB_MASK, LIMB_MASK];
    let mut limbs: [i64; 5] = std::array::from_fn(|index| limbs[index] + 16 * modulus[index]);
    limbs[0] += 5 * (limbs[4] >> LIMB_BITS);
    limbs[4] &= LIMB_MASK;
    for index in 0..4 {
        limbs[index + 1] += limbs[index] >> LIMB_BITS;
        limbs[index] &= LIMB_MASK;
    }
    limbs
}

/// Adds whole blocks to the sum, multiplying it after each.
pub fn authenticate(
    _: Obj<'_>,
    input: Array<u8>,
    start: usize,
    length: usize,
    sum: Array<i64>,
    multiplier: Array<i64>,
) -> Option<()> {
    let (blocks, []) = input.range(start, length)?.as_chunks::<16>() else { return None };
    let multiplier = Some(join(*multiplier.all().as_array()?)).filter(|bits| bits & !CLAMP == 0)?;
    // SAFETY: the multiplier has been read, and the input is an array of another type.
    let limbs: &mut [i64; 5] = unsafe { sum.all_mut() }.as_mut_array()?;
    let (r0, r1) = (multiplier as u64, (multiplier >> 64) as u64);
    // Clamping makes `r1` a multiple of four, so 2^128 times it is a multiple of 2^130, which is 5.
    let (wrapped_r1, product) = (5 * (r1 >> 2), |left: u64, right: u64| u128::from(left) * u128::from(right));
    let before = normalized(*limbs);
    let (mut low, mut top) = (join(before), before[4] as u64 >> (128 - 4 * LIMB_BITS));
    for &block in blocks {
        let (total, carry) = low.overflowing_add(u128::from_le_bytes(block));
        let (h0, h1, h2) = (total as u64, (total >> 64) as u64, top + u64::from(carry) + 1);
        let first = product(h0, r0) + product(h1, wrapped_r1);
        let second = product(h0, r1) + product(h1, r0) + product(h2, wrapped_r1) + (first >> 64);
        let third = h2 * r0 + (second >> 64) as u64;
        let (total, carry) = (second << 64 | u128::from(first as u64)).overflowing_add(product(third >> 2, 5));
        (low, top) = (total, (third & 3) + u64::from(carry));
    }
    *limbs = std::array::from_fn(|index| (low >> (LIMB_BITS * index)) as i64 & LIMB_MASK);
    limbs[4] |= (top << (128 - 4 * LIMB_BITS)) as i64;
    Some(())
}
