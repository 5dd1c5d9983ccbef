//! What monitors know of a thread, whether it is a platform thread or a virtual one.

use std::io;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

use davit_gc::{Global, Root};
use davit_layout::mark::OWNER;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{ThreadShared, World, threads};
use crate::object::Obj;
use crate::protocol::monitor::{Contender, QueuePlace};
use crate::vm::vm;

/// An `Object.wait` that is under way.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub timeout: Option<Duration>,
    pub deadline: Option<Instant>,
    /// The monitor's count, which the thread gets back along with the lock.
    pub recursion: u32,
    pub was_notified: bool,
}

/// What a recording is to be told of a thread's wait for a monitor or on one. Each part is zero if it is not known.
#[derive(Default)]
pub(crate) struct RecordedWait {
    pub since: AtomicU64,
    pub previous_owner: AtomicU64,
    pub notifier: AtomicU64,
}

/// The identity under which a stack holds locks and waits for them. It is reused but never freed.
#[derive(Default)]
pub struct LockOwner {
    index: u32,
    /// The platform thread that this stands for, if it does.
    pub(super) thread: OnceLock<&'static ThreadShared>,
    pub(crate) place: QueuePlace,
    /// One more than the index of the monitor that it is entering, or zero.
    pub(crate) entering: AtomicU32,
    /// One more than the index of the monitor on which it has called `wait`, or zero.
    pub(crate) waiting_on: AtomicU32,
    /// It outlasts the Rust frames of a thread that is frozen meanwhile.
    pub(crate) wait: Mutex<Option<Wait>>,
    pub(crate) recorded: RecordedWait,
    /// Whether a frozen continuation has it, which the weak root then holds.
    is_away: AtomicBool,
    continuation: OnceLock<Global>,
    sleeper: AtomicPtr<ThreadShared>,
    virtual_thread: OnceLock<Global>,
    /// It changes only while the world is stopped.
    pub(crate) bias_epoch: AtomicU32,
    /// How many of its biases have been revoked in this epoch.
    pub(crate) revocations: AtomicU32,
}

#[derive(Default)]
pub(super) struct Owners {
    /// Each one's index is one more than its position.
    all: Vec<&'static LockOwner>,
    free: Vec<&'static LockOwner>,
    /// How many were in use after the last search for abandoned ones.
    in_use_after_search: usize,
    heir: Option<&'static LockOwner>,
}

/// Fewer abandoned owners than this are not worth a walk of the heap.
const MIN_RECLAIMED: usize = 4096;

impl Owners {
    fn take(&mut self) -> io::Result<&'static LockOwner> {
        if let Some(owner) = self.free.pop() {
            return Ok(owner);
        }
        if self.all.len() == OWNER.max() as usize {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let owner = Box::leak(Box::new(LockOwner { index: self.all.len() as u32 + 1, ..LockOwner::default() }));
        self.all.push(owner);
        Ok(owner)
    }
}

impl LockOwner {
    /// An unused owner, unless a Mark Word can name no more.
    pub(super) fn take() -> io::Result<&'static Self> {
        threads().lock_owners.lock().take()
    }

    /// Frees an owner that holds no lock and waits for none.
    pub(crate) fn give_back(&'static self) {
        threads().lock_owners.lock().free.push(self);
    }

    /// The owner that has this index, whether or not it is in use.
    pub fn with_index(index: u32) -> &'static Self {
        threads().lock_owners.lock().all[index as usize - 1]
    }

    /// Notes that a frozen continuation has taken this along.
    pub(super) fn go_with(&self, continuation: Obj<'_>) {
        self.continuation.get_or_init(|| Global::new(vm().heap.roots().weak(), None)).set(Some(continuation.live()));
        self.is_away.store(true, Relaxed);
    }

    pub(crate) fn come_back(&self) -> &Self {
        self.is_away.store(false, Relaxed);
        self
    }

    /// Frees the owners whose continuations have been collected, if they may be many. Their locks stay locked for good,
    /// so `disown` must hand those of the given indices over to the given heir.
    pub(crate) fn reclaim_abandoned(_: &World, disown: impl FnOnce(&FxHashSet<u32>, u32)) {
        let mut owners = threads().lock_owners.lock();
        if owners.all.len() - owners.free.len() < 2 * owners.in_use_after_search + MIN_RECLAIMED {
            return;
        }
        let is_abandoned = |owner: &&Self| {
            owner.is_away.load(Relaxed) && owner.continuation.get().is_some_and(|root| root.get().is_none())
        };
        let abandoned: Vec<_> = owners.all.iter().copied().filter(is_abandoned).collect();
        if owners.heir.is_none() {
            owners.heir = owners.take().ok();
        }
        if let Some(heir) = owners.heir.filter(|_| abandoned.len() >= MIN_RECLAIMED / 2) {
            disown(&abandoned.iter().map(|owner| owner.index).collect(), heir.index);
            owners.free.extend(abandoned.into_iter().map(Self::come_back));
        }
        owners.in_use_after_search = owners.all.len() - owners.free.len();
    }

    /// Whether it is waiting for a monitor, or on one.
    pub(super) fn is_queued(&self) -> bool {
        self.entering.load(Relaxed) != 0 || self.waiting_on.load(Relaxed) != 0
    }

    /// The number that names it in a Mark Word. Never zero.
    #[inline]
    pub fn index(&self) -> u32 {
        self.index
    }

    /// The platform thread that this stands for, unless it belongs to a continuation.
    pub fn thread(&self) -> Option<&'static ThreadShared> {
        self.thread.get().copied()
    }

    /// The OS thread that sleeps while this is queued, unless it unmounts.
    pub(crate) fn sleeper(&self) -> &'static ThreadShared {
        // SAFETY: the pointer is null or was a `'static` reference.
        unsafe { self.sleeper.load(Relaxed).as_ref() }.expect("a thread names its sleeper before it is queued")
    }

    pub(crate) fn set_sleeper(&self, thread: &'static ThreadShared) {
        self.sleeper.store(ptr::from_ref(thread).cast_mut(), Relaxed);
    }

    /// Holds the `VirtualThread` that is to be scheduled again, while this is queued and unmounts.
    pub(crate) fn virtual_thread(&self) -> &Root {
        self.virtual_thread.get_or_init(|| Global::new(vm().heap.roots().strong(), None))
    }
}

impl Contender for &'static LockOwner {
    #[inline]
    fn index(&self) -> u32 {
        self.index
    }

    fn place(&self) -> &QueuePlace {
        &self.place
    }
}
