//! The per-thread block, which compiled code reaches through the pinned register.
//!
//! It belongs to a Java stack, not to the OS thread that runs it.

use std::cell::Cell;
use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::{ObjRef, RootCell};

/// How much of a buffer is zeroed at once: little enough to be still in the nearest caches when it is used.
pub const TLAB_STEP: usize = 32 << 10;

/// A thread-local allocation buffer, from `top` to `limit`. The memory before `end` is already zero.
#[repr(C)]
pub struct Tlab {
    pub top: Cell<usize>,
    pub end: Cell<usize>,
    pub limit: Cell<usize>,
    /// Stores from this address up mark no [card](crate::card). Only a collection moves the young generation, and that
    /// takes the buffer too, so this is where it starts while there is a buffer, and `usize::MAX` while there is none.
    pub young_start: Cell<usize>,
    /// How many buffers the thread has used up since the last collection.
    pub refills: Cell<u32>,
    /// The bytes that the thread has taken from the heap, with what is left of this buffer.
    pub taken: Cell<u64>,
}

impl Default for Tlab {
    fn default() -> Self {
        let (top, end, limit, refills, taken) = Default::default();
        Self { top, end, limit, young_start: Cell::new(usize::MAX), refills, taken }
    }
}

impl Tlab {
    /// Takes `size` zeroed bytes, a multiple of the object alignment, if they are there.
    ///
    /// # Safety
    /// The buffer is empty, or was filled by the heap since the last collection.
    #[inline]
    pub unsafe fn allocate(&self, size: usize) -> Option<ObjRef> {
        let top = self.top.get();
        if size > self.end.get() - top {
            return None;
        }
        self.top.set(top + size);
        // SAFETY: the buffer lies in the heap, and the caller makes an object of these bytes.
        unsafe { ObjRef::from_address(top) }
    }

    /// The bytes that are left in the buffer.
    pub fn room(&self) -> usize {
        self.limit.get() - self.top.get()
    }

    /// The bytes of all the objects that the thread has made.
    pub fn allocated(&self) -> u64 {
        self.taken.get() - self.room() as u64
    }

    /// Gives up what is left of the buffer.
    pub fn retire(&self) {
        self.taken.set(self.allocated());
        self.top.set(0);
        self.end.set(0);
        self.limit.set(0);
        self.young_start.set(usize::MAX);
        self.refills.set(0);
    }

    pub fn swap(&self, other: &Self) {
        self.top.swap(&other.top);
        self.end.swap(&other.end);
        self.limit.swap(&other.limit);
        self.young_start.swap(&other.young_start);
        self.refills.swap(&other.refills);
        self.taken.swap(&other.taken);
    }
}

/// The words through which a stack's runner and other threads agree on safepoints. Any thread may touch them.
#[derive(Default)]
#[repr(C)]
pub struct RunState {
    /// Method entry calls the runtime when the stack pointer is below this word. It equals the stack's limit, or is
    /// `usize::MAX` while `requests` is not zero.
    pub poll_word: AtomicUsize,
    /// What other threads want of this one, as bits that the runtime defines. Loops test it on their back edges.
    pub requests: AtomicU32,
    /// Whether the thread may be touching the heap.
    pub is_running: AtomicBool,
    /// Whether it turns to running with no fence, so that a stopper has to make up for that.
    pub omits_fence: AtomicBool,
}

#[derive(Default)]
#[repr(C)]
pub struct ThreadBlock {
    pub run_state: RunState,
    /// Java frames below this native stack address overflow. The slack beneath it is for the runtime's own frames.
    pub stack_limit: Cell<usize>,
    pub tlab: Tlab,
    /// The address of the [card](crate::card) of address zero, less [`BLACKHOLE_OFFSET`]. So one store reaches either
    /// a card or, from the block's own address, the blackhole.
    pub card_base: Cell<usize>,
    /// [`MarkWord::thin_lock_bits`](crate::MarkWord::thin_lock_bits) for this thread.
    pub thin_lock_bits: Cell<u64>,
    /// The lock bits of an object that is biased to this thread, in its present epoch, and not held.
    pub bias_bits: Cell<u64>,
    /// The lock bits with which this thread takes an unlocked object, if its class may be biased.
    pub first_lock_bits: Cell<u64>,
    /// The exception being thrown, if any.
    pub pending_exception: RootCell,
    /// What `Thread.currentThread` returns: a platform thread or a virtual one.
    pub current_thread: RootCell,
    /// Where a runtime call that preserves every register leaves its result.
    pub call_result: Cell<crate::Slot>,
    /// Takes the values that a benchmark wants computed, and needless card marks. Nothing reads it.
    pub blackhole: Cell<crate::Slot>,
    /// The `java.lang.Thread` of the OS thread that runs the stack.
    pub platform_thread: RootCell,
    /// That thread's cache of scoped values, which goes along with it from stack to stack.
    pub scoped_value_cache: RootCell,
    /// How many sections are open in which a fiber must stay on its carrier.
    pub pins: Cell<u32>,
    /// A copy of [`metadata_base`](crate::compression::metadata_base), for the assembly stubs.
    pub metadata_base: Cell<usize>,
}

/// The request that a signal handler makes: an access to mapped memory has faulted, so throw `InternalError`.
pub const MAPPING_FAULT: u32 = 1 << 31;

impl RunState {
    /// Has the calling thread throw at its next poll. A signal handler may call this.
    pub fn note_mapping_fault(&self) {
        self.requests.fetch_or(MAPPING_FAULT, SeqCst);
        self.poll_word.store(usize::MAX, SeqCst);
    }
}

pub const POLL_WORD_OFFSET: u32 = offset_of!(ThreadBlock, run_state.poll_word) as u32;
pub const BLACKHOLE_OFFSET: u32 = offset_of!(ThreadBlock, blackhole) as u32;
pub const REQUESTS_OFFSET: u32 = offset_of!(ThreadBlock, run_state.requests) as u32;
pub const IS_RUNNING_OFFSET: u32 = offset_of!(ThreadBlock, run_state.is_running) as u32;
pub const OMITS_FENCE_OFFSET: u32 = offset_of!(ThreadBlock, run_state.omits_fence) as u32;
pub const TLAB_TOP_OFFSET: u32 = offset_of!(ThreadBlock, tlab.top) as u32;
pub const TLAB_END_OFFSET: u32 = offset_of!(ThreadBlock, tlab.end) as u32;
pub const YOUNG_START_OFFSET: u32 = offset_of!(ThreadBlock, tlab.young_start) as u32;
pub const PINS_OFFSET: u32 = offset_of!(ThreadBlock, pins) as u32;
pub const METADATA_BASE_OFFSET: u32 = offset_of!(ThreadBlock, metadata_base) as u32;
pub const CARD_BASE_OFFSET: u32 = offset_of!(ThreadBlock, card_base) as u32;
pub const THIN_LOCK_BITS_OFFSET: u32 = offset_of!(ThreadBlock, thin_lock_bits) as u32;
pub const BIAS_BITS_OFFSET: u32 = offset_of!(ThreadBlock, bias_bits) as u32;
pub const FIRST_LOCK_BITS_OFFSET: u32 = offset_of!(ThreadBlock, first_lock_bits) as u32;
pub const PENDING_EXCEPTION_OFFSET: u32 = offset_of!(ThreadBlock, pending_exception) as u32;
pub const THREAD_OBJECT_OFFSET: u32 = offset_of!(ThreadBlock, current_thread) as u32;
pub const PLATFORM_THREAD_OFFSET: u32 = offset_of!(ThreadBlock, platform_thread) as u32;
pub const SCOPED_VALUE_CACHE_OFFSET: u32 = offset_of!(ThreadBlock, scoped_value_cache) as u32;
pub const CALL_RESULT_OFFSET: u32 = offset_of!(ThreadBlock, call_result) as u32;
