//! How much memory and how many processors this process may use, within the limits of its control group.

use std::fs;
use std::path::{Path, PathBuf};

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

/// The tightest limits of this process's control groups (version 1 or 2) and their ancestors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContainerLimits {
    pub memory: Option<u64>,
    /// The CPU quota, rounded up to whole processors.
    pub processors: Option<usize>,
}

impl ContainerLimits {
    pub fn current() -> Self {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self::read(Path::new("/sys/fs/cgroup"), &membership)
    }

    fn read(mount: &Path, membership: &str) -> Self {
        // A container often sees its own group at the mount point; walking up the ancestors finds it there.
        let groups = |controller: &str| -> Vec<PathBuf> {
            let entries = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            let matching = entries.filter(|(names, _)| names.split(',').any(|name| name == controller));
            let paths = matching.flat_map(|(_, path)| Path::new(path.trim_start_matches('/')).ancestors());
            paths.map(|path| mount.join(controller).join(path)).collect()
        };
        let unified = groups("");
        let memory = (unified.iter().filter_map(|group| number(group, "memory.max", 0)))
            .chain(groups("memory").iter().filter_map(|group| number(group, "memory.limit_in_bytes", 0)))
            // Version 1 spells "no limit" as a huge number.
            .filter(|&limit| limit < physical_memory())
            .min();
        let quota = |time: Option<u64>, period: Option<u64>| Some(time?.div_ceil(period?.max(1)).max(1) as usize);
        let unified_quota = |group: &PathBuf| quota(number(group, "cpu.max", 0), number(group, "cpu.max", 1));
        let legacy_quota =
            |group: &PathBuf| quota(number(group, "cpu.cfs_quota_us", 0), number(group, "cpu.cfs_period_us", 0));
        let processors =
            unified.iter().filter_map(unified_quota).chain(groups("cpu").iter().filter_map(legacy_quota)).min();
        Self { memory, processors }
    }

    pub fn usable_memory(&self) -> u64 {
        physical_memory().min(self.memory.unwrap_or(u64::MAX))
    }

    pub fn usable_processors(&self) -> usize {
        schedulable_processors().min(self.processors.unwrap_or(usize::MAX))
    }
}

/// A word of a group's file. Neither `max` nor `-1`, which mean "no limit", parses.
fn number(group: &Path, file: &str, position: usize) -> Option<u64> {
    fs::read_to_string(group.join(file)).ok()?.split_whitespace().nth(position)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(membership: &str, files: &[(&str, &str)]) -> ContainerLimits {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        ContainerLimits::read(mount.path(), membership)
    }

    #[test]
    fn version_2_takes_the_tightest_ancestor() {
        let files = [("a/b/memory.max", "max\n"), ("a/memory.max", "4096\n"), ("a/b/cpu.max", "150000 100000\n")];
        assert_eq!(limits("0::/a/b\n", &files), ContainerLimits { memory: Some(4096), processors: Some(2) });
    }

    #[test]
    fn version_1_is_found_at_the_mount_point() {
        let files = [
            ("memory/memory.limit_in_bytes", "8192\n"),
            ("cpu/cpu.cfs_quota_us", "-1\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
        ];
        let membership = "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n";
        assert_eq!(limits(membership, &files), ContainerLimits { memory: Some(8192), processors: None });
        let unlimited = [("memory/memory.limit_in_bytes", "9223372036854771712\n")];
        assert_eq!(limits(membership, &unlimited), ContainerLimits::default());
    }
}
