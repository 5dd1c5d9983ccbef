//! The memory for machine code, and the map from an address in it to its [`Code`].

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use davit_platform::code_memory::CodeMemory;
use davit_platform::memory::Reservation;
use parking_lot::Mutex;

use crate::code::Code;

/// Code takes whole cache lines.
const GRANULE: usize = 64;

pub struct CodeCache {
    memory: CodeMemory,
    /// One pointer to a `Code` for each granule.
    owners: Reservation,
    free: Mutex<FreeRanges>,
}

/// The end of each free range, by its start.
struct FreeRanges(BTreeMap<usize, usize>);

impl FreeRanges {
    fn take(&mut self, size: usize) -> Option<Range<usize>> {
        let (&start, &end) = self.0.iter().find(|&(start, end)| end - start >= size)?;
        self.0.remove(&start);
        self.0.extend((start + size < end).then_some((start + size, end)));
        Some(start..start + size)
    }

    fn give_back(&mut self, range: Range<usize>) {
        let end = self.0.remove(&range.end).unwrap_or(range.end);
        let before = self.0.range(..range.start).next_back().filter(|&(_, &end)| end == range.start);
        self.0.insert(before.map_or(range.start, |(&start, _)| start), end);
    }
}

fn whole_lines(memory: &Range<usize>) -> Range<usize> {
    memory.start - memory.start % GRANULE..memory.end.next_multiple_of(GRANULE)
}

impl CodeCache {
    pub fn new(size: usize) -> io::Result<Self> {
        let size = size.next_multiple_of(GRANULE);
        let (memory, owners) =
            (CodeMemory::reserve(size)?, Reservation::committed(size / GRANULE * size_of::<usize>())?);
        let all = memory.addresses();
        davit_platform::faults::expect_in(all.clone());
        Ok(Self { memory, owners, free: Mutex::new(FreeRanges([(all.start, all.end)].into())) })
    }

    #[inline]
    fn owner(&self, address: usize) -> &AtomicPtr<Code> {
        debug_assert!(self.memory.addresses().contains(&address));
        // SAFETY: the table has a pointer for each granule, and starts out null.
        unsafe {
            &*(self.owners.start() as *const AtomicPtr<Code>).add((address - self.memory.addresses().start) / GRANULE)
        }
    }

    /// The code that a frame is running at this address, unless that is not compiled Java.
    #[inline]
    pub fn find(&self, address: usize) -> Option<&'static Code> {
        // SAFETY: code is not freed while a frame runs it.
        self.memory.addresses().contains(&address).then(|| unsafe { self.owner(address).load(Acquire).as_ref() })?
    }

    pub fn capacity(&self) -> usize {
        self.memory.addresses().len()
    }

    /// Room for this many bytes from this offset into a line, unless the cache is full.
    pub fn allocate(&self, offset: usize, size: usize) -> Option<Range<usize>> {
        let start = self.free.lock().take((offset + size).next_multiple_of(GRANULE))?.start + offset;
        Some(start..start + size)
    }

    /// Fills the memory that was [allocated](Self::allocate) for `code`.
    pub fn commit(&self, code: Box<Code>, bytes: &[u8]) -> &'static Code {
        assert_eq!(code.memory.len(), bytes.len());
        let code = Box::into_raw(code);
        // SAFETY: the box has just been leaked, and nobody knows of its memory yet.
        unsafe {
            self.memory.write((*code).memory.start, bytes);
            whole_lines(&(*code).memory).step_by(GRANULE).for_each(|address| self.owner(address).store(code, Release));
            &*code
        }
    }

    /// # Safety
    /// No frame runs the code or will, and no reference to it is used again.
    pub unsafe fn free(&self, code: &'static Code) {
        let lines = whole_lines(&code.memory);
        // SAFETY: `commit` leaked this box, and the caller has the last use of it.
        drop(unsafe { Box::from_raw(self.owner(lines.start).load(Acquire)) });
        self.free.lock().give_back(lines);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn freed_neighbours_merge() {
        let mut free = FreeRanges([(0, 300)].into());
        let [first, second, third] = [100; 3].map(|size| free.take(size).unwrap());
        assert_eq!(free.take(1), None);
        [first, third].into_iter().for_each(|range| free.give_back(range));
        assert_eq!(free.take(200), None);
        free.give_back(second);
        assert_eq!(free.take(300), Some(0..300));
    }
}
