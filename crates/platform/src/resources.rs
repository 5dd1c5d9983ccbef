//! What the machine has, and what this process uses and may use of it.

use crate::memory::page_size;

pub struct ProcessUsage {
    pub processor_time: std::time::Duration,
    pub peak_resident_bytes: usize,
}

pub fn process_usage() -> ProcessUsage {
    const RESIDENT_UNIT: usize = if cfg!(target_os = "macos") { 1 } else { 1024 };
    // SAFETY: all zeroes is a valid record, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let duration = |time: libc::timeval| std::time::Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    ProcessUsage {
        processor_time: duration(usage.ru_utime) + duration(usage.ru_stime),
        peak_resident_bytes: usage.ru_maxrss as usize * RESIDENT_UNIT,
    }
}

/// The machine's memory in bytes, whatever limits apply.
pub fn physical_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages as u64 * page_size() as u64
}

/// The system's load averaged over the last 1, 5 and 15 minutes, if the system tells it.
pub fn load_averages() -> Option<[f64; 3]> {
    let mut averages = [0.0; 3];
    // SAFETY: the array has room for the three samples.
    let count = unsafe { libc::getloadavg(averages.as_mut_ptr(), 3) };
    (count == 3).then_some(averages)
}

/// The processors that the scheduler may run this process on, whatever its quota.
pub fn schedulable_processors() -> usize {
    #[cfg(target_os = "linux")]
    // SAFETY: an all-zero `cpu_set_t` is an empty set, and its true size is passed.
    unsafe {
        let mut set = std::mem::zeroed();
        if libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut set) == 0 {
            return libc::CPU_COUNT(&set) as usize;
        }
    }
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize }
}

fn limits_of(resource: i32) -> libc::rlimit {
    let mut limits = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the pointer is to an `rlimit`.
    unsafe { libc::getrlimit(resource as _, &mut limits) };
    limits
}

/// How many bytes `ulimit -v` and `ulimit -d` leave for the large reservations, each of which takes a share.
pub fn reservable_bytes() -> usize {
    /// For what any run maps: the JDK's image and libraries, the first threads and `malloc`.
    const BASE: usize = 256 << 20;
    // On macOS the limit on data does not count mappings.
    let data = if cfg!(target_os = "linux") { limits_of(libc::RLIMIT_DATA as _).rlim_cur } else { libc::RLIM_INFINITY };
    let limit = limits_of(libc::RLIMIT_AS as _).rlim_cur.min(data) as usize;
    limit - BASE.min(limit / 2)
}

pub fn allows_core_dump() -> bool {
    limits_of(libc::RLIMIT_CORE as _).rlim_cur != 0
}

/// Raises the soft limit on open files as far as the system allows.
pub fn raise_open_file_limit() {
    /// macOS refuses more than this, whatever the hard limit (`man 2 setrlimit`).
    const OPEN_MAX: libc::rlim_t = 10_240;
    let mut limits = limits_of(libc::RLIMIT_NOFILE as _);
    let most = if cfg!(target_os = "macos") { limits.rlim_max.min(OPEN_MAX) } else { limits.rlim_max };
    limits.rlim_cur = limits.rlim_cur.max(most);
    // SAFETY: the pointer is to an `rlimit`.
    unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limits) };
}
