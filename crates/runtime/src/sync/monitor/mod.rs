//! Java's locks (JVMS 2.11.10, JLS 17.1 and 17.2).
//!
//! An uncontended lock lives in the Mark Word, thin or [biased](bias), however [deep] it is. The first thread that must
//! wait for it, or wait on it, inflates it into a [`Monitor`]. Idle monitors are deflated at safepoints.

mod bias;
mod deep;
mod inflated;
mod table;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_layout::MarkWord;
use davit_layout::mark::{DEEP, LOCK_MASK, LockState, ONE_HOLD, OWNER, RECURSION, STATE};

use self::inflated::Monitor;
pub use self::table::table_address;
pub(crate) use self::table::{deflate_idle, visit_objects};
use super::Error;
use super::blocking::take_interrupt;
use crate::object::Obj;
use crate::protocol::thin_lock;
use crate::thread::{Frame, Handle, JavaStack, LockOwner, Mutator, Status};

/// How often a thread looks at a lock again before it blocks. It waits twice as long each time, since every look takes
/// the cache line from the owner, and every change of owner takes the data's too.
const SPINS: u32 = 4;
const FIRST_PAUSES: u32 = 16;

/// How often a thread tries a lock for which no monitor is left.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

fn back_off(spin: u32) {
    (0..FIRST_PAUSES << spin).for_each(|_| std::hint::spin_loop());
}

fn is_thin_locked_by(mark: MarkWord, thread: &Mutator) -> bool {
    mark.0 & (STATE.mask() | OWNER.mask()) == thread.block.thin_lock_bits.get()
}

/// Takes the object's lock if that needs no waiting and no inflation. Never stops for a safepoint.
#[inline]
pub fn try_enter(thread: &Mutator, object: Obj<'_>) -> bool {
    bias::try_enter(thread, object) || try_enter_by_swapping(thread, object)
}

fn try_enter_by_swapping(thread: &Mutator, object: Obj<'_>) -> bool {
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
        return monitor_of(mark).is_some_and(|monitor| monitor.lock.try_enter(thread.lock_owner()));
    };
    thin_lock::try_lock(object.mark_cell(), found, MarkWord(locked))
}

/// Takes the object's lock, waiting as long as it takes.
#[inline]
pub fn enter(thread: &mut Mutator, object: Handle) {
    if !try_enter(thread, thread.get(object)) {
        enter_contended(thread, object);
    }
}

#[cold]
fn enter_contended(thread: &mut Mutator, object: Handle) {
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
            Err(_) => {
                thread.with_status(Status::Blocked, |thread| thread.in_native(|| std::thread::sleep(RETRY_INTERVAL)));
            }
        }
    };
    table::get(index).enter(thread, index);
}

/// Leaves the object's lock once. Returns false if the thread does not hold it. Never stops for a safepoint.
#[inline]
pub fn try_exit(thread: &Mutator, object: Obj<'_>) -> bool {
    bias::try_exit(thread, object) || try_exit_by_swapping(thread, object)
}

fn try_exit_by_swapping(thread: &Mutator, object: Obj<'_>) -> bool {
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
        if thin_lock::try_unlock(object.mark_cell(), found, MarkWord(left)) {
            return true;
        }
    }
}

fn exit_inflated(thread: &Mutator, object: Obj<'_>, mark: MarkWord) -> bool {
    let Some(monitor) = monitor_of(mark).filter(|monitor| monitor.lock.owner() == thread.lock_owner().index()) else {
        return false;
    };
    match monitor.lock.header.recursion.load(Relaxed) {
        0 => monitor.release(),
        deep::FULL_COUNT if deep::try_exit(thread, object) => {}
        recursion => monitor.lock.header.recursion.store(recursion - 1, Relaxed),
    }
    true
}

/// Locks `object` for the top frame, if that needs no waiting.
#[inline(never)]
pub fn try_enter_for_frame(thread: &Mutator, frame: *const Frame, object: Obj<'_>) -> bool {
    let is_locked = try_enter(thread, object);
    if is_locked {
        thread.push_lock(frame, object);
    }
    is_locked
}

/// Locks `object` for the top frame, waiting as long as it takes.
pub fn enter_for_frame(thread: &mut Mutator, object: Handle) {
    enter(thread, object);
    thread.push_lock(thread.top_frame(), thread.get(object));
}

/// Releases the top frame's newest lock of `object`. Returns false if it has none.
pub fn exit_for_frame(thread: &Mutator, frame: *const Frame, object: Obj<'_>) -> bool {
    thread.remove_lock(frame, object) && try_exit(thread, object)
}

fn monitor_of(mark: MarkWord) -> Option<&'static Monitor> {
    (mark.state() == LockState::Inflated).then(|| table::get(mark.get(OWNER)))
}

fn owner_index(object: Obj<'_>) -> u32 {
    let mark = bias::unbiased(object.mark());
    monitor_of(mark).map_or(mark.get(OWNER), |monitor| monitor.lock.owner())
}

/// Who holds the object's lock.
pub fn owner(object: Obj<'_>) -> Option<&'static LockOwner> {
    let index = owner_index(object);
    (index != 0).then(|| LockOwner::with_index(index))
}

pub fn holds_lock(thread: &Mutator, object: Obj<'_>) -> bool {
    owner_index(object) == thread.lock_owner().index()
}

/// The index of the object's monitor, which is made if there is none, unless the object is biased to another thread.
fn inflate(thread: &mut Mutator, handle: Handle) -> Result<Option<u32>, Error> {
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
        if thin_lock::try_inflate(
            object.mark_cell(),
            [found, mark],
            deep::monitor_count(mark),
            &monitor.lock.header,
            index,
        ) {
            monitor.object.set(Some(object.raw()));
            for class in object.klass().ancestry() {
                class.header.was_inflated.store(true, Relaxed);
            }
            return Ok(Some(index));
        }
    }
}

/// The index of the monitor of an object whose lock the thread holds.
fn inflate_held(thread: &mut Mutator, object: Handle) -> Result<u32, Error> {
    Ok(inflate(thread, object)?.expect("a held lock is biased to no other thread"))
}

/// `Object.wait`.
pub fn wait(thread: &mut Mutator, object: Handle, timeout: Option<Duration>) -> Result<(), Error> {
    if !holds_lock(thread, thread.get(object)) {
        return Err(Error::NotOwner);
    }
    if take_interrupt(thread) {
        return Err(Error::WaitInterrupted);
    }
    let index = inflate_held(thread, object)?;
    // A notified thread returns normally even if interrupted too, so that the notification is not lost (JLS 17.2.4).
    let was_notified = table::get(index).wait(thread, index, timeout);
    if !was_notified && take_interrupt(thread) { Err(Error::WaitInterrupted) } else { Ok(()) }
}

/// `Object.notify` or `notifyAll`: moves on up to `limit` waiting threads.
pub fn notify(thread: &Mutator, object: Obj<'_>, limit: usize) -> Result<(), Error> {
    if !holds_lock(thread, object) {
        return Err(Error::NotOwner);
    }
    let mark = object.mark();
    // Waiting inflates, so no other lock has waiters.
    if let Some(monitor) = monitor_of(mark) {
        monitor.notify(thread, mark.get(OWNER), limit);
    }
    Ok(())
}

/// The object whose lock a stack is blocked on.
pub fn contended_object(stack: &JavaStack) -> Option<Obj<'_>> {
    stack.load(&table::get(stack.lock_owner().entering.load(Relaxed).checked_sub(1)?).object)
}

/// The object on which a stack has called `wait`.
pub fn awaited_object(stack: &JavaStack) -> Option<Obj<'_>> {
    stack.load(&table::get(stack.lock_owner().waiting_on.load(Relaxed).checked_sub(1)?).object)
}

/// Takes a lock that no frame records. It is inflated, so that it can be found when the thread ends.
pub fn enter_for_jni(thread: &mut Mutator, object: Handle) -> Result<(), Error> {
    enter(thread, object);
    match inflate_held(thread, object) {
        Ok(index) => {
            thread.jni_monitors.borrow_mut().insert(index);
            Ok(())
        }
        Err(error) => {
            try_exit(thread, thread.get(object));
            Err(error)
        }
    }
}

fn jni_monitors(stack: &JavaStack) -> Vec<&'static Monitor> {
    let (indices, own) = (stack.jni_monitors.borrow(), stack.lock_owner().index());
    indices.iter().map(|&index| table::get(index)).filter(|monitor| monitor.lock.owner() == own).collect()
}

/// The objects that a stack holds through [`enter_for_jni`], and perhaps some that its frames hold.
pub fn jni_locks(stack: &JavaStack) -> impl Iterator<Item = Obj<'_>> {
    jni_monitors(stack).into_iter().filter_map(|monitor| stack.load(&monitor.object))
}

/// Releases the locks that an ending thread took through [`enter_for_jni`] and never left.
pub(crate) fn release_jni_locks(thread: &Mutator) {
    for monitor in jni_monitors(thread) {
        monitor.release();
    }
    thread.jni_monitors.take();
}
