//! Java's locks (JVMS 2.11.10, JLS 17.1 and 17.2).
//!
//! An uncontended lock lives in the Mark Word, thin or [biased](bias), however [deep] it is. The first thread that must
//! wait for it, or wait on it, inflates it into a [`Monitor`]. Idle monitors are deflated at safepoints.
//!
//! It uses `protocol`, `vm`, `object` and `thread`, and the rest of `sync` to block.

mod back_off;
mod bias;
mod deep;
mod inflated;
mod table;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_layout::MarkWord;
use davit_layout::mark::{DEEP, LOCK_MASK, LockState, ONE_HOLD, OWNER, RECURSION, STATE};
use rustc_hash::FxHashSet;

use self::back_off::BackOff;
use self::inflated::Monitor;
pub use self::table::table_address;
pub(crate) use self::table::{deflate_idle, visit_objects};
use super::Error;
use super::blocking::take_interrupt;
use crate::object::Obj;
use crate::protocol::thin_lock;
use crate::thread::fiber::frozen::Frames;
use crate::thread::{Frame, Handle, JavaStack, LockOwner, Mutator, Status, Wait};
use crate::tool_interface::{self, MonitorStep};

/// How often a thread tries a lock for which no monitor is left.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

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
    // SAFETY: the thread is not frozen within an opaque call.
    thread.opaquely(|thread| unsafe { enter_for_java(thread, object) });
}

/// Like [`enter`], but a virtual thread may be frozen meanwhile. [`complete_pending`] then goes on in its place.
///
/// # Safety
/// The newest Java frame is at `monitorenter` or at the start of a synchronized method, and the Rust frames above it own
/// nothing. If it is compiled, it has called through the stub that keeps every register.
#[inline]
pub unsafe fn enter_for_java(thread: &mut Mutator, object: Handle) {
    if !try_enter(thread, thread.get(object)) {
        enter_contended(thread, object);
    }
}

#[cold]
fn enter_contended(thread: &mut Mutator, object: Handle) {
    let mut back_off = BackOff::begin(thread);
    // A look at once might well succeed, but two busy threads would then take turns at every entry.
    if !bias::favours_another(thread.get(object).mark(), thread) {
        back_off.spin();
    }
    let index = loop {
        bias::revoke(thread, object);
        if try_enter(thread, thread.get(object)) {
            return back_off.end(thread);
        }
        if back_off.spin() {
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
        0 => monitor.release(thread),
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
///
/// # Safety
/// As for [`enter_for_java`].
pub unsafe fn enter_for_frame(thread: &mut Mutator, object: Handle) {
    // SAFETY: the caller vouches for the frame.
    unsafe { enter_for_java(thread, object) };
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

/// How often the stack that holds the object's lock has entered it.
pub fn entry_count(object: Obj<'_>, holder: &JavaStack) -> usize {
    let mark = bias::unbiased(object.mark());
    let again = monitor_of(mark).map_or(mark.get(RECURSION), |monitor| monitor.lock.header.recursion.load(Relaxed));
    let deep = holder.deep_holds.borrow().iter().filter(|hold| hold.object == object.slot()).count();
    1 + deep + if again == deep::FULL_COUNT { RECURSION.max() } else { again } as usize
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
            monitor.object.set(Some(object.live()));
            return Ok(Some(index));
        }
    }
}

/// The index of the monitor of an object whose lock the thread holds.
fn inflate_held(thread: &mut Mutator, object: Handle) -> Result<u32, Error> {
    Ok(inflate(thread, object)?.expect("a held lock is biased to no other thread"))
}

/// `Object.wait`.
///
/// # Safety
/// The caller is the native method on top of the stack. It owns nothing, and throws the error if there is one.
pub unsafe fn wait(thread: &mut Mutator, object: Handle, timeout: Option<Duration>) -> Result<(), Error> {
    if !holds_lock(thread, thread.get(object)) {
        return Err(Error::NotOwner);
    }
    announce(thread, object, MonitorStep::Waiting { timeout });
    if take_interrupt(thread) {
        announce(thread, object, MonitorStep::Waited { has_timed_out: false });
        return Err(Error::WaitInterrupted);
    }
    let index = inflate_held(thread, object)?;
    table::get(index).begin_wait(thread, index, timeout);
    let wait = table::get(index).complete(thread, index).expect("the wait has just begun");
    end_wait(thread, wait)
}

#[inline]
fn announce(thread: &mut Mutator, object: Handle, step: MonitorStep) {
    if let Some(agents) = tool_interface::wanting(step.event()) {
        agents.monitor_step(thread, object, step);
    }
}

fn end_wait(thread: &Mutator, wait: Wait) -> Result<(), Error> {
    // A notified thread returns normally even if interrupted too, so that the notification is not lost (JLS 17.2.4).
    if !wait.was_notified && take_interrupt(thread) { Err(Error::WaitInterrupted) } else { Ok(()) }
}

/// What a thread was doing with a monitor when it was frozen, and has now done.
pub(crate) enum Completed<'s> {
    Entered(Handle<'s>),
    Waited(Result<(), Error>),
}

/// Goes on with the [`enter_for_java`] or the [`wait`] in which the thread was frozen, if it was.
///
/// # Safety
/// The thread has no frames on its stack. Should it be frozen again meanwhile, this is called anew.
pub(crate) unsafe fn complete_pending<'s>(thread: &mut Mutator<'s>) -> Option<Completed<'s>> {
    let owner = thread.lock_owner();
    let index = owner.waiting_on.load(Relaxed).max(owner.entering.load(Relaxed)).checked_sub(1)?;
    let monitor = table::get(index);
    Some(match monitor.complete(thread, index) {
        Some(wait) => Completed::Waited(end_wait(thread, wait)),
        None => Completed::Entered(thread.root_handle(monitor.object).expect("a monitor with users keeps its object")),
    })
}

/// If an owner that is `abandoned` holds the object's lock, hands that over to `heir`. The world is stopped.
pub(crate) fn disown(object: Obj<'_>, abandoned: &FxHashSet<u32>, heir: u32) {
    if !abandoned.contains(&owner_index(object)) {
        return;
    }
    let (mark, heir_bits) = (object.mark(), MarkWord::thin_lock_bits(heir));
    match monitor_of(mark) {
        Some(monitor) => monitor.lock.header.lock.store(heir_bits as u32, Relaxed),
        None => object.mark_cell().store(mark.0 & !LOCK_MASK | heir_bits, Relaxed),
    }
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

/// The object whose lock a thread is blocked on.
pub fn contended_object<'t>(frames: impl Into<Frames<'t>>) -> Option<Obj<'t>> {
    object_in(frames.into(), |owner| &owner.entering)
}

/// The object on which a thread has called `wait`.
pub fn awaited_object<'t>(frames: impl Into<Frames<'t>>) -> Option<Obj<'t>> {
    object_in(frames.into(), |owner| &owner.waiting_on)
}

fn object_in<'t>(frames: Frames<'t>, monitor: fn(&LockOwner) -> &AtomicU32) -> Option<Obj<'t>> {
    let index = monitor(frames.lock_owner()?).load(Relaxed).checked_sub(1)?;
    // SAFETY: the address comes from a root, and nothing collects while frames are borrowed.
    table::get(index).object.get().map(|object| unsafe { Obj::from_raw(object) })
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
    jni_monitors(stack).into_iter().filter_map(|monitor| stack.load_root(monitor.object))
}

/// Releases the locks that an ending thread took through [`enter_for_jni`] and never left.
#[inline]
pub(crate) fn release_jni_locks(thread: &Mutator) {
    #[cold]
    fn release_all(thread: &Mutator) {
        for monitor in jni_monitors(thread) {
            monitor.release(thread);
        }
        thread.jni_monitors.take();
    }
    if !thread.jni_monitors.borrow().is_empty() {
        release_all(thread);
    }
}

/// Leaves once a lock that JNI took. Returns false if the thread does not hold it.
pub fn exit_for_jni(thread: &Mutator, object: Obj<'_>) -> bool {
    let was_held = try_exit(thread, object);
    if object.mark().state() == LockState::Inflated && !holds_lock(thread, object) {
        thread.jni_monitors.borrow_mut().remove(&object.mark().get(OWNER));
    }
    was_held
}
