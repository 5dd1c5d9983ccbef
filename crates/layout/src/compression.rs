//! How the addresses of objects and of class metadata fit in 32 bits.
//!
//! An address loses its low bits, which alignment makes zero, and its high bits, which are those of a *base*. A base is
//! a multiple of all that 32 bits then reach, so compressing is only a shift. The usual base is zero, which makes
//! decompressing only a shift too. The choices hold for the whole process, and each is made once.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// Class metadata is aligned to eight bytes.
pub const METADATA_SHIFT: u32 = 3;

pub const MIN_OBJECT_ALIGNMENT: usize = 8;
pub const MAX_OBJECT_ALIGNMENT: usize = 256;

/// How many bytes a compressed address reaches from its base.
pub const fn reach(shift: u32) -> usize {
    1 << (u32::BITS + shift)
}

/// The base of references, with their shift in its low bits.
static REFERENCES: AtomicUsize = AtomicUsize::new(ReferenceEncoding::USUAL.0);
static METADATA_BASE: AtomicUsize = AtomicUsize::new(0);

/// How references are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReferenceEncoding(usize);

impl ReferenceEncoding {
    const USUAL: Self = Self(MIN_OBJECT_ALIGNMENT.ilog2() as usize);
    const SHIFT_MASK: usize = 63;

    #[inline(always)]
    pub fn get() -> Self {
        Self(REFERENCES.load(Relaxed))
    }

    #[inline(always)]
    pub fn base(self) -> usize {
        self.0 & !Self::SHIFT_MASK
    }

    #[inline(always)]
    pub fn shift(self) -> u32 {
        (self.0 & Self::SHIFT_MASK) as u32
    }

    #[inline(always)]
    pub(crate) fn compress(self, address: usize) -> u32 {
        (address >> self.shift()) as u32
    }

    /// Zero stays zero. Nothing lies at the base itself.
    #[inline(always)]
    pub(crate) fn decompress(self, narrow: u32) -> usize {
        if self == Self::USUAL {
            return (narrow as usize) << Self::USUAL.shift();
        }
        std::hint::cold_path();
        if narrow == 0 { 0 } else { self.base() | (narrow as usize) << self.shift() }
    }
}

/// Every object's address and size are multiples of this.
#[inline(always)]
pub fn object_alignment() -> usize {
    1 << ReferenceEncoding::get().shift()
}

/// `size` with the padding that an object of that size gets.
#[inline(always)]
pub fn padded(size: usize) -> usize {
    let mask = object_alignment() - 1;
    (size + mask) & !mask
}

#[inline(always)]
pub fn metadata_base() -> usize {
    METADATA_BASE.load(Relaxed)
}

#[inline(always)]
pub fn compress_metadata(address: usize) -> u32 {
    (address >> METADATA_SHIFT) as u32
}

#[inline(always)]
pub fn decompress_metadata(narrow: u32) -> usize {
    metadata_base() | (narrow as usize) << METADATA_SHIFT
}

/// Chooses the alignment of objects, unless it has been chosen or a base has. Says whether it is `bytes`.
pub fn fix_object_alignment(bytes: usize) -> bool {
    static IS_FIXED: OnceLock<()> = OnceLock::new();
    assert!(bytes.is_power_of_two() && (MIN_OBJECT_ALIGNMENT..=MAX_OBJECT_ALIGNMENT).contains(&bytes));
    IS_FIXED.get_or_init(|| REFERENCES.store(bytes.ilog2() as usize, Relaxed));
    object_alignment() == bytes
}

/// Chooses the base of references, unless it has been chosen. Says whether it reaches `address`.
pub fn fix_heap_base(address: usize) -> bool {
    static IS_FIXED: OnceLock<()> = OnceLock::new();
    fix_object_alignment(MIN_OBJECT_ALIGNMENT);
    let base = address & !(reach(ReferenceEncoding::get().shift()) - 1);
    IS_FIXED.get_or_init(|| _ = REFERENCES.fetch_or(base, Relaxed));
    ReferenceEncoding::get().base() == base
}

/// Chooses the base of class metadata, unless it has been chosen. Says whether it reaches `address`.
pub fn fix_metadata_base(address: usize) -> bool {
    static IS_FIXED: OnceLock<()> = OnceLock::new();
    fix_object_alignment(MIN_OBJECT_ALIGNMENT);
    let base = address & !(reach(METADATA_SHIFT) - 1);
    IS_FIXED.get_or_init(|| METADATA_BASE.store(base, Relaxed));
    metadata_base() == base
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_back_null_and_its_first_and_last_addresses() {
        for (shift, multiple) in [(3, 0), (3, 5), (4, 0), (5, 1), (8, 3)] {
            let base = multiple * reach(shift);
            let encoding = ReferenceEncoding(base | shift as usize);
            for address in [0, base + (1 << shift), base + reach(shift) - (1 << shift)] {
                assert_eq!(encoding.decompress(encoding.compress(address)), address);
            }
        }
    }
}
