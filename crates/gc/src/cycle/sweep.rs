//! Sweeping: turns each unmarked stretch of the old generation into a gap. It reads the marks, and no object.

use std::ops::Range;

use crate::free_ranges::without;
use crate::old::{Holes, MIN_EXTENT_BYTES, REGION_BYTES, Status, region_of};
use crate::spaces::Spaces;
use crate::{Heap, object};

pub struct Sweep {
    /// What is left, highest first. Nothing is allocated there until it has been swept.
    ranges: Vec<Range<usize>>,
}

impl Sweep {
    /// The extents stay in use. The holes are dropped, and found again with their dead neighbours.
    pub fn begin(spaces: &mut Spaces) -> Self {
        spaces.old.holes = Holes::default();
        let young_large = spaces.young_large.iter().map(|large| large.addresses.clone());
        let mut skipped = Vec::from_iter(spaces.old.extents().ending_after(0).chain(young_large));
        skipped.sort_by_key(|range| range.start);
        let mut ranges = Vec::from_iter(without(spaces.old.span(), &skipped));
        ranges.reverse();
        Self { ranges }
    }

    /// The lowest address that has yet to be swept.
    pub fn position(&self) -> usize {
        self.ranges.last().map_or(usize::MAX, |range| range.start)
    }

    /// Sweeps up to the end of a region, and says whether there was anything left.
    pub fn step(&mut self, heap: &Heap) -> bool {
        let Some(range) = self.ranges.pop() else { return false };
        let is_candidate = |address| heap.regions.status(object::at(region_of(address))) == Status::Candidate;
        let end = range.end.min(region_of(range.start) + REGION_BYTES);
        // A candidate's gaps are not listed, and end where it does.
        let is_withheld = is_candidate(range.start);
        let reach =
            if is_withheld || end == range.end || is_candidate(end) { end } else { range.end.min(end + REGION_BYTES) };

        let (mut holes, mut mergeable, mut position) = (Holes::default(), Vec::new(), range.start);
        while let Some(start) = heap.marks.next_unmarked(position..end) {
            position = heap.marks.next_marked(start..reach).unwrap_or(reach);
            let gap = start..position;
            heap.poison_if_asked(gap.clone());
            if !is_withheld && (gap.len() >= MIN_EXTENT_BYTES || start == range.start || position == reach) {
                mergeable.push(gap);
                continue;
            }
            heap.starts.forget(gap.clone());
            heap.starts.make_gap(gap.clone());
            if !is_withheld {
                holes.add(gap);
            }
        }
        self.ranges.extend(Some(position.max(end)..range.end).filter(|rest| !rest.is_empty()));
        let old = &mut heap.state.lock().spaces.old;
        old.holes.append(&mut holes);
        mergeable.into_iter().for_each(|gap| old.free(gap));
        true
    }
}
