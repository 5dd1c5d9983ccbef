//! Reserved address ranges whose pages are committed and given back piecemeal.

use std::io;
use std::ops::Range;

use davit_layout::compression::{METADATA_SHIFT, reach};
#[cfg(target_os = "linux")]
use rustix::mm::Advice;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

/// Compressible reservations keep clear of the low addresses, where executables and `brk` heaps may live, and on
/// Apple's processors the system's shared libraries.
const LOWEST_ADDRESS: usize = if cfg!(all(target_os = "macos", target_arch = "aarch64")) { 12 << 30 } else { 4 << 30 };

/// The distance between the addresses tried for a compressible reservation.
const PROBE_STEP: usize = 64 << 20;

/// A compressible reservation stays this far from both ends of what its base reaches, since those compress to null.
const MARGIN: usize = 2 << 20;

/// How many bases above zero are tried.
const BASES: usize = 4096;

/// The largest reservation with the least shift that has the base zero, in an otherwise empty address space.
pub const ZERO_BASED_BYTES: usize = reach(METADATA_SHIFT) - LOWEST_ADDRESS;

pub fn page_size() -> usize {
    // Before Linux 6.4, rustix's version panics if `/proc/self/auxv` is unreadable, as it is after `setcap`.
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Has `malloc` grow in large steps. By default glibc makes a system call for each page of a thread's arena.
pub fn tune_malloc() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: any thread may set these at any time.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 16 << 20);
        // Setting `M_TOP_PAD` stops glibc from raising this threshold by itself.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        // Each arena reserves 64 MB, and by default there are eight for each processor.
        let reservable = crate::resources::reservable_bytes();
        if reservable < 64 << 30 {
            libc::mallopt(libc::M_ARENA_MAX, 1 + (reservable >> 30) as i32);
        }
    }
}

/// Starts to bring the cache line of `address` in. Any address will do.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch neither faults nor changes memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Starts to bring in the cache lines of `BYTES` bytes from `start` on.
#[inline(always)]
pub fn prefetch_all<const BYTES: usize>(start: usize) {
    const CACHE_LINE: usize = 64;
    for line in 0..BYTES / CACHE_LINE {
        prefetch(start.wrapping_add(line * CACHE_LINE));
    }
}

/// A range of addresses, unmapped on drop. Pages read as zero until written, and take memory only from then on.
#[derive(Debug)]
pub struct Reservation {
    range: Range<usize>,
}

impl Reservation {
    /// Reserves `size` bytes from `lowest` up that addresses compressed by `shift` reach from one base, which is zero if
    /// it can be. Nothing is committed. A size that is all they reach loses a few megabytes.
    pub fn compressible(size: usize, shift: u32, lowest: usize) -> io::Result<Self> {
        let (reach, lowest) = (reach(shift), lowest.max(LOWEST_ADDRESS).next_multiple_of(PROBE_STEP));
        let size = size.next_multiple_of(page_size()).min(reach - 2 * MARGIN);
        let zero_based = (lowest..=reach - MARGIN - size).step_by(PROBE_STEP);
        let first_base = lowest.div_ceil(reach);
        let bases = (first_base..first_base + BASES).filter_map(|multiple| multiple.checked_mul(reach));
        for start in zero_based.chain(bases.map(|base| base + MARGIN)) {
            let reservation = Self::map(start, size, ProtFlags::empty())?;
            if reservation.start() == start {
                return Ok(reservation);
            }
        }
        Err(io::Error::new(io::ErrorKind::OutOfMemory, "no range of that size is free where compressed pointers reach"))
    }

    /// Reserves and commits `size` bytes anywhere.
    pub fn committed(size: usize) -> io::Result<Self> {
        Self::map(0, size.next_multiple_of(page_size()), ProtFlags::READ | ProtFlags::WRITE)
    }

    /// Reserves `size` bytes anywhere, and commits all but the lowest `guard`, a multiple of the page size.
    pub fn above_guard(guard: usize, size: usize) -> io::Result<Self> {
        let reservation = Self::map(0, size.next_multiple_of(page_size()), ProtFlags::empty())?;
        reservation.commit(reservation.start() + guard..reservation.end())?;
        Ok(reservation)
    }

    fn map(hint: usize, size: usize, protection: ProtFlags) -> io::Result<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: without `MAP_FIXED` the kernel replaces no existing mapping.
        let start = unsafe { mm::mmap_anonymous(hint as *mut _, size, protection, flags) }? as usize;
        Ok(Self { range: start..start + size })
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.range.start
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.range.end
    }

    /// Makes every page that `addresses` touches readable and writable.
    pub fn commit(&self, addresses: Range<usize>) -> io::Result<()> {
        self.assert_contains(&addresses);
        let start = addresses.start - addresses.start % page_size();
        // SAFETY: the pages are this reservation's, and only gain permissions.
        unsafe { mm::mprotect(start as *mut _, addresses.end - start, MprotectFlags::READ | MprotectFlags::WRITE) }?;
        Ok(())
    }

    /// Zeroes committed `addresses`, and gives the whole pages among them back to the system. They stay committed.
    ///
    /// # Safety
    /// Nothing may be using that memory.
    pub unsafe fn discard(&self, addresses: Range<usize>) {
        self.assert_contains(&addresses);
        let first_page = addresses.start.next_multiple_of(page_size()).min(addresses.end);
        let pages_end = (addresses.end - addresses.end % page_size()).max(first_page);
        // SAFETY: all three parts are within this reservation and, as the caller promises, committed and unused.
        unsafe {
            (addresses.start as *mut u8).write_bytes(0, first_page - addresses.start);
            (pages_end as *mut u8).write_bytes(0, addresses.end - pages_end);
            if pages_end > first_page && release_pages(first_page..pages_end).is_err() {
                (first_page as *mut u8).write_bytes(0, pages_end - first_page);
            }
        }
    }

    /// Has another thread fault in the pages of committed `addresses`, if the system can do that without touching them.
    ///
    /// It starts from the end, so that it shares the work with a thread that fills the range and does not repeat it.
    pub fn populate_in_background(&self, addresses: Range<usize>) {
        self.assert_contains(&addresses);
        #[cfg(target_os = "linux")]
        {
            /// A huge page. No thread can change the address space while a step runs.
            const STEP: usize = 2 << 20;
            let first_page = addresses.start - addresses.start % page_size();
            let populate = move || {
                for step in (first_page - first_page % STEP..addresses.end).step_by(STEP).rev() {
                    let pages = step.max(first_page)..addresses.end.min(step + STEP);
                    // SAFETY: the advice changes no contents, so it is harmless even if the reservation has gone.
                    _ = unsafe { mm::madvise(pages.start as *mut _, pages.len(), Advice::LinuxPopulateWrite) };
                    // A thread that waits for this processor may be holding up a safepoint.
                    std::thread::yield_now();
                }
            };
            _ = crate::threads::spawn_service("Page Populator", populate);
        }
    }

    /// Asks for huge pages, which make first touches and TLB misses rarer. The system may decline.
    pub fn prefer_huge_pages(&self, addresses: Range<usize>) {
        self.assert_contains(&addresses);
        prefer_huge_pages(addresses);
    }

    /// Keeps the system from backing a sparsely used reservation with huge pages.
    pub fn avoid_huge_pages(&self) {
        avoid_huge_pages(self.range.clone());
    }

    fn assert_contains(&self, addresses: &Range<usize>) {
        assert!(self.start() <= addresses.start && addresses.start <= addresses.end && addresses.end <= self.end());
    }
}

pub(crate) fn prefer_huge_pages(_addresses: Range<usize>) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice changes no contents.
    unsafe {
        let start = _addresses.start - _addresses.start % page_size();
        _ = mm::madvise(start as *mut _, _addresses.end - start, Advice::LinuxHugepage);
    }
}

pub(crate) fn avoid_huge_pages(_pages: Range<usize>) {
    #[cfg(target_os = "linux")]
    // SAFETY: the advice changes no contents.
    unsafe {
        _ = mm::madvise(_pages.start as *mut _, _pages.len(), Advice::LinuxNoHugepage);
    }
}

/// Replaces whole pages with untouched ones.
///
/// # Safety
/// The caller owns the pages, which are committed, and no longer needs their contents.
unsafe fn release_pages(pages: Range<usize>) -> io::Result<()> {
    let start = pages.start as *mut _;
    // SAFETY: nothing uses the contents that are lost.
    unsafe {
        #[cfg(target_os = "linux")]
        mm::madvise(start, pages.len(), Advice::LinuxDontNeed)?;
        #[cfg(target_os = "macos")]
        mm::mmap_anonymous(
            start,
            pages.len(),
            ProtFlags::READ | ProtFlags::WRITE,
            MapFlags::PRIVATE | MapFlags::FIXED,
        )?;
    }
    Ok(())
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: the range was mapped by `map`, and its owner is going away.
        _ = unsafe { mm::munmap(self.start() as *mut _, self.range.len()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compressible_reservations_are_low_if_they_can_be() {
        let [first, second] = [1 << 30, 1 << 20].map(|size| Reservation::compressible(size, 3, 0).unwrap());
        assert!(first.end() <= reach(3) && second.end() <= reach(3));
        assert!(first.end() <= second.start() || second.end() <= first.start());
        for (size, shift, lowest) in [(reach(3), 3, 0), (1 << 20, 3, reach(3)), (reach(5), 5, 0)] {
            let high = Reservation::compressible(size, shift, lowest).unwrap();
            let base = high.start() / reach(shift) * reach(shift);
            assert!(0 < base && base < high.start() && high.end() < base + reach(shift));
        }
    }

    #[test]
    fn discarding_zeroes_exactly_the_range() {
        let size = 4 * page_size();
        let memory = Reservation::committed(size).unwrap();
        // SAFETY: the reservation is committed and private to this test.
        let bytes = unsafe {
            (memory.start() as *mut u8).write_bytes(7, size);
            memory.discard(memory.start() + 5..memory.end() - 9);
            std::slice::from_raw_parts(memory.start() as *const u8, size)
        };
        assert!(bytes.iter().enumerate().all(|(index, &byte)| (byte == 0) == (5..size - 9).contains(&index)));
    }
}
