//! A method's profile: one 32-bit cell for each byte of its bytecode.
//!
//! An instruction owns the cells of its own bytes, so finding them takes no table.
//!
//! | Instruction | Cells, from its bytecode offset |
//! | --- | --- |
//! | any | bit 31 of the first: [`THREW`] |
//! | conditional branch | [`TAKEN`], [`NOT_TAKEN`] |
//! | `tableswitch`, `lookupswitch` | [`SWITCH_DEFAULT`], then one count for each case from [`SWITCH_CASES`] |
//! | `invokevirtual`, `invokeinterface`, `checkcast`, `instanceof` | a [`TypeProfile`] |
//!
//! Threads update cells without synchronization. A profile only guides guesses, so a lost count is harmless.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::NarrowKlass;

/// Set in an instruction's first cell once it has thrown, or a call that it made has.
pub const THREW: u32 = 1 << 31;

pub const TAKEN: usize = 1;
pub const NOT_TAKEN: usize = 2;
pub const SWITCH_DEFAULT: usize = 1;
pub const SWITCH_CASES: usize = 2;

/// Adds one to a count.
#[inline]
pub fn count(cell: &AtomicU32) {
    cell.store(cell.load(Relaxed).wrapping_add(1), Relaxed);
}

/// Two classes seen at a site, and how often they and any others were. One that proves rare gives way to another.
#[repr(C)]
pub struct TypeProfile {
    /// Three counts of [`COUNT_BITS`] bits (first class, second class, others), then [`NULL_SEEN`] and [`THREW`].
    pub counts: AtomicU32,
    pub classes: [AtomicU32; 2],
}

pub const COUNT_BITS: u32 = 10;
const COUNT_MAX: u32 = (1 << COUNT_BITS) - 1;
pub const NULL_SEEN: u32 = 1 << 30;
/// After this many runs with other classes, the two that are counted are reviewed.
const REVIEW_INTERVAL: u32 = 128;

impl TypeProfile {
    /// The type profile that the first three of `cells` hold.
    #[inline]
    pub fn from_cells(cells: &[AtomicU32; 3]) -> &Self {
        // SAFETY: `TypeProfile` is `repr(C)` and consists of three `AtomicU32`.
        unsafe { &*cells.as_ptr().cast() }
    }

    #[inline]
    pub fn record_null(&self) {
        self.counts.store(self.counts.load(Relaxed) | NULL_SEEN, Relaxed);
    }

    #[inline]
    pub fn record(&self, klass: NarrowKlass) {
        let [first, second] = [self.classes[0].load(Relaxed), self.classes[1].load(Relaxed)];
        let row = if first == klass.0 {
            0
        } else if second == klass.0 {
            1
        } else if first == 0 || second == 0 {
            let row = usize::from(first != 0);
            self.classes[row].store(klass.0, Relaxed);
            row as u32
        } else {
            2
        };
        let mut counts = self.counts.load(Relaxed);
        if counts >> (row * COUNT_BITS) & COUNT_MAX == COUNT_MAX {
            counts = halved(counts);
        }
        counts += 1 << (row * COUNT_BITS);
        if row == 2 && Self::frequencies_in(counts)[2].is_multiple_of(REVIEW_INTERVAL) {
            counts = self.replace_rare_class(counts, klass);
        }
        self.counts.store(counts, Relaxed);
    }

    /// Gives the new counts. `klass` is a fair sample of the other classes, so it is likely to be a frequent one.
    #[cold]
    fn replace_rare_class(&self, counts: u32, klass: NarrowKlass) -> u32 {
        let [first, second, others] = Self::frequencies_in(counts);
        let row = u32::from(second < first);
        if first.min(second) >= others / 8 {
            return counts;
        }
        self.classes[row as usize].store(klass.0, Relaxed);
        // Its own runs so far are among the others', so all start afresh.
        (0..COUNT_BITS).fold(counts, |counts, _| halved(counts))
    }

    #[inline]
    pub fn has_several_classes(&self) -> bool {
        self.classes[1].load(Relaxed) != 0
    }

    /// The relative frequencies of the first class, the second, and all others, from a copy of the first cell.
    pub fn frequencies_in(counts: u32) -> [u32; 3] {
        [0, 1, 2].map(|row| counts >> (row * COUNT_BITS) & COUNT_MAX)
    }
}

/// Halves each count, rounding up so that what was seen stays seen.
#[inline]
fn halved(counts: u32) -> u32 {
    (0..3).fold(counts, |counts, row| counts - (((counts >> (row * COUNT_BITS) & COUNT_MAX) / 2) << (row * COUNT_BITS)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_class_is_not_forgotten() {
        let cells = [THREW, 0, 0].map(AtomicU32::new);
        let profile = TypeProfile::from_cells(&cells);
        for klass in [1, 2, 3].into_iter().chain([2; 5000]) {
            profile.record(NarrowKlass(klass));
        }
        let [first, second, others] = TypeProfile::frequencies_in(cells[0].load(Relaxed));
        assert_eq!((first, others), (1, 1));
        assert!(second >= 512);
        assert_eq!(cells[0].load(Relaxed) & (THREW | NULL_SEEN), THREW);
    }

    #[test]
    fn a_frequent_class_that_comes_late_is_counted() {
        let cells = [0; 3].map(AtomicU32::new);
        let profile = TypeProfile::from_cells(&cells);
        for klass in [1, 1, 2].into_iter().chain([3; 500]) {
            profile.record(NarrowKlass(klass));
        }
        assert_eq!([1, 2].map(|cell| cells[cell].load(Relaxed)), [1, 3]);
        assert_eq!(TypeProfile::frequencies_in(cells[0].load(Relaxed)), [1, 373, 1]);
    }
}
