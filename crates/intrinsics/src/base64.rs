//! The whole groups of `Base64`: three bytes to four digits, and back.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::Simd;
use base64::engine::general_purpose::NO_PAD;
use davit_runtime::Obj;

use crate::words::Array;

type Bytes<'a> = Array<'a, u8>;

fn engine(is_for_urls: i32) -> &'static Simd {
    static ENGINES: LazyLock<[Simd; 2]> = LazyLock::new(|| [Simd::standard(NO_PAD), Simd::url_safe(NO_PAD)]);
    &ENGINES[is_for_urls as usize & 1]
}

pub fn encode(
    _: Obj,
    source: Bytes,
    start: usize,
    end: usize,
    target: Bytes,
    to: usize,
    is_for_urls: i32,
) -> Option<()> {
    let bytes = source.between(start, end).filter(|bytes| bytes.len().is_multiple_of(3))?;
    // SAFETY: the only other slice is of `source`.
    engine(is_for_urls)
        .encode_slice(bytes, unsafe { target.range_apart_from(&source, to, bytes.len() / 3 * 4) }?)
        .ok()
        .map(drop)
}

/// Decodes the groups before the first that has anything but digits, and counts the bytes.
#[expect(clippy::too_many_arguments, reason = "the Java method has them")]
pub fn decode(
    _: Obj,
    source: Bytes,
    start: usize,
    end: usize,
    target: Bytes,
    to: usize,
    is_for_urls: i32,
    _is_mime: i32,
) -> Option<usize> {
    let [plus, slash] = if is_for_urls & 1 == 1 { *b"-_" } else { *b"+/" };
    let is_digit = |&byte: &u8| byte.is_ascii_alphanumeric() | (byte == plus) | (byte == slash);
    let text = source.between(start, end)?;
    let groups = crate::text::count_while(text, is_digit) / 4;
    // SAFETY: the only other slice is of `source`.
    engine(is_for_urls)
        .decode_slice(&text[..4 * groups], unsafe { target.range_apart_from(&source, to, 3 * groups) }?)
        .ok()
}
