//! A set of free ranges of addresses, for best-fit allocation.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Disjoint ranges, which can be found by place and by size.
#[derive(Default)]
pub struct FreeRanges {
    end_by_start: BTreeMap<usize, usize>,
    /// The size and start of each.
    by_size: BTreeSet<(usize, usize)>,
}

impl FreeRanges {
    pub fn insert(&mut self, range: Range<usize>) {
        self.end_by_start.insert(range.start, range.end);
        self.by_size.insert((range.len(), range.start));
    }

    pub fn remove(&mut self, range: &Range<usize>) {
        self.end_by_start.remove(&range.start);
        self.by_size.remove(&(range.len(), range.start));
    }

    /// Takes `size` bytes from the start of the best fit.
    pub fn take(&mut self, size: usize) -> Option<Range<usize>> {
        let free = self.best_fit(size)?;
        self.remove(&free);
        if free.len() > size {
            self.insert(free.start + size..free.end);
        }
        Some(free.start..free.start + size)
    }

    /// Adds a range, joined with its neighbours so that small ones serve for a large one.
    pub fn give_back(&mut self, mut range: Range<usize>) {
        for neighbour in self.neighbours(&range) {
            self.remove(&neighbour);
            range = range.start.min(neighbour.start)..range.end.max(neighbour.end);
        }
        self.insert(range);
    }

    /// The smallest range that has `size` bytes.
    pub fn best_fit(&self, size: usize) -> Option<Range<usize>> {
        self.by_size.range((size, 0)..).next().map(|&(size, start)| start..start + size)
    }

    /// The ranges that end where `range` starts, and that start where it ends.
    pub fn neighbours(&self, range: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let before = self.end_by_start.range(..range.start).next_back().filter(|&(_, &end)| end == range.start);
        let after = self.end_by_start.get_key_value(&range.end);
        [before, after].map(|entry| entry.map(|(&start, &end)| start..end)).into_iter().flatten()
    }

    /// The ranges that end after `address`, lowest first.
    pub fn ending_after(&self, address: usize) -> impl Iterator<Item = Range<usize>> {
        let around = self.end_by_start.range(..address).next_back().filter(|&(_, &end)| end > address);
        around.into_iter().chain(self.end_by_start.range(address..)).map(|(&start, &end)| start..end)
    }
}

/// What is left of `range` without `holes`, which are in order.
pub(crate) fn without(range: Range<usize>, holes: &[Range<usize>]) -> impl Iterator<Item = Range<usize>> {
    let starts = [range.start].into_iter().chain(holes.iter().map(|hole| hole.end));
    let ends = holes.iter().map(|hole| hole.start).chain([range.end]);
    starts.zip(ends).map(move |(start, end)| start.max(range.start)..end.min(range.end)).filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_found_by_size_and_by_place() {
        let mut ranges = FreeRanges::default();
        for range in [0..32, 64..80, 100..200] {
            ranges.insert(range);
        }
        assert_eq!([8, 17, 101].map(|size| ranges.best_fit(size)), [Some(64..80), Some(0..32), None]);
        assert_eq!(Vec::from_iter(ranges.neighbours(&(32..64))), [0..32, 64..80]);
        assert_eq!(ranges.neighbours(&(88..96)).count(), 0);
        assert_eq!(Vec::from_iter(ranges.ending_after(70)), [64..80, 100..200]);
    }

    #[test]
    fn freed_neighbours_serve_a_larger_block() {
        let mut ranges = FreeRanges::default();
        for start in [0, 64, 256, 32] {
            ranges.give_back(start..start + 32);
        }
        let starts = [112, 32, 80, 32, 16].map(|size| ranges.take(size).map(|taken| taken.start));
        assert_eq!(starts, [None, Some(256), Some(0), None, Some(80)]);
    }

    #[test]
    fn holes_may_lie_outside_the_range() {
        assert_eq!(Vec::from_iter(without(10..50, &[0..5, 8..12, 20..30, 60..70])), [12..20, 30..50]);
    }
}
