//! How records are named: by what they were made from, never by a path or a date.

use std::hash::Hash;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// A hash of some content. It need not resist forgery, since a class that could gain by that runs as the cache's owner.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest([u64; 2]);

impl Digest {
    fn from_bits(bits: u128) -> Self {
        Self([bits as u64, (bits >> 64) as u64])
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::from_bits(xxh3_128(bytes))
    }

    pub fn of(value: impl Hash) -> Self {
        let mut hasher = Xxh3Default::new();
        value.hash(&mut hasher);
        Self::from_bits(hasher.digest128())
    }

    /// The digest of two things, in this order.
    pub fn and(self, other: Self) -> Self {
        Self::of_bytes([self.0, other.0].map(|words| words.map(u64::to_le_bytes)).as_flattened().as_flattened())
    }

    /// Enough to tell one thing from another that may have taken its place.
    pub fn short(self) -> u64 {
        self.0[0]
    }

    pub(crate) fn rest(self) -> u64 {
        self.0[1]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Code,
    Profile,
    Verdict,
    ModuleGraph,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Code, Self::Profile, Self::Verdict, Self::ModuleGraph];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    /// What the record is about, such as a class.
    pub subject: Digest,
    pub kind: Kind,
    /// Which of the subject's records of that kind it is, in at most 56 bits.
    pub part: u64,
}

const PART_BITS: u32 = 56;

/// A name as an index has it. The rest of the subject goes into the record's checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(pub [u64; 2]);

impl Name {
    pub const LAST_PART: u64 = (1 << PART_BITS) - 1;

    pub(crate) fn key(self) -> Key {
        assert!(self.part <= Self::LAST_PART);
        Key([self.subject.short(), (self.kind as u64) << PART_BITS | self.part])
    }
}

impl Key {
    pub fn part(self) -> u64 {
        self.0[1] & Name::LAST_PART
    }

    pub fn is_of(self, kind: Kind) -> bool {
        self.0[1] >> PART_BITS == kind as u64
    }
}
