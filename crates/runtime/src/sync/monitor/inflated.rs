//! The sleeping and waking of threads that wait for an inflated lock, or on it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use davit_layout::RootCell;

use super::{SPINS, back_off};
use crate::protocol;
use crate::sync::blocking::{deadline_after, is_interrupted, wait_for_wakeup};
use crate::sync::virtual_thread;
use crate::thread::{LockOwner, Mutator, Status};

#[derive(Default)]
#[repr(C)]
pub(super) struct Monitor {
    /// It comes first, where compiled code finds its header.
    pub lock: protocol::monitor::Monitor<&'static LockOwner>,
    pub object: RootCell,
    /// The threads that are entering or waiting, which keep the monitor from being deflated.
    pub users: AtomicU32,
}

impl Monitor {
    /// Runs `action`, in which the thread may be queued. `own_frames` of its native frames do not pin it.
    fn as_user<R>(&self, thread: &mut Mutator, own_frames: usize, action: impl FnOnce(&mut Mutator) -> R) -> R {
        let owner = thread.lock_owner();
        let unmounts = virtual_thread::can_unmount(thread, own_frames);
        self.users.fetch_add(1, Relaxed);
        owner.place.unmounts.store(unmounts, Relaxed);
        if unmounts {
            owner.virtual_thread().set(thread.current_thread().map(|object| object.live()));
        } else {
            owner.set_sleeper(thread.shared());
        }
        let result = action(thread);
        if unmounts {
            owner.virtual_thread().set(None);
        }
        self.users.fetch_sub(1, Relaxed);
        result
    }

    /// Takes the lock, waiting as long as it takes. `index` is the monitor's own.
    pub fn enter(&self, thread: &mut Mutator, index: u32) {
        if !self.lock.try_enter(thread.lock_owner()) {
            self.as_user(thread, 0, |thread| self.enter_as_user(thread, index));
        }
    }

    fn enter_as_user(&self, thread: &mut Mutator, index: u32) {
        let owner = thread.lock_owner();
        if !self.lock.enter_or_queue(owner) {
            owner.entering.store(index + 1, Relaxed);
            if owner.place.unmounts.load(Relaxed) {
                self.sleep_until_entered(thread, virtual_thread::block);
            } else {
                let shared = thread.shared();
                shared.contention.blocked.fetch_add(1, Relaxed);
                let sleep = |thread: &mut Mutator| _ = thread.in_native(|| shared.wakeup.wait(None));
                thread.with_status(Status::Blocked, |thread| self.sleep_until_entered(thread, sleep));
            }
        }
        owner.entering.store(0, Relaxed);
    }

    fn sleep_until_entered(&self, thread: &mut Mutator, sleep: impl Fn(&mut Mutator)) {
        loop {
            sleep(thread);
            for spin in (0..SPINS).take_while(|_| self.lock.owner() != 0) {
                back_off(spin);
            }
            if self.lock.enter_or_queue(thread.lock_owner()) {
                return;
            }
        }
    }

    /// Gives the lock up, however often it was entered. The caller owns it.
    pub fn release(&self) {
        let successors = self.lock.release();
        if let Some(next) = successors.blocked {
            next.sleeper().wakeup.set();
        }
        if let Some(next) = successors.unmounted {
            virtual_thread::unblock(next);
        }
    }

    /// Gives the lock up until a notification, an interrupt or the timeout, and takes it again. Says whether the thread
    /// was notified.
    pub fn wait(&self, thread: &mut Mutator, index: u32, timeout: Option<Duration>) -> bool {
        let (owner, deadline) = (thread.lock_owner(), timeout.and_then(deadline_after));
        let recursion = self.lock.header.recursion.load(Relaxed);
        self.as_user(thread, 1, |thread| {
            let unmounts = owner.place.unmounts.load(Relaxed);
            self.lock.join_wait_set(owner);
            owner.waiting_on.store(index + 1, Relaxed);
            if unmounts {
                virtual_thread::set_notified(thread, owner, false);
                self.release();
                wait_unmounted(thread, deadline);
            } else {
                thread.shared().contention.waited.fetch_add(1, Relaxed);
                thread.set_status(if timeout.is_some() { Status::TimedWaiting } else { Status::Waiting });
                self.release();
                wait_for_wakeup(thread, deadline, || owner.place.is_notified());
            }
            let was_notified = self.lock.leave_wait_set(owner);
            owner.waiting_on.store(0, Relaxed);
            self.enter_as_user(thread, index);
            if !unmounts {
                thread.set_status(Status::Runnable);
            }
            self.lock.header.recursion.store(recursion, Relaxed);
            was_notified
        })
    }

    /// Has up to `limit` waiting threads queue for the lock. The caller owns it.
    pub fn notify(&self, thread: &Mutator, index: u32, limit: usize) {
        self.lock.notify(limit, |waiter| {
            if waiter.place.unmounts.load(Relaxed) {
                virtual_thread::set_notified(thread, waiter, true);
            } else {
                waiter.sleeper().set_status(thread, Status::Blocked);
            }
            waiter.entering.store(index + 1, Relaxed);
        });
    }
}

fn wait_unmounted(thread: &mut Mutator, deadline: Option<Instant>) {
    while !thread.lock_owner().place.is_notified() && !is_interrupted(thread) {
        match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => break,
            remaining => virtual_thread::wait(thread, remaining),
        }
    }
}
