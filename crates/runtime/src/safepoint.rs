//! Stopping threads: all of them (a safepoint) or one (a handshake).
//!
//! The thread that wants the stop does the work itself. It holds the registry's lock throughout, so there is one such
//! operation at a time, and no thread comes or goes during it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::{Obj, Result, Thread, registry};

/// Stay out of the heap until the bit is cleared.
pub(crate) const STOP: u32 = 1;
/// `Thread.suspend`: run no Java code until the bit is cleared.
const SUSPEND: u32 = 2;
/// `Thread.stop`: throw the asynchronous exception.
const THROW: u32 = 4;

static LOCK: Mutex<()> = Mutex::new(());
static ARRIVED: Condvar = Condvar::new();
static RELEASED: Condvar = Condvar::new();

/// A thread that turns safe does so without a fence and may miss the request, so the stopper also looks by itself.
const RECHECK_INTERVAL: Duration = Duration::from_micros(200);

/// From then on, no stopped thread is released. It is set under the registry's lock.
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// Whether the VM has [stopped its threads for good](Thread::stop_others_for_good).
pub fn has_ended() -> bool {
    HAS_ENDED.load(SeqCst)
}

#[cold]
pub(crate) fn announce_arrival() {
    let _lock = LOCK.lock();
    ARRIVED.notify_one();
}

impl Thread {
    /// Whether there are requests, or the native stack is full. It is the one test that method entry makes.
    #[inline(always)]
    pub fn must_poll(&self) -> bool {
        davit_platform::stack::pointer() < self.poll_word.load(Relaxed)
    }

    /// Lets a pending safepoint or handshake happen.
    #[inline]
    pub fn safepoint(&mut self) {
        if self.requests.load(Relaxed) & STOP != 0 {
            self.wait_while(STOP);
        }
    }

    /// Serves every request and restores the poll word. Java code calls this where it may be interrupted by
    /// `Thread.stop`.
    #[cold]
    pub fn poll(&mut self) -> Result<()> {
        loop {
            self.poll_word.store(self.stack_limit.get(), SeqCst);
            let requests = self.requests.load(SeqCst);
            if requests & (STOP | SUSPEND) != 0 {
                self.wait_while(STOP | SUSPEND);
            } else if requests & THROW != 0 {
                self.requests.fetch_and(!THROW, SeqCst);
                self.pending_exception.set(self.async_exception.get());
                self.async_exception.set(None);
                return Err(crate::Thrown);
            } else {
                return self.check_mapping_fault();
            }
        }
    }

    /// Stays safe for as long as any of these requests stands.
    #[cold]
    pub(crate) fn wait_while(&mut self, requests: u32) {
        let mut lock = LOCK.lock();
        while self.requests.load(SeqCst) & requests != 0 {
            self.is_running.store(false, SeqCst);
            ARRIVED.notify_one();
            RELEASED.wait_while(&mut lock, |()| self.requests.load(SeqCst) & requests != 0);
            self.is_running.store(true, SeqCst);
        }
    }

    /// Has this thread, which must be stopped or be the caller, throw `exception` at its next poll.
    pub fn throw_asynchronously(&self, exception: Obj<'_>) {
        self.async_exception.set(Some(exception.raw()));
        self.request(THROW);
    }

    pub fn suspend(&self) {
        self.request(SUSPEND);
    }

    pub fn is_suspended(&self) -> bool {
        self.requests.load(Relaxed) & SUSPEND != 0
    }

    pub fn resume(&self) {
        release([self], SUSPEND);
    }

    /// Runs `operation` while every other thread is safe. It is given all threads but fibers, and must not
    /// allocate in the heap or run Java code.
    pub fn stop_the_world<R>(&mut self, operation: impl FnOnce(&Thread, &[&'static Thread]) -> R) -> R {
        let (mut registry, start) = (registry::lock(self), Instant::now());
        self.is_stopping_others.set(true);
        let (time_to_stop, result) =
            while_stopped(self, &registry.live, || (start.elapsed(), operation(self, &registry.live)));
        self.is_stopping_others.set(false);
        let totals = &mut registry.safepoints;
        totals.count += 1;
        totals.time += start.elapsed();
        totals.time_to_stop += time_to_stop;
        result
    }

    /// Ends the VM: no other thread runs Java code again, and one that comes back from native code blocks. This thread
    /// can still use JNI, as the exit handlers of C libraries do, but nothing is collected any more.
    pub fn stop_others_for_good(&mut self) {
        self.stop_the_world(|_, _| HAS_ENDED.store(true, SeqCst));
    }

    /// Runs `operation` on the thread that `find` names while that thread is safe, under the rules of
    /// [`Self::stop_the_world`]. No thread ends between the two.
    pub fn handshake<R>(
        &mut self,
        find: impl FnOnce(&Thread) -> Option<&'static Thread>,
        operation: impl FnOnce(&Thread, &Thread) -> R,
    ) -> Option<R> {
        let _registry = registry::lock(self);
        let target = find(self)?;
        Some(while_stopped(self, &[target], || operation(self, target)))
    }
}

/// Runs `operation` while `threads` and the fibers on them are safe, but for the caller.
fn while_stopped<R>(caller: &Thread, threads: &[&'static Thread], operation: impl FnOnce() -> R) -> R {
    let (mut stopped, mut next) = (Vec::new(), threads.to_vec());
    while !next.is_empty() {
        let others = next.iter().copied().filter(|other| other.index != caller.index);
        others.clone().for_each(|thread| thread.request(STOP));
        for thread in others.clone().filter(|thread| thread.is_running()) {
            let mut lock = LOCK.lock();
            while thread.is_running() {
                ARRIVED.wait_for(&mut lock, RECHECK_INTERVAL);
            }
        }
        stopped.extend(others);
        next = next.iter().filter_map(|thread| thread.links.mounted.get()).collect();
    }
    let result = operation();
    if !has_ended() {
        release(stopped, STOP);
    }
    result
}

fn release<'a>(threads: impl IntoIterator<Item = &'a Thread>, request: u32) {
    let _lock = LOCK.lock();
    for thread in threads {
        thread.requests.fetch_and(!request, SeqCst);
    }
    RELEASED.notify_all();
}
