//! Names, descriptors and string constants, in the modified UTF-8 of class files (JVMS 4.4.7).

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

/// Borrowed modified UTF-8.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol<'a>(pub &'a [u8]);

impl<'a> Symbol<'a> {
    /// The text, for messages. What is not Unicode is replaced.
    pub fn to_text(self) -> Cow<'a, str> {
        match std::str::from_utf8(self.0) {
            Ok(text) => text.into(),
            Err(_) => String::from_utf16_lossy(&self.utf16().collect::<Vec<_>>()).into(),
        }
    }

    /// The characters of the Java string. They may hold lone surrogates, which no Rust string can.
    pub fn utf16(self) -> impl Iterator<Item = u16> + Clone + 'a {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (unit, length) = first_unit(rest).or_else(|| Some((u16::from(*rest.first()?), 1)))?;
            rest = &rest[length..];
            Some(unit)
        })
    }

    /// The modified UTF-8 of a Java string's characters.
    pub fn encode(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
        let units = units.into_iter();
        let mut bytes = Vec::with_capacity(units.size_hint().0);
        let tail = |bits: u16| 0x80 | (bits & 0x3f) as u8;
        for unit in units {
            match unit {
                1..0x80 => bytes.push(unit as u8),
                0 | 0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(unit)]),
                _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(unit >> 6), tail(unit)]),
            }
        }
        bytes
    }

    /// Whether this is modified UTF-8. Old compilers wrote some characters with more bytes than they need.
    pub(crate) fn is_well_formed(self, allow_overlong: bool) -> bool {
        // With no early exit, this test for ASCII is vectorized.
        if self.0.iter().fold(true, |plain, &byte| plain & matches!(byte, 1..0x80)) {
            return true;
        }
        let mut rest = self.0;
        while let Some((unit, length)) = first_unit(rest) {
            if !allow_overlong && matches!((length, unit), (2, 1..0x80) | (3, 0..0x800)) {
                return false;
            }
            rest = &rest[length..];
        }
        rest.is_empty()
    }

    /// A class name with dots for slashes, as `Class.getName` spells it.
    pub fn dotted(self) -> String {
        self.to_text().replace('/', ".")
    }

    /// The package of a class name, in internal form; empty for the unnamed package.
    pub fn package(self) -> Self {
        Self(&self.0[..self.0.iter().rposition(|&byte| byte == b'/').unwrap_or(0)])
    }
}

/// The first UTF-16 unit of `bytes`, and how many of them it takes.
#[inline]
fn first_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let low = |byte: u8| u16::from(byte & 0x3f);
    match *bytes {
        [a @ 1..0x80, ..] => Some((a.into(), 1)),
        [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => Some((u16::from(a & 0x1f) << 6 | low(b), 2)),
        [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => Some((u16::from(a) << 12 | low(b) << 6 | low(c), 3)),
        _ => None,
    }
}

impl Deref for Symbol<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0
    }
}

impl AsRef<[u8]> for Symbol<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.0
    }
}

impl Borrow<[u8]> for Symbol<'_> {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self.0
    }
}

/// For text with no NUL and no supplementary character, where the two encodings agree.
impl<'a> From<&'a str> for Symbol<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self(text.as_bytes())
    }
}

impl PartialEq<&str> for Symbol<'_> {
    #[inline]
    fn eq(&self, text: &&str) -> bool {
        self.0 == text.as_bytes()
    }
}

impl fmt::Display for Symbol<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.to_text().fmt(formatter)
    }
}

impl fmt::Debug for Symbol<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.to_text().fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nul_and_lone_surrogates_survive() {
        let units = [0x61, 0, 0xe9, 0xd800, 0x20ac];
        let bytes = Symbol::encode(units);
        assert_eq!(bytes, b"a\xc0\x80\xc3\xa9\xed\xa0\x80\xe2\x82\xac");
        assert!(Symbol(&bytes).is_well_formed(false));
        assert!(Symbol(&bytes).utf16().eq(units));
    }

    #[test]
    fn standard_utf8_is_not_always_well_formed() {
        assert!(!Symbol::from("\0").is_well_formed(true));
        assert!(!Symbol::from("\u{1f600}").is_well_formed(true));
        assert!(Symbol(b"\xc1\x81").is_well_formed(true));
        assert!(!Symbol(b"\xc1\x81").is_well_formed(false));
    }
}
