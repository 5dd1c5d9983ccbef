//! The loops of `String`, whose value is an array of bytes in Latin-1 or UTF-16.

use crate::arrays::{common_prefix, hash};
use crate::words::Array;

type Bytes<'a> = Array<'a, u8>;
type Chars<'a> = Array<'a, u16>;

/// How many elements are tested at once.
const CHUNK: usize = 32;

pub fn hash_latin1(value: Bytes) -> Option<i32> {
    Some(hash(0, value.whole()?))
}

pub fn hash_utf16(value: Bytes) -> Option<i32> {
    Some(hash(0, value.utf16().whole()?))
}

/// Whether two texts of one length, which is at least `N`, have the same first `N` bytes and the same last.
#[inline(always)]
fn have_same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
    (left.first_chunk::<N>() == right.first_chunk()) & (left.last_chunk::<N>() == right.last_chunk())
}

/// Most strings are compared sooner than the C library is called.
pub fn equals(left: Bytes, right: Bytes) -> Option<bool> {
    let (left, right) = (left.whole()?, right.all());
    Some(match left.len() {
        length if length != right.len() => false,
        0..2 => have_same_ends::<1>(left, right),
        2..4 => have_same_ends::<2>(left, right),
        4..8 => have_same_ends::<4>(left, right),
        8..16 => have_same_ends::<8>(left, right),
        16..=32 => have_same_ends::<16>(left, right),
        _ => left == right,
    })
}

/// The difference of the first characters that differ, which are at `same` if anywhere, or else of the lengths.
fn difference<L: Copy + Into<i32>, R: Copy + Into<i32>>(left: &[L], right: &[R], same: usize) -> Option<i32> {
    Some(match (left.get(same), right.get(same)) {
        (Some(&left), Some(&right)) => left.into() - right.into(),
        _ => left.len() as i32 - right.len() as i32,
    })
}

pub fn compare_latin1(left: Bytes, right: Bytes) -> Option<i32> {
    difference(left.all(), right.all(), common_prefix(left.whole()?, right.all()))
}

pub fn compare_utf16(left: Bytes, right: Bytes) -> Option<i32> {
    difference(left.utf16().all(), right.utf16().all(), common_prefix(left.whole()?, right.all()) / 2)
}

pub fn compare_latin1_to_utf16(left: Bytes, right: Bytes) -> Option<i32> {
    const RUN: usize = 16;
    let (left, right) = (left.whole()?, right.utf16().all());
    let are_same = |&(left, right): &(&[u8; RUN], &[u16; RUN])| left.map(u16::from) == *right;
    let whole = RUN * left.as_chunks().0.iter().zip(right.as_chunks().0).take_while(are_same).count();
    let rest = left[whole..].iter().zip(&right[whole..]).take_while(|&(&left, &right)| u16::from(left) == right);
    difference(left, right, whole + rest.count())
}

pub fn compare_utf16_to_latin1(left: Bytes, right: Bytes) -> Option<i32> {
    compare_latin1_to_utf16(right, left).map(|difference| -difference)
}

fn found(start: usize, position: Option<usize>) -> Option<i32> {
    Some(position.map_or(-1, |position| (start + position) as i32))
}

pub fn index_of_byte(value: Bytes, byte: i32, start: usize, end: usize) -> Option<i32> {
    found(start, memchr::memchr(byte as u8, value.between(start, end)?))
}

pub fn index_of_bytes(value: Bytes, end: usize, wanted: Bytes, count: usize, start: usize) -> Option<i32> {
    let wanted = wanted.range(0, count).filter(|wanted| !wanted.is_empty())?;
    let bytes = value.between(start, end)?;
    // A searcher takes longer to set up than a short text takes to search.
    if bytes.len() > 256 {
        return found(start, memchr::memmem::find(bytes, wanted));
    }
    found(start, memchr::memchr_iter(wanted[0], bytes).find(|&at| bytes[at..].starts_with(wanted)))
}

pub fn first_latin1_in_latin1(value: Bytes, wanted: Bytes) -> Option<i32> {
    index_of_bytes(value, value.all().len(), wanted, wanted.all().len(), 0)
}

/// Looks closer only where the first character's low byte is, which is seldom the high byte of another.
fn find_chars<T: Copy + Into<u16>>(value: Bytes, start: usize, end: usize, wanted: &[T]) -> Option<i32> {
    let (chars, bytes) = (value.utf16().between(start, end)?, &value.all()[2 * start..2 * end]);
    let matches = |&at: &usize| {
        chars[at..].get(..wanted.len()).is_some_and(|chars| chars.iter().zip(wanted).all(|(&a, &b)| a == b.into()))
    };
    let candidates = memchr::memchr_iter((*wanted.first()?).into() as u8, bytes);
    found(start, candidates.filter(|offset| offset % 2 == 0).map(|offset| offset / 2).find(matches))
}

pub fn index_of_char(value: Bytes, char: i32, start: usize, end: usize) -> Option<i32> {
    find_chars(value, start, end, &[u16::try_from(char).ok()?])
}

pub fn index_of_utf16(value: Bytes, end: usize, wanted: Bytes, count: usize, start: usize) -> Option<i32> {
    find_chars(value, start, end, wanted.utf16().range(0, count)?)
}

pub fn index_of_latin1(value: Bytes, end: usize, wanted: Bytes, count: usize, start: usize) -> Option<i32> {
    find_chars(value, start, end, wanted.range(0, count)?)
}

pub fn first_utf16_in_utf16(value: Bytes, wanted: Bytes) -> Option<i32> {
    find_chars(value, 0, value.all().len() / 2, wanted.utf16().all())
}

pub fn first_latin1_in_utf16(value: Bytes, wanted: Bytes) -> Option<i32> {
    find_chars(value, 0, value.all().len() / 2, wanted.all())
}

pub fn has_negatives(bytes: Bytes, start: usize, count: usize) -> Option<bool> {
    Some(!bytes.range(start, count)?.is_ascii())
}

/// How many elements pass a test before the first that does not. A test without branches is made on many at once.
#[inline(always)]
pub fn count_while<T>(elements: &[T], test: impl Fn(&T) -> bool) -> usize {
    let passes = |chunk: &&[T; CHUNK]| chunk.iter().fold(true, |passes, element| passes & test(element));
    let whole = CHUNK * elements.as_chunks().0.iter().take_while(passes).count();
    whole + elements[whole..].iter().take_while(|element| test(element)).count()
}

pub fn count_positives(bytes: Bytes, start: usize, count: usize) -> Option<usize> {
    Some(count_while(bytes.range(start, count)?, u8::is_ascii))
}

pub fn inflate_to_chars(source: Bytes, from: usize, target: Chars, to: usize, count: usize) -> Option<()> {
    // SAFETY: the only other slice is of `source`.
    let chars = unsafe { target.range_apart_from(&source, to, count) }?;
    for (char, &byte) in chars.iter_mut().zip(source.range(from, count)?) {
        *char = byte.into();
    }
    Some(())
}

pub fn inflate_to_utf16(source: Bytes, from: usize, target: Bytes, to: usize, count: usize) -> Option<()> {
    inflate_to_chars(source, from, target.utf16(), to, count)
}

pub fn utf16_to_chars(source: Bytes, start: usize, end: usize, target: Chars, to: usize) -> Option<()> {
    let chars = source.utf16().between(start, end)?;
    // SAFETY: the only other slice is of `source`.
    unsafe { target.range_apart_from(&source, to, chars.len()) }?.copy_from_slice(chars);
    Some(())
}

/// Narrows the characters before the first that is beyond `largest`, and counts them.
#[inline]
fn narrow(source: Chars, from: usize, target: Bytes, to: usize, count: usize, largest: u16) -> Option<usize> {
    // SAFETY: the only other slice is of `source`.
    let (target, source) = (unsafe { target.range_apart_from(&source, to, count) }?, source.range(from, count)?);
    if count < CHUNK {
        let pairs = target.iter_mut().zip(source).take_while(|(_, char)| **char <= largest);
        return Some(pairs.fold(0, |narrowed, (target, &char)| {
            *target = char as u8;
            narrowed + 1
        }));
    }
    let narrowed = count_while(source, |&char| char <= largest);
    for (target, &char) in target.iter_mut().zip(&source[..narrowed]) {
        *target = char as u8;
    }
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

pub fn encode_latin1(source: Chars, from: usize, target: Bytes, to: usize, count: usize) -> Option<usize> {
    narrow(source, from, target, to, count, 0xff)
}
