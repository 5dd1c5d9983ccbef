//! Where the generations lie in the heap's range of addresses.

use std::ops::Range;

use crate::old::{OldSpace, YoungLarge};

/// Every space starts at a multiple of this, so that none shares a card or a bitmap word with another.
pub const SPACE_ALIGNMENT: usize = 4096;

pub fn align_down(size: usize) -> usize {
    size - size % SPACE_ALIGNMENT
}

/// A range of the young generation, which fills from its start.
#[derive(Clone, Copy, Default)]
pub struct Space {
    pub start: usize,
    pub top: usize,
    /// How far the space may fill for now.
    pub limit: usize,
    pub end: usize,
}

impl Space {
    fn new(addresses: Range<usize>) -> Self {
        Self { start: addresses.start, top: addresses.start, limit: addresses.end, end: addresses.end }
    }

    pub fn used(&self) -> Range<usize> {
        self.start..self.top
    }

    pub fn capacity(&self) -> usize {
        self.limit.max(self.top) - self.start
    }

    /// Sets the capacity, as far as the space's range allows.
    pub fn resize(&mut self, capacity: usize) {
        self.limit = self.start + capacity.min(self.end - self.start);
    }

    /// Takes from `least` to `most` bytes that are clear of the `pinned` objects.
    #[inline]
    pub fn take(&mut self, least: usize, most: usize, pinned: &[Range<usize>]) -> Option<Range<usize>> {
        let mut free = self.top..self.limit;
        for obstacle in pinned {
            if obstacle.start >= free.start + least {
                free.end = free.end.min(obstacle.start);
                break;
            }
            free.start = free.start.max(obstacle.end);
        }
        if free.len() < least {
            return None;
        }
        self.top = free.end.min(free.start + most);
        Some(free.start..self.top)
    }
}

pub struct Spaces {
    pub old: OldSpace,
    pub young_large: Vec<YoungLarge>,
    pub eden: Space,
    /// Holds the survivors of the last young collection.
    pub from: Space,
    /// Empty between collections.
    pub to: Space,
    /// The young objects that the last collection had to leave in place, in address order. They may be in any space.
    pub pinned: Vec<Range<usize>>,
}

impl Spaces {
    /// An old generation that has all of the heap.
    pub fn new(old: OldSpace) -> Self {
        let nothing = Space::new(old.end..old.end);
        Self { old, young_large: Vec::new(), eden: nothing, from: nothing, to: nothing, pinned: Vec::new() }
    }

    pub fn heap(&self) -> Range<usize> {
        self.old.start..self.from.end.max(self.to.end)
    }

    #[inline]
    pub fn young_start(&self) -> usize {
        self.old.end
    }

    /// Puts two survivor spaces of `size` bytes at the end of the heap, and leaves eden none. No young object exists.
    pub fn lay_out_survivors(&mut self, size: usize) {
        let end = self.heap().end;
        self.to = Space::new(end - size..end);
        self.from = Space::new(self.to.start - size..self.to.start);
        self.eden = Space::new(self.from.start..self.from.start);
        self.old.end = self.eden.start;
    }

    /// Gives an empty eden `size` bytes, which the wilderness must be able to spare.
    pub fn lay_out_eden(&mut self, size: usize) {
        let lowest_pinned = self.pinned.first().map_or(usize::MAX, |pinned| align_down(pinned.start));
        self.eden = Space::new((self.eden.end - size).min(lowest_pinned)..self.eden.end);
        self.eden.resize(size);
        self.old.end = self.eden.start;
        assert!(self.old.top <= self.old.end, "eden lies above the old objects");
    }

    /// The ranges that hold objects, in address order.
    pub fn occupied(&self) -> [Range<usize>; 4] {
        let occupied = |space: &Space| {
            let pinned = self.pinned.iter().filter(|pinned| (space.start..space.end).contains(&pinned.start));
            space.start..pinned.fold(space.top, |top, pinned| top.max(pinned.end))
        };
        let mut ranges = [self.old.span(), occupied(&self.eden), occupied(&self.from), occupied(&self.to)];
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    pub fn young_large_bytes(&self) -> usize {
        self.young_large.iter().map(|large| large.addresses.len()).sum()
    }

    /// The most that a young collection could copy from outside eden.
    pub fn survivor_bytes(&self) -> usize {
        self.from.used().len() + self.pinned.iter().map(Range::len).sum::<usize>()
    }

    pub fn used(&self) -> usize {
        self.old.used + self.young_large_bytes() + self.from.used().len() + self.eden.used().len()
    }

    /// The bytes among the old objects that only small objects can use, if any can.
    pub fn fragmented_bytes(&self) -> usize {
        self.old.span().len().saturating_sub(self.old.used + self.young_large_bytes() + self.old.extent_bytes())
    }
}
