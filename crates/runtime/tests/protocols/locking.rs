//! Threads that contend for one object's lock, in the steps that `sync::monitor` takes.

use std::sync::Arc;
use std::time::Instant;

use davit_layout::MarkWord;
use davit_layout::mark::{LockState, OWNER};
use loom::thread::spawn;

use crate::event::Event;
use crate::monitor::{Contender, Monitor, QueuePlace};
use crate::primitives::AtomicU64;
use crate::{Guarded, thin_lock};

pub const MODELS: &[fn()] = &[
    a_thin_lock_is_inflated_under_its_owner,
    a_lock_is_taken_and_left_while_it_is_being_inflated,
    an_inflated_lock_excludes_and_wakes_all,
    a_notification_is_not_lost,
    a_timeout_may_race_with_a_notification,
];

#[derive(Default)]
struct ThreadState {
    place: QueuePlace,
    wakeup: Event,
}

#[derive(Default)]
struct Object {
    mark: AtomicU64,
    /// One for each thread to inflate the lock with.
    monitors: [Monitor<Thread>; 3],
    threads: [ThreadState; 3],
    field: Guarded,
}

#[derive(Clone, Copy)]
struct Thread {
    object: *const Object,
    number: usize,
}

// SAFETY: it only lends the object, which every model keeps until its threads have ended.
unsafe impl Send for Thread {}

impl Contender for Thread {
    fn index(&self) -> u32 {
        self.number as u32 + 1
    }

    fn place(&self) -> &QueuePlace {
        &self.state().place
    }
}

impl Thread {
    fn object(&self) -> &Object {
        // SAFETY: every model keeps the object until its threads have ended.
        unsafe { &*self.object }
    }

    fn state(&self) -> &ThreadState {
        &self.object().threads[self.number]
    }

    fn inflate(&self) -> &Monitor<Thread> {
        let Object { mark, monitors, .. } = self.object();
        loop {
            let found = thin_lock::read(mark);
            if found.state() == LockState::Inflated {
                return &monitors[found.get(OWNER) as usize];
            }
            if thin_lock::try_inflate(mark, [found, found], 0, &monitors[self.number].header, self.number as u32) {
                return &monitors[self.number];
            }
            loom::thread::yield_now();
        }
    }

    fn enter(self) {
        let (mark, locked) = (&self.object().mark, MarkWord(MarkWord::thin_lock_bits(self.index())));
        if !thin_lock::try_lock(mark, MarkWord::default(), locked) && !self.inflate().try_enter(self) {
            self.queue_for(self.inflate());
        }
    }

    fn queue_for(self, monitor: &Monitor<Thread>) {
        let mut has_entered = monitor.enter_or_queue(self);
        while !has_entered {
            self.state().wakeup.wait(None);
            has_entered = monitor.enter_or_requeue(self);
        }
    }

    fn exit(self) {
        let (mark, locked) = (&self.object().mark, MarkWord(MarkWord::thin_lock_bits(self.index())));
        if !thin_lock::try_unlock(mark, locked, MarkWord::default()) {
            assert_eq!(self.inflate().owner(), self.index());
            if let Some(next) = self.inflate().release().blocked {
                next.state().wakeup.set();
            }
        }
    }

    /// Says whether it was notified.
    fn wait(self, deadline: Option<Instant>) -> bool {
        let monitor = self.inflate();
        monitor.join_wait_set(self);
        self.exit();
        while !self.place().is_notified() && self.state().wakeup.wait(deadline) {}
        let was_notified = monitor.leave_wait_set(self);
        self.queue_for(monitor);
        was_notified
    }

    fn increment(self) {
        self.enter();
        self.object().field.touch();
        self.exit();
    }

    fn increment_and_notify(self) {
        self.enter();
        self.object().field.touch();
        self.inflate().notify(1, drop);
        self.exit();
    }
}

/// Runs `threads` after `setup`, and returns how often they touched the field.
fn race(setup: fn(Thread), threads: &[fn(Thread)]) -> u32 {
    let object = Arc::new(Object::default());
    let thread = |number| Thread { object: &*object, number };
    setup(thread(0));
    let start = |(&body, thread): (&fn(Thread), Thread)| spawn(move || body(thread));
    let others: Vec<_> = threads[1..].iter().zip((1..).map(thread)).map(start).collect();
    threads[0](thread(0));
    for other in others {
        other.join().unwrap();
    }
    object.field.touch() - 1
}

fn a_thin_lock_is_inflated_under_its_owner() {
    assert_eq!(race(drop, &[Thread::increment as fn(Thread); 2]), 2);
}

fn a_lock_is_taken_and_left_while_it_is_being_inflated() {
    let through_monitor = |thread: Thread| {
        thread.queue_for(thread.inflate());
        thread.object().field.touch();
        thread.exit();
    };
    assert_eq!(race(drop, &[through_monitor, Thread::increment]), 2);
}

fn an_inflated_lock_excludes_and_wakes_all() {
    assert_eq!(race(|thread| _ = thread.inflate(), &[Thread::increment as fn(Thread); 3]), 3);
}

fn a_notification_is_not_lost() {
    let wait = |thread: Thread| {
        assert!(thread.wait(None));
        assert_eq!(thread.object().field.touch(), 2);
        thread.exit();
    };
    assert_eq!(race(Thread::enter, &[wait, Thread::increment_and_notify]), 2);
}

fn a_timeout_may_race_with_a_notification() {
    let wait = |thread: Thread| {
        let was_notified = thread.wait(Some(Instant::now()));
        assert!(thread.object().field.touch() == 2 || !was_notified);
        thread.exit();
    };
    assert_eq!(race(Thread::enter, &[wait, Thread::increment_and_notify]), 2);
}
