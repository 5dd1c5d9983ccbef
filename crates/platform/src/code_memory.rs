//! Memory that holds machine code. Its protection never changes under running threads.

use std::io;
use std::ops::Range;

/// Lives as long as the process.
pub struct CodeMemory(Range<usize>);

impl CodeMemory {
    pub fn reserve(size: usize) -> io::Result<Self> {
        #[cfg(target_os = "macos")]
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_JIT;
        #[cfg(not(target_os = "macos"))]
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
        let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        // SAFETY: without `MAP_FIXED` the kernel replaces no existing mapping.
        match unsafe { libc::mmap(std::ptr::null_mut(), size, protection, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self(start as usize..start as usize + size)),
        }
    }

    #[inline]
    pub fn addresses(&self) -> Range<usize> {
        self.0.clone()
    }

    /// # Safety
    /// No thread is running the code that is overwritten, or will before it learns of the new code.
    pub unsafe fn write(&self, address: usize, code: &[u8]) {
        assert!(self.0.start <= address && address + code.len() <= self.0.end);
        // SAFETY: the range lies in the mapping, and the caller has it to itself.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len()) };
    }
}
