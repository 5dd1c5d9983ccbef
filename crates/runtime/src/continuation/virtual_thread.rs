//! How a virtual thread leaves its carrier while it waits for a monitor, in step with the JDK's `VirtualThread`.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, fence};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::known::{KnownClass, KnownField};
use crate::release::UNMOUNTS_FOR_MONITORS;
use crate::{Handle, Obj, Reference, Thread};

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

/// The fibers that the JDK's unblocker is to schedule.
static UNBLOCKED: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());
static HAS_UNBLOCKED: Condvar = Condvar::new();

fn state_of(object: Obj<'_>) -> &AtomicI32 {
    // SAFETY: the object is a `VirtualThread`, whose state is an int.
    unsafe { AtomicI32::from_ptr(object.raw().field(STATE.offset_in(object) as usize)) }
}

/// The fiber of a `java.lang.Thread`, if that is a virtual one that has begun and not ended.
pub fn fiber_of(object: Obj<'_>) -> Option<&'static Thread> {
    super::fiber_of(Some(object).filter(|&object| CLASS.is_instance(object))?.reference(&CONTINUATION)?)
}

impl Thread {
    fn virtual_thread(&self) -> Option<Obj<'_>> {
        self.load(&self.current_thread).filter(|&object| CLASS.is_instance(object))
    }

    /// Whether this is a virtual thread that may leave its carrier for a monitor. See [`Self::check_unpinned`].
    pub(crate) fn can_unmount(&self, own_frames: usize) -> bool {
        self.links.is_virtual_thread.get()
            && UNMOUNTS_FOR_MONITORS.holds()
            && self.virtual_thread().is_some_and(|object| state_of(object).load(SeqCst) == RUNNING)
            && self.check_unpinned(own_frames).is_ok()
    }

    fn unmount_as(&mut self, state: i32) {
        self.virtual_thread().into_iter().for_each(|object| state_of(object).store(state, SeqCst));
        self.switch_to_carrier();
    }

    /// Leaves the carrier until [`Self::unblock`], or for no reason.
    pub(crate) fn block_unmounted(&mut self) {
        self.unmount_as(BLOCKING);
    }

    /// Leaves the carrier until an interrupt, the timeout, or a notification and then [`Self::unblock`].
    pub(crate) fn wait_unmounted(&mut self, timeout: Option<Duration>) {
        if let Some((object, timeout)) = self.virtual_thread().zip(timeout) {
            object.set(&TIMEOUT, timeout.as_millis().saturating_add(1).try_into().unwrap_or(i64::MAX));
        }
        self.unmount_as(if timeout.is_some() { TIMED_WAITING } else { WAITING });
    }

    /// Tells the JDK whether this thread's `wait` has been notified. The calling thread is running.
    pub(crate) fn set_notified_unmounted(&self, is_notified: bool) {
        let Some(object) = self.virtual_thread() else { return };
        object.set(&IS_NOTIFIED, is_notified);
        fence(SeqCst);
        _ = state_of(object)
            .fetch_update(SeqCst, SeqCst, |state| matches!(state, WAITED | TIMED_WAITED).then_some(BLOCKED));
    }

    pub(crate) fn unblock(&'static self) {
        UNBLOCKED.lock().push(self);
        HAS_UNBLOCKED.notify_one();
    }
}

/// Waits for virtual threads to be unblocked, and returns them as a linked list.
pub fn take_unblocked(thread: &mut Thread) -> Option<Handle> {
    let fibers = thread.in_native(|| {
        let mut unblocked = UNBLOCKED.lock();
        HAS_UNBLOCKED.wait_while(&mut unblocked, |fibers| fibers.is_empty());
        std::mem::take(&mut *unblocked)
    });
    let mut head = None;
    for object in fibers.iter().rev().filter_map(|fiber| fiber.virtual_thread()) {
        if !object.get(&IS_LISTED) {
            object.set(&IS_LISTED, true);
            object.set_reference(&NEXT, head.replace(object));
        }
    }
    head.map(|head| thread.handle(head))
}
