//! The memory for machine code, and the map from an address in it to its [`Code`].

use std::io;
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Arc, OnceLock};

use davit_gc::FreeRanges;
use davit_platform::code_memory::CodeMemory;
use davit_platform::memory::Reservation;
use davit_runtime::backtrace;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Code;

/// Code takes whole cache lines.
const GRANULE: usize = 64;

pub struct CodeCache {
    memory: CodeMemory,
    /// One pointer to a `Code` for each granule.
    owners: Reservation,
    free: Mutex<FreeRanges>,
    /// The true return address of each frame that has been diverted, by its frame pointer.
    pub(super) diverted: Mutex<FxHashMap<usize, usize>>,
    /// How often code has been invalidated. It changes only while the world is stopped.
    pub invalidations: AtomicU64,
}

static CACHE: OnceLock<CodeCache> = OnceLock::new();

pub fn start(size: usize) -> io::Result<()> {
    if CACHE.get().is_none() {
        _ = CACHE.set(CodeCache::new(size)?);
    }
    Ok(())
}

#[inline]
pub fn cache() -> &'static CodeCache {
    CACHE.get().expect("the compilers have been set up")
}

/// # Safety
/// The calling thread has been interrupted at this address.
unsafe fn find_detour(address: usize) -> Option<usize> {
    // SAFETY: the thread's frame stays while it is interrupted.
    let code = unsafe { cache().find(address) }?;
    Some(code.memory.start + code.frames.detour_from((address - code.memory.start) as u32)? as usize)
}

/// Addresses in the cache, which are given back when this is dropped.
pub struct CodeBlock(Range<usize>);

impl Deref for CodeBlock {
    type Target = Range<usize>;

    fn deref(&self) -> &Range<usize> {
        &self.0
    }
}

impl Drop for CodeBlock {
    fn drop(&mut self) {
        backtrace::forget_places();
        cache().free.lock().give_back(whole_lines(&self.0));
    }
}

fn whole_lines(memory: &Range<usize>) -> Range<usize> {
    memory.start - memory.start % GRANULE..memory.end.next_multiple_of(GRANULE)
}

impl CodeCache {
    fn new(size: usize) -> io::Result<Self> {
        let size = size.next_multiple_of(GRANULE);
        let (memory, owners) =
            (CodeMemory::reserve(size)?, Reservation::committed(size / GRANULE * size_of::<usize>())?);
        let all = memory.addresses();
        // SAFETY: nothing but compiled Java is put at these addresses, and finding a detour only reads tables.
        unsafe { davit_platform::faults::expect_in(all.clone(), find_detour) };
        let mut free = FreeRanges::default();
        free.insert(all);
        Ok(Self {
            memory,
            owners,
            free: Mutex::new(free),
            diverted: Mutex::default(),
            invalidations: AtomicU64::new(0),
        })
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
    ///
    /// # Safety
    /// The frame stays on its stack during `'a`.
    #[inline]
    pub(super) unsafe fn find<'a>(&self, address: usize) -> Option<&'a Code> {
        if !self.contains(address) {
            return None;
        }
        // SAFETY: code is not freed while a frame runs it.
        unsafe { self.owner(address).load(Acquire).as_ref() }
    }

    #[inline]
    pub(super) fn contains(&self, address: usize) -> bool {
        self.memory.addresses().contains(&address)
    }

    pub fn capacity(&self) -> usize {
        self.memory.addresses().len()
    }

    /// Room for this many bytes from this offset into a line, unless the cache is full.
    pub fn allocate(&self, offset: usize, size: usize) -> Option<CodeBlock> {
        let start = self.free.lock().take((offset + size).next_multiple_of(GRANULE))?.start + offset;
        Some(CodeBlock(start..start + size))
    }

    /// Fills the memory that was [allocated](Self::allocate) for `code`.
    ///
    /// # Safety
    /// No thread knows of the code yet, and `bytes` are the machine code that its tables describe.
    pub unsafe fn commit(&self, code: &Arc<Code>, bytes: &[u8]) {
        assert_eq!(code.memory.len(), bytes.len());
        // SAFETY: the memory is this code's own, and nothing runs it yet.
        unsafe { self.memory.write(code.memory.start, bytes) };
        for address in whole_lines(&code.memory).step_by(GRANULE) {
            self.owner(address).store(Arc::as_ptr(code).cast_mut(), Release);
        }
    }
}
