//! Java's locks (JVMS 2.11.10, JLS 17.1 and 17.2).
//!
//! An uncontended lock lives in the Mark Word, thin or [biased](bias), however [deep] it is. The first thread that must wait for it, or
//! wait on it, inflates it: it copies owner and count into a [`Monitor`] and swaps the word, which the owner notices
//! when its own swap fails. Idle monitors are deflated at safepoints.

mod bias;
mod deep;
mod inflated;
mod table;

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use davit_layout::MarkWord;
use davit_layout::mark::{DEEP, LOCK_MASK, LockState, ONE_HOLD, OWNER, RECURSION, STATE};

pub(crate) use deep::DeepHold;
pub use table::table_address;
pub(crate) use table::{deflate_idle, visit_objects};

use self::inflated::Monitor;
use self::table::TableFull;
use crate::blocking::{Status, deadline_after};
use crate::{Handle, Obj, Result, Thread, throwables};

/// How often a thread looks at a lock again before it blocks. It waits twice as long each time, since every look takes
/// the cache line from the owner, and every change of owner takes the data's too.
const SPINS: u32 = 4;
const FIRST_PAUSES: u32 = 16;

/// How often a thread tries a lock for which no monitor is left.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

fn back_off(spin: u32) {
    (0..FIRST_PAUSES << spin).for_each(|_| std::hint::spin_loop());
}

fn is_thin_locked_by(mark: MarkWord, thread: &Thread) -> bool {
    mark.0 & (STATE.mask() | OWNER.mask()) == thread.thin_lock_bits.get()
}

/// Takes the object's lock if that needs no waiting and no inflation. Never stops for a safepoint.
#[inline]
pub fn try_enter(thread: &Thread, object: Obj<'_>) -> bool {
    bias::try_enter(thread, object) || try_enter_by_swapping(thread, object)
}

fn try_enter_by_swapping(thread: &Thread, object: Obj<'_>) -> bool {
    let found = object.mark();
    let mark = if bias::favours_another(found, thread) { found } else { bias::unbiased(found) };
    let locked = if mark.0 & LOCK_MASK == 0 {
        mark.0 | bias::first_lock_bits(thread, object)
    } else if is_thin_locked_by(mark, thread) {
        if mark.get(RECURSION) == RECURSION.max() {
            return deep::try_enter(thread, object, found);
        }
        mark.0 + ONE_HOLD
    } else {
        return monitor_of(mark).is_some_and(|monitor| monitor.try_enter(thread));
    };
    object.mark_cell().compare_exchange(found.0, locked, Acquire, Relaxed).is_ok()
}

/// Takes the object's lock, waiting as long as it takes.
#[inline]
pub fn enter(thread: &mut Thread, object: Handle) {
    if !try_enter(thread, thread.get(object)) {
        enter_contended(thread, object);
    }
}

#[cold]
fn enter_contended(thread: &mut Thread, object: Handle) {
    let mut spins = 0;
    let index = loop {
        bias::revoke(thread, object);
        if try_enter(thread, thread.get(object)) {
            return;
        }
        if spins < SPINS {
            back_off(spins);
            spins += 1;
            continue;
        }
        match inflate(thread, object) {
            Ok(Some(index)) => break index,
            Ok(None) => {}
            Err(TableFull) => {
                thread.with_status(Status::Blocked, |thread| thread.in_native(|| std::thread::sleep(RETRY_INTERVAL)));
            }
        }
    };
    let monitor = table::get(index);
    if monitor.try_enter(thread) {
        return;
    }
    monitor.users.fetch_add(1, Relaxed);
    thread.waits_unmounted.store(thread.can_unmount(0), Relaxed);
    monitor.enter(thread, index);
    monitor.users.fetch_sub(1, Relaxed);
}

/// Leaves the object's lock once. Returns false if the thread does not hold it. Never stops for a safepoint.
#[inline]
pub fn try_exit(thread: &Thread, object: Obj<'_>) -> bool {
    bias::try_exit(thread, object) || try_exit_by_swapping(thread, object)
}

fn try_exit_by_swapping(thread: &Thread, object: Obj<'_>) -> bool {
    loop {
        let found = object.mark();
        let mark = bias::unbiased(found);
        if !is_thin_locked_by(mark, thread) {
            return exit_inflated(thread, object, mark);
        }
        if mark.0 & DEEP != 0 {
            return deep::try_exit(thread, object);
        }
        let left = if mark.get(RECURSION) == 0 { mark.0 & !LOCK_MASK } else { mark.0 - ONE_HOLD };
        if object.mark_cell().compare_exchange_weak(found.0, left, Release, Relaxed).is_ok() {
            return true;
        }
    }
}

fn exit_inflated(thread: &Thread, object: Obj<'_>, mark: MarkWord) -> bool {
    let Some(monitor) = monitor_of(mark).filter(|monitor| monitor.owner() == thread.index) else { return false };
    match monitor.header.recursion.load(Relaxed) {
        0 => monitor.release(),
        deep::FULL_COUNT if deep::try_exit(thread, object) => {}
        recursion => monitor.header.recursion.store(recursion - 1, Relaxed),
    }
    true
}

/// Leaves the object's lock once, or throws `IllegalMonitorStateException`.
pub fn exit(thread: &mut Thread, object: Handle) -> Result<()> {
    if try_exit(thread, thread.get(object)) { Ok(()) } else { Err(not_owner(thread)) }
}

#[cold]
pub fn not_owner(thread: &mut Thread) -> crate::Thrown {
    thread.throw(throwables::ILLEGAL_MONITOR_STATE, "current thread is not owner")
}

/// Throws for a method whose `monitorenter` and `monitorexit` do not pair up (JVMS 2.11.10).
#[cold]
pub fn unbalanced(thread: &mut Thread) -> crate::Thrown {
    thread.throw_without_message(throwables::ILLEGAL_MONITOR_STATE)
}

fn monitor_of(mark: MarkWord) -> Option<&'static Monitor> {
    (mark.state() == LockState::Inflated).then(|| table::get(mark.get(OWNER)))
}

/// The [index](Thread::index) of the thread that holds the object's lock.
pub fn owner(object: Obj<'_>) -> Option<u32> {
    let mark = bias::unbiased(object.mark());
    Some(monitor_of(mark).map_or(mark.get(OWNER), Monitor::owner)).filter(|&index| index != 0)
}

pub fn holds_lock(thread: &Thread, object: Obj<'_>) -> bool {
    owner(object) == Some(thread.index)
}

/// The index of the object's monitor, which is made if there is none, unless the object is biased to another thread.
fn inflate(thread: &mut Thread, handle: Handle) -> Result<Option<u32>, TableFull> {
    loop {
        let object = thread.get(handle);
        let found = object.mark();
        if bias::favours_another(found, thread) {
            return Ok(None);
        }
        let mark = bias::unbiased(found);
        if mark.state() == LockState::Inflated {
            return Ok(Some(mark.get(OWNER)));
        }
        let Some(index) = table::take() else {
            table::make_room(thread)?;
            continue;
        };
        let monitor = table::get(index);
        monitor.header.lock.store((mark.0 & (STATE.mask() | OWNER.mask())) as u32, Relaxed);
        monitor.header.recursion.store(deep::monitor_count(mark), Relaxed);
        let inflated = MarkWord(mark.0 & !LOCK_MASK).with(STATE, LockState::Inflated as u32).with(OWNER, index);
        if object.mark_cell().compare_exchange(found.0, inflated.0, AcqRel, Acquire).is_ok() {
            monitor.object.set(Some(object.raw()));
            object.klass().ancestry().for_each(|class| class.header.was_inflated.store(true, Relaxed));
            return Ok(Some(index));
        }
        // With no owner, the monitor is idle, and the next deflation takes it back.
        monitor.header.lock.store(0, Relaxed);
    }
}

/// The index of the monitor of an object whose lock the thread holds.
fn inflate_held(thread: &mut Thread, object: Handle) -> Result<u32> {
    match inflate(thread, object) {
        Ok(index) => Ok(index.expect("a held lock is biased to no other thread")),
        Err(TableFull) => Err(thread.throw(throwables::OUT_OF_MEMORY, "too many monitors are in use at once")),
    }
}

/// `Object.wait`.
pub fn wait(thread: &mut Thread, object: Handle, timeout: Option<Duration>) -> Result<()> {
    if !holds_lock(thread, thread.get(object)) {
        return Err(not_owner(thread));
    }
    if thread.take_interrupt() {
        return Err(thread.throw_without_message(throwables::INTERRUPTED));
    }
    let index = inflate_held(thread, object)?;
    let monitor = table::get(index);
    let recursion = monitor.header.recursion.load(Relaxed);
    let deadline = timeout.and_then(deadline_after);
    monitor.users.fetch_add(1, Relaxed);
    thread.is_notified.store(false, Relaxed);
    monitor.add_waiter(thread);
    thread.waiting_on.store(index + 1, Relaxed);
    thread.contention.waited.fetch_add(1, Relaxed);
    let can_unmount = thread.can_unmount(1);
    thread.waits_unmounted.store(can_unmount, Relaxed);
    if can_unmount {
        thread.set_notified_unmounted(false);
        monitor.release();
        while !thread.is_notified.load(Acquire) && !thread.is_interrupted() {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                Some(Duration::ZERO) => break,
                remaining => thread.wait_unmounted(remaining),
            }
        }
    } else {
        thread.set_status(if timeout.is_some() { Status::TimedWaiting } else { Status::Waiting });
        monitor.release();
        thread.wait_for_wakeup(deadline, |thread| thread.is_notified.load(Acquire));
    }
    let was_notified = monitor.leave_wait_set(thread);
    thread.waiting_on.store(0, Relaxed);
    monitor.enter(thread, index);
    thread.set_status(Status::Runnable);
    monitor.header.recursion.store(recursion, Relaxed);
    monitor.users.fetch_sub(1, Relaxed);

    // A notified thread returns normally even if interrupted too, so that the notification is not lost (JLS 17.2.4).
    if was_notified {
        return Ok(());
    }
    if thread.take_interrupt() { Err(thread.throw_without_message(throwables::INTERRUPTED)) } else { Ok(()) }
}

/// `Object.notify` or `notifyAll`: moves on up to `limit` waiting threads.
pub fn notify(thread: &mut Thread, object: Handle, limit: usize) -> Result<()> {
    if !holds_lock(thread, thread.get(object)) {
        return Err(not_owner(thread));
    }
    let mark = thread.get(object).mark();
    // Waiting inflates, so no other lock has waiters.
    let Some(monitor) = monitor_of(mark) else { return Ok(()) };
    monitor.notify(limit, |waiter| {
        if waiter.waits_unmounted.load(Relaxed) {
            waiter.set_notified_unmounted(true);
        } else {
            waiter.set_status(Status::Blocked);
        }
        waiter.entering.store(mark.get(OWNER) + 1, Relaxed);
        waiter.is_notified.store(true, Release);
    });
    Ok(())
}

impl Thread {
    /// The object whose lock this thread is blocked on.
    pub fn contended_object(&self) -> Option<Obj<'_>> {
        self.load(&table::get(self.entering.load(Relaxed).checked_sub(1)?).object)
    }

    /// The object on which this thread called `wait`.
    pub fn awaited_object(&self) -> Option<Obj<'_>> {
        self.load(&table::get(self.waiting_on.load(Relaxed).checked_sub(1)?).object)
    }
}

/// Releases the locks that an ending thread took through [`enter_unrecorded`] and never left.
pub(crate) fn release_all(thread: &Thread) {
    unrecorded_monitors(thread).into_iter().for_each(Monitor::release);
    thread.unrecorded_monitors.take();
}

fn unrecorded_monitors(thread: &Thread) -> Vec<&'static Monitor> {
    let indices = thread.unrecorded_monitors.borrow();
    indices.iter().map(|&index| table::get(index)).filter(|monitor| monitor.owner() == thread.index).collect()
}

/// The objects that a stopped thread holds through [`enter_unrecorded`], and perhaps some that its frames hold.
pub fn unrecorded_locks(thread: &Thread) -> impl Iterator<Item = Obj<'_>> {
    unrecorded_monitors(thread).into_iter().filter_map(|monitor| thread.load(&monitor.object))
}

/// Takes a lock that no frame records, as JNI does. It is inflated, so that it can be found when the thread ends.
pub fn enter_unrecorded(thread: &mut Thread, object: Handle) -> Result<()> {
    enter(thread, object);
    let index = inflate_held(thread, object).inspect_err(|_| _ = try_exit(thread, thread.get(object)))?;
    thread.unrecorded_monitors.borrow_mut().insert(index);
    Ok(())
}
