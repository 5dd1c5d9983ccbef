//! The memory in which a VM shows its counters to other processes: the file `hsperfdata_USER/PID`.
//!
//! Its owner holds a lock on it, as HotSpot does, since containers that share the folder see different process numbers.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use memmap2::{MmapMut, MmapOptions, MmapRaw};
use rustix::fs::{FlockOperation, OFlags, flock};
use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};

use crate::temporary::{self, Kind};

const FOLDER_PREFIX: &str = "hsperfdata_";

/// Zeroed memory of a whole number of pages.
pub struct CounterMemory {
    mapping: MmapRaw,
    /// Holds the lock.
    file: Option<File>,
}

impl CounterMemory {
    /// Memory that no other process sees.
    pub fn private(size: usize) -> io::Result<Self> {
        Ok(Self { mapping: MmapMut::map_anon(size)?.into(), file: None })
    }

    /// Makes this process's file, and removes those of processes that have died.
    pub fn shared(size: usize) -> io::Result<Self> {
        let folder = temporary::folder().join(format!("{FOLDER_PREFIX}{}", temporary::user_name()));
        let (memory, path) = Self::in_folder(&folder, size)?;
        temporary::remove_at_exit(Kind::Counters, &path);
        Ok(memory)
    }

    fn in_folder(folder: &Path, size: usize) -> io::Result<(Self, PathBuf)> {
        _ = DirBuilder::new().mode(0o755).create(folder);
        // Nobody else can replace a folder of ours in the temporary folder, so what is checked here stays true.
        let found = fs::symlink_metadata(folder)?;
        if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o022 != 0 {
            return Err(io::Error::other(format!("{} is not this user's own folder", folder.display())));
        }
        remove_stale_files(folder)?;
        let path = folder.join(std::process::id().to_string());
        let mut file = File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        // With the zeroes written, a full disk is an error now and not a fault later.
        let mapping = lock(&file)
            .and_then(|()| file.write_all(&vec![0; size]))
            .and_then(|()| MmapRaw::map_raw(&file))
            .inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok((Self { mapping, file: Some(file) }, path))
    }

    pub fn is_shared(&self) -> bool {
        self.file.is_some()
    }

    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is aligned, writable and as long as this, and atomics allow for other writers.
        unsafe { std::slice::from_raw_parts(self.mapping.as_ptr().cast(), self.mapping.len() / size_of::<u64>()) }
    }
}

fn lock(file: &File) -> io::Result<()> {
    Ok(flock(file, FlockOperation::NonBlockingLockExclusive)?)
}

/// Opens neither through a link, nor for as long as a pipe has no writer.
fn open_plain(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed()).open(path)
}

fn remove_stale_files(folder: &Path) -> io::Result<()> {
    for entry in folder.read_dir()?.flatten() {
        let number = entry.file_name().to_str().and_then(|name| name.parse::<i32>().ok());
        let Some(process) = number.filter(|&number| number > 0).and_then(Pid::from_raw) else { continue };
        let is_gone = process == rustix::process::getpid() || test_kill_process(process) == Err(Errno::SRCH);
        if is_gone && open_plain(&entry.path()).and_then(|file| lock(&file)).is_ok() {
            _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

/// Another process's counters, mapped for reading until this is dropped.
pub struct ForeignCounters(MmapRaw);

impl ForeignCounters {
    /// The newest file with the process's number, among those that this user may read.
    pub fn open(process: u32) -> io::Result<Self> {
        let folders = temporary::folder().read_dir()?.flatten().filter(|entry| {
            entry.file_name().as_encoded_bytes().starts_with(FOLDER_PREFIX.as_bytes())
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
        });
        let files = folders.filter_map(|folder| {
            let file = open_plain(&folder.path().join(process.to_string())).ok()?;
            let facts = file.metadata().ok().filter(|facts| facts.is_file() && facts.len() > 0)?;
            Some((facts.ctime(), file))
        });
        let (_, file) = files.max_by_key(|(changed, _)| *changed).ok_or(io::ErrorKind::NotFound)?;
        MmapOptions::new().map_raw_read_only(&file).map(Self)
    }

    pub fn addresses(&self) -> std::ops::Range<usize> {
        self.0.as_ptr() as usize..self.0.as_ptr() as usize + self.0.len()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// Above the highest number that a process can have.
    const DEAD: i32 = i32::MAX - 1;

    #[test]
    fn only_unlocked_files_of_dead_processes_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("counters");
        DirBuilder::new().mode(0o700).create(&folder).unwrap();
        let living = std::os::unix::process::parent_id();
        let names = [DEAD.to_string(), (DEAD + 1).to_string(), living.to_string(), "notes".into()];
        let files = names.each_ref().map(|name| File::create(folder.join(name)).unwrap());
        lock(&files[1]).unwrap();
        let (_memory, path) = CounterMemory::in_folder(&folder, 4096).unwrap();
        assert_eq!(names.map(|name| folder.join(name).exists()), [false, true, true, true]);
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
    }

    #[test]
    fn links_and_open_folders_are_refused() {
        let parent = tempfile::tempdir().unwrap();
        let [real, link, victim] = ["real", "link", "victim"].map(|name| parent.path().join(name));
        DirBuilder::new().mode(0o700).create(&real).unwrap();
        symlink(&real, &link).unwrap();
        assert!(CounterMemory::in_folder(&link, 4096).is_err());

        let own = real.join(std::process::id().to_string());
        fs::write(&victim, "kept").unwrap();
        symlink(&victim, &own).unwrap();
        assert!(CounterMemory::in_folder(&real, 4096).is_err());
        assert_eq!(fs::read_to_string(&victim).unwrap(), "kept");

        fs::remove_file(own).unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(CounterMemory::in_folder(&real, 4096).is_err());
    }
}
