//! The Mark Word: the first eight bytes of every object.
//!
//! ```text
//!  63        33 32 29 28      7 6    5 4       2 1     0
//! |    hash    | age |  owner  | epoch | recursion | state |
//! ```
//!
//! All parts stand side by side, so the word is never displaced. A new object's word is zero.

/// How an object is locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum LockState {
    /// Owner, epoch and recursion are zero.
    Unlocked = 0,
    /// Held by the owner, `recursion + 1` times.
    Thin = 1,
    /// Reserved for the owner, who holds it `recursion` times.
    Biased = 2,
    /// The owner field is an index into the table of monitors.
    Inflated = 3,
}

/// A run of bits in the Mark Word.
#[derive(Clone, Copy)]
pub struct BitField {
    pub shift: u32,
    pub width: u32,
}

impl BitField {
    const fn above(self, width: u32) -> Self {
        Self { shift: self.shift + self.width, width }
    }

    /// The largest value that the field holds.
    pub const fn max(self) -> u32 {
        ((1u64 << self.width) - 1) as u32
    }

    pub const fn mask(self) -> u64 {
        self.place(self.max())
    }

    /// `value` moved to the field's position.
    pub const fn place(self, value: u32) -> u64 {
        (value as u64) << self.shift
    }
}

pub const STATE: BitField = BitField { shift: 0, width: 2 };
pub const RECURSION: BitField = STATE.above(3);
pub const EPOCH: BitField = RECURSION.above(2);
pub const OWNER: BitField = EPOCH.above(22);
pub const AGE: BitField = OWNER.above(4);
pub const HASH: BitField = AGE.above(31);

/// The bits that locking uses; all zero when the object is unlocked.
pub const LOCK_MASK: u64 = STATE.mask() | RECURSION.mask() | EPOCH.mask() | OWNER.mask();

/// What one more hold adds to a thin or biased lock.
pub const ONE_HOLD: u64 = RECURSION.place(1);

/// Set in a thin lock, which has no epoch, while its owner counts further holds elsewhere.
pub const DEEP: u64 = EPOCH.place(1);

/// The lock bits but the low ones of the recursion, so that one test also finds that there is room for another hold.
pub const SHALLOW_LOCK_MASK: u64 = LOCK_MASK & !RECURSION.place(RECURSION.max() / 2);

const _: () =
    assert!(LOCK_MASK < 1 << 31 && HASH.shift >= 32, "locking has the low half to itself between collections");

/// Unlocked yet recursively held: no live object looks like this.
const FORWARDED: u64 = RECURSION.mask();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct MarkWord(pub u64);

impl MarkWord {
    #[inline]
    pub const fn get(self, field: BitField) -> u32 {
        (self.0 >> field.shift) as u32 & field.max()
    }

    #[inline]
    pub const fn with(self, field: BitField, value: u32) -> Self {
        debug_assert!(value <= field.max());
        Self(self.0 & !field.mask() | field.place(value))
    }

    #[inline]
    pub const fn state(self) -> LockState {
        match self.get(STATE) {
            0 => LockState::Unlocked,
            1 => LockState::Thin,
            2 => LockState::Biased,
            _ => LockState::Inflated,
        }
    }

    /// The lock bits of an object that the thread with this index holds once.
    #[inline]
    pub const fn thin_lock_bits(owner: u32) -> u64 {
        OWNER.place(owner) | LockState::Thin as u64
    }

    /// The word left in an object that the collector has copied to `target`.
    #[inline]
    pub const fn forwarding_to(target: crate::NarrowRef) -> Self {
        Self((target.0 as u64) << 32 | FORWARDED)
    }

    /// Where the object was copied to, if it was.
    #[inline]
    pub const fn forwardee(self) -> Option<crate::NarrowRef> {
        if self.0 & (STATE.mask() | RECURSION.mask()) == FORWARDED {
            Some(crate::NarrowRef((self.0 >> 32) as u32))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NarrowRef;

    #[test]
    fn fields_fill_the_word_without_overlap() {
        let fields = [STATE, RECURSION, EPOCH, OWNER, AGE, HASH];
        assert_eq!(fields.iter().fold(0, |word, field| word ^ field.mask()), u64::MAX);
    }

    #[test]
    fn a_deeply_locked_object_is_not_forwarded() {
        let locked = MarkWord(MarkWord::thin_lock_bits(9)).with(RECURSION, 7).with(HASH, HASH.max());
        assert_eq!(locked.forwardee(), None);
        assert_eq!(MarkWord::forwarding_to(NarrowRef(77)).forwardee(), Some(NarrowRef(77)));
    }
}
