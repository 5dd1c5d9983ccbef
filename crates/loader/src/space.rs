//! The metadata space: the addresses that compressed klass and method pointers reach.
//!
//! A Klass and its Methods are one block. Blocks are freed one by one, so a hidden class that is unloaded alone ties
//! up no more than it uses. What needs no compressed address is on the Rust heap and owned by its Klass.

use std::io;

use davit_gc::FreeRanges;
use davit_layout::compression::{METADATA_SHIFT, fix_metadata_base};
use davit_platform::memory::Reservation;
use davit_platform::resources;
use parking_lot::Mutex;

const RESERVED_BYTES: usize = 1 << 30;
const COMMIT_STEP: usize = 1 << 20;
const ALIGNMENT: usize = 16;

pub(crate) struct Space {
    reservation: Reservation,
    state: Mutex<State>,
}

struct State {
    top: usize,
    committed_end: usize,
    gaps: Gaps,
}

/// The free ranges below the top. Neighbours are merged, so that room freed by small classes serves large ones.
#[derive(Default)]
struct Gaps(FreeRanges);

impl Gaps {
    fn take(&mut self, size: usize) -> Option<usize> {
        let gap = self.0.best_fit(size)?;
        self.0.remove(&gap);
        if gap.len() > size {
            self.0.insert(gap.start + size..gap.end);
        }
        Some(gap.start)
    }

    fn give_back(&mut self, start: usize, size: usize) {
        let mut merged = start..start + size;
        for neighbour in self.0.neighbours(&merged) {
            self.0.remove(&neighbour);
            merged = merged.start.min(neighbour.start)..merged.end.max(neighbour.end);
        }
        self.0.insert(merged);
    }
}

impl Space {
    pub fn reserve(lowest_address: usize) -> io::Result<Self> {
        let size = RESERVED_BYTES.min((resources::reservable_bytes() / 8).next_multiple_of(COMMIT_STEP));
        let reservation = Reservation::compressible(size, METADATA_SHIFT, lowest_address)?;
        let start = reservation.start();
        if !fix_metadata_base(start) {
            return Err(io::Error::other("a process cannot have class metadata at different bases"));
        }
        let state = State { top: start, committed_end: start, gaps: Gaps::default() };
        Ok(Self { reservation, state: state.into() })
    }

    pub fn has_room(&self, size: usize) -> bool {
        let (size, state) = (size.next_multiple_of(ALIGNMENT), self.state.lock());
        state.top + size <= self.reservation.end() || state.gaps.0.best_fit(size).is_some()
    }

    /// The address of `size` uninitialized bytes, aligned to sixteen.
    pub fn allocate(&self, size: usize) -> Option<usize> {
        let (size, state) = (size.next_multiple_of(ALIGNMENT), &mut *self.state.lock());
        if let Some(block) = state.gaps.take(size) {
            return Some(block);
        }
        let end = Some(state.top + size).filter(|&end| end <= self.reservation.end())?;
        if end > state.committed_end {
            let committed_end = end.next_multiple_of(COMMIT_STEP);
            self.reservation.commit(state.committed_end..committed_end).ok()?;
            state.committed_end = committed_end;
        }
        Some(std::mem::replace(&mut state.top, end))
    }

    /// # Safety
    /// `block` came from [`Self::allocate`] with this size, and is no longer used.
    pub unsafe fn free(&self, block: usize, size: usize) {
        self.state.lock().gaps.give_back(block, size.next_multiple_of(ALIGNMENT));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_serve_a_larger_block() {
        let mut gaps = Gaps::default();
        for start in [0, 64, 256, 32] {
            gaps.give_back(start, 32);
        }
        assert_eq!([112, 32, 80, 32, 16].map(|size| gaps.take(size)), [None, Some(256), Some(0), None, Some(80)]);
    }
}
