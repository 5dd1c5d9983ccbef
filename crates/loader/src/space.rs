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
/// A huge page.
const COMMIT_STEP: usize = 2 << 20;
const ALIGNMENT: usize = 16;
/// Calls read classes and methods from all over a large program's space, so beyond this it is on huge pages.
const SMALL_PAGED_BYTES: usize = 4 << 20;

pub(crate) struct Space {
    reservation: Reservation,
    state: Mutex<State>,
}

struct State {
    top: usize,
    committed_end: usize,
    /// The free ranges below the top.
    gaps: FreeRanges,
}

impl Space {
    pub fn reserve(lowest_address: usize) -> io::Result<Self> {
        let size = RESERVED_BYTES.min((resources::reservable_bytes() / 8).next_multiple_of(COMMIT_STEP));
        let reservation = Reservation::compressible(size, METADATA_SHIFT, lowest_address)?;
        let start = reservation.start();
        if !fix_metadata_base(start) {
            return Err(io::Error::other("a process cannot have class metadata at different bases"));
        }
        reservation.prefer_huge_pages(start + size.min(SMALL_PAGED_BYTES)..reservation.end());
        let state = State { top: start, committed_end: start, gaps: FreeRanges::default() };
        Ok(Self { reservation, state: state.into() })
    }

    pub fn has_room(&self, size: usize) -> bool {
        let (size, state) = (size.next_multiple_of(ALIGNMENT), self.state.lock());
        state.top + size <= self.reservation.end() || state.gaps.best_fit(size).is_some()
    }

    /// The address of `size` uninitialized bytes, aligned to sixteen.
    pub fn allocate(&self, size: usize) -> Option<usize> {
        let (size, state) = (size.next_multiple_of(ALIGNMENT), &mut *self.state.lock());
        if let Some(block) = state.gaps.take(size) {
            return Some(block.start);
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
        self.state.lock().gaps.give_back(block..block + size.next_multiple_of(ALIGNMENT));
    }
}
