//! Holds of a lock beyond those that a Mark Word can count.
//!
//! The owner keeps them on a list of its own, so recursion takes no monitor. The lock then has its full count and the
//! flag [`DEEP`], with which compiled code leaves every exit to the runtime.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use davit_layout::MarkWord;
use davit_layout::mark::{DEEP, LockState, RECURSION};

use crate::object::Obj;
use crate::thread::{DeepHold, Mutator};

/// Stands for [`DEEP`] in a monitor's count, once the lock is inflated.
const DEEP_COUNT: u32 = 1 << 31;

/// A monitor's count when its newest hold is on the owner's list.
pub(super) const FULL_COUNT: u32 = DEEP_COUNT | RECURSION.max();

/// The count with which a monitor takes over a thin lock.
pub(super) fn monitor_count(mark: MarkWord) -> u32 {
    if mark.0 & DEEP == 0 { mark.get(RECURSION) } else { FULL_COUNT }
}

/// Adds a hold to the thread's own lock, whose count is full. Returns false if the word is no longer `found`.
#[cold]
pub(super) fn try_enter(thread: &Mutator, object: Obj<'_>, found: MarkWord) -> bool {
    let mark = super::bias::unbiased(found);
    let is_first = mark.0 & DEEP == 0;
    if is_first && object.mark_cell().compare_exchange(found.0, mark.0 | DEEP, Acquire, Relaxed).is_err() {
        return false;
    }
    thread.deep_holds.borrow_mut().push(DeepHold { object: object.slot(), is_first });
    true
}

/// Takes the object's newest hold off the thread's list. Returns false if there is none.
#[cold]
pub(super) fn try_exit(thread: &Mutator, object: Obj<'_>) -> bool {
    let mut holds = thread.deep_holds.borrow_mut();
    let Some(position) = holds.iter().rposition(|hold| hold.object == object.slot()) else { return false };
    if holds.remove(position).is_first {
        let without_flag = |mark| (MarkWord(mark).state() == LockState::Thin).then_some(mark & !DEEP);
        if let Err(mark) = object.mark_cell().fetch_update(AcqRel, Acquire, without_flag)
            && let Some(monitor) = super::monitor_of(MarkWord(mark))
        {
            monitor.lock.header.recursion.store(RECURSION.max(), Relaxed);
        }
    }
    true
}
