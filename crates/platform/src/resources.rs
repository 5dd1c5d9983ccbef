//! What the machine has, and what this process uses and may use of it.

use rustix::process::{Resource, getrlimit, setrlimit};

use crate::memory::page_size;

pub struct ProcessUsage {
    pub processor_time: std::time::Duration,
    /// The part of that which was not spent in the kernel.
    pub user_time: std::time::Duration,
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
        user_time: duration(usage.ru_utime),
        peak_resident_bytes: usage.ru_maxrss as usize * RESIDENT_UNIT,
    }
}

/// The machine's memory in bytes, whatever limits apply.
pub fn physical_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    pages as u64 * page_size() as u64
}

/// The machine's swap space in bytes, on Linux.
pub fn swap_space() -> Option<u64> {
    let facts = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kilobytes = facts.lines().find_map(|line| line.strip_prefix("SwapTotal:"))?.split_whitespace().next()?;
    Some(kilobytes.parse::<u64>().ok()? << 10)
}

/// The kernel's name, release and version, and the kind of machine.
pub fn system_name() -> String {
    let system = rustix::system::uname();
    [system.sysname(), system.release(), system.version(), system.machine()].map(|it| it.to_string_lossy()).join(" ")
}

/// How all the machine's processors have spent their time, in the kernel's ticks.
#[derive(Clone, Copy, Default)]
pub struct MachineTime {
    pub busy: u64,
    pub idle: u64,
}

#[cfg(target_os = "linux")]
pub fn machine_time() -> Option<MachineTime> {
    let facts = std::fs::read_to_string("/proc/stat").ok()?;
    let ticks: Vec<u64> = facts.lines().next()?.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    let &[user, nice, system, idle, waiting, interrupts, soft_interrupts, ..] = &ticks[..] else { return None };
    Some(MachineTime { busy: user + nice + system + interrupts + soft_interrupts, idle: idle + waiting })
}

#[cfg(target_os = "macos")]
pub fn machine_time() -> Option<MachineTime> {
    unsafe extern "C" {
        safe fn mach_host_self() -> libc::mach_port_t;
    }
    // Each call adds a reference to the port.
    static HOST: std::sync::LazyLock<libc::mach_port_t> = std::sync::LazyLock::new(|| mach_host_self());
    let (mut ticks, mut count) = ([0_u32; 4], 4);
    // SAFETY: `count` says that the array has room for the four states.
    let status =
        unsafe { libc::host_statistics(*HOST, libc::HOST_CPU_LOAD_INFO, ticks.as_mut_ptr().cast(), &mut count) };
    let [user, system, idle, nice] = ticks.map(u64::from);
    (status == 0).then_some(MachineTime { busy: user + system + nice, idle })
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
    if let Ok(processors) = rustix::thread::sched_getaffinity(None) {
        return processors.count() as usize;
    }
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize }
}

fn soft_limit(resource: Resource) -> u64 {
    getrlimit(resource).current.unwrap_or(u64::MAX)
}

/// How many bytes `ulimit -v` and `ulimit -d` leave for the large reservations, each of which takes a share.
pub fn reservable_bytes() -> usize {
    /// For what any run maps: the JDK's image and libraries, the first threads and `malloc`.
    const BASE: usize = 256 << 20;
    // On macOS the limit on data does not count mappings.
    let data = if cfg!(target_os = "linux") { soft_limit(Resource::Data) } else { u64::MAX };
    let limit = soft_limit(Resource::As).min(data) as usize;
    limit - BASE.min(limit / 2)
}

pub fn allows_core_dump() -> bool {
    soft_limit(Resource::Core) != 0
}

/// Raises the soft limit on open files as far as the system allows.
pub fn raise_open_file_limit() {
    /// macOS refuses more than this, whatever the hard limit (`man 2 setrlimit`).
    const OPEN_MAX: u64 = 10_240;
    let mut limits = getrlimit(Resource::Nofile);
    let Some(soft) = limits.current else { return };
    limits.current = if cfg!(target_os = "macos") {
        Some(limits.maximum.unwrap_or(u64::MAX).min(OPEN_MAX).max(soft))
    } else {
        limits.maximum
    };
    _ = setrlimit(Resource::Nofile, limits);
}
