//! Which of the heap's pages have memory: faulting them in ahead of need, and giving them back.

use std::ops::Range;

use davit_platform::memory::Reservation;

use crate::Heap;
use crate::free_ranges::without;
use crate::spaces::Spaces;

/// The smallest range of fresh memory that is worth a thread to fault it in.
const MIN_POPULATED_BYTES: usize = 6 << 20;

/// The heap that a huge page of marks covers.
const TABLE_STEP_BYTES: usize = 128 << 20;

/// This much of an emptied survivor space is never given back to the system.
const KEPT_SURVIVOR_BYTES: usize = 4 << 20;

pub struct Pages {
    /// The part of the wilderness that is still zero.
    untouched: Range<usize>,
    /// How far the wilderness has been faulted in for promotion.
    populated_end: usize,
    /// How much of an emptied survivor space keeps its memory.
    kept_survivor_bytes: usize,
    /// The tables have been prepared for an old generation that reaches this far.
    prepared_end: usize,
    may_use_threads: bool,
}

impl Pages {
    pub fn new(heap: Range<usize>, may_use_threads: bool) -> Self {
        Self {
            populated_end: heap.start,
            prepared_end: heap.start,
            untouched: heap,
            kept_survivor_bytes: 0,
            may_use_threads,
        }
    }

    /// The parts of `addresses` that may not be zero.
    pub fn touched(&self, addresses: Range<usize>) -> [Range<usize>; 2] {
        let [low, high] = [self.untouched.start, self.untouched.end].map(|at| at.clamp(addresses.start, addresses.end));
        [addresses.start..low, high..addresses.end]
    }

    /// Must follow each change to the ends of the wilderness.
    pub fn follow(&mut self, spaces: &Spaces) {
        let start = self.untouched.start.clamp(spaces.old.top, spaces.old.end);
        self.untouched = start..self.untouched.end.clamp(start, spaces.old.end);
    }

    /// Follows a new size of eden: faults in what it has gained, or gives up what it has lost if that is much.
    pub fn follow_eden(&mut self, memory: &Reservation, spaces: &Spaces) {
        self.populate(memory, spaces.eden.start.max(self.untouched.start)..self.untouched.end);
        self.follow(spaces);
        let lost = self.untouched.end..spaces.eden.start;
        if lost.len() >= spaces.eden.capacity() {
            // SAFETY: the range is part of the wilderness.
            unsafe { memory.discard(lost.clone()) };
            self.untouched.end = lost.end;
        }
    }

    /// The old generation has grown by `growth`. The next collections would otherwise wait for each fresh page.
    pub fn populate_for_promotion(&mut self, memory: &Reservation, spaces: &Spaces, growth: usize) {
        let ahead = (spaces.old.used / 16).clamp(2 * growth, 16 * growth);
        let fresh = self.populated_end.max(self.untouched.start)..self.untouched.end.min(spaces.old.top + ahead);
        if fresh.len() >= ahead / 4 && self.populate(memory, fresh.clone()) {
            self.populated_end = fresh.end;
        }
    }

    /// Once the old generation is large, keeps the tables that are read at random ahead of it, on huge pages. A pause
    /// would otherwise wait for the marks' fresh pages as a cycle begins.
    pub fn prepare_tables(&mut self, heap: &Heap, spaces: &Spaces) {
        if spaces.old.span().len() < TABLE_STEP_BYTES || spaces.old.top < self.prepared_end {
            return;
        }
        let all = heap.addresses();
        heap.cards().expect_dense(all.clone());
        heap.starts.expect_dense(all.clone());
        heap.marks.expect_dense(all.len());
        let end = all.end.min(spaces.old.top + TABLE_STEP_BYTES);
        heap.marks.populate(std::mem::replace(&mut self.prepared_end, end)..end);
    }

    /// The marks' memory has been given back.
    pub fn forget_tables(&mut self, heap: &Heap) {
        self.prepared_end = heap.addresses().start;
    }

    fn populate(&self, memory: &Reservation, fresh: Range<usize>) -> bool {
        let is_worthwhile = fresh.len() >= MIN_POPULATED_BYTES && self.may_use_threads;
        if is_worthwhile {
            memory.populate_in_background(fresh);
        }
        is_worthwhile
    }

    /// Gives back at most `most` bytes of the wilderness beyond its first `kept`, and says whether there were any.
    pub fn release_wilderness(&mut self, memory: &Reservation, spaces: &Spaces, kept: usize, most: usize) -> bool {
        let end = self.untouched.start.max(self.populated_end).min(self.untouched.end);
        let start = spaces.old.top.saturating_add(kept).max(end.saturating_sub(most));
        if start >= end {
            return false;
        }
        // SAFETY: the range is part of the wilderness.
        unsafe { memory.discard(start..end) };
        (self.untouched.start, self.populated_end) = (self.untouched.start.min(start), start);
        true
    }

    /// The next survivors will hardly need more than twice the memory of the present ones, unless recent ones did.
    pub fn release_survivors(&mut self, memory: &Reservation, spaces: &Spaces, emptied: Range<usize>) {
        self.kept_survivor_bytes = (2 * spaces.from.used().len()).max(self.kept_survivor_bytes / 4 * 3);
        let kept_end = emptied.start + self.kept_survivor_bytes + KEPT_SURVIVOR_BYTES;
        release_young(memory, spaces, kept_end..emptied.end);
    }

    /// Gives back all of the young generation that holds no object. Eden is empty.
    pub fn release_young(&mut self, memory: &Reservation, spaces: &Spaces) {
        for space in [spaces.eden, spaces.from, spaces.to] {
            release_young(memory, spaces, space.top..space.end);
        }
    }
}

fn release_young(memory: &Reservation, spaces: &Spaces, emptied: Range<usize>) {
    for addresses in without(emptied, &spaces.pinned) {
        // SAFETY: a collection has just emptied the range of all but pinned objects.
        unsafe { memory.discard(addresses) };
    }
}
