//! The memory into which one platform thread's Java code writes events, with no lock.
//!
//! ```text
//! | drained | committed | the event that is being written | free |
//! ```

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use davit_gc::Global;
use parking_lot::Mutex;

/// The size of a buffer, unless one event needs more.
pub static USUAL_SIZE: AtomicUsize = AtomicUsize::new(8 << 10);

pub struct Buffer {
    /// The JDK's `EventWriter`, which has the addresses.
    pub writer: Global,
    /// The address after the last whole event. On JDK 17, Java code stores it itself.
    pub committed: AtomicUsize,
    /// The epoch in which the thread began its latest event.
    pub epoch: AtomicU64,
    /// Whether it has grown for one large event.
    pub is_oversized: AtomicBool,
    /// Whether what is committed is dropped.
    pub is_muted: AtomicBool,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    bytes: Box<[AtomicU8]>,
    drained: usize,
}

impl Memory {
    fn start(&self) -> usize {
        self.bytes.as_ptr().expose_provenance()
    }

    /// Where an address that Java code has given lies, at worst at an end of what is left.
    fn offset_of(&self, address: usize) -> usize {
        address.saturating_sub(self.start()).clamp(self.drained, self.bytes.len())
    }
}

impl Buffer {
    /// It has no memory until [`Self::make_room`].
    pub fn new(writer: Global) -> Self {
        let (committed, epoch, is_oversized, is_muted, memory) = Default::default();
        Self { writer, committed, epoch, is_oversized, is_muted, memory }
    }

    /// Any thread may do this while the buffer's own goes on writing.
    pub fn drain(&self, events: &mut Vec<u8>) {
        let mut memory = self.memory.lock();
        let end = memory.offset_of(self.committed.load(Acquire));
        if !self.is_muted.load(Relaxed) {
            events.extend(memory.bytes[memory.drained..end].iter().map(|byte| byte.load(Relaxed)));
        }
        memory.drained = end;
    }

    /// Moves the `begun` bytes of an unfinished event to the start of a buffer with room for `wanted` more, and returns
    /// that buffer's addresses. The caller is the buffer's thread, and has just drained it.
    pub fn make_room(&self, begun: usize, wanted: usize) -> Range<usize> {
        let mut memory = self.memory.lock();
        let event: Vec<_> = memory.bytes[memory.drained..].iter().take(begun).map(|byte| byte.load(Relaxed)).collect();
        // An event that keeps growing is not copied for each of its fields.
        let size = USUAL_SIZE.load(Relaxed).max(2 * begun + wanted);
        self.is_oversized.store(size > USUAL_SIZE.load(Relaxed), Relaxed);
        if size != memory.bytes.len() {
            memory.bytes = std::iter::repeat_with(AtomicU8::default).take(size).collect();
        }
        for (place, byte) in memory.bytes.iter().zip(event) {
            place.store(byte, Relaxed);
        }
        memory.drained = 0;
        self.committed.store(memory.start(), Release);
        memory.start()..memory.start() + size
    }
}
