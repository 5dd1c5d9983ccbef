//! Allocation by running threads: buffers and objects in eden, and large objects beside it.

use std::ops::Range;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::fence;

use davit_layout::ObjRef;
use davit_layout::thread::{TLAB_STEP, Tlab};

use crate::heap::State;
use crate::old::{REGION_BYTES, Status, YoungLarge};
use crate::{Heap, object};

/// The bounds of a thread's first buffer after a collection.
pub const MAX_TLAB_SIZE: usize = TLAB_STEP;
pub const MIN_TLAB_SIZE: usize = 1 << 10;
/// A busy thread's buffers grow, so that what compiled code prefetches, a step ahead, is mostly its own.
const MAX_TLAB_DOUBLINGS: u32 = 3;

/// The memory of a large object that has yet to be zeroed. Young collections and cycles may run meanwhile.
#[must_use = "the memory stays taken until it is finished"]
pub struct LargeBlock {
    object: ObjRef,
    unzeroed: [Range<usize>; 2],
}

impl LargeBlock {
    pub fn unzeroed_bytes(&self) -> usize {
        self.unzeroed.iter().map(Range::len).sum()
    }

    /// # Safety
    /// No full collection has begun since the block was reserved, and none does meanwhile.
    pub unsafe fn zero(&mut self) {
        for addresses in std::mem::take(&mut self.unzeroed) {
            // SAFETY: the bytes are this block's, which no other collection reads or moves.
            unsafe { (addresses.start as *mut u8).write_bytes(0, addresses.len()) };
        }
    }
}

impl Heap {
    /// The size from which an object is never copied by a young collection, and may be [reserved](Self::reserve_large).
    pub const LARGE_OBJECT_BYTES: usize = REGION_BYTES;

    /// Takes `size` zeroed bytes, or returns `None` if a collection is needed first.
    ///
    /// The caller must write the object's header before the next collection.
    ///
    /// # Safety
    /// `size` is a multiple of the alignment, and `tlab` is empty or was filled by this heap since its last collection.
    #[inline]
    pub unsafe fn allocate(&self, tlab: &Tlab, size: usize) -> Option<ObjRef> {
        // SAFETY: the caller vouches for the buffer.
        unsafe { tlab.allocate(size) }.or_else(|| self.allocate_outside(tlab, size))
    }

    #[inline(never)]
    fn allocate_outside(&self, tlab: &Tlab, size: usize) -> Option<ObjRef> {
        if size >= Self::LARGE_OBJECT_BYTES {
            // SAFETY: this thread does not stop for a collection in between.
            return self.reserve_large(tlab, size).map(|block| unsafe { self.finish_large(block) });
        }
        if size <= tlab.room() {
            zero_up_to(tlab, tlab.top.get() + size);
            // SAFETY: the caller of `allocate` vouches for the buffer.
            return unsafe { tlab.allocate(size) };
        }
        let mut state = self.state.lock();
        if size > state.spaces.eden.capacity() / 2 {
            let addresses = state.take_beside_eden(size)?;
            count(tlab, size);
            return Some(self.tenure(&mut state, addresses));
        }
        // An object that would leave much of a buffer unused gets memory of its own.
        let keeps_buffer = size > state.tlab_size / 4 || tlab.room() > state.tlab_size / 16;
        let refills = tlab.refills.get();
        let wanted = if keeps_buffer { size } else { state.tlab_size << (refills / 2).min(MAX_TLAB_DOUBLINGS) };
        let spaces = &mut state.spaces;
        let taken = spaces.eden.take(size, wanted, &spaces.pinned)?;
        let young_start = spaces.young_start();
        drop(state);
        count(tlab, taken.len());
        if keeps_buffer {
            // SAFETY: these bytes were just taken from eden, for this thread alone.
            unsafe { (taken.start as *mut u8).write_bytes(0, size) };
            return Some(object::at(taken.start));
        }
        tlab.retire();
        tlab.young_start.set(young_start);
        tlab.refills.set(refills + 1);
        tlab.top.set(taken.start);
        tlab.end.set(taken.start);
        tlab.limit.set(taken.end);
        zero_up_to(tlab, taken.start + size);
        // SAFETY: the buffer has just been filled.
        unsafe { tlab.allocate(size) }
    }

    /// The first half of allocating a large object. `None` if a collection is needed first.
    pub fn reserve_large(&self, tlab: &Tlab, size: usize) -> Option<LargeBlock> {
        assert!(size >= Self::LARGE_OBJECT_BYTES, "only one such object starts in a region");
        let state = &mut *self.state.lock();
        let addresses = state.take_beside_eden(size)?;
        count(tlab, size);
        let block =
            LargeBlock { object: object::at(addresses.start), unzeroed: state.pages.touched(addresses.clone()) };
        state.pages.follow(&state.spaces);
        self.starts.record(block.object, size);
        self.regions.set(addresses.start, Status::YoungLarge);
        state.spaces.young_large.push(YoungLarge::new(addresses));
        Some(block)
    }

    /// Gives zeroed memory, as [`Self::allocate`] does.
    ///
    /// # Safety
    /// The block is this heap's, and no full collection has run since it was reserved.
    pub unsafe fn finish_large(&self, mut block: LargeBlock) -> ObjRef {
        // SAFETY: there has been no full collection, and this thread does not stop for one here.
        unsafe { block.zero() };
        let young_large = &mut self.state.lock().spaces.young_large;
        let entry = young_large.iter_mut().rfind(|large| large.object() == block.object);
        entry.expect("only a full collection drops a reserved block").is_ready = true;
        // A marker that reads a reference to the object must also see that it is young.
        fence(Release);
        block.object
    }

    /// Takes `size` zeroed bytes for a thread that must not collect. It may fill the old generation to its very end.
    pub fn allocate_without_collecting(&self, size: usize) -> Option<ObjRef> {
        let mut state = self.state.lock();
        let addresses = state.spaces.old.take(size, size)?;
        Some(self.tenure(&mut state, addresses))
    }

    fn tenure(&self, state: &mut State, addresses: Range<usize>) -> ObjRef {
        let object = object::at(addresses.start);
        for touched in state.pages.touched(addresses.clone()) {
            // SAFETY: these bytes were just taken from the old generation, for this thread alone.
            unsafe { (touched.start as *mut u8).write_bytes(0, touched.len()) };
        }
        state.pages.follow(&state.spaces);
        state.spaces.old.used += addresses.len();
        self.starts.record(object, addresses.len());
        if let Some(unmarked) = &mut state.unmarked_new_objects {
            unmarked.push(addresses);
        }
        object
    }
}

impl State {
    /// Takes bytes of the old generation, unless it is time for a young collection or one would then lack room.
    fn take_beside_eden(&mut self, size: usize) -> Option<Range<usize>> {
        let Self { spaces, policy, bytes_beside_eden, .. } = self;
        let has_had_its_share = *bytes_beside_eden > 0 && *bytes_beside_eden + size > policy.young.eden;
        let leaves_no_room =
            !spaces.eden.used().is_empty() && policy.spare_room(spaces, spaces.eden.used().len()) < size;
        if has_had_its_share || leaves_no_room {
            return None;
        }
        let addresses = spaces.old.take(size, size)?;
        *bytes_beside_eden += size;
        policy.limit_eden(spaces);
        Some(addresses)
    }
}

fn count(tlab: &Tlab, bytes: usize) {
    tlab.taken.set(tlab.taken.get() + bytes as u64);
}

/// Zeroes the next step of a buffer, or more if that does not reach `needed`, which is within the buffer.
fn zero_up_to(tlab: &Tlab, needed: usize) {
    let start = tlab.end.get();
    tlab.end.set((start + TLAB_STEP).clamp(needed, tlab.limit.get()));
    // SAFETY: the buffer is this thread's alone, and holds no object from its former end on.
    unsafe { (start as *mut u8).write_bytes(0, tlab.end.get() - start) };
}
