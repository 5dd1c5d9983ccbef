//! Memory that holds machine code. Its protection never changes under running threads.

use std::io;
use std::ops::Range;

use rustix::mm::{self, MapFlags, ProtFlags};

/// A large program's code is spread too widely for small pages, and a short run has no more than this.
const SMALL_PAGED_BYTES: usize = 512 << 10;

/// Lives as long as the process.
pub struct CodeMemory(Range<usize>);

impl CodeMemory {
    pub fn reserve(size: usize) -> io::Result<Self> {
        #[cfg(target_os = "macos")]
        let flags = MapFlags::PRIVATE | MapFlags::from_bits_retain(libc::MAP_JIT as u32);
        #[cfg(not(target_os = "macos"))]
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        let protection = ProtFlags::READ | ProtFlags::WRITE | ProtFlags::EXEC;
        // SAFETY: without `MAP_FIXED` the kernel replaces no existing mapping.
        let start = unsafe { mm::mmap_anonymous(std::ptr::null_mut(), size, protection, flags) }? as usize;
        crate::memory::prefer_huge_pages(start + size.min(SMALL_PAGED_BYTES)..start + size);
        Ok(Self(start..start + size))
    }

    #[inline]
    pub fn addresses(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Once this returns, every thread that jumps to the code runs it, and sees what this thread has stored.
    ///
    /// # Safety
    /// No thread is running the code that is overwritten, or will before it learns of the new code.
    pub unsafe fn write(&self, address: usize, code: &[u8]) {
        assert!(self.0.start <= address && address + code.len() <= self.0.end);
        // SAFETY: the range lies in the mapping, and the caller has it to itself.
        with_write_access(|| unsafe { (address as *mut u8).copy_from_nonoverlapping(code.as_ptr(), code.len()) });
        discard_stale_instructions(address..address + code.len());
    }
}

/// On Apple's arm64 a thread may either write `MAP_JIT` memory or run it, and chooses for itself alone.
fn with_write_access(write: impl FnOnce()) {
    let protect = |_is_protected: bool| {
        #[cfg(all(target_os = "macos", target_arch = "aarch64"))]
        // SAFETY: this thread runs no compiled code between the two calls.
        unsafe {
            libc::pthread_jit_write_protect_np(_is_protected.into());
        }
    };
    protect(false);
    write();
    protect(true);
}

/// The CPU keeps its instruction caches coherent by itself.
#[cfg(target_arch = "x86_64")]
fn discard_stale_instructions(_: Range<usize>) {}

#[cfg(all(target_arch = "aarch64", target_os = "macos"))]
fn discard_stale_instructions(code: Range<usize>) {
    unsafe extern "C" {
        fn sys_icache_invalidate(start: usize, length: usize);
    }
    // SAFETY: the range is mapped.
    unsafe { sys_icache_invalidate(code.start, code.len()) }
}

/// Cache maintenance reaches every core, but each must also drop what it has already fetched, which takes the kernel.
#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
fn discard_stale_instructions(code: Range<usize>) {
    use rustix::thread::{MembarrierCommand, membarrier};

    unsafe extern "C" {
        fn __clear_cache(start: usize, end: usize);
    }
    static REGISTER: std::sync::Once = std::sync::Once::new();
    // SAFETY: the range is mapped.
    unsafe { __clear_cache(code.start, code.end) };
    REGISTER.call_once(|| _ = membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore));
    _ = membarrier(MembarrierCommand::PrivateExpeditedSyncCore);
}
