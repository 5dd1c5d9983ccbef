//! How a thread is stopped, for a safepoint or a handshake, and how it is let go.
//!
//! A *running* thread may touch the heap, and must poll. A *safe* thread is in native code or blocked. It touches
//! neither the heap nor its own roots, so a *stopper* may. There is one stopper at a time.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use super::primitives::{Condvar, Mutex, RunState, asymmetric_fence, fence};

/// The request to stay safe until the bit is cleared.
pub const STOP: u32 = 1;
/// The request of a debugger or of `Thread.suspend`: run no Java code until the bit is cleared.
pub const SUSPEND: u32 = 2;

/// A thread turns safe without a fence and may miss the request, so the stopper also looks by itself this often.
const RECHECK_INTERVAL: Duration = Duration::from_micros(200);

/// Has a thread serve these requests at its next poll.
pub fn request(thread: &RunState, requests: u32) {
    thread.requests.fetch_or(requests, Relaxed);
    // The thread writes its poll word or its state, and then reads its requests. This fence has one side see the other.
    fence(SeqCst);
    thread.poll_word.store(usize::MAX, Relaxed);
}

/// Restores the caller's poll word, and returns its requests. A request that this misses sets the word again.
pub fn acknowledge(thread: &RunState, stack_limit: usize) -> u32 {
    thread.poll_word.store(stack_limit, SeqCst);
    thread.requests.load(SeqCst)
}

#[inline]
pub fn is_running(thread: &RunState) -> bool {
    thread.is_running.load(Acquire)
}

/// Where stoppers and stopped threads wait for each other.
#[derive(Default)]
pub struct Rendezvous {
    lock: Mutex<()>,
    arrived: Condvar,
    released: Condvar,
    /// Where a thread waits that found the next stop already begun when it woke. It is woken first: while all CPUs are
    /// busy, it would otherwise get one only as the others stop, and so sleep through stop after stop.
    released_first: Condvar,
}

/// Makes the calling thread safe. If that returns true, a stopper is waiting for [`Rendezvous::announce_arrival`].
#[inline]
#[must_use]
pub fn become_safe(thread: &RunState) -> bool {
    thread.is_running.store(false, Release);
    thread.requests.load(Relaxed) & STOP != 0
}

/// Makes the calling thread running. If that returns true, it must [`Rendezvous::block`] before it touches the heap.
#[inline]
#[must_use]
pub fn become_running(thread: &RunState) -> bool {
    // The stopper sets the request and then reads the state, and this does the reverse, so one sees the other.
    if thread.omits_fence.load(Relaxed) {
        thread.is_running.store(true, Relaxed);
        asymmetric_fence::light();
    } else {
        thread.is_running.store(true, SeqCst);
    }
    thread.requests.load(SeqCst) & (STOP | SUSPEND) != 0
}

/// Moves the cost of the calling thread's fences to its stoppers, for good. The thread is running, so a stopper learns
/// of this as it sees the thread safe.
pub fn omit_fences(thread: &RunState) {
    thread.omits_fence.store(true, Relaxed);
}

/// Makes a fiber running, as its carrier, which is running, mounts it. That needs no fence: a stopper turns to a fiber
/// only once it has seen the carrier safe.
#[inline]
pub fn mount(fiber: &RunState) {
    fiber.is_running.store(true, Relaxed);
}

impl Rendezvous {
    pub fn announce_arrival(&self) {
        let _lock = self.lock.lock();
        self.arrived.notify_one();
    }

    /// Keeps the calling thread, which is running, safe for as long as any of these requests stands.
    pub fn block(&self, thread: &RunState, requests: u32) {
        let (mut lock, mut queue) = (self.lock.lock(), &self.released);
        while thread.requests.load(SeqCst) & requests != 0 {
            thread.is_running.store(false, Release);
            self.arrived.notify_one();
            while thread.requests.load(Relaxed) & requests != 0 {
                queue.wait(&mut lock);
                queue = &self.released_first;
            }
            thread.is_running.store(true, SeqCst);
        }
    }

    /// Returns once all of `threads` are safe. They stay so until they are [released](Self::release).
    pub fn stop<'a>(&self, threads: impl Iterator<Item = &'a RunState> + Clone) {
        for thread in threads.clone() {
            request(thread, STOP);
        }
        self.wait_until_safe(threads.clone());
        // Such a thread may have seemed safe while it was already on its way back, and had missed the request.
        if threads.clone().any(|thread| thread.omits_fence.load(Relaxed)) {
            asymmetric_fence::heavy();
            self.wait_until_safe(threads);
        }
    }

    fn wait_until_safe<'a>(&self, threads: impl Iterator<Item = &'a RunState>) {
        for thread in threads.filter(|thread| is_running(thread)) {
            let mut lock = self.lock.lock();
            while is_running(thread) {
                self.arrived.wait_for(&mut lock, RECHECK_INTERVAL);
            }
        }
    }

    /// Withdraws a request, and wakes the threads that it has kept blocked.
    pub fn release<'a>(&self, threads: impl IntoIterator<Item = &'a RunState>, request: u32) {
        let _lock = self.lock.lock();
        for thread in threads {
            thread.requests.fetch_and(!request, Release);
        }
        self.released_first.notify_all();
        self.released.notify_all();
    }
}
