//! Big-endian reading with bounds checks.

use crate::error::{FormatError, Result};

#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or(FormatError::Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.rest.split_first_chunk().ok_or(FormatError::Truncated)?;
        self.rest = rest;
        Ok(*first)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    /// A two-byte count, then that many rows of `N` bytes.
    #[inline]
    pub fn table<const N: usize>(&mut self) -> Result<&'a [[u8; N]]> {
        let count = usize::from(self.u16()?);
        Ok(self.bytes(count * N)?.as_chunks().0)
    }

    /// A two-byte count, then that many constant pool indices.
    pub fn indices(&mut self) -> Result<Indices<'a>> {
        self.table().map(Indices)
    }
}

/// The two-byte columns of a table's row.
#[inline]
pub(crate) fn columns<const N: usize>(row: &[u8]) -> [u16; N] {
    std::array::from_fn(|column| u16::from_be_bytes([row[2 * column], row[2 * column + 1]]))
}

/// A list of constant pool indices, read in place.
#[derive(Clone, Copy, Debug, Default)]
pub struct Indices<'a>(&'a [[u8; 2]]);

impl<'a> Indices<'a> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = u16> + Clone + 'a {
        self.0.iter().map(|index| u16::from_be_bytes(*index))
    }
}
