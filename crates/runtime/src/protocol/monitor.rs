//! An inflated lock: one that threads can wait for and wait on. It keeps the queues, and its caller does the sleeping.
//!
//! Releasing clears [`MUST_WAKE`] along with the owner, so others come and go at full speed while the thread that was
//! woken is on its way. That thread sets the flag again, when it either takes the lock or goes back to sleep.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use davit_layout::MarkWord;
use davit_layout::mark::OWNER;
use davit_layout::monitor::MUST_WAKE;

use super::primitives::{AtomicBool, AtomicU64, MonitorHeader, Mutex};

/// A thread as a monitor's queues hold it.
pub trait Contender: Copy {
    /// The number that names it as an owner. Never zero.
    fn index(&self) -> u32;

    fn place(&self) -> &QueuePlace;
}

/// Where a thread stands on the queues of the one monitor that it is waiting for or on.
#[derive(Default)]
pub struct QueuePlace {
    ticket: AtomicU64,
    /// Whether it is queued for the lock.
    is_entrant: AtomicBool,
    is_notified: AtomicBool,
    /// Whether it is a virtual thread that leaves its carrier meanwhile. It sets this before it is queued.
    pub unmounts: AtomicBool,
}

impl QueuePlace {
    /// Whether its wait has been notified. [`Monitor::leave_wait_set`] has the last word.
    pub fn is_notified(&self) -> bool {
        self.is_notified.load(Relaxed)
    }
}

const FIRST_TICKET: u64 = 1 << 63;

/// Threads in order of arrival, from which any can leave at little cost.
struct Queue<C>(BTreeMap<u64, C>);

impl<C: Contender> Queue<C> {
    fn push(&mut self, thread: C) {
        self.insert(self.0.last_key_value().map_or(FIRST_TICKET, |(last, _)| last + 1), thread);
    }

    fn push_front(&mut self, thread: C) {
        self.insert(self.0.first_key_value().map_or(FIRST_TICKET, |(first, _)| first - 1), thread);
    }

    fn insert(&mut self, ticket: u64, thread: C) {
        thread.place().ticket.store(ticket, Relaxed);
        self.0.insert(ticket, thread);
    }

    fn pop(&mut self) -> Option<C> {
        self.0.pop_first().map(|(_, thread)| thread)
    }

    /// The thread must be on this queue.
    fn remove(&mut self, thread: C) {
        self.0.remove(&thread.place().ticket.load(Relaxed));
    }
}

struct Queues<C> {
    /// The threads in `Object.wait` that have not been notified.
    waiting: Queue<C>,
    /// The threads that want the lock, and block their OS thread meanwhile.
    blocked: Queue<C>,
    /// The virtual threads that want the lock. They have a queue of their own, since all carriers may be blocked.
    unmounted: Queue<C>,
}

impl<C: Contender> Queues<C> {
    fn for_entry(&mut self, thread: C) -> &mut Queue<C> {
        if thread.place().unmounts.load(Relaxed) { &mut self.unmounted } else { &mut self.blocked }
    }

    fn add_entrant(&mut self, thread: C, add: fn(&mut Queue<C>, C)) {
        if !thread.place().is_entrant.swap(true, Relaxed) {
            add(self.for_entry(thread), thread);
        }
    }
}

/// The threads that a release has taken off the queues, and that its caller must wake.
#[must_use]
pub struct Successors<C> {
    pub blocked: Option<C>,
    pub unmounted: Option<C>,
}

#[repr(C)]
pub struct Monitor<C> {
    pub header: MonitorHeader,
    queues: Mutex<Queues<C>>,
}

impl<C> Default for Monitor<C> {
    fn default() -> Self {
        let [waiting, blocked, unmounted] = std::array::from_fn(|_| Queue(BTreeMap::new()));
        Self { header: MonitorHeader::default(), queues: Mutex::new(Queues { waiting, blocked, unmounted }) }
    }
}

fn lock_bits(thread: impl Contender) -> u32 {
    MarkWord::thin_lock_bits(thread.index()) as u32
}

impl<C: Contender> Monitor<C> {
    /// The [index](Contender::index) of the thread that holds the lock, or zero.
    pub fn owner(&self) -> u32 {
        MarkWord(self.header.lock.load(Relaxed).into()).get(OWNER)
    }

    pub fn try_enter(&self, thread: C) -> bool {
        let MonitorHeader { lock, recursion } = &self.header;
        match self.owner() {
            0 => lock.compare_exchange(0, lock_bits(thread), Acquire, Relaxed).is_ok(),
            owner if owner == thread.index() => {
                recursion.store(recursion.load(Relaxed) + 1, Relaxed);
                true
            }
            _ => false,
        }
    }

    /// Takes the lock, or else sees to it that the thread will be among the [`Successors`] of a release.
    pub fn enter_or_queue(&self, thread: C) -> bool {
        self.enter_or(thread, Queue::push)
    }

    /// The same for a thread that has been woken. If a newcomer has taken the lock meanwhile, it keeps its turn.
    pub fn enter_or_requeue(&self, thread: C) -> bool {
        self.enter_or(thread, Queue::push_front)
    }

    fn enter_or(&self, thread: C, add: fn(&mut Queue<C>, C)) -> bool {
        let (mut queues, own, place) = (self.queues.lock(), lock_bits(thread), thread.place());
        let has_rivals = queues.blocked.0.len() + queues.unmounted.0.len() > place.is_entrant.load(Relaxed).into();
        let taken = if has_rivals { own | MUST_WAKE } else { own };
        let next = |lock| Some(if lock == 0 { taken } else { lock | MUST_WAKE });
        let is_taken = self.header.lock.fetch_update(Acquire, Relaxed, next) == Ok(0);
        if !is_taken {
            queues.add_entrant(thread, add);
        } else if place.is_entrant.swap(false, Relaxed) {
            queues.for_entry(thread).remove(thread);
        }
        is_taken
    }

    /// Gives the lock up, however often it was entered. The caller owns it.
    pub fn release(&self) -> Successors<C> {
        self.header.recursion.store(0, Relaxed);
        if self.header.lock.swap(0, Release) & MUST_WAKE == 0 {
            return Successors { blocked: None, unmounted: None };
        }
        let mut queues = self.queues.lock();
        let (blocked, unmounted) = (queues.blocked.pop(), queues.unmounted.pop());
        for next in [blocked, unmounted].iter().flatten() {
            next.place().is_entrant.store(false, Relaxed);
        }
        Successors { blocked, unmounted }
    }

    /// Begins the owner's wait. It then releases the lock.
    pub fn join_wait_set(&self, thread: C) {
        let mut queues = self.queues.lock();
        thread.place().is_notified.store(false, Relaxed);
        queues.waiting.push(thread);
    }

    /// Ends a thread's wait, and says whether it was notified. From now on, no notifier touches the thread.
    pub fn leave_wait_set(&self, thread: C) -> bool {
        let mut queues = self.queues.lock();
        let is_notified = thread.place().is_notified();
        if !is_notified {
            queues.waiting.remove(thread);
        }
        is_notified
    }

    /// Has up to `limit` waiting threads queue for the lock, each after `prepare`. The caller owns it.
    pub fn notify(&self, limit: usize, prepare: impl Fn(C)) {
        let mut queues = self.queues.lock();
        for _ in 0..limit {
            let Some(waiter) = queues.waiting.pop() else { return };
            prepare(waiter);
            waiter.place().is_notified.store(true, Relaxed);
            queues.add_entrant(waiter, Queue::push);
            self.header.lock.fetch_or(MUST_WAKE, Relaxed);
        }
    }
}
