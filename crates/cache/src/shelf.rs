//! One file in use: the records that it had, and those that wait to be added.
//!
//! New records are appended as a batch, in one write, so VMs need no lock to share a file. One that has many batches, or is
//! too large, is written anew and replaced by renaming. What others append meanwhile is lost, which is only a miss.

use std::cmp::Reverse;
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

/// Each batch costs two reads at every start. With more than the first number a file is written anew if there is time, and
/// with more than the second in any case.
const USUAL_BATCHES: usize = 16;
const MAX_BATCHES: usize = 256;

/// Each start reads the index, however few of the records are still of use.
const MAX_RECORDS: usize = 200_000;

/// What may be copied while the VM's end waits, beyond the records that the run has used or made.
const QUICKLY_COPIED: u64 = 1 << 20;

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
    /// It is held while records are written, so that the VM does not end in the middle of that.
    extent: Mutex<Extent>,
}

#[derive(Default)]
struct State {
    waiting: Vec<Record>,
    /// What this run has read or made, which is kept before anything else.
    used: FxHashSet<Key>,
    damaged: FxHashSet<Key>,
}

/// What this run knows of the file.
#[derive(Default)]
struct Extent {
    batches: usize,
    records: usize,
    is_torn: bool,
    is_unusable: bool,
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
        let (batches, records, is_torn) = (archive.batches, archive.entries().len(), archive.is_torn());
        let extent = Mutex::new(Extent { batches, records, is_torn, is_unusable });
        Self { path, number, limit, archive, state: Mutex::default(), extent }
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
        state.used.insert(name.key());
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
        let mut extent = self.extent.lock();
        let records = std::mem::take(&mut self.state.lock().waiting);
        if records.is_empty() {
            return Ok(0);
        }
        let batch = archive::batch(&records);
        let size = fs::symlink_metadata(&self.path).map_or(0, |metadata| metadata.len()) + batch.len() as u64;
        (extent.batches, extent.records) = (extent.batches + 1, extent.records + records.len());
        if extent.is_unusable || size > self.limit || extent.records > MAX_RECORDS || extent.batches > MAX_BATCHES {
            let used = std::mem::take(&mut self.state.lock().used);
            *extent =
                Extent { batches: 1, records: self.rewrite(&used, records, QUICKLY_COPIED)?, ..Extent::default() };
            return Ok(batch.len() as u64);
        }
        let (mut file, _) = Folder::open(&self.path, OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE)?;
        if std::mem::take(&mut extent.is_torn) {
            // It may only have looked so because another VM was writing.
            let archive = read(&self.path)?;
            if archive.is_torn() {
                file.set_len(archive.end)?;
            }
        }
        file.write_all(&batch)?;
        if extent.batches > USUAL_BATCHES && (moment == Moment::Running || size <= 2 * QUICKLY_COPIED) {
            extent.batches = 1;
            // The VM may end meanwhile, since nothing is lost if this is not finished.
            drop(extent);
            let used = self.state.lock().used.clone();
            self.rewrite(&used, Vec::new(), u64::MAX)?;
        }
        Ok(batch.len() as u64)
    }

    /// Replaces the file by one batch, in which the records that were used or made last come last, and gives their number.
    /// It keeps at most `spare` bytes of those that this run has not used.
    fn rewrite(&self, used: &FxHashSet<Key>, new: Vec<Record>, mut spare: u64) -> io::Result<usize> {
        let path = Folder::draft_of(&self.path);
        let mut draft = lock_draft(&path)?;
        let archive = read(&self.path).unwrap_or_default();
        let mut entries = archive.entries().to_vec();
        entries.sort_unstable_by_key(|entry| Reverse((used.contains(&entry.key), entry.offset)));
        let old = entries.iter().take_while(|entry| used.contains(&entry.key) || take(&mut spare, entry.footprint()));
        let newest_first = new.into_iter().rev().chain(old.filter_map(|entry| archive.record(entry)));
        // Some room is left, so that the next batch does not cause this again.
        let (mut room, mut seen) = (self.limit / 4 * 3, FxHashSet::default());
        let kept = newest_first.filter(|record| seen.insert(record.key) && take(&mut room, record.footprint()));
        let mut records: Vec<_> = kept.take(MAX_RECORDS / 4 * 3).collect();
        records.reverse();
        let written = draft.write_all(&archive::batch(&records)).and_then(|()| fs::rename(&path, &self.path));
        written.map(|()| records.len()).inspect_err(|_| _ = fs::remove_file(&path))
    }
}

/// Takes `amount` from a budget, if there is that much.
fn take(budget: &mut u64, amount: u64) -> bool {
    budget.checked_sub(amount).map(|left| *budget = left).is_some()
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
