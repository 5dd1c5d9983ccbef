//! Gives the memory of extents and of the wilderness back to the system, but for what will soon be filled again.

use davit_platform::memory::page_size;

use crate::Heap;

/// Allocation waits while this much is given back.
const STEP_BYTES: usize = 4 << 20;

pub struct Release {
    /// How many more free bytes keep their memory.
    kept: usize,
    /// The extents below this address have been dealt with.
    position: usize,
}

impl Release {
    pub fn begin(kept: usize) -> Self {
        Self { kept, position: 0 }
    }

    /// Says whether there was anything left.
    pub fn step(&mut self, heap: &Heap) -> bool {
        let state = &mut *heap.state.lock();
        let Some(extent) = state.spaces.old.extents().ending_after(self.position).next() else {
            return state.pages.release_wilderness(&heap.memory, &state.spaces, self.kept, STEP_BYTES);
        };
        let start = extent.start.max(self.position);
        let kept = self.kept.min(extent.end - start);
        self.kept -= kept;
        // The first word says where the gap ends.
        let first_page = (start + kept).max(extent.start + 1).next_multiple_of(page_size());
        self.position = extent.end.min(first_page + STEP_BYTES);
        let pages = first_page..self.position - self.position % page_size();
        if !pages.is_empty() {
            // SAFETY: the pages are within an extent, from which the heap's lock keeps anything from being allocated.
            unsafe { heap.memory.discard(pages) };
        }
        true
    }
}
