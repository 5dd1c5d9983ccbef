//! Walking the tenured objects in a range of cards, while all threads are stopped.

use std::ops::Range;

use davit_layout::{KlassHeader, ObjRef, card};

use super::{Status, YoungLarge};
use crate::Heap;
use crate::object::{self, ObjectModel};

#[derive(Clone, Copy)]
pub struct OldObjects<'a> {
    pub heap: &'a Heap,
    pub model: ObjectModel,
    /// In address order.
    pub young_large: &'a [YoungLarge],
    /// From here on only marked objects may be read, since the classes of the others may be gone.
    pub unswept_start: usize,
}

impl OldObjects<'_> {
    #[inline(always)]
    fn is_unswept_garbage(&self, address: usize) -> bool {
        address >= self.unswept_start && !self.heap.marks.is_marked(object::at(address))
    }

    /// Where a walk over `cards` begins.
    #[inline]
    pub fn first_address(&self, cards: &Range<usize>) -> usize {
        let start_for = |card| {
            if self.is_unswept_garbage(card) { Some(card) } else { self.heap.starts.get(card).map(ObjRef::address) }
        };
        cards.clone().step_by(card::BYTES).find_map(start_for).unwrap_or(cards.end)
    }

    /// The objects that overlap `cards` and stay where they are.
    #[inline]
    pub fn in_cards<'k>(&self, cards: &Range<usize>) -> impl Iterator<Item = (ObjRef, &'k KlassHeader)> {
        self.starting_in(self.first_address(cards)..cards.end)
    }

    /// The objects that start in `rest` and stay where they are. The range begins at an object or a gap.
    #[inline]
    pub fn starting_in<'k>(&self, mut rest: Range<usize>) -> impl Iterator<Item = (ObjRef, &'k KlassHeader)> {
        std::iter::from_fn(move || {
            while !rest.is_empty() {
                if self.is_unswept_garbage(rest.start) {
                    rest.start = self.heap.marks.next_marked(rest.clone())?;
                }
                let object = object::at(rest.start);
                let status = self.heap.regions.status(object);
                if status == Status::YoungLarge {
                    rest.start = YoungLarge::find(self.young_large, object).addresses.end;
                } else if let Some(gap_end) = object::forwardee(object::mark_word(object)) {
                    rest.start = gap_end.address();
                } else {
                    let klass = object::klass(object);
                    rest.start += self.model.size(object, klass);
                    if status != Status::Evacuating {
                        return Some((object, klass));
                    }
                }
            }
            None
        })
    }
}
