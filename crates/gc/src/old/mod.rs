//! The old generation, and the free memory in it.
//!
//! That is of three kinds: [holes](Holes), which only small objects fill; *extents*, the gaps that are large enough to
//! be merged and found by size; and the *wilderness* after the last object, which is used last. Only extents and the
//! wilderness count towards the room that a young collection must be sure of.

mod holes;
mod large;
mod regions;
mod starts;
mod walk;

use std::ops::Range;
use std::sync::Arc;

use davit_layout::{MarkWord, card};

pub use self::holes::{Holes, MIN_HOLE_BYTES};
pub use self::large::YoungLarge;
pub use self::regions::{REGION_BYTES, Regions, Status, region_of};
pub use self::starts::ObjectStarts;
pub use self::walk::OldObjects;
use crate::{FreeRanges, object};

pub const MIN_EXTENT_BYTES: usize = 32 << 10;

pub struct OldSpace {
    pub start: usize,
    /// Where the wilderness starts. No extent ends here.
    pub top: usize,
    /// Where the young generation starts.
    pub end: usize,
    /// The bytes of the tenured objects that have not been found dead.
    pub used: usize,
    pub holes: Holes,
    extents: FreeRanges,
    extent_bytes: usize,
    /// What the extents are sure to take of objects that are not large.
    extent_room: usize,
    starts: Arc<ObjectStarts>,
}

impl OldSpace {
    /// A space whose objects fill it from its start to `top`.
    pub fn new(addresses: Range<usize>, top: usize, starts: Arc<ObjectStarts>) -> Self {
        let (Range { start, end }, (holes, extents)) = (addresses, Default::default());
        Self { start, top, end, used: top - start, holes, extents, extent_bytes: 0, extent_room: 0, starts }
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.top
    }

    pub fn extents(&self) -> &FreeRanges {
        &self.extents
    }

    pub fn extent_bytes(&self) -> usize {
        self.extent_bytes
    }

    /// How many bytes are sure to fit, of objects that are not large.
    pub fn sure_room(&self) -> usize {
        self.extent_room + (self.end - self.top)
    }

    /// Takes from `least` to `most` bytes of an extent or of the wilderness.
    pub fn take(&mut self, least: usize, most: usize) -> Option<Range<usize>> {
        let Some(extent) = self.extents.best_fit(least) else {
            let taken = self.top..self.top + most.min(self.end - self.top);
            if taken.len() < least {
                return None;
            }
            self.top = taken.end;
            return Some(taken);
        };
        self.remove_extent(&extent);
        let end = extent.end.min(extent.start + most);
        self.list(end..extent.end);
        Some(extent.start..end)
    }

    /// Takes back addresses that hold nothing which is needed, and merges them with the extents beside them.
    pub fn free(&mut self, addresses: Range<usize>) {
        let mut merged = addresses.clone();
        for neighbour in self.extents.neighbours(&addresses) {
            self.remove_extent(&neighbour);
            merged = merged.start.min(neighbour.start)..merged.end.max(neighbour.end);
        }
        // The last card of the extent before may now be wholly free.
        self.starts.forget(merged.start.max(addresses.start & !(card::BYTES - 1))..addresses.end);
        if merged.end == self.top {
            self.top = merged.start;
        } else {
            self.list(merged);
        }
    }

    /// Keeps what the extents have of `addresses` from being allocated. It is left as gaps.
    pub fn withhold(&mut self, addresses: Range<usize>) {
        let overlapping = self.extents.ending_after(addresses.start).take_while(|extent| extent.start < addresses.end);
        for extent in Vec::from_iter(overlapping) {
            self.remove_extent(&extent);
            let inside = extent.start.max(addresses.start)..extent.end.min(addresses.end);
            self.list(extent.start..inside.start);
            self.list(inside.end..extent.end);
            self.starts.make_gap(inside);
        }
    }

    fn list(&mut self, gap: Range<usize>) {
        if gap.is_empty() {
            return;
        }
        self.starts.make_gap(gap.clone());
        if gap.len() < MIN_EXTENT_BYTES {
            return self.holes.add(gap);
        }
        self.extent_bytes += gap.len();
        self.extent_room += gap.len().saturating_sub(REGION_BYTES);
        self.extents.insert(gap);
    }

    fn remove_extent(&mut self, extent: &Range<usize>) {
        self.extent_bytes -= extent.len();
        self.extent_room -= extent.len().saturating_sub(REGION_BYTES);
        self.extents.remove(extent);
        // It may go back to a part of the wilderness that counts as zero.
        object::set_mark_word(object::at(extent.start), MarkWord(0));
    }
}
