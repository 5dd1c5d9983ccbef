//! One bit for each word of the heap, set for all the words of live objects.

use std::ops::Range;

use davit_layout::ObjRef;
use davit_layout::object::ALIGNMENT;
use davit_platform::memory::Reservation;

/// The bytes of heap that one word of the bitmap covers.
pub const BLOCK_BYTES: usize = u64::BITS as usize * ALIGNMENT;

/// A zeroed `T` for each block of the heap. Only the pages that are written take memory.
pub struct BlockTable<T> {
    _memory: Reservation,
    entries: *mut [T],
    heap_start: usize,
}

impl<T: Copy + From<u8>> BlockTable<T> {
    pub fn new(heap: &Range<usize>) -> Self {
        let length = heap.len() / BLOCK_BYTES + 1;
        let memory = Reservation::committed(length * size_of::<T>()).expect("no address space for a collection");
        let entries = std::ptr::slice_from_raw_parts_mut(memory.start() as *mut T, length);
        Self { _memory: memory, entries, heap_start: heap.start }
    }

    #[inline]
    pub fn get(&self, address: usize) -> T {
        // SAFETY: the table owns the memory, and zero is a value of the integer types that it is used with.
        unsafe { (*self.entries)[(address - self.heap_start) / BLOCK_BYTES] }
    }

    #[inline]
    pub fn get_mut(&mut self, address: usize) -> &mut T {
        // SAFETY: as in `get`.
        unsafe { &mut (*self.entries)[(address - self.heap_start) / BLOCK_BYTES] }
    }
}

pub struct Bitmap(BlockTable<u64>);

#[inline]
fn bit_index(address: usize) -> usize {
    address % BLOCK_BYTES / ALIGNMENT
}

impl Bitmap {
    pub fn new(heap: &Range<usize>) -> Self {
        Self(BlockTable::new(heap))
    }

    #[inline]
    pub fn is_marked(&self, object: ObjRef) -> bool {
        self.0.get(object.address()) >> bit_index(object.address()) & 1 != 0
    }

    /// Marks the object's first word, and says whether it was unmarked.
    #[inline]
    pub fn claim(&mut self, object: ObjRef) -> bool {
        let (word, bit) = (self.0.get_mut(object.address()), 1 << bit_index(object.address()));
        std::mem::replace(word, *word | bit) & bit == 0
    }

    #[inline]
    pub fn mark_extent(&mut self, object: ObjRef, size: usize) {
        let (mut address, last) = (object.address(), object.address() + size - ALIGNMENT);
        let mut bits = u64::MAX << bit_index(address);
        while address / BLOCK_BYTES != last / BLOCK_BYTES {
            *self.0.get_mut(address) |= bits;
            bits = u64::MAX;
            address += BLOCK_BYTES;
        }
        *self.0.get_mut(last) |= bits & (u64::MAX >> (63 - bit_index(last)));
    }

    /// The live bytes in the block that holds `address`.
    #[inline]
    pub fn live_in_block(&self, address: usize) -> usize {
        self.0.get(address).count_ones() as usize * ALIGNMENT
    }

    /// The live bytes before `address` in its block.
    #[inline]
    pub fn live_in_block_before(&self, address: usize) -> usize {
        (self.0.get(address) & !(u64::MAX << bit_index(address))).count_ones() as usize * ALIGNMENT
    }

    /// The first marked address in `addresses`.
    #[inline]
    pub fn next_marked(&self, addresses: Range<usize>) -> Option<usize> {
        let mut address = addresses.start;
        while address < addresses.end {
            let bits = self.0.get(address) >> bit_index(address);
            if bits != 0 {
                return Some(address + bits.trailing_zeros() as usize * ALIGNMENT).filter(|&at| at < addresses.end);
            }
            address = (address | (BLOCK_BYTES - 1)) + 1;
        }
        None
    }
}
