//! The limits that control groups, of version 1 or 2, put on this process.

use std::fs;
use std::path::{Path, PathBuf};

use crate::resources::physical_memory;

/// The folders of the process's groups and their ancestors. The limits in them can change at any time.
#[derive(Debug, Default)]
pub struct ControlGroups {
    unified: Vec<PathBuf>,
    memory: Vec<PathBuf>,
    cpu: Vec<PathBuf>,
}

impl ControlGroups {
    pub fn current() -> Self {
        let membership = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        Self::find(Path::new("/sys/fs/cgroup"), &membership)
    }

    fn find(mount: &Path, membership: &str) -> Self {
        // A container often sees its own group at the mount point; walking up the ancestors finds it there.
        let groups = |controller: &str| -> Vec<PathBuf> {
            let entries = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
            let matching = entries.filter(|(names, _)| names.split(',').any(|name| name == controller));
            let paths = matching.flat_map(|(_, path)| Path::new(path.trim_start_matches('/')).ancestors());
            paths.map(|path| mount.join(controller).join(path)).collect()
        };
        Self { unified: groups(""), memory: groups("memory"), cpu: groups("cpu") }
    }

    /// The tightest limit on memory, in bytes.
    pub fn memory_limit(&self) -> Option<u64> {
        let unified = self.unified.iter().filter_map(|group| number(group, "memory.max", 0));
        let legacy = self.memory.iter().filter_map(|group| number(group, "memory.limit_in_bytes", 0));
        // The hierarchical limit covers the ancestors that a container cannot see.
        let inherited = self.memory.iter().find_map(|group| {
            let statistics = fs::read_to_string(group.join("memory.stat")).ok()?;
            statistics.lines().find_map(|line| line.strip_prefix("hierarchical_memory_limit ")?.parse().ok())
        });
        // Version 1 spells "no limit" as a huge number.
        unified.chain(legacy).chain(inherited).min().filter(|&limit| limit < physical_memory())
    }

    /// The tightest CPU quota, rounded up to whole processors.
    pub fn processor_limit(&self) -> Option<usize> {
        let quota = |group: &Path, (time, period, position)| {
            Some(number(group, time, 0)?.div_ceil(number(group, period, position)?.max(1)).max(1) as usize)
        };
        let unified = self.unified.iter().filter_map(|group| quota(group, ("cpu.max", "cpu.max", 1)));
        let legacy = self.cpu.iter().filter_map(|group| quota(group, ("cpu.cfs_quota_us", "cpu.cfs_period_us", 0)));
        unified.chain(legacy).min()
    }
}

/// A word of a group's file. Neither `max` nor `-1`, which mean "no limit", parses.
fn number(group: &Path, file: &str, position: usize) -> Option<u64> {
    fs::read_to_string(group.join(file)).ok()?.split_whitespace().nth(position)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits(membership: &str, files: &[(&str, &str)]) -> (Option<u64>, Option<usize>) {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let groups = ControlGroups::find(mount.path(), membership);
        (groups.memory_limit(), groups.processor_limit())
    }

    #[test]
    fn version_2_takes_the_tightest_ancestor() {
        let files = [("a/b/memory.max", "max\n"), ("a/memory.max", "4096\n"), ("a/b/cpu.max", "150000 100000\n")];
        assert_eq!(limits("0::/a/b\n", &files), (Some(4096), Some(2)));
    }

    #[test]
    fn version_1_is_found_at_the_mount_point() {
        let files = [
            ("memory/memory.limit_in_bytes", "8192\n"),
            ("cpu/cpu.cfs_quota_us", "-1\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
        ];
        let membership = "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n";
        assert_eq!(limits(membership, &files), (Some(8192), None));
        let unlimited = [("memory/memory.limit_in_bytes", "9223372036854771712\n")];
        assert_eq!(limits(membership, &unlimited), (None, None));
    }

    #[test]
    fn version_1_takes_the_limit_of_a_hidden_ancestor() {
        let files = [
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("memory/memory.stat", "cache 0\nhierarchical_memory_limit 8192\nhierarchical_memsw_limit 4096\n"),
        ];
        assert_eq!(limits("4:memory:/pod/abc\n", &files), (Some(8192), None));
    }

    #[test]
    fn a_quota_is_read_anew() {
        let mount = tempfile::tempdir().unwrap();
        let groups = ControlGroups::find(mount.path(), "0::/\n");
        for (text, limit) in [("100000 100000\n", Some(1)), ("300000 100000\n", Some(3)), ("max 100000\n", None)] {
            fs::write(mount.path().join("cpu.max"), text).unwrap();
            assert_eq!(groups.processor_limit(), limit);
        }
    }
}
