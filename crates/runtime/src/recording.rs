//! What the VM tells Flight Recorder. While nothing is recorded, each place that tells costs one load and a branch.
//!
//! It uses `vm`, `object` and `thread`.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_loader::{KlassRef, MethodRef};

use crate::object::Obj;
use crate::thread::fiber::Pinned;
use crate::thread::{Mutator, Result};
use crate::vm::vm;

/// A kind of [`Occurrence`], which a recording may want or not.
#[derive(Clone, Copy)]
pub enum Interest {
    Allocation,
    MonitorEntry,
    MonitorWait,
    Park,
    Sleep,
    Pinning,
    Threads,
    Compilation,
    Deoptimization,
}

/// Something that has just happened on the calling thread. Each `since` is in [`ticks`], and each other thread is named
/// as by [`Recorder::identify`], or is zero.
pub enum Occurrence<'a> {
    /// The object did not fit in what was ready of the thread's buffer. `total` is all that the thread has allocated.
    Allocated {
        object: Obj<'a>,
        total: u64,
    },
    MonitorEntered {
        since: u64,
        object: Obj<'a>,
        previous_owner: u64,
    },
    MonitorWaited {
        since: u64,
        object: Obj<'a>,
        timeout: Option<Duration>,
        notifier: u64,
        timed_out: bool,
    },
    /// The last two are the arguments of `Unsafe.park`.
    Parked {
        since: u64,
        is_absolute: bool,
        time: i64,
    },
    Slept {
        since: u64,
        time: Duration,
    },
    /// A continuation could not yield.
    Pinned(Pinned),
    /// The virtual thread that was last pinned on this carrier has ended the wait that this operation made there.
    WaitedOnCarrier(&'a str),
    /// The calling thread is about to start this one.
    ThreadStarting(Obj<'a>),
    ThreadStarted,
    ThreadEnding,
    /// `outcome` is the size of the code, or why there is none.
    Compiled {
        since: u64,
        code: CodeId,
        method: MethodRef,
        is_for_loop: bool,
        outcome: Result<usize, &'a str>,
    },
    Deoptimized {
        code: CodeId,
        method: MethodRef,
        bci: u32,
        reason: &'a str,
        is_retired: bool,
    },
}

/// One compilation, as `-XX:+PrintCompilation` shows it.
#[derive(Clone, Copy)]
pub struct CodeId {
    pub number: u32,
    pub level: u32,
}

pub trait Recorder: Sync {
    fn record(&self, thread: &Mutator, occurrence: Occurrence<'_>);

    /// The number by which another thread's occurrence can name the calling thread.
    fn identify(&self, thread: &Mutator) -> u64;

    /// The class file of an [event class](davit_loader::Klass::is_event) with what recording needs, if it lacks that.
    fn extend_event_class(&self, bytes: &[u8]) -> Option<Vec<u8>>;

    /// A new file for a loaded class with the code that records it, if it is to have any. No exception is left pending.
    fn instrument(&self, thread: &mut Mutator, class: KlassRef, bytes: &[u8]) -> Option<Vec<u8>>;

    /// The calling thread is about to run an event class's initializer. An exception fails the initialization.
    fn event_class_initializing(&self, thread: &mut Mutator, class: KlassRef) -> Result<()>;

    fn event_class_initialized(&self, thread: &mut Mutator, class: KlassRef);
}

static RECORDER: OnceLock<&'static dyn Recorder> = OnceLock::new();
/// A bit for each [`Interest`].
static INTERESTS: AtomicU32 = AtomicU32::new(0);

/// Comes before the first class is loaded.
pub fn install(recorder: &'static dyn Recorder) {
    RECORDER.get_or_init(|| recorder);
}

pub(crate) fn recorder() -> Option<&'static dyn Recorder> {
    RECORDER.get().copied()
}

/// The recorder's clock: nanoseconds since the VM started, and never zero.
pub fn ticks() -> u64 {
    vm().started.elapsed().as_nanos() as u64 + 1
}

impl Interest {
    pub fn set(self, is_wanted: bool) {
        if is_wanted {
            INTERESTS.fetch_or(1 << self as u32, Relaxed);
        } else {
            INTERESTS.fetch_and(!(1 << self as u32), Relaxed);
        }
    }

    /// The recorder, if it wants to be told.
    #[inline]
    pub fn recorder(self) -> Option<&'static dyn Recorder> {
        if INTERESTS.load(Relaxed) & 1 << self as u32 == 0 { None } else { recorder() }
    }

    /// The `since` of something that begins now, or zero if it is not wanted.
    #[inline]
    pub fn begin(self) -> u64 {
        if self.recorder().is_some() { ticks() } else { 0 }
    }

    /// The recorder, if it wants to be told of something for which [`Self::begin`] gave `since`.
    #[inline]
    pub fn end(self, since: u64) -> Option<&'static dyn Recorder> {
        if since == 0 { None } else { self.recorder() }
    }
}
