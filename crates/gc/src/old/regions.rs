//! What sets an object of the old generation apart, looked up by the region in which it starts.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::ObjRef;

/// An object of this size or more is *large*, so at most one of those starts in a region.
pub const REGION_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Status {
    Tenured,
    /// Its region will be evacuated, so references to it are remembered.
    Candidate,
    /// The young collection under way moves it.
    Evacuating,
    /// See [`super::YoungLarge`].
    YoungLarge,
}

/// An entry is a [`Status`]. That of a young large object has the object's offset in the region added.
pub struct Regions {
    entries: Box<[AtomicU32]>,
    heap_start: usize,
}

pub fn region_of(address: usize) -> usize {
    address & !(REGION_BYTES - 1)
}

fn young_large_entry(address: usize) -> u32 {
    Status::YoungLarge as u32 + (address % REGION_BYTES) as u32
}

impl Regions {
    pub fn new(heap: Range<usize>) -> Self {
        assert!(heap.start.is_multiple_of(REGION_BYTES), "the heap starts at a region");
        // SAFETY: zero is a value of an atomic integer.
        let entries = unsafe { Box::new_zeroed_slice(heap.len().div_ceil(REGION_BYTES)).assume_init() };
        Self { entries, heap_start: heap.start }
    }

    #[inline(always)]
    fn entry(&self, address: usize) -> &AtomicU32 {
        &self.entries[(address - self.heap_start) / REGION_BYTES]
    }

    #[inline(always)]
    pub fn status(&self, object: ObjRef) -> Status {
        match self.entry(object.address()).load(Relaxed) {
            0 => Status::Tenured,
            entry if entry == Status::Candidate as u32 => Status::Candidate,
            entry if entry == Status::Evacuating as u32 => Status::Evacuating,
            entry if entry == young_large_entry(object.address()) => Status::YoungLarge,
            _ => Status::Tenured,
        }
    }

    /// Sets the status of the region that holds `address`, or of the young large object that starts there.
    pub fn set(&self, address: usize, status: Status) {
        let entry = if status == Status::YoungLarge { young_large_entry(address) } else { status as u32 };
        self.entry(address).store(entry, Relaxed);
    }
}
