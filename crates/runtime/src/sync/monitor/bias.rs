//! Biased locks, which their owner counts with plain stores (`-XX:+UseBiasedLocking`).
//!
//! An unlocked object is biased to the first thread that locks it. Only that thread changes the lock bits while the
//! object's epoch is the thread's own, so another must stop it to *revoke* the bias, which leaves a thin lock or none.
//! Revoking is slow, and two limits keep it rare. A class whose objects are often revoked is biased no more. A thread
//! whose objects are often revoked gets a new epoch, which revokes all of them at once: anyone may swap a stale bias.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use davit_layout::MarkWord;
use davit_layout::klass::MAX_REVOCATIONS;
use davit_layout::mark::{EPOCH, LOCK_MASK, LockState, OWNER, RECURSION};

use crate::object::Obj;
use crate::thread::{Handle, LockOwner, Mutator, Stopped};

/// How many single revocations a thread suffers in one epoch.
const REVOCATIONS_PER_EPOCH: u32 = 16;

/// Adds `change` to the holds, if the object is biased to the thread and the Mark Word can count that many.
#[inline]
fn count_holds(thread: &Mutator, object: Obj<'_>, change: i32) -> bool {
    let bits = MarkWord(object.lock_cell().load(Relaxed).into());
    let is_favoured = bits.0 & LOCK_MASK & !RECURSION.mask() == thread.block.bias_bits.get();
    let holds = bits.get(RECURSION).wrapping_add_signed(change);
    let is_counted = is_favoured && holds <= RECURSION.max();
    if is_counted {
        object.lock_cell().store(bits.with(RECURSION, holds).0 as u32, Relaxed);
    }
    is_counted
}

#[inline]
pub(super) fn try_enter(thread: &Mutator, object: Obj<'_>) -> bool {
    count_holds(thread, object, 1)
}

#[inline]
pub(super) fn try_exit(thread: &Mutator, object: Obj<'_>) -> bool {
    count_holds(thread, object, -1)
}

/// The lock bits with which the thread takes an object that is unlocked.
#[inline]
pub(super) fn first_lock_bits(thread: &Mutator, object: Obj<'_>) -> u64 {
    let may_bias = object.klass().header.revocations.load(Relaxed) < MAX_REVOCATIONS;
    if may_bias { thread.block.first_lock_bits.get() } else { thread.block.thin_lock_bits.get() }
}

/// The same lock without any bias.
#[inline]
pub(super) fn unbiased(mark: MarkWord) -> MarkWord {
    let unlocked = mark.0 & !LOCK_MASK;
    match (mark.state(), mark.get(RECURSION)) {
        (LockState::Biased, 0) => MarkWord(unlocked),
        (LockState::Biased, holds) => {
            MarkWord(unlocked | MarkWord::thin_lock_bits(mark.get(OWNER))).with(RECURSION, holds - 1)
        }
        _ => mark,
    }
}

/// Whether the object is biased to another thread, and so cannot simply be swapped.
#[inline]
pub(super) fn favours_another(mark: MarkWord, thread: &Mutator) -> bool {
    mark.state() == LockState::Biased && mark.get(OWNER) != thread.lock_owner().index()
}

/// Takes away the object's bias, if it has one that `is_free` says its owner will not store to. Says whether it did.
fn remove_if(object: Obj<'_>, is_free: impl Fn(MarkWord) -> bool) -> bool {
    let without = |mark: MarkWord| (mark.state() == LockState::Biased && is_free(mark)).then(|| unbiased(mark).0);
    object.mark_cell().fetch_update(AcqRel, Acquire, |mark| without(MarkWord(mark))).is_ok()
}

/// Takes away any bias to another thread. The object may have a new one by the time that this returns.
pub(super) fn revoke(thread: &mut Mutator, object: Handle) {
    let mark = thread.get(object).mark();
    if !favours_another(mark, thread) {
        return;
    }
    let owner = LockOwner::with_index(mark.get(OWNER));
    let owning_thread = owner.thread().expect("only platform threads bias locks");
    let is_owners = |mark: MarkWord| mark.get(OWNER) == owner.index();
    // Epochs change only while the world is stopped, so a stale bias stays stale meanwhile.
    if remove_if(thread.get(object), |mark| is_owners(mark) && mark.get(EPOCH) != owner.bias_epoch.load(Relaxed)) {
        return;
    }
    let revoke = |thread: &Mutator, _: Stopped| {
        let object = thread.get(object);
        if remove_if(object, is_owners) {
            let of_class = &object.klass().header.revocations;
            of_class.store(of_class.load(Relaxed).saturating_add(1), Relaxed);
            owner.revocations.fetch_add(1, Relaxed);
        }
        owner.revocations.load(Relaxed) >= REVOCATIONS_PER_EPOCH
    };
    if thread.handshake(|_| Some(owning_thread), revoke) == Some(true) {
        // When the epochs come round again, old biases hold again, which does no harm.
        thread.stop_the_world_to("RevokeBias", |_, world| {
            world.thread(owning_thread).stack().begin_bias_epoch((owner.bias_epoch.load(Relaxed) + 1) & EPOCH.max());
        });
    }
}
