//! Biased locks, which their owner counts with plain stores (`-XX:+UseBiasedLocking`).
//!
//! An unlocked object is biased to the first thread that locks it. Only that thread changes the lock bits while the
//! object's epoch is the thread's own, so another must stop it to *revoke* the bias, which leaves a thin lock or none.
//! Revoking is slow, and two limits keep it rare. A class whose objects are often revoked is biased no more. A thread
//! whose objects are often revoked gets a new epoch, which revokes all of them at once: anyone may swap a stale bias.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use davit_layout::MarkWord;
use davit_layout::klass::MAX_REVOCATIONS;
use davit_layout::mark::{EPOCH, LOCK_MASK, LockState, ONE_HOLD, OWNER, RECURSION, SHALLOW_LOCK_MASK};

use crate::object::Obj;
use crate::thread::{Handle, LockOwner, Mutator, Stopped};

/// How many single revocations a thread suffers in one epoch.
const REVOCATIONS_PER_EPOCH: u32 = 16;

#[inline]
fn favours(lock_bits: u32, thread: &Mutator) -> bool {
    (u64::from(lock_bits) ^ thread.block.bias_bits.get()) & SHALLOW_LOCK_MASK == 0
}

/// Stores the lock bits `bits`, if `tested` are a bias to the thread with room for another hold.
#[inline]
fn store_if_favoured(thread: &Mutator, object: Obj<'_>, tested: u32, bits: u32) -> bool {
    let is_favoured = favours(tested, thread);
    if is_favoured {
        object.lock_cell().store(bits, Relaxed);
    }
    is_favoured
}

/// Counts one more hold, if the object is biased to the thread and not held too often.
#[inline]
pub(super) fn try_enter(thread: &Mutator, object: Obj<'_>) -> bool {
    let bits = object.lock_cell().load(Relaxed);
    store_if_favoured(thread, object, bits, bits + ONE_HOLD as u32)
}

/// Counts one hold less, if the object is biased to the thread and held.
#[inline]
pub(super) fn try_exit(thread: &Mutator, object: Obj<'_>) -> bool {
    let bits = object.lock_cell().load(Relaxed).wrapping_sub(ONE_HOLD as u32);
    store_if_favoured(thread, object, bits, bits)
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
