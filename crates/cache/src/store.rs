//! The cache as one run sees it: which files it uses, and when it writes to them.

use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

use davit_platform::threads::spawn_service;
use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::recent::Recent;
use crate::shelf::{Moment, Shelf};
use crate::{Digest, Folder, Kind, Name};

/// No file is larger, since each start reads the index of its program's.
const LARGEST_FILE: u64 = 64 << 20;

/// A record waits for a quarter of the time that the VM has run, within these bounds. A kill loses only those that wait.
const FLUSH_DELAY: RangeInclusive<Duration> = Duration::from_millis(200)..=Duration::from_secs(3);

pub struct Config {
    pub folder: Folder,
    /// The most bytes in the folder.
    pub limit: u64,
    /// All that every record depends on: the build of Davit, the CPU and so on.
    pub setting: Digest,
    /// Tells programs apart, whose profiles would mislead each other. No record's validity rests on it.
    pub program: Digest,
}

/// Who is to find a record.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Later runs of this program.
    Program,
    /// This run alone. These never reach the disk, and hide any other of their names.
    Run,
    /// Later runs of this program, and the first runs of other programs.
    Jdk,
    /// Every run. Only these hold the module graph.
    Boot,
}

pub struct Store {
    folder: Folder,
    limit: u64,
    program: Shelf,
    /// Open only while the program has no records of its own.
    jdk: Option<Shelf>,
    boot: Shelf,
    recent: Mutex<Recent>,
    opened: Instant,
    writer: Once,
    is_flush_due: Mutex<bool>,
    flush_came_due: Condvar,
    /// Why nothing more is written.
    failure: OnceLock<io::Error>,
    written_bytes: AtomicU64,
    /// When `written_bytes` passes this, the folder's size is looked at.
    next_eviction: AtomicU64,
}

static STORE: OnceLock<Store> = OnceLock::new();

/// The VM's cache, unless it has none.
#[inline]
pub fn store() -> Option<&'static Store> {
    STORE.get()
}

impl Store {
    pub fn open(Config { folder, limit, setting, program }: Config) -> Self {
        let shelf = |purpose| Shelf::open(&folder, setting.and(purpose).short(), LARGEST_FILE.min(limit / 3));
        let (program, boot) = (shelf(program), shelf(Digest::of_bytes(b"boot")));
        let jdk = program.archive.entries().is_empty().then(|| shelf(Digest::of_bytes(b"jdk")));
        let (recent, is_flush_due, flush_came_due, failure, written_bytes, next_eviction) = Default::default();
        let (opened, writer) = (Instant::now(), Once::new());
        Self {
            folder,
            limit,
            program,
            jdk,
            boot,
            recent,
            opened,
            writer,
            is_flush_due,
            flush_came_due,
            failure,
            written_bytes,
            next_eviction,
        }
    }

    /// Makes this the result of [`store`].
    pub fn install(self) -> &'static Self {
        STORE.get_or_init(|| self)
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// The records that earlier runs of this program have left.
    pub fn own_records(&self) -> usize {
        self.program.archive.entries().len()
    }

    pub fn written_bytes(&self) -> u64 {
        self.written_bytes.load(Relaxed)
    }

    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.get()
    }

    fn source(&self, kind: Kind) -> &Shelf {
        if kind == Kind::ModuleGraph { &self.boot } else { self.jdk.as_ref().unwrap_or(&self.program) }
    }

    /// The part and the size of each record that a subject has of a kind. It reads no file.
    pub fn parts(
        &self,
        subject: Digest,
        kind: Kind,
        parts: RangeInclusive<u64>,
    ) -> impl Iterator<Item = (u64, u32)> + use<'_> {
        let key = |&part| Name { subject, kind, part }.key();
        let keys = key(parts.start())..=key(parts.end());
        let (entries, mut found) = (self.source(kind).archive.entries_in(keys.clone()), self.recent.lock().parts(keys));
        let own = found.len();
        for entry in entries {
            if found[..own].iter().all(|&(part, _)| part != entry.key.part()) {
                found.push((entry.key.part(), entry.length));
            }
        }
        found.into_iter()
    }

    pub fn get_bytes(&self, name: Name) -> Option<Vec<u8>> {
        let recent = self.recent.lock().get(name);
        recent.or_else(|| self.source(name.kind).get(name))
    }

    pub fn get<T: DeserializeOwned>(&self, name: Name) -> Option<T> {
        postcard::from_bytes(&self.get_bytes(name)?).ok()
    }

    /// Has a record that this run has read kept for the program, if it came from another.
    pub fn adopt(&'static self, name: Name) {
        if let Some(bytes) = self.jdk.as_ref().and_then(|jdk| jdk.get(name)) {
            self.put_bytes(Scope::Program, name, bytes);
        }
    }

    pub fn put(&'static self, scope: Scope, name: Name, value: &impl Serialize) {
        if let Ok(bytes) = postcard::to_allocvec(value) {
            self.put_bytes(scope, name, bytes);
        }
    }

    fn put_bytes(&'static self, scope: Scope, name: Name, bytes: Vec<u8>) {
        if scope == Scope::Run {
            return self.recent.lock().put(name, bytes);
        }
        if self.failure().is_some() {
            return;
        }
        if let (Scope::Jdk, Some(jdk)) = (scope, &self.jdk) {
            jdk.put(name, bytes.clone());
        }
        let is_new = if scope == Scope::Boot { &self.boot } else { &self.program }.put(name, bytes);
        if is_new && !std::mem::replace(&mut *self.is_flush_due.lock(), true) {
            // Without the thread, records wait for the VM's end.
            self.writer.call_once(|| _ = spawn_service("Cache Writer", || self.flush_when_due()));
            self.flush_came_due.notify_one();
        }
    }

    fn shelves(&self) -> impl Iterator<Item = &Shelf> {
        [&self.boot, &self.program].into_iter().chain(&self.jdk)
    }

    /// One thread serves the whole run. Each new one would leave its buffers resident in another of `malloc`'s arenas.
    fn flush_when_due(&self) {
        loop {
            self.flush_came_due.wait_while(&mut self.is_flush_due.lock(), |is_due| !*is_due);
            std::thread::sleep((self.opened.elapsed() / 4).clamp(*FLUSH_DELAY.start(), *FLUSH_DELAY.end()));
            self.flush(Moment::Running);
            // It is cleared before the look, so that a record which comes in between is not missed.
            *self.is_flush_due.lock() = false;
            if self.shelves().any(Shelf::has_waiting) {
                *self.is_flush_due.lock() = true;
            }
        }
    }

    /// Writes what is still waiting.
    pub fn close(&self) {
        self.flush(Moment::Ending);
    }

    fn flush(&self, moment: Moment) {
        if !self.shelves().any(Shelf::has_waiting) {
            return;
        }
        let write = |shelf: &Shelf| match shelf.flush(moment) {
            // Another VM is writing the file anew.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            outcome => outcome,
        };
        match self.folder.prepare().and_then(|()| self.shelves().map(write).sum::<io::Result<u64>>()) {
            Ok(bytes) => _ = self.written_bytes.fetch_add(bytes, Relaxed),
            Err(error) => {
                _ = self.failure.set(error);
                self.shelves().for_each(Shelf::drop_waiting);
            }
        }
        // A sixteenth is left free for what is written before the next look.
        let (written, slack) = (self.written_bytes(), self.limit / 16);
        if written > self.next_eviction.load(Relaxed) {
            self.next_eviction.store(written + slack, Relaxed);
            self.folder.evict(self.limit - slack);
        }
    }
}
