//! One chunk file, which may be read while it grows.
//!
//! ```text
//! | header | events | checkpoint | ... | metadata | checkpoint with a copy of the header | events | ...
//! ```
//!
//! A checkpoint holds constant pools, and points to the one before. A reader goes no further than the header says.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use davit_runtime::console;

use super::encoding::Encode;
use super::schema::schema;

pub const TICKS_PER_SECOND: u64 = 1_000_000_000;

const MAGIC_AND_VERSION: &[u8] = b"FLR\0\0\x02\0\x01";
const HEADER_SIZE: usize = 68;
/// Where the header has its generation, which a reader checks before and after it reads the rest.
const GENERATION_OFFSET: usize = 64;
const FINISHED: u8 = 0;
const BEING_UPDATED: u8 = 255;

// The header's flags.
const HAS_COMPRESSED_INTEGERS: u8 = 1;
const IS_LAST_CHUNK: u8 = 2;

// The types of the events that are not in the schema.
const METADATA: u64 = 0;
const CHECKPOINT: u64 = 1;

// A checkpoint's flags.
const ENDS_FLUSH: u8 = 1;
const HOLDS_HEADER: u8 = 2;

/// A time by both clocks.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub epoch_nanoseconds: u64,
    pub ticks: u64,
}

/// Events, with the constants that no earlier batch of their epoch has.
#[derive(Default)]
pub struct Batch {
    pub events: Vec<u8>,
    pub pool_count: u64,
    pub pools: Vec<u8>,
}

/// The JDK's description of all types. Each has a new id.
pub struct Metadata {
    pub id: u64,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
struct Header {
    size: u64,
    last_checkpoint: u64,
    last_metadata: u64,
    start: Moment,
    duration: u64,
    generation: u8,
    flags: u8,
}

pub struct Chunk {
    file: File,
    path: PathBuf,
    /// Describes all that has been written.
    written: Header,
    /// What the file's header says.
    published: Header,
    metadata_id: Option<u64>,
    has_failed: bool,
}

impl Batch {
    pub fn size(&self) -> usize {
        self.events.len() + self.pools.len()
    }
}

impl Header {
    fn bytes(&self) -> Vec<u8> {
        let Self { size, last_checkpoint, last_metadata, start, duration, generation, flags } = *self;
        let numbers =
            [size, last_checkpoint, last_metadata, start.epoch_nanoseconds, duration, start.ticks, TICKS_PER_SECOND];
        [MAGIC_AND_VERSION, numbers.map(u64::to_be_bytes).as_flattened(), &[generation, 0, 0, flags]].concat()
    }

    /// Adds a checkpoint to `bytes`, which are to follow what this describes. `pools` adds this many.
    fn add_checkpoint(&mut self, bytes: &mut Vec<u8>, ticks: u64, flags: u8, count: u64, pools: &[u8]) {
        let position = self.size + bytes.len() as u64;
        let back = if self.last_checkpoint == 0 { 0 } else { self.last_checkpoint.wrapping_sub(position) };
        self.last_checkpoint = position;
        bytes.record(CHECKPOINT, |bytes| {
            for number in [ticks, 0, back, flags.into(), count] {
                bytes.integer(number);
            }
            bytes.extend(pools);
        });
    }
}

impl Chunk {
    pub fn create(path: &Path, start: Moment) -> io::Result<Self> {
        let (size, flags) = (HEADER_SIZE as u64, HAS_COMPRESSED_INTEGERS);
        let header = Header { size, start, generation: 1, flags, ..Header::default() };
        let file = File::create(path)?;
        file.write_all_at(&header.bytes(), 0)?;
        Ok(Self { file, path: path.into(), written: header, published: header, metadata_id: None, has_failed: false })
    }

    pub fn size(&self) -> u64 {
        self.written.size
    }

    /// Adds a batch, which readers see after the next [`Self::flush`].
    pub fn append(&mut self, batch: Batch, now: Moment) {
        let (mut header, mut bytes) = (self.written, batch.events);
        if batch.pool_count != 0 {
            header.add_checkpoint(&mut bytes, now.ticks, 0, batch.pool_count, &batch.pools);
        }
        header.size += bytes.len() as u64;
        self.write(header, &bytes);
    }

    /// Lets readers see all that has been added.
    pub fn flush(&mut self, metadata: &Metadata, now: Moment) {
        let generation = self.published.generation % (BEING_UPDATED - 1) + 1;
        self.end_segment(Header { generation, ..self.written }, metadata, now, ENDS_FLUSH);
    }

    /// If it `is_last`, streams do not wait for another chunk.
    pub fn finish(mut self, metadata: &Metadata, now: Moment, is_last: bool) {
        let flags = self.written.flags | if is_last { IS_LAST_CHUNK } else { 0 };
        self.end_segment(Header { generation: FINISHED, flags, ..self.written }, metadata, now, 0);
        if self.published.generation != FINISHED {
            // The disk is full. What was flushed can still be read, but a reader would wait for the rest for ever.
            let size = if self.published.last_metadata == 0 { 0 } else { self.published.size };
            self.publish(Header { generation: FINISHED, flags, ..self.published });
            _ = self.file.set_len(size);
        }
    }

    fn end_segment(&mut self, mut header: Header, metadata: &Metadata, now: Moment, flags: u8) {
        let mut bytes = Vec::new();
        if self.metadata_id != Some(metadata.id) {
            header.last_metadata = header.size;
            bytes.record(METADATA, |bytes| {
                for number in [now.ticks, 0, metadata.id] {
                    bytes.integer(number);
                }
                bytes.extend(&metadata.bytes);
            });
        }
        header.duration = now.epoch_nanoseconds - header.start.epoch_nanoseconds;
        // A remote stream gets the header only this way, as the last bytes of a pool with one array.
        let mut pool = Vec::new();
        for number in [schema().get("jdk.types.ChunkHeader").id, 1, 1, HEADER_SIZE as u64] {
            pool.integer(number);
        }
        pool.extend([0; HEADER_SIZE]);
        header.add_checkpoint(&mut bytes, now.ticks, flags | HOLDS_HEADER, 1, &pool);
        header.size += bytes.len() as u64;
        bytes.splice(bytes.len() - HEADER_SIZE.., header.bytes());
        if self.write(header, &bytes) {
            self.metadata_id = Some(metadata.id);
            self.publish(header);
        }
    }

    /// Adds the bytes after which the file is as `header` says, and tells whether that worked.
    fn write(&mut self, header: Header, bytes: &[u8]) -> bool {
        let outcome = self.file.write_all_at(bytes, self.written.size);
        if outcome.is_ok() {
            self.written = header;
        } else {
            _ = self.file.set_len(self.written.size);
        }
        self.check(outcome)
    }

    fn publish(&mut self, header: Header) {
        let put = |bytes: &[u8], offset: usize| self.file.write_all_at(bytes, offset as u64);
        let outcome = put(&[BEING_UPDATED], GENERATION_OFFSET)
            .and_then(|()| put(&Header { generation: BEING_UPDATED, ..header }.bytes(), 0))
            .and_then(|()| put(&[header.generation], GENERATION_OFFSET));
        self.published = header;
        self.check(outcome);
    }

    fn check(&mut self, outcome: io::Result<()>) -> bool {
        let Err(error) = outcome else { return true };
        if !self.has_failed {
            console::warn(format_args!("Flight Recorder loses events: cannot write {}: {error}", self.path.display()));
        }
        self.has_failed = true;
        false
    }
}
