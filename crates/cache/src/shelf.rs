//! One file in use: the records that it had, and those that wait to be added.
//!
//! New records are appended as a batch, in one write, so VMs need no lock to share a file. One that has many batches, or is
//! torn or too large, is written anew and replaced by renaming. What others append meanwhile is lost, which is only a miss.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use rustix::fs::OFlags;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::archive::{self, Archive, Record};
use crate::name::Key;
use crate::{Folder, Name};

/// Each batch costs two reads at every start.
const MAX_BATCHES: usize = 16;

/// While the VM is ending, a larger file is not written anew just because it has many batches.
const QUICKLY_REWRITTEN: u64 = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Running,
    Ending,
}

pub struct Shelf {
    path: PathBuf,
    /// It goes into each checksum, so that no record counts in a file that it was not written for.
    number: u64,
    limit: u64,
    pub archive: Archive,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: Vec<Record>,
    /// What this run has read, which is kept before anything else of its age.
    used: FxHashSet<Key>,
    damaged: FxHashSet<Key>,
    batches: usize,
    is_torn: bool,
}

fn read(path: &Path) -> io::Result<Archive> {
    let (file, metadata) = Folder::open(path, OFlags::RDONLY)?;
    // Eviction goes by this date. A read-only cache keeps its own.
    _ = file.set_modified(SystemTime::now());
    Ok(Archive::read(file, metadata.len()))
}

impl Shelf {
    /// `limit` is the most bytes that the file keeps.
    pub fn open(folder: &Folder, number: u64, limit: u64) -> Self {
        let path = folder.file(number);
        let (archive, is_unusable) = match read(&path) {
            Ok(archive) => (archive, false),
            Err(error) => (Archive::default(), error.kind() != io::ErrorKind::NotFound),
        };
        let state = State { batches: archive.batches, is_torn: archive.is_torn || is_unusable, ..State::default() };
        Self { path, number, limit, archive, state: Mutex::new(state) }
    }

    fn checksum(&self, name: Name, bytes: &[u8]) -> u64 {
        xxh3_64_with_seed(bytes, self.number ^ name.subject.rest() ^ name.key().0[1])
    }

    pub fn get(&self, name: Name) -> Option<Vec<u8>> {
        let record = self.archive.record(self.archive.entry(name.key())?);
        let bytes = record.filter(|it| it.checksum == self.checksum(name, &it.bytes)).map(|it| it.bytes);
        let mut state = self.state.lock();
        if bytes.is_some() { &mut state.used } else { &mut state.damaged }.insert(name.key());
        bytes
    }

    /// Has the record written at the next flush, and says whether the file lacks it.
    pub fn put(&self, name: Name, bytes: Vec<u8>) -> bool {
        let record = Record { key: name.key(), checksum: self.checksum(name, &bytes), bytes };
        let mut state = self.state.lock();
        let is_there = self.archive.entry(record.key).is_some_and(|entry| entry.checksum == record.checksum);
        let is_new = !is_there || state.damaged.contains(&record.key);
        if is_new {
            state.waiting.push(record);
        }
        is_new
    }

    pub fn has_waiting(&self) -> bool {
        !self.state.lock().waiting.is_empty()
    }

    pub fn drop_waiting(&self) {
        self.state.lock().waiting = Vec::new();
    }

    /// Writes what is waiting, and gives the bytes of that.
    pub fn flush(&self, moment: Moment) -> io::Result<u64> {
        // The lock is held while appending, so that the VM does not end in the middle of a batch.
        let mut state = self.state.lock();
        let records = std::mem::take(&mut state.waiting);
        if records.is_empty() {
            return Ok(0);
        }
        let batch = archive::batch(&records);
        let size = fs::symlink_metadata(&self.path).map_or(0, |metadata| metadata.len()) + batch.len() as u64;
        let must_rewrite = state.is_torn || size > self.limit;
        if !must_rewrite {
            let (mut file, _) = Folder::open(&self.path, OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE)?;
            file.write_all(&batch)?;
            state.batches += 1;
        }
        if must_rewrite || state.batches > MAX_BATCHES && (moment == Moment::Running || size <= QUICKLY_REWRITTEN) {
            let used = state.used.clone();
            drop(state);
            self.rewrite(&used, if must_rewrite { records } else { Vec::new() })?;
            let mut state = self.state.lock();
            (state.batches, state.is_torn) = (1, false);
        }
        Ok(batch.len() as u64)
    }

    /// Replaces the file by one batch, in which the records that were used or made last come last.
    fn rewrite(&self, used: &FxHashSet<Key>, new: Vec<Record>) -> io::Result<()> {
        let path = Folder::draft_of(&self.path);
        let mut draft = lock_draft(&path)?;
        let archive = read(&self.path).unwrap_or_default();
        let mut entries = archive.entries().to_vec();
        entries.sort_by_key(|entry| (used.contains(&entry.key), entry.offset));
        let newest_first = new.into_iter().rev().chain(entries.iter().rev().filter_map(|entry| archive.record(entry)));
        // Some room is left, so that the next batch does not cause this again.
        let (mut room, mut seen) = (self.limit / 4 * 3, FxHashSet::default());
        let fits = |record: &Record| room.checked_sub(record.footprint()).map(|left| room = left).is_some();
        let mut records: Vec<_> = newest_first.filter(|record| seen.insert(record.key)).filter(fits).collect();
        records.reverse();
        let written = draft.write_all(&archive::batch(&records)).and_then(|()| fs::rename(&path, &self.path));
        written.inspect_err(|_| _ = fs::remove_file(&path))
    }
}

/// An empty draft that no other VM is writing. One that a killed VM has left is taken over.
fn lock_draft(path: &Path) -> io::Result<File> {
    let (draft, metadata) = Folder::open(path, OFlags::WRONLY | OFlags::CREATE)?;
    draft.try_lock()?;
    // The last holder of the lock may have renamed it since it was opened.
    if fs::symlink_metadata(path)?.ino() != metadata.ino() {
        return Err(io::ErrorKind::WouldBlock.into());
    }
    draft.set_len(0)?;
    Ok(draft)
}
