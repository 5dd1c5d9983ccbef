//! The sleeping and waking of threads that wait for an inflated lock, or on it.
//!
//! A virtual thread may be frozen whenever it leaves its carrier here. So its progress is kept in its [`LockOwner`], and
//! [`Monitor::complete`] can be begun anew.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use davit_gc::Root;
use davit_layout::RootCell;

use super::back_off::BackOff;
use crate::protocol;
use crate::recording::{Interest, Occurrence};
use crate::sync::blocking::{deadline_after, is_interrupted, wait_for_wakeup};
use crate::sync::virtual_thread;
use crate::thread::{LockOwner, Mutator, Status, Wait};
use crate::tool_interface::{self, Event, MonitorStep};
use crate::vm::vm;

#[repr(C)]
pub(super) struct Monitor {
    /// It comes first, where compiled code finds its header.
    pub lock: protocol::monitor::Monitor<&'static LockOwner>,
    /// A weak root, since the lock may be held for good by a thread that has been collected.
    pub object: &'static Root,
    /// Holds the object through a collection if the monitor has users, whose frozen frames may not.
    pub kept: RootCell,
    /// The threads that are entering or waiting, which keep the monitor from being deflated.
    pub users: AtomicU32,
}

impl Monitor {
    pub fn new() -> Self {
        let object = vm().heap.roots().weak().add(None);
        Self { lock: Default::default(), object, kept: RootCell::empty(), users: AtomicU32::new(0) }
    }

    /// Readies the thread to be queued. `own_frames` of its native frames do not pin it. Says whether it unmounts.
    fn begin_use(&self, thread: &Mutator, own_frames: usize) -> bool {
        let owner = thread.lock_owner();
        let unmounts = virtual_thread::can_unmount(thread, own_frames);
        self.users.fetch_add(1, Relaxed);
        owner.place.unmounts.store(unmounts, Relaxed);
        if unmounts {
            owner.virtual_thread().set(thread.current_thread().map(|object| object.live()));
        } else {
            owner.set_sleeper(thread.shared());
        }
        unmounts
    }

    /// Takes the lock, waiting as long as it takes. `index` is the monitor's own.
    pub fn enter(&self, thread: &mut Mutator, index: u32) {
        if !self.lock.try_enter(thread.lock_owner()) {
            self.announce(thread, MonitorStep::Contending);
            self.begin_use(thread, 0);
            begin_recording(thread.lock_owner(), Interest::MonitorEntry);
            self.complete(thread, index);
        }
    }

    /// Ends the thread's wait if it is in one, takes the lock, and returns that wait.
    pub fn complete(&self, thread: &mut Mutator, index: u32) -> Option<Wait> {
        let owner = thread.lock_owner();
        let unmounts = owner.place.unmounts.load(Relaxed);
        if owner.waiting_on.load(Relaxed) != 0 {
            let wait = owner.wait.lock().expect("a waiter has recorded its wait");
            if unmounts {
                wait_unmounted(thread, wait.deadline);
            } else {
                wait_for_wakeup(thread, wait.deadline, || owner.place.is_notified());
            }
            *owner.wait.lock() = Some(Wait { was_notified: self.lock.leave_wait_set(owner), ..wait });
            owner.waiting_on.store(0, Relaxed);
        }
        if !self.enter_or_queue(thread, false) {
            owner.entering.store(index + 1, Relaxed);
            if unmounts {
                self.sleep_until_entered(thread, virtual_thread::block);
            } else {
                let shared = thread.shared();
                shared.contention.blocked.fetch_add(1, Relaxed);
                let sleep = |thread: &mut Mutator| _ = thread.in_native(|| shared.wakeup.wait(None));
                thread.with_status(Status::Blocked, |thread| self.sleep_until_entered(thread, sleep));
            }
        }
        owner.entering.store(0, Relaxed);
        let wait = owner.wait.lock().take();
        if let Some(wait) = wait {
            self.lock.header.recursion.store(wait.recursion, Relaxed);
        }
        if unmounts {
            owner.virtual_thread().set(None);
        } else if wait.is_some() {
            thread.set_status(Status::Runnable);
        }
        self.users.fetch_sub(1, Relaxed);
        self.end_recording(thread, wait);
        if wait.is_none() {
            self.announce(thread, MonitorStep::Entered);
        } else if tool_interface::wants(Event::MonitorWaited) {
            let has_timed_out = wait.is_some_and(|wait| !wait.was_notified) && !is_interrupted(thread);
            self.announce(thread, MonitorStep::Waited { has_timed_out });
        }
        wait
    }

    /// Tells agents of a step. The thread is not queued meanwhile, since they may take other locks.
    #[inline]
    fn announce(&self, thread: &mut Mutator, step: MonitorStep) {
        if let Some(agents) = tool_interface::wanting(step.event()) {
            self.users.fetch_add(1, Relaxed);
            thread.scope(|thread| {
                let object = thread.root_handle(self.object).expect("a monitor with users keeps its object");
                agents.monitor_step(thread, object, step);
            });
            self.users.fetch_sub(1, Relaxed);
        }
    }

    /// A thread that has been suspended meanwhile passes the lock on, so that those behind it need not wait for it.
    fn enter_or_queue(&self, thread: &mut Mutator, was_woken: bool) -> bool {
        let owner = thread.lock_owner();
        while if was_woken { self.lock.enter_or_requeue(owner) } else { self.lock.enter_or_queue(owner) } {
            if !thread.is_suspended() {
                return true;
            }
            self.release(thread);
            thread.wait_while_suspended();
        }
        false
    }

    fn end_recording(&self, thread: &Mutator, wait: Option<Wait>) {
        let recorded = &thread.lock_owner().recorded;
        let since = recorded.since.load(Relaxed);
        let interest = if wait.is_some() { Interest::MonitorWait } else { Interest::MonitorEntry };
        let Some(recorder) = interest.end(since) else { return };
        let Some(object) = thread.load_root(self.object) else { return };
        let occurrence = match wait {
            None => Occurrence::MonitorEntered { since, object, previous_owner: recorded.previous_owner.load(Relaxed) },
            Some(Wait { timeout, was_notified, .. }) => {
                let timed_out = !was_notified && !is_interrupted(thread);
                Occurrence::MonitorWaited {
                    since,
                    object,
                    timeout,
                    notifier: recorded.notifier.load(Relaxed),
                    timed_out,
                }
            }
        };
        recorder.record(thread, occurrence);
    }

    fn sleep_until_entered(&self, thread: &mut Mutator, sleep: impl Fn(&mut Mutator)) {
        loop {
            sleep(thread);
            let mut back_off = BackOff::default();
            while self.lock.owner() != 0 && back_off.spin() {}
            if self.enter_or_queue(thread, true) {
                return;
            }
        }
    }

    /// Gives the lock up, however often it was entered. The caller owns it.
    pub fn release(&self, thread: &Mutator) {
        let successors = self.lock.release();
        if let Some(recorder) = Interest::MonitorEntry.recorder() {
            for next in successors.blocked.iter().chain(&successors.unmounted) {
                next.recorded.previous_owner.store(recorder.identify(thread), Relaxed);
            }
        }
        if let Some(next) = successors.blocked {
            next.sleeper().wakeup.set();
        }
        if let Some(next) = successors.unmounted {
            virtual_thread::unblock(next);
        }
    }

    /// Gives the lock up until a notification, an interrupt or the timeout. [`Self::complete`] does the waiting.
    pub fn begin_wait(&self, thread: &Mutator, index: u32, timeout: Option<Duration>) {
        let (owner, unmounts) = (thread.lock_owner(), self.begin_use(thread, 1));
        let recursion = self.lock.header.recursion.load(Relaxed);
        let deadline = timeout.and_then(deadline_after);
        *owner.wait.lock() = Some(Wait { timeout, deadline, recursion, was_notified: false });
        begin_recording(owner, Interest::MonitorWait);
        self.lock.join_wait_set(owner);
        owner.waiting_on.store(index + 1, Relaxed);
        if unmounts {
            virtual_thread::set_notified(thread, owner, false);
        } else {
            thread.shared().contention.waited.fetch_add(1, Relaxed);
            thread.set_status(if timeout.is_some() { Status::TimedWaiting } else { Status::Waiting });
        }
        self.release(thread);
    }

    /// Has up to `limit` waiting threads queue for the lock. The caller owns it.
    pub fn notify(&self, thread: &Mutator, index: u32, limit: usize) {
        self.lock.notify(limit, |waiter| {
            if let Some(recorder) = Interest::MonitorWait.recorder() {
                waiter.recorded.notifier.store(recorder.identify(thread), Relaxed);
            }
            if waiter.place.unmounts.load(Relaxed) {
                virtual_thread::set_notified(thread, waiter, true);
            } else {
                waiter.sleeper().set_status(thread, Status::Blocked);
            }
            waiter.entering.store(index + 1, Relaxed);
        });
    }
}

fn begin_recording(owner: &LockOwner, interest: Interest) {
    owner.recorded.since.store(interest.begin(), Relaxed);
    owner.recorded.previous_owner.store(0, Relaxed);
    owner.recorded.notifier.store(0, Relaxed);
}

fn wait_unmounted(thread: &mut Mutator, deadline: Option<Instant>) {
    while !thread.lock_owner().place.is_notified() && !is_interrupted(thread) {
        match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            Some(Duration::ZERO) => break,
            remaining => virtual_thread::wait(thread, remaining),
        }
    }
}
