//! How a virtual thread leaves its carrier while it waits for a monitor, in step with the JDK's `VirtualThread`.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, fence};
use std::time::Duration;

use davit_layout::BasicType;
use parking_lot::{Condvar, Mutex};

use crate::object::known::{KnownClass, KnownField};
use crate::object::{Obj, Reference};
use crate::thread::fiber::continuation;
use crate::thread::{Handle, JavaStack, LockOwner, Mutator};
use crate::vm::release::UNMOUNTS_FOR_MONITORS;

static CLASS: KnownClass = KnownClass::new("java/lang/VirtualThread");
static CONTINUATION: KnownField<Reference> = CLASS.field("cont");
static STATE: KnownField<i32> = CLASS.field("state");
static TIMEOUT: KnownField<i64> = CLASS.field("timeout");
static IS_NOTIFIED: KnownField<bool> = CLASS.field("notified");
static IS_LISTED: KnownField<bool> = CLASS.field("onWaitingList");
static NEXT: KnownField<Reference> = CLASS.field("next");

// Values of `STATE`. The VM sets those that end in -ing, and the carrier the others once the thread has left it.
const RUNNING: i32 = 2;
const BLOCKING: i32 = 12;
const BLOCKED: i32 = 13;
const WAITING: i32 = 15;
const WAITED: i32 = 16;
const TIMED_WAITING: i32 = 17;
const TIMED_WAITED: i32 = 18;

/// The threads that the JDK's unblocker is to schedule.
struct Unblocked {
    owners: Mutex<Vec<&'static LockOwner>>,
    has_some: Condvar,
}

static UNBLOCKED: Unblocked = Unblocked { owners: Mutex::new(Vec::new()), has_some: Condvar::new() };

fn state_of(object: Obj<'_>) -> &AtomicI32 {
    // SAFETY: `offset_in` checks that the object has the field, which is an int.
    unsafe { AtomicI32::from_ptr(object.raw().field(STATE.offset_in(object) as usize)) }
}

/// The continuation of a `java.lang.Thread`, if that is a virtual one.
pub(crate) fn continuation_of(object: Obj<'_>) -> Option<Obj<'_>> {
    if CLASS.is_instance(object) { object.reference(&CONTINUATION) } else { None }
}

/// The virtual thread that a continuation runs. Its task has captured that, under a name that differs by release.
fn thread_of(continuation: Obj<'_>) -> Option<Obj<'_>> {
    static TASK: KnownField<Reference> = continuation::CLASS.field("target");
    let task = continuation.reference(&TASK)?;
    let fields = task.klass().fields().filter(|it| it.basic_type == BasicType::Reference && !it.access.is_static());
    // SAFETY: the task has these fields, which hold references.
    let mut captured = fields.filter_map(|field| unsafe { task.read_reference(field.offset as usize) });
    captured.find(|&object| continuation_of(object) == Some(continuation))
}

impl JavaStack {
    /// The `java.lang.Thread` whose frames these are. Unlike `Thread.currentThread`, it does not change while a virtual
    /// thread is being mounted, or while that borrows its carrier's identity.
    pub fn executing_thread(&self) -> Option<Obj<'_>> {
        let Some(continuation) = self.continuation() else { return self.load(&self.block.platform_thread) };
        let current = self.current_thread();
        let own = |&it: &Obj| continuation_of(it) == Some(continuation.object());
        current.filter(own).or_else(|| thread_of(continuation.object())).or(current)
    }
}

fn current<'t>(thread: &'t Mutator) -> Option<Obj<'t>> {
    thread.current_thread().filter(|&object| CLASS.is_instance(object))
}

/// Whether this is a virtual thread that may leave its carrier for a monitor. See [`Mutator::check_unpinned`].
pub(super) fn can_unmount(thread: &Mutator, own_frames: usize) -> bool {
    thread.is_virtual_thread()
        && UNMOUNTS_FOR_MONITORS.holds()
        && current(thread).is_some_and(|object| state_of(object).load(SeqCst) == RUNNING)
        && thread.check_unpinned(own_frames).is_ok()
}

fn unmount_as(thread: &mut Mutator, state: i32) {
    if let Some(object) = current(thread) {
        state_of(object).store(state, SeqCst);
    }
    // SAFETY: the frames that wait for a monitor own nothing.
    unsafe { thread.switch_to_carrier() };
}

/// Leaves the carrier until [`unblock`], or for no reason.
pub(super) fn block(thread: &mut Mutator) {
    unmount_as(thread, BLOCKING);
}

/// Leaves the carrier until an interrupt, the timeout, or a notification and then [`unblock`].
pub(super) fn wait(thread: &mut Mutator, timeout: Option<Duration>) {
    if let Some((object, timeout)) = current(thread).zip(timeout) {
        object.set(&TIMEOUT, timeout.as_millis().saturating_add(1).try_into().unwrap_or(i64::MAX));
    }
    unmount_as(thread, if timeout.is_some() { TIMED_WAITING } else { WAITING });
}

/// Tells the JDK whether a waiter's `wait` has been notified.
pub(super) fn set_notified(caller: &Mutator, waiter: &LockOwner, is_notified: bool) {
    let Some(object) = caller.load_root(waiter.virtual_thread()) else { return };
    object.set(&IS_NOTIFIED, is_notified);
    fence(SeqCst);
    _ = state_of(object)
        .fetch_update(SeqCst, SeqCst, |state| matches!(state, WAITED | TIMED_WAITED).then_some(BLOCKED));
}

pub(super) fn unblock(owner: &'static LockOwner) {
    UNBLOCKED.owners.lock().push(owner);
    UNBLOCKED.has_some.notify_one();
}

/// Waits for virtual threads to be unblocked, and returns them as a linked list.
pub fn take_unblocked<'s>(thread: &mut Mutator<'s>) -> Option<Handle<'s>> {
    let owners = thread.in_native(|| {
        let mut owners = UNBLOCKED.owners.lock();
        UNBLOCKED.has_some.wait_while(&mut owners, |owners| owners.is_empty());
        std::mem::take(&mut *owners)
    });
    let mut head = None;
    for object in owners.iter().rev().filter_map(|owner| thread.load_root(owner.virtual_thread())) {
        if !object.get(&IS_LISTED) {
            object.set(&IS_LISTED, true);
            object.set_reference(&NEXT, head.replace(object));
        }
    }
    head.map(|head| thread.handle(head))
}
