//! AES and its modes, in constant time and with the processor's instructions where it has them.

use aes::cipher::consts::U16;
use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit};
use aes::{Aes128Dec, Aes128Enc, Aes192Dec, Aes192Enc, Aes256Dec, Aes256Enc, Block};
use davit_platform::vectors::widest;
use polyval::Polyval;
use polyval::universal_hash::UniversalHash;

use crate::words::{Array, field_array};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::{Obj, Reference};

type Bytes<'a> = Array<'a, u8>;

const BLOCK: usize = 16;
/// How many blocks a mode hands to the cipher at once.
const BATCH: usize = 128;

static AES: KnownClass = KnownClass::new("com/sun/crypto/provider/AESCrypt");
static KEY: KnownField<Reference> = AES.field("lastKey");
static MODE: KnownClass = KnownClass::new("com/sun/crypto/provider/FeedbackCipher");
static CIPHER: KnownField<Reference> = MODE.field("embeddedCipher");
static CHAINING_MODE: KnownClass = KnownClass::new("com/sun/crypto/provider/CipherBlockChaining");
static PREVIOUS: KnownField<Reference> = CHAINING_MODE.field("r");
static COUNTER_MODE: KnownClass = KnownClass::new("com/sun/crypto/provider/CounterMode");
static COUNTER: KnownField<Reference> = COUNTER_MODE.field("counter");
static KEY_STREAM: KnownField<Reference> = COUNTER_MODE.field("encryptedCounter");
static USED: KnownField<i32> = COUNTER_MODE.field("used");

/// A cipher in one direction.
type Transform<'a> = &'a dyn Fn(&mut [Block]);

fn encrypting<C: KeyInit + BlockCipherEncrypt<BlockSize = U16>>(
    key: &[u8],
    mode: impl FnOnce(Transform),
) -> Option<()> {
    C::new_from_slice(key).ok().as_ref().map(|cipher| mode(&|blocks| cipher.encrypt_blocks(blocks)))
}

fn decrypting<C: KeyInit + BlockCipherDecrypt<BlockSize = U16>>(
    key: &[u8],
    mode: impl FnOnce(Transform),
) -> Option<()> {
    C::new_from_slice(key).ok().as_ref().map(|cipher| mode(&|blocks| cipher.decrypt_blocks(blocks)))
}

/// Where a call reads and writes.
struct Ranges<'a> {
    source: Bytes<'a>,
    from: usize,
    target: Bytes<'a>,
    to: usize,
    length: usize,
}

/// Copies the input to the output, and has `mode` transform it there. Declines if `cipher` is not AES.
fn run(cipher: Obj<'_>, encrypts: bool, ranges: Ranges, mode: impl FnOnce(Transform, &mut [u8])) -> Option<()> {
    let key: &[u8] = field_array(Some(cipher).filter(|&cipher| AES.is_instance(cipher))?, &KEY)?.all();
    let Ranges { source, from, target, to, length } = ranges;
    // SAFETY: the only other slices are of a cipher's private arrays, which the JDK never passes as the target.
    let output = unsafe { target.copy_range(to, source, from, length) }?;
    let mode = |transform: Transform| mode(transform, output);
    match (key.len(), encrypts) {
        (16, true) => encrypting::<Aes128Enc>(key, mode),
        (24, true) => encrypting::<Aes192Enc>(key, mode),
        (_, true) => encrypting::<Aes256Enc>(key, mode),
        (16, false) => decrypting::<Aes128Dec>(key, mode),
        (24, false) => decrypting::<Aes192Dec>(key, mode),
        (_, false) => decrypting::<Aes256Dec>(key, mode),
    }
}

fn blocks(bytes: &mut [u8]) -> &mut [Block] {
    Block::slice_as_chunks_mut(bytes).0
}

fn xor(bytes: &mut [u8], other: &[u8]) {
    for (byte, other) in bytes.iter_mut().zip(other) {
        *byte ^= other;
    }
}

pub fn one_block<const ENCRYPTS: bool>(
    aes: Obj<'_>,
    source: Bytes,
    from: usize,
    target: Bytes,
    to: usize,
) -> Option<()> {
    run(aes, ENCRYPTS, Ranges { source, from, target, to, length: BLOCK }, |transform, data| transform(blocks(data)))
}

pub fn code_book<const ENCRYPTS: bool>(
    mode: Obj<'_>,
    source: Bytes,
    from: usize,
    length: usize,
    target: Bytes,
    to: usize,
) -> Option<usize> {
    let ranges = length.is_multiple_of(BLOCK).then_some(Ranges { source, from, target, to, length })?;
    run(mode.reference(&CIPHER)?, ENCRYPTS, ranges, |transform, data| transform(blocks(data))).map(|()| length)
}

pub fn chain<const ENCRYPTS: bool>(
    mode: Obj<'_>,
    source: Bytes,
    from: usize,
    length: usize,
    target: Bytes,
    to: usize,
) -> Option<usize> {
    let ranges = length.is_multiple_of(BLOCK).then_some(Ranges { source, from, target, to, length })?;
    // SAFETY: the array is private to the mode, which has it in this one field and never passes it as data.
    let previous: &mut [u8; BLOCK] = unsafe { field_array(mode, &PREVIOUS)?.all_mut() }.as_mut_array()?;
    let chain = |transform: Transform, data: &mut [u8]| {
        if ENCRYPTS {
            for block in data.as_chunks_mut::<BLOCK>().0 {
                xor(block, previous);
                transform(blocks(block));
                *previous = *block;
            }
            return;
        }
        let mut masks = [0; (BATCH + 1) * BLOCK];
        for batch in data.chunks_mut(BATCH * BLOCK) {
            masks[..BLOCK].copy_from_slice(previous);
            masks[BLOCK..][..batch.len()].copy_from_slice(batch);
            previous.copy_from_slice(&masks[batch.len()..][..BLOCK]);
            transform(blocks(batch));
            xor(batch, &masks);
        }
    };
    run(mode.reference(&CIPHER)?, ENCRYPTS, ranges, chain).map(|()| length)
}

pub fn count(mode: Obj<'_>, source: Bytes, from: usize, length: usize, target: Bytes, to: usize) -> Option<usize> {
    // SAFETY: the array is private to the mode, which has it in this one field and never passes it as data.
    let counter: &mut [u8; BLOCK] = unsafe { field_array(mode, &COUNTER)?.all_mut() }.as_mut_array()?;
    // SAFETY: the array is private to the mode, which has it in this one field and never passes it as data.
    let last: &mut [u8; BLOCK] = unsafe { field_array(mode, &KEY_STREAM)?.all_mut() }.as_mut_array()?;
    let mut used = (mode.get(&USED) as usize).min(BLOCK);
    let count = |transform: Transform, data: &mut [u8]| {
        let (begun, rest) = data.split_at_mut(length.min(BLOCK - used));
        xor(begun, &last[used..]);
        used += begun.len();
        let (mut next, mut stream) = (u128::from_be_bytes(*counter), [[0; BLOCK]; BATCH]);
        for batch in rest.chunks_mut(BATCH * BLOCK) {
            let stream = &mut stream[..batch.len().div_ceil(BLOCK)];
            for block in stream.iter_mut() {
                (*block, next) = (next.to_be_bytes(), next.wrapping_add(1));
            }
            transform(blocks(stream.as_flattened_mut()));
            xor(batch, stream.as_flattened());
            (*last, used) = (stream[stream.len() - 1], (batch.len() - 1) % BLOCK + 1);
        }
        *counter = next.to_be_bytes();
    };
    run(mode.reference(&CIPHER)?, true, Ranges { source, from, target, to, length }, count)?;
    mode.set(&USED, used as i32);
    Some(length)
}

/// GCM's hash. Its state and key are each two longs, the greater first.
///
/// That is POLYVAL on reversed blocks, with the key times x (RFC 8452, appendix A). Reversing them here takes a few vector
/// instructions, where the `ghash` crate takes longer than for the hash itself.
pub fn ghash(data: Bytes, start: usize, count: usize, state: Array<u64>, key: Array<u64>) -> Option<()> {
    const REDUCTION: u128 = 0xc2 << 120 | 1;
    let number = |&[high, low]: &[u64; 2]| u128::from(high) << 64 | u128::from(low);
    let (input, key) = (data.range(start, count * BLOCK)?.as_chunks::<BLOCK>().0, number(key.all().first_chunk()?));
    let mut hash = Polyval::new(&((key << 1) ^ (REDUCTION & (key >> 127).wrapping_neg())).to_le_bytes().into());
    // SAFETY: `GHASH` has the state and the key in two private arrays, and the data is an array of another type.
    let state = unsafe { state.all_mut() }.first_chunk_mut().filter(|_| count > 0)?;
    let (mut so_far, mut reversed) = (number(state), [[0; BLOCK]; BATCH / 2]);
    for batch in input.chunks(reversed.len()) {
        let reversed = &mut reversed[..batch.len()];
        widest(|| {
            for (target, source) in reversed.iter_mut().zip(batch) {
                *target = std::array::from_fn(|index| source[BLOCK - 1 - index]);
            }
        });
        // The state so far enters through the first block.
        xor(&mut reversed[0], &std::mem::take(&mut so_far).to_le_bytes());
        hash.update(blocks(reversed.as_flattened_mut()));
    }
    let sum = u128::from_le_bytes(hash.finalize().into());
    *state = [(sum >> 64) as u64, sum as u64];
    Some(())
}
