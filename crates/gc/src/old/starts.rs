//! Where a walk over a card of the old generation begins.

use std::io;
use std::ops::Range;

use davit_layout::card::{BYTES, SHIFT};
use davit_layout::{MarkWord, NarrowRef, ObjRef};
use davit_platform::memory::{Reservation, prefetch};

use crate::object;

/// For each card, the object that holds its first byte. If that byte is free, the entry is the end of its gap where
/// that lies in the card, and null otherwise. So taking the front of a gap leaves the other entries right.
///
/// An entry is written only by whoever owns the card's first byte.
pub struct ObjectStarts {
    memory: Reservation,
    heap_start: usize,
}

impl ObjectStarts {
    pub fn new(heap: Range<usize>) -> io::Result<Self> {
        let memory = Reservation::committed((heap.len() / BYTES + 1) * size_of::<NarrowRef>())?;
        Ok(Self { memory, heap_start: heap.start })
    }

    #[inline]
    fn entry(&self, address: usize) -> *mut NarrowRef {
        (self.memory.start() as *mut NarrowRef).wrapping_add((address - self.heap_start) >> SHIFT)
    }

    /// The entries of the cards that start in `addresses`.
    fn entries(&self, addresses: Range<usize>) -> Range<usize> {
        let [start, end] = [addresses.start, addresses.end].map(|edge| self.entry(edge.next_multiple_of(BYTES)));
        start as usize..end as usize
    }

    /// Says that the entries of `addresses` will be in use throughout.
    pub fn expect_dense(&self, addresses: Range<usize>) {
        self.memory.prefer_huge_pages(self.entries(addresses));
    }

    #[inline]
    fn set(&self, card: usize, start: ObjRef) {
        // SAFETY: the table has an entry for every card of the heap, and the caller owns this card's first byte.
        unsafe { self.entry(card).write(NarrowRef::encode(Some(start))) };
    }

    #[inline]
    pub fn record(&self, object: ObjRef, size: usize) {
        let mut card = object.address().next_multiple_of(BYTES);
        while card < object.address() + size {
            self.set(card, object);
            card += BYTES;
        }
    }

    /// Notes that the objects in `addresses` are gone.
    #[inline]
    pub fn forget(&self, addresses: Range<usize>) {
        let entries = self.entries(addresses);
        // SAFETY: the entries are within the table, and the caller owns their cards' first bytes.
        unsafe { (entries.start as *mut u8).write_bytes(0, entries.len()) };
    }

    /// Like [`Self::forget`], and gives the entries' memory back to the system.
    pub fn discard(&self, addresses: Range<usize>) {
        // SAFETY: the caller owns the first bytes of these cards.
        unsafe { self.memory.discard(self.entries(addresses)) };
    }

    /// Makes free `addresses` walkable, by a Mark Word that forwards to whatever follows them.
    #[inline]
    pub fn make_gap(&self, addresses: Range<usize>) {
        let end = object::at(addresses.end);
        object::set_mark_word(object::at(addresses.start), MarkWord::forwarding_to(NarrowRef::encode(Some(end))));
        let last_card = addresses.end & !(BYTES - 1);
        if addresses.contains(&last_card) {
            self.set(last_card, end);
        }
    }

    #[inline]
    pub fn prefetch(&self, address: usize) {
        prefetch(self.entry(address) as usize);
    }

    /// `None` if the card is wholly free.
    #[inline]
    pub fn get(&self, card: usize) -> Option<ObjRef> {
        // SAFETY: the table has an entry for every card of the heap, which is null or an address in the heap.
        unsafe { self.entry(card).read().decode() }
    }

    /// The object that holds the first byte of a card, which is known not to be free.
    pub fn object_at(&self, card: usize) -> ObjRef {
        self.get(card).expect("a card that starts in an object has an entry")
    }
}
