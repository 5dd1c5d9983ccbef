//! Which cards of the old generation are dirty.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

use davit_layout::card::{BYTES, CLEAN, DIRTY, SHIFT};
use davit_platform::memory::Reservation;

/// The write barrier's table. See [`davit_layout::card`].
pub struct CardTable {
    memory: Reservation,
    biased_base: usize,
    /// Stores from here up need no mark.
    young_start: AtomicUsize,
}

impl CardTable {
    pub(crate) fn new(heap: Range<usize>) -> io::Result<Self> {
        let memory = Reservation::committed(heap.len() / BYTES)?;
        let biased_base = memory.start().wrapping_sub(heap.start >> SHIFT);
        Ok(Self { biased_base, memory, young_start: AtomicUsize::new(heap.end) })
    }

    /// No thread may be running.
    pub(crate) fn set_young_start(&self, address: usize) {
        self.young_start.store(address, Relaxed);
    }

    /// The address of the card of address zero.
    #[inline]
    pub fn biased_base(&self) -> usize {
        self.biased_base
    }

    #[inline]
    fn entry_address(&self, address: usize) -> usize {
        self.biased_base.wrapping_add(address >> SHIFT)
    }

    #[inline]
    fn entry(&self, address: usize) -> &AtomicU8 {
        let entry = self.entry_address(address);
        debug_assert!((self.memory.start()..self.memory.end()).contains(&entry));
        // SAFETY: every caller has an address in the heap, all of which the table covers.
        unsafe { &*(entry as *const AtomicU8) }
    }

    /// Records a store of a reference at `address`.
    ///
    /// # Safety
    /// The address must be in the heap.
    #[inline]
    pub(crate) unsafe fn mark(&self, address: usize) {
        if address < self.young_start.load(Relaxed) {
            self.dirty(address);
        }
    }

    /// Records stores of references anywhere in `addresses`.
    ///
    /// # Safety
    /// The addresses must be in the heap.
    #[inline]
    pub(crate) unsafe fn mark_range(&self, addresses: Range<usize>) {
        let end = addresses.end.min(self.young_start.load(Relaxed));
        for card in (addresses.start & !(BYTES - 1)..end).step_by(BYTES) {
            self.dirty(card);
        }
    }

    #[inline]
    pub(crate) fn dirty(&self, address: usize) {
        self.entry(address).store(DIRTY, Relaxed);
    }

    pub(crate) fn is_dirty(&self, address: usize) -> bool {
        self.entry(address).load(Relaxed) != CLEAN
    }

    /// Cleans each run of dirty cards in `addresses`, which start at a card, and yields what the run covers.
    pub(crate) fn take_dirty_runs(&self, mut addresses: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let run = self.take_dirty_run(addresses.clone())?;
            addresses.start = run.end.next_multiple_of(BYTES);
            Some(run)
        })
    }

    fn take_dirty_run(&self, addresses: Range<usize>) -> Option<Range<usize>> {
        const CARDS_PER_STRIDE: usize = 32;
        let mut start = addresses.start;
        while start < addresses.end && !self.is_dirty(start) {
            start += BYTES;
            while start + CARDS_PER_STRIDE * BYTES <= addresses.end {
                let entries = self.entry_address(start) as *const [u64; CARDS_PER_STRIDE / 8];
                // SAFETY: these are the entries of heap addresses, and no thread runs.
                if unsafe { entries.read_unaligned() }.iter().fold(0, |any, word| any | word) != 0 {
                    break;
                }
                start += CARDS_PER_STRIDE * BYTES;
            }
            while start < addresses.end && !self.is_dirty(start) && !start.is_multiple_of(CARDS_PER_STRIDE * BYTES) {
                start += BYTES;
            }
        }
        let mut end = start;
        while end < addresses.end && self.is_dirty(end) {
            self.entry(end).store(CLEAN, Relaxed);
            end += BYTES;
        }
        if start < end { Some(start..end.min(addresses.end)) } else { None }
    }

    /// Says that the cards of `addresses` will be in use throughout.
    pub(crate) fn expect_dense(&self, addresses: Range<usize>) {
        self.memory.prefer_huge_pages(self.entry_address(addresses.start)..self.entry_address(addresses.end));
    }

    pub(crate) fn clean_all(&self) {
        // SAFETY: only a collection calls this, so no thread marks cards; zero is clean.
        unsafe { self.memory.discard(self.memory.start()..self.memory.end()) };
    }
}
