//! Where batches go: to the chunk that the JDK has named, or while it has named none, into a queue in memory.
//!
//! There is no thread for this. A thread that fills the store does the writing, so none can outrun the disk.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use davit_platform::time::epoch_nanoseconds;
use davit_runtime::recording::ticks;
use davit_runtime::{Mutator, console};
use parking_lot::Mutex;

use super::{end_epoch, lock};
use crate::format::chunk::{Batch, Chunk, Metadata, Moment};

/// The most that a recording in memory keeps.
pub static MEMORY_SIZE: AtomicUsize = AtomicUsize::new(10 << 20);
/// The size at which the JDK is to begin another chunk.
pub static CHUNK_SIZE: AtomicU64 = AtomicU64::new(12 << 20);

/// How much gathers before it is written to a chunk.
const BATCH_SIZE: usize = 512 << 10;
/// A recording in memory has this many batches, of which it drops the oldest.
const BATCHES_IN_MEMORY: usize = 8;

struct Repository {
    chunk: Option<Chunk>,
    /// The file of the next chunk.
    path: Option<PathBuf>,
    /// Oldest first. Each is a whole epoch.
    in_memory: VecDeque<Batch>,
    metadata: Metadata,
    /// When the chunk began, or what is in memory. That is just when the chunk before ended.
    start: Moment,
    latest_nanoseconds: u64,
    is_last_chunk: bool,
}

/// Its holder may block and stop the world, so a thread waits for it in native code.
static REPOSITORY: Mutex<Repository> = Mutex::new(Repository {
    chunk: None,
    path: None,
    in_memory: VecDeque::new(),
    metadata: Metadata { id: 0, bytes: Vec::new() },
    start: Moment { epoch_nanoseconds: 0, ticks: 0 },
    latest_nanoseconds: 0,
    is_last_chunk: false,
});

/// It changes under the repository's lock.
static IS_RECORDING: AtomicBool = AtomicBool::new(false);

/// A debugger that suspended the holder of the lock would keep every other thread from recording.
fn with_repository<R>(thread: &mut Mutator, action: impl FnOnce(&mut Mutator, &mut Repository) -> R) -> R {
    thread.deferring_suspension(|thread| {
        let mut repository = thread.in_native(|| REPOSITORY.lock());
        action(thread, &mut repository)
    })
}

impl Repository {
    /// Streams order chunks by their times, so each is later than the one before, whatever the wall clock does.
    fn now(&mut self) -> Moment {
        self.latest_nanoseconds = (epoch_nanoseconds() as u64).max(self.latest_nanoseconds + 1);
        Moment { epoch_nanoseconds: self.latest_nanoseconds, ticks: ticks() }
    }

    /// Begins the next chunk with what is in memory, if the JDK has named a file.
    fn open_chunk(&mut self, thread: &mut Mutator) {
        if let Some(path) = self.path.take() {
            match thread.in_native(|| Chunk::create(&path, self.start)) {
                Ok(chunk) => self.chunk = Some(chunk),
                Err(error) => console::warn(format_args!("Flight Recorder cannot create {}: {error}", path.display())),
            }
        }
        while self.chunk.is_some()
            && let Some(batch) = self.in_memory.pop_front()
        {
            self.append(thread, batch);
        }
        let limit = if self.chunk.is_some() { BATCH_SIZE } else { MEMORY_SIZE.load(Relaxed) / BATCHES_IN_MEMORY };
        lock(thread).limit = limit;
    }

    fn append(&mut self, thread: &mut Mutator, batch: Batch) {
        let now = self.now();
        if let Some(chunk) = &mut self.chunk {
            thread.in_native(|| chunk.append(batch, now));
        }
    }

    fn finish_chunk(&mut self, thread: &mut Mutator) {
        if self.chunk.is_none() {
            return;
        }
        // No event of the next chunk is then older than that chunk.
        let end = self.now();
        let batch = end_epoch(thread);
        self.append(thread, batch);
        if let Some(chunk) = self.chunk.take() {
            thread.in_native(|| chunk.finish(&self.metadata, end, self.is_last_chunk));
        }
        (self.start, self.is_last_chunk) = (end, false);
    }

    fn take_from_store(&mut self, thread: &mut Mutator) {
        if self.chunk.is_some() {
            let batch = lock(thread).take_batch();
            return self.append(thread, batch);
        }
        let batch = end_epoch(thread);
        if is_recording() {
            self.in_memory.push_back(batch);
        }
        // The store holds the rest.
        let room = MEMORY_SIZE.load(Relaxed) / BATCHES_IN_MEMORY * (BATCHES_IN_MEMORY - 1);
        while self.in_memory.len() > 1 && self.in_memory.iter().map(Batch::size).sum::<usize>() > room {
            self.in_memory.pop_front();
        }
    }

    fn is_chunk_full(&self) -> bool {
        self.chunk.as_ref().is_some_and(|chunk| chunk.size() > CHUNK_SIZE.load(Relaxed))
    }
}

pub fn is_recording() -> bool {
    IS_RECORDING.load(Relaxed)
}

pub fn begin_recording(thread: &mut Mutator) {
    with_repository(thread, |thread, repository| {
        if !IS_RECORDING.swap(true, Relaxed) {
            repository.start = repository.now();
            end_epoch(thread);
            repository.open_chunk(thread);
        }
    });
}

pub fn end_recording(thread: &mut Mutator) {
    with_repository(thread, |thread, repository| {
        IS_RECORDING.store(false, Relaxed);
        repository.finish_chunk(thread);
        repository.in_memory.clear();
        end_epoch(thread);
    });
}

/// Finishes the chunk if there is one, and goes on in this file or else in memory.
pub fn set_output(thread: &mut Mutator, path: Option<PathBuf>) {
    with_repository(thread, |thread, repository| {
        repository.path = path;
        if is_recording() {
            repository.finish_chunk(thread);
            repository.open_chunk(thread);
        }
    });
}

/// Lets streams see all that has been committed.
pub fn flush(thread: &mut Mutator) {
    with_repository(thread, |thread, repository| {
        if repository.chunk.is_none() {
            return;
        }
        repository.take_from_store(thread);
        let now = repository.now();
        if let Some(chunk) = &mut repository.chunk {
            thread.in_native(|| chunk.flush(&repository.metadata, now));
        }
    });
}

/// Empties the store if it is full, and says whether that has filled the chunk.
pub fn relieve_store(thread: &mut Mutator) -> bool {
    if !lock(thread).is_full() {
        return false;
    }
    with_repository(thread, |thread, repository| {
        // Another thread may have done it meanwhile.
        if lock(thread).is_full() {
            repository.take_from_store(thread);
        }
        repository.is_chunk_full()
    })
}

/// The JDK asks about once a second, which is also when the store is relieved of the VM's own events.
pub fn should_rotate(thread: &mut Mutator) -> bool {
    lock(thread).drain_buffers();
    relieve_store(thread);
    with_repository(thread, |_, repository| repository.is_chunk_full())
}

pub fn set_metadata(thread: &mut Mutator, bytes: Vec<u8>) {
    with_repository(thread, |_, repository| repository.metadata = Metadata { id: repository.metadata.id + 1, bytes });
}

pub fn mark_last_chunk(thread: &mut Mutator) {
    with_repository(thread, |_, repository| repository.is_last_chunk = true);
}

/// When the present chunk began, in nanoseconds since 1970.
pub fn chunk_start(thread: &mut Mutator) -> u64 {
    with_repository(thread, |_, repository| repository.start.epoch_nanoseconds)
}

/// The time by the clock of [`chunk_start`].
pub fn now(thread: &mut Mutator) -> u64 {
    with_repository(thread, |_, repository| repository.now().epoch_nanoseconds)
}
