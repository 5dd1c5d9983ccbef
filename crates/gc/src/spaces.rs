//! Where the generations lie in the heap's range of addresses.

use std::io;
use std::ops::Range;

use davit_layout::ObjRef;

use crate::cards::ObjectStarts;
use crate::{SpaceUsage, Usage, object};

/// Every space starts at a multiple of this, so that none shares a card or a bitmap word with another.
pub const SPACE_ALIGNMENT: usize = 4096;

pub fn align_down(size: usize) -> usize {
    size - size % SPACE_ALIGNMENT
}

/// A range that fills from its start.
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

    /// How much more fits below the limit.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.top)
    }

    /// Sets the capacity, as far as the space's range allows.
    pub fn resize(&mut self, capacity: usize) {
        self.limit = self.start + capacity.min(self.end - self.start);
    }

    #[inline]
    pub fn allocate(&mut self, size: usize) -> Option<ObjRef> {
        if self.top.saturating_add(size) > self.limit {
            return None;
        }
        Some(self.bump(size))
    }

    /// Allocates without regard to the limit.
    #[inline]
    pub fn bump(&mut self, size: usize) -> ObjRef {
        debug_assert!(self.top + size <= self.end);
        self.top += size;
        object::at(self.top - size)
    }
}

pub struct Spaces {
    /// Passing its limit calls for a full collection. It ends where the young generation starts.
    pub old: Space,
    /// The old generation's memory is still zero from here on.
    pub old_untouched: usize,
    pub object_starts: ObjectStarts,
    /// Holds the survivors of the last young collection.
    pub from: Space,
    /// Empty between collections.
    pub to: Space,
    pub eden: Space,
}

impl Spaces {
    /// All of `heap` as an empty old generation.
    pub fn new(heap: Range<usize>) -> io::Result<Self> {
        let nothing = Space::new(heap.end..heap.end);
        let object_starts = ObjectStarts::new(heap.clone())?;
        let old_untouched = heap.start;
        Ok(Self { old: Space::new(heap), old_untouched, object_starts, from: nothing, to: nothing, eden: nothing })
    }

    pub fn heap(&self) -> Range<usize> {
        self.old.start..self.eden.end
    }

    #[inline]
    pub fn young_start(&self) -> usize {
        self.old.end
    }

    /// Puts an empty young generation of `size` bytes at the end of the heap.
    pub fn lay_out_young(&mut self, size: usize, survivor_size: usize) {
        let start = self.eden.end - size;
        self.old.end = start;
        self.from = Space::new(start..start + survivor_size);
        self.to = Space::new(self.from.end..self.from.end + survivor_size);
        self.eden = Space::new(self.to.end..self.eden.end);
    }

    /// The ranges that hold objects, in address order.
    pub fn occupied(&self) -> [Range<usize>; 3] {
        [self.old.used(), self.from.used(), self.eden.used()]
    }

    pub fn used(&self) -> usize {
        self.occupied().iter().map(Range::len).sum()
    }

    pub fn usage(&self) -> Usage {
        let usage = |space: &Space| SpaceUsage { used: space.used().len(), capacity: space.capacity() };
        Usage { eden: usage(&self.eden), survivor: usage(&self.from), old: usage(&self.old) }
    }

    /// How much more the old generation could take once all present survivors were promoted.
    pub fn promotion_room(&self) -> usize {
        (self.old.end - self.old.top).saturating_sub(self.from.used().len())
    }
}
