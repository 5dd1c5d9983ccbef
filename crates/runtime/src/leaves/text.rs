//! The loops of `String`, whose value is an array of bytes in Latin-1 or UTF-16.

use super::arrays::{common_prefix, hash};
use super::words::Array;

type Bytes<'a> = Array<'a, u8>;
type Chars<'a> = Array<'a, u16>;

pub fn hash_latin1(value: Bytes) -> Option<i32> {
    Some(hash(0, value.all()))
}

pub fn hash_utf16(value: Bytes) -> Option<i32> {
    Some(hash(0, value.utf16().all()))
}

pub fn equals(left: Bytes, right: Bytes) -> Option<bool> {
    Some(left.all() == right.all())
}

pub fn compare_latin1(left: Bytes, right: Bytes) -> Option<i32> {
    let (left, right) = (left.all(), right.all());
    let same = common_prefix(left, right);
    Some(match (left.get(same), right.get(same)) {
        (Some(&left), Some(&right)) => i32::from(left) - i32::from(right),
        _ => left.len() as i32 - right.len() as i32,
    })
}

fn found(start: usize, position: Option<usize>) -> Option<i32> {
    Some(position.map_or(-1, |position| (start + position) as i32))
}

pub fn index_of_byte(value: Bytes, byte: i32, start: usize, end: usize) -> Option<i32> {
    found(start, memchr::memchr(byte as u8, value.all().get(start..end)?))
}

pub fn index_of_bytes(value: Bytes, end: usize, wanted: Bytes, count: usize, start: usize) -> Option<i32> {
    let wanted = wanted.range(0, count).filter(|wanted| !wanted.is_empty())?;
    found(start, memchr::memmem::find(value.all().get(start..end)?, wanted))
}

pub fn has_negatives(bytes: Bytes, start: usize, count: usize) -> Option<bool> {
    Some(!bytes.range(start, count)?.is_ascii())
}

pub fn count_positives(bytes: Bytes, start: usize, count: usize) -> Option<usize> {
    let bytes = bytes.range(start, count)?;
    let whole = 16 * bytes.as_chunks::<16>().0.iter().take_while(|chunk| chunk.is_ascii()).count();
    Some(whole + bytes[whole..].iter().take_while(|byte| byte.is_ascii()).count())
}

pub fn inflate_to_chars(source: Bytes, from: usize, target: Chars, to: usize, count: usize) -> Option<()> {
    let pairs = target.range_apart_from(&source, to, count)?.iter_mut().zip(source.range(from, count)?);
    pairs.for_each(|(target, &byte)| *target = byte.into());
    Some(())
}

pub fn inflate_to_utf16(source: Bytes, from: usize, target: Bytes, to: usize, count: usize) -> Option<()> {
    inflate_to_chars(source, from, target.utf16(), to, count)
}

pub fn utf16_to_chars(source: Bytes, start: usize, end: usize, target: Chars, to: usize) -> Option<()> {
    let chars = source.utf16().all().get(start..end)?;
    target.range_apart_from(&source, to, chars.len())?.copy_from_slice(chars);
    Some(())
}

/// Narrows the characters before the first that is beyond `largest`, a mask of low bits, and counts them.
#[inline]
fn narrow(source: Chars, from: usize, target: Bytes, to: usize, count: usize, largest: u16) -> Option<usize> {
    let (target, source) = (target.range_apart_from(&source, to, count)?, source.range(from, count)?);
    let fits = |chunk: &&[u16; 16]| chunk.iter().fold(0, |bits, char| bits | char) <= largest;
    let whole = 16 * source.as_chunks().0.iter().take_while(fits).count();
    let narrowed = whole + source[whole..].iter().take_while(|&&char| char <= largest).count();
    target.iter_mut().zip(&source[..narrowed]).for_each(|(target, &char)| *target = char as u8);
    Some(narrowed)
}

/// Declines if a character is beyond Latin-1, since the result for that differs between releases. The method then
/// writes again what has been written.
pub fn compress_chars(source: Chars, from: usize, target: Bytes, to: usize, count: usize) -> Option<usize> {
    narrow(source, from, target, to, count, 0xff).filter(|&narrowed| narrowed == count)
}

pub fn compress_utf16(source: Bytes, from: usize, target: Bytes, to: usize, count: usize) -> Option<usize> {
    compress_chars(source.utf16(), from, target, to, count)
}

pub fn encode_ascii(source: Chars, from: usize, target: Bytes, to: usize, count: usize) -> Option<usize> {
    narrow(source, from, target, to, count, 0x7f)
}
