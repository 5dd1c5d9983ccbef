//! What monitors know of a thread, whether it is a platform thread or a virtual one.

use std::io;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32};

use davit_gc::{Global, Root};
use davit_layout::mark::OWNER;

use super::{ThreadShared, threads};
use crate::protocol::monitor::{Contender, QueuePlace};
use crate::vm::vm;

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
    sleeper: AtomicPtr<ThreadShared>,
    virtual_thread: OnceLock<Global>,
    /// It changes only while the world is stopped.
    pub(crate) bias_epoch: AtomicU32,
    /// How many of its biases have been revoked in this epoch.
    pub(crate) revocations: AtomicU32,
}

impl LockOwner {
    /// Fails once a Mark Word can name no more owners.
    pub(super) fn create() -> io::Result<&'static Self> {
        let mut all = threads().lock_owners.lock();
        if all.len() == OWNER.max() as usize {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let owner = Box::leak(Box::new(Self { index: all.len() as u32 + 1, ..Self::default() }));
        all.push(owner);
        Ok(owner)
    }

    /// The owner that has this index, whether or not it is in use.
    pub fn with_index(index: u32) -> &'static Self {
        threads().lock_owners.lock()[index as usize - 1]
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
