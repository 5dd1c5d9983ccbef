//! One bit for each word of the heap, set for all the words of live objects.

use std::io;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use davit_layout::ObjRef;
use davit_platform::memory::{Reservation, prefetch};

use crate::object;

/// The bytes of heap that one bit covers.
pub const WORD_BYTES: usize = davit_layout::compression::MIN_OBJECT_ALIGNMENT;

/// The bytes of heap that one word of the bitmap covers.
pub const BLOCK_BYTES: usize = u64::BITS as usize * WORD_BYTES;

/// An atomic integer, of which all zeroes are a value.
pub trait Entry {}

impl Entry for AtomicU32 {}
impl Entry for AtomicU64 {}

/// A zeroed `T` for each block of the heap. Only the pages that are written take memory.
pub struct BlockTable<T> {
    memory: Reservation,
    heap: Range<usize>,
    entries: PhantomData<T>,
}

impl<T: Entry> BlockTable<T> {
    pub fn new(heap: Range<usize>) -> io::Result<Self> {
        Ok(Self { memory: Reservation::committed(Self::bytes_for(heap.len()))?, heap, entries: PhantomData })
    }

    fn bytes_for(heap_bytes: usize) -> usize {
        heap_bytes.div_ceil(BLOCK_BYTES) * size_of::<T>()
    }

    /// Prepares for entries all over the heap's first `dense_bytes`.
    pub fn expect_dense(&self, dense_bytes: usize) {
        // The table is read at random, so for a large old generation small pages would miss the TLB nearly every time.
        self.memory.prefer_huge_pages(self.memory.start()..self.memory.start() + Self::bytes_for(dense_bytes));
    }

    /// Has another thread fault in the entries of `addresses`.
    pub fn populate(&self, addresses: Range<usize>) {
        let entry = |address: usize| self.memory.start() + Self::bytes_for(address - self.heap.start);
        self.memory.populate_in_background(entry(addresses.start)..entry(addresses.end));
    }

    /// Zeroes every entry, and gives the memory back to the system.
    pub fn clear(&self) {
        // SAFETY: the entries are atomic, and zero is a value of them.
        unsafe { self.memory.discard(self.memory.start()..self.memory.end()) };
    }

    #[inline(always)]
    pub fn get(&self, address: usize) -> &T {
        let offset = address.wrapping_sub(self.heap.start);
        assert!(offset < self.heap.end - self.heap.start, "a reference points outside the heap");
        // SAFETY: the table has an entry for each block, and zeroed memory is a valid one.
        unsafe { &*(self.memory.start() as *const T).add(offset / BLOCK_BYTES) }
    }
}

pub struct Bitmap(BlockTable<AtomicU64>);

/// Marks in one block that a thread has yet to share. Neighbours tend to be reached together, so this saves most of
/// the atomic updates.
#[derive(Default)]
pub struct PendingMarks {
    /// The index of the block among all addresses.
    block: usize,
    bits: u64,
}

#[inline(always)]
fn bit_index(address: usize) -> usize {
    address % BLOCK_BYTES / WORD_BYTES
}

/// Two masks: the bits from `first` to the end of its block, and the bits from the start of `last`'s block to `last`.
#[inline(always)]
fn edge_masks(first: usize, last: usize) -> (u64, u64) {
    (u64::MAX << bit_index(first), u64::MAX >> (63 - bit_index(last)))
}

impl Bitmap {
    pub fn new(heap: Range<usize>) -> io::Result<Self> {
        BlockTable::new(heap).map(Self)
    }

    pub fn expect_dense(&self, dense_bytes: usize) {
        self.0.expect_dense(dense_bytes);
    }

    pub fn populate(&self, addresses: Range<usize>) {
        self.0.populate(addresses);
    }

    pub fn clear(&self) {
        self.0.clear();
    }

    /// Clears the blocks that `addresses` touch, which start at one, and keeps their memory for the next marking.
    pub fn clear_blocks(&self, addresses: Range<usize>) {
        for block in addresses.step_by(BLOCK_BYTES).filter(|&block| self.block(block) != 0) {
            self.0.get(block).store(0, Relaxed);
        }
    }

    #[inline(always)]
    fn block(&self, address: usize) -> u64 {
        self.0.get(address).load(Relaxed)
    }

    #[inline(always)]
    pub fn is_marked(&self, object: ObjRef) -> bool {
        self.block(object.address()) >> bit_index(object.address()) & 1 != 0
    }

    /// Sets bits in the block that holds `address`, and says whether the lowest of them was clear.
    #[inline(always)]
    fn set<const IS_SHARED: bool>(&self, address: usize, bits: u64) -> bool {
        let block = self.0.get(address);
        let former = if IS_SHARED { block.fetch_or(bits, Relaxed) } else { block.load(Relaxed) };
        if !IS_SHARED {
            block.store(former | bits, Relaxed);
        }
        former & bits & bits.wrapping_neg() == 0
    }

    /// Marks an object, and says whether it was unmarked. If `IS_SHARED`, other threads may be marking too.
    #[inline(always)]
    pub fn claim<const IS_SHARED: bool>(&self, object: ObjRef, size: usize) -> bool {
        let (first, last) = (object.address(), object.address() + size - WORD_BYTES);
        let (from_first, up_to_last) = edge_masks(first, last);
        if first / BLOCK_BYTES == last / BLOCK_BYTES {
            return self.set::<IS_SHARED>(first, from_first & up_to_last);
        }
        let is_claimed = self.set::<IS_SHARED>(first, from_first);
        if is_claimed {
            let whole_blocks = first / BLOCK_BYTES + 1..last / BLOCK_BYTES;
            for block in whole_blocks {
                self.0.get(block * BLOCK_BYTES).store(u64::MAX, Relaxed);
            }
            self.set::<IS_SHARED>(last, up_to_last);
        }
        is_claimed
    }

    /// Makes an unmarked object *grey*, by the bit of its first word alone, and says whether it was unmarked.
    #[inline]
    pub fn make_grey(&self, object: ObjRef) -> bool {
        !self.is_marked(object) && self.set::<true>(object.address(), 1 << bit_index(object.address()))
    }

    /// Lets a grey object be claimed. No other thread is marking.
    #[inline]
    pub fn unmark_grey(&self, object: ObjRef) {
        let block = self.0.get(object.address());
        block.store(block.load(Relaxed) & !(1 << bit_index(object.address())), Relaxed);
    }

    #[inline(always)]
    pub fn prefetch(&self, object: ObjRef) {
        prefetch(std::ptr::from_ref(self.0.get(object.address())) as usize);
    }

    /// Marks new objects, while other threads may be marking their neighbours.
    #[inline]
    pub fn mark_all(&self, addresses: Range<usize>) {
        let was_unmarked = self.claim::<true>(object::at(addresses.start), addresses.len());
        assert!(was_unmarked, "free memory is unmarked");
    }

    /// Marks an object, and says whether it was unmarked. The marks of an object within one block are buffered in
    /// `pending`, so other threads may claim it too until they are published.
    #[inline(always)]
    pub fn claim_buffered(&self, object: ObjRef, size: usize, pending: &mut PendingMarks) -> bool {
        let (first, last) = (object.address(), object.address() + size - WORD_BYTES);
        if first / BLOCK_BYTES != last / BLOCK_BYTES {
            return self.claim::<true>(object, size);
        }
        if first / BLOCK_BYTES != pending.block {
            self.publish(pending);
            pending.block = first / BLOCK_BYTES;
        }
        let (from_first, up_to_last) = edge_masks(first, last);
        let bits = from_first & up_to_last;
        let is_claimed = (self.block(first) | pending.bits) & bits == 0;
        pending.bits |= if is_claimed { bits } else { 0 };
        is_claimed
    }

    #[inline(always)]
    pub fn publish(&self, pending: &mut PendingMarks) {
        if pending.bits != 0 {
            self.0.get(pending.block * BLOCK_BYTES).fetch_or(std::mem::take(&mut pending.bits), Relaxed);
        }
    }

    /// The live bytes in the block that holds `address`.
    #[inline]
    pub fn live_in_block(&self, address: usize) -> usize {
        self.block(address).count_ones() as usize * WORD_BYTES
    }

    /// The live bytes in the blocks that `addresses` touch, which start at one.
    pub fn live_in(&self, addresses: Range<usize>) -> usize {
        addresses.step_by(BLOCK_BYTES).map(|block| self.live_in_block(block)).sum()
    }

    /// The live bytes before `address` in its block.
    #[inline]
    pub fn live_in_block_before(&self, address: usize) -> usize {
        (self.block(address) & !(u64::MAX << bit_index(address))).count_ones() as usize * WORD_BYTES
    }

    /// The first of `addresses` whose bit differs from those of `background`.
    #[inline(always)]
    fn next_differing(&self, background: u64, addresses: Range<usize>) -> Option<usize> {
        let mut address = addresses.start;
        while address < addresses.end {
            let bits = (self.block(address) ^ background) >> bit_index(address);
            if bits != 0 {
                let found = address + bits.trailing_zeros() as usize * WORD_BYTES;
                return if found < addresses.end { Some(found) } else { None };
            }
            address = (address | (BLOCK_BYTES - 1)) + 1;
        }
        None
    }

    #[inline]
    pub fn next_marked(&self, addresses: Range<usize>) -> Option<usize> {
        self.next_differing(0, addresses)
    }

    #[inline]
    pub fn next_unmarked(&self, addresses: Range<usize>) -> Option<usize> {
        self.next_differing(u64::MAX, addresses)
    }

    /// The stretches of adjacent live objects in `addresses`.
    #[inline]
    pub fn marked_runs(&self, mut addresses: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let start = self.next_marked(addresses.clone())?;
            addresses.start = self.next_unmarked(start..addresses.end).unwrap_or(addresses.end);
            Some(start..addresses.start)
        })
    }
}
