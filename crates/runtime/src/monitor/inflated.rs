//! A lock that threads can wait for and wait on.
//!
//! Releasing clears [`MUST_WAKE`] along with the owner, so others come and go at full speed while the thread that was
//! woken is on its way. That thread sets the flag again, when it either takes the lock or goes back to sleep.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use davit_layout::mark::OWNER;
use davit_layout::monitor::{MUST_WAKE, MonitorHeader};
use davit_layout::{MarkWord, RootCell};
use parking_lot::Mutex;

use super::{SPINS, back_off};
use crate::Thread;
use crate::blocking::Status;

#[derive(Default)]
#[repr(C)]
pub(super) struct Monitor {
    pub header: MonitorHeader,
    pub object: RootCell,
    /// The threads that are entering or waiting, which keep the monitor from being deflated.
    pub users: AtomicU32,
    queues: Mutex<Queues>,
}

/// Threads in order of arrival, from which any can leave at little cost. A thread is on one queue at a time.
#[derive(Default)]
struct Queue(BTreeMap<u64, &'static Thread>);

impl Queue {
    fn push(&mut self, thread: &Thread) {
        let ticket = self.0.last_key_value().map_or(0, |(last, _)| last + 1);
        thread.queue_ticket.store(ticket, Relaxed);
        self.0.insert(ticket, thread.shared());
    }

    fn pop(&mut self) -> Option<&'static Thread> {
        self.0.pop_first().map(|(_, thread)| thread)
    }

    /// The thread must be on this queue.
    fn remove(&mut self, thread: &Thread) {
        self.0.remove(&thread.queue_ticket.load(Relaxed));
    }

    fn len(&self) -> usize {
        self.0.len()
    }
}

#[derive(Default)]
struct Queues {
    /// The threads in `Object.wait` that have not been notified.
    waiting: Queue,
    /// The threads that want the lock.
    blocked: Queue,
    /// The same, for virtual threads that leave their carriers. All the carriers may be among the former.
    unmounted: Queue,
}

impl Queues {
    fn for_entry(&mut self, thread: &Thread) -> &mut Queue {
        if thread.waits_unmounted.load(Relaxed) { &mut self.unmounted } else { &mut self.blocked }
    }

    fn add_entrant(&mut self, thread: &Thread) {
        if !thread.is_queued.swap(true, Relaxed) {
            self.for_entry(thread).push(thread);
        }
    }
}

impl Monitor {
    /// The [index](Thread::index) of the thread that holds the lock, or zero.
    pub fn owner(&self) -> u32 {
        MarkWord(self.header.lock.load(Relaxed).into()).get(OWNER)
    }

    pub fn try_enter(&self, thread: &Thread) -> bool {
        let MonitorHeader { lock, recursion } = &self.header;
        match self.owner() {
            0 => lock.compare_exchange(0, thread.thin_lock_bits.get() as u32, Acquire, Relaxed).is_ok(),
            owner if owner == thread.index => {
                recursion.store(recursion.load(Relaxed) + 1, Relaxed);
                true
            }
            _ => false,
        }
    }

    /// Takes the lock, or else sees to it that the thread will be woken.
    fn enter_or_queue(&self, thread: &Thread) -> bool {
        let (mut queues, own) = (self.queues.lock(), thread.thin_lock_bits.get() as u32);
        let has_rivals = queues.blocked.len() + queues.unmounted.len() > thread.is_queued.load(Relaxed).into();
        let taken = if has_rivals { own | MUST_WAKE } else { own };
        let next = |lock| Some(if lock == 0 { taken } else { lock | MUST_WAKE });
        let is_taken = self.header.lock.fetch_update(Acquire, Relaxed, next) == Ok(0);
        if !is_taken {
            queues.add_entrant(thread);
        } else if thread.is_queued.swap(false, Relaxed) {
            queues.for_entry(thread).remove(thread);
        }
        is_taken
    }

    /// Blocks until the lock is free. The caller is a user but not the owner, and has set `waits_unmounted`.
    pub fn enter(&self, thread: &mut Thread, index: u32) {
        if !self.enter_or_queue(thread) {
            thread.contention.blocked.fetch_add(1, Relaxed);
            thread.entering.store(index + 1, Relaxed);
            if thread.waits_unmounted.load(Relaxed) {
                self.sleep_until_entered(thread, Thread::block_unmounted);
            } else {
                let wakeup = &thread.host().wakeup;
                let sleep = |thread: &mut Thread| _ = thread.in_native(|| wakeup.wait(None));
                thread.with_status(Status::Blocked, |thread| self.sleep_until_entered(thread, sleep));
            }
        }
        thread.entering.store(0, Relaxed);
    }

    fn sleep_until_entered(&self, thread: &mut Thread, sleep: impl Fn(&mut Thread)) {
        loop {
            sleep(thread);
            (0..SPINS).take_while(|_| self.owner() != 0).for_each(back_off);
            if self.enter_or_queue(thread) {
                return;
            }
        }
    }

    /// Gives the lock up, however often it was entered. The caller owns it.
    pub fn release(&self) {
        self.header.recursion.store(0, Relaxed);
        if self.header.lock.swap(0, Release) & MUST_WAKE == 0 {
            return;
        }
        let take_first = |queue: &mut Queue| queue.pop().inspect(|next| next.is_queued.store(false, Relaxed));
        let mut queues = self.queues.lock();
        let (blocked, unmounted) = (take_first(&mut queues.blocked), take_first(&mut queues.unmounted));
        let wakeup = blocked.map(|next| &next.host().wakeup);
        drop(queues);
        wakeup.inspect(|wakeup| wakeup.set());
        unmounted.into_iter().for_each(Thread::unblock);
    }

    pub fn add_waiter(&self, thread: &Thread) {
        self.queues.lock().waiting.push(thread);
    }

    /// Ends a thread's wait, and says whether it was notified. From now on, no notifier touches the thread.
    pub fn leave_wait_set(&self, thread: &Thread) -> bool {
        let mut queues = self.queues.lock();
        let is_notified = thread.is_notified.load(Relaxed);
        if !is_notified {
            queues.waiting.remove(thread);
        }
        is_notified
    }

    /// Has up to `limit` waiting threads queue for the lock, each after `prepare`. The caller owns it.
    pub fn notify(&self, limit: usize, prepare: impl Fn(&Thread)) {
        let mut queues = self.queues.lock();
        for _ in 0..limit {
            let Some(waiter) = queues.waiting.pop() else { return };
            prepare(waiter);
            queues.add_entrant(waiter);
            self.header.lock.fetch_or(MUST_WAKE, Relaxed);
        }
    }
}
