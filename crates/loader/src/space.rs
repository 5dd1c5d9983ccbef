//! The metadata space: the addresses that compressed klass and method pointers reach.
//!
//! A Klass and its Methods are one block. Blocks are freed one by one, so a hidden class that is unloaded alone ties
//! up no more than it uses. What needs no compressed address is on the Rust heap and owned by its Klass.

use std::io;

use davit_platform::memory::Reservation;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

const RESERVED_BYTES: usize = 1 << 30;
const COMMIT_STEP: usize = 1 << 20;

pub(crate) struct Space {
    reservation: Reservation,
    state: Mutex<State>,
}

struct State {
    top: usize,
    committed_end: usize,
    free_by_size: FxHashMap<usize, Vec<usize>>,
}

/// Rounds up to one of sixteen sizes for each power of two, so that freed blocks fit later requests.
fn block_size(size: usize) -> usize {
    size.next_multiple_of((size.next_power_of_two() / 32).max(16))
}

impl Space {
    pub fn reserve() -> io::Result<Self> {
        let reservation = Reservation::compressible(RESERVED_BYTES)?;
        let start = reservation.start();
        let state = State { top: start, committed_end: start, free_by_size: FxHashMap::default() };
        Ok(Self { reservation, state: state.into() })
    }

    /// The address of `size` uninitialized bytes, aligned to sixteen.
    pub fn allocate(&self, size: usize) -> Option<usize> {
        let (size, state) = (block_size(size), &mut *self.state.lock());
        if let Some(block) = state.free_by_size.get_mut(&size).and_then(Vec::pop) {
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
        self.state.lock().free_by_size.entry(block_size(size)).or_default().push(block);
    }
}
