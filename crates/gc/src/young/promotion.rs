//! Room in the old generation for what a young collection copies there.
//!
//! Small objects fill one hole after another. An object that is too large for the hole at hand goes to a second buffer,
//! so that it does not cost the rest of the hole.

use std::ops::Range;

use parking_lot::Mutex;

use crate::Heap;
use crate::old::{Holes, MIN_HOLE_BYTES, OldSpace};

/// A worker takes room for its copies this much at a time.
pub const BUFFER_BYTES: usize = 32 << 10;
/// A larger object gets room of its own, which bounds the waste at a buffer's end.
pub const MAX_BUFFERED_BYTES: usize = BUFFER_BYTES / 32;

/// The most room that `threads` workers need to promote `bytes`.
pub fn room_for(bytes: usize, threads: usize) -> usize {
    bytes + bytes / (BUFFER_BYTES / MAX_BUFFERED_BYTES - 1) + 2 * threads * BUFFER_BYTES
}

/// The most that `threads` workers are sure to promote into `room`.
pub fn bytes_for(room: usize, threads: usize) -> usize {
    let bytes = room.saturating_sub(room_for(0, threads));
    bytes - bytes.div_ceil(BUFFER_BYTES / MAX_BUFFERED_BYTES)
}

/// A worker's own room, which it has filled from `start` to `top`.
#[derive(Default)]
pub struct Buffer {
    start: usize,
    pub top: usize,
    pub end: usize,
}

impl Buffer {
    pub fn new(addresses: Range<usize>) -> Self {
        Self { start: addresses.start, top: addresses.start, end: addresses.end }
    }

    #[inline(always)]
    pub fn room(&self) -> usize {
        self.end - self.top
    }
}

pub struct Promoter<'a, 'o> {
    heap: &'a Heap,
    old: &'a Mutex<&'o mut OldSpace>,
    /// Whether a cycle takes what is promoted to be alive.
    marks_copies: bool,
    overflow: Buffer,
    holes: Holes,
    promoted: usize,
}

impl<'a, 'o> Promoter<'a, 'o> {
    pub fn new(heap: &'a Heap, old: &'a Mutex<&'o mut OldSpace>, marks_copies: bool) -> Self {
        Self { heap, old, marks_copies, overflow: Buffer::default(), holes: Holes::default(), promoted: 0 }
    }

    /// A buffer with room for `size` bytes: `main`, refilled if need be, or the second one.
    #[inline]
    pub fn buffer_for<'b>(&'b mut self, size: usize, main: &'b mut Buffer) -> &'b mut Buffer {
        if main.room() >= size {
            return main;
        }
        if size <= MIN_HOLE_BYTES {
            *main = self.exchange(std::mem::take(main), size);
            return main;
        }
        if self.overflow.room() < size {
            let full = std::mem::take(&mut self.overflow);
            self.overflow = self.exchange(full, size);
        }
        &mut self.overflow
    }

    #[inline]
    fn exchange(&mut self, buffer: Buffer, size: usize) -> Buffer {
        let unused = self.retire(buffer);
        if !unused.is_empty() {
            self.heap.starts.make_gap(unused.clone());
            self.holes.add(unused);
        }
        Buffer::new(self.holes.take(size).unwrap_or_else(|| self.take_shared(size)))
    }

    #[inline(never)]
    fn take_shared(&mut self, size: usize) -> Range<usize> {
        let mut old = self.old.lock();
        old.holes.lend(size, &mut self.holes);
        let most = if size <= MAX_BUFFERED_BYTES { BUFFER_BYTES } else { size };
        self.holes
            .take(size)
            .or_else(|| old.take(size, most))
            .expect("a young collection begins only with room for all")
    }

    /// Returns what is left of the buffer.
    #[inline]
    fn retire(&mut self, Buffer { start, top, end }: Buffer) -> Range<usize> {
        self.promoted += top - start;
        if self.marks_copies && top > start {
            self.heap.marks.mark_all(start..top);
        }
        top..end
    }

    /// Gives back all room that it has not used.
    pub fn finish(&mut self, main: &mut Buffer) {
        let buffers = [std::mem::take(main), std::mem::take(&mut self.overflow)];
        let mut unused = buffers.map(|buffer| self.retire(buffer));
        unused.sort_by_key(|addresses| std::cmp::Reverse(addresses.start));
        let mut old = self.old.lock();
        for addresses in unused.into_iter().filter(|addresses| !addresses.is_empty()) {
            old.free(addresses);
        }
        old.holes.append(&mut self.holes);
        old.used += std::mem::take(&mut self.promoted);
    }
}
