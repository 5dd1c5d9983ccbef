//! The format of a file: *batches* of records, one after the other.
//!
//! A batch is a header, an index and the records' bytes. The header has a checksum of the index, and the index one of each
//! record. A later record replaces an earlier one of the same name. Reading stops at the first batch that is not whole.
//!
//! The file is read and not mapped, since a mapped file that is cut short raises a signal.

use std::fs::File;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::name::Key;

/// The number of records and of their bytes, and the index's checksum.
const HEADER_BYTES: usize = 16;
const ENTRY_BYTES: usize = 32;

/// No larger file is read, so offsets fit in 32 bits.
const LARGEST_FILE: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Entry {
    pub key: Key,
    pub checksum: u64,
    pub offset: u32,
    pub length: u32,
}

pub struct Record {
    pub key: Key,
    pub checksum: u64,
    pub bytes: Vec<u8>,
}

/// The index of a file as it was when it was opened.
#[derive(Default)]
pub struct Archive {
    file: Option<File>,
    /// In the order of their keys.
    entries: Vec<Entry>,
    pub batches: usize,
    pub size: u64,
    /// Where its last whole batch ends.
    pub end: u64,
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

fn words<const COUNT: usize>(bytes: &[u8]) -> [u64; COUNT] {
    std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]))
}

/// The bytes of a batch. Of records with one name, the last counts.
pub fn batch(records: &[Record]) -> Vec<u8> {
    let mut size = 0;
    let entry = |record: &Record| {
        let (Key([subject, part]), length) = (record.key, record.bytes.len() as u32);
        size += length;
        [subject, part, record.checksum, pair(size - length, length)]
    };
    let mut index: Vec<_> = records.iter().map(entry).collect();
    index.sort_by_key(|&[subject, part, ..]| [subject, part]);
    let index: Vec<u8> = index.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
    let sizes = pair(records.len() as u32, size);
    let header = [sizes, xxh3_64_with_seed(&index, sizes)].map(u64::to_le_bytes);
    let mut parts = vec![header.as_flattened(), &index];
    parts.extend(records.iter().map(|record| &*record.bytes));
    parts.concat()
}

impl Archive {
    pub fn read(file: File, size: u64) -> Self {
        let (mut archive, mut position) = (Self { size, ..Self::default() }, 0);
        while let Some(end) = archive.read_batch(&file, position) {
            (position, archive.batches) = (end, archive.batches + 1);
        }
        archive.entries.sort_by_key(|entry| entry.key);
        archive.entries.dedup_by(|later, earlier| {
            let is_replaced = later.key == earlier.key;
            if is_replaced {
                *earlier = *later;
            }
            is_replaced
        });
        Self { file: Some(file), end: position, ..archive }
    }

    /// Whether the file goes on after its last whole batch, so that what is appended would not be found.
    pub fn is_torn(&self) -> bool {
        self.end != self.size
    }

    /// Adds the entries of the batch that starts here, and gives its end.
    fn read_batch(&mut self, file: &File, start: u64) -> Option<u64> {
        let mut header = [0; HEADER_BYTES];
        file.read_exact_at(&mut header, start).ok()?;
        let [sizes, checksum] = words(&header);
        let index_bytes = u64::from(sizes as u32) * ENTRY_BYTES as u64;
        let records = start + HEADER_BYTES as u64 + index_bytes;
        let end = Some(records + (sizes >> 32)).filter(|&end| end <= self.size.min(LARGEST_FILE))?;
        let mut index = vec![0; index_bytes as usize];
        file.read_exact_at(&mut index, start + HEADER_BYTES as u64).ok()?;
        if xxh3_64_with_seed(&index, sizes) != checksum {
            return None;
        }
        self.entries.extend(index.chunks(ENTRY_BYTES).map(words).map(|[subject, part, checksum, place]| Entry {
            key: Key([subject, part]),
            checksum,
            offset: (records as u32).wrapping_add(place as u32),
            length: (place >> 32) as u32,
        }));
        Some(end)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn entries_in(&self, keys: RangeInclusive<Key>) -> &[Entry] {
        let rest = &self.entries[self.entries.partition_point(|entry| entry.key < *keys.start())..];
        &rest[..rest.iter().take_while(|entry| entry.key <= *keys.end()).count()]
    }

    pub fn entry(&self, key: Key) -> Option<&Entry> {
        self.entries_in(key..=key).first()
    }

    /// The record, whose checksum is for the caller to test.
    pub fn record(&self, entry: &Entry) -> Option<Record> {
        let mut bytes = vec![0; entry.length as usize];
        self.file.as_ref()?.read_exact_at(&mut bytes, entry.offset.into()).ok()?;
        Some(Record { key: entry.key, checksum: entry.checksum, bytes })
    }
}

impl Entry {
    /// What the record takes in a file.
    pub fn footprint(&self) -> u64 {
        u64::from(self.length) + ENTRY_BYTES as u64
    }
}

impl Record {
    /// What it takes in a file.
    pub fn footprint(&self) -> u64 {
        (self.bytes.len() + ENTRY_BYTES) as u64
    }
}
