//! The changes that locking makes to a Mark Word that other threads may be changing too.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use davit_layout::MarkWord;
use davit_layout::mark::{LOCK_MASK, LockState, OWNER, STATE};

use super::primitives::{AtomicU64, MonitorHeader};

/// Reads the word, and with it the monitor that it may name.
#[inline]
pub fn read(word: &AtomicU64) -> MarkWord {
    MarkWord(word.load(Acquire))
}

/// Adds a hold, unless the word is no longer `found`.
#[inline]
pub fn try_lock(word: &AtomicU64, found: MarkWord, locked: MarkWord) -> bool {
    word.compare_exchange(found.0, locked.0, Acquire, Relaxed).is_ok()
}

/// Takes a hold away, unless the word is no longer `found`.
#[inline]
pub fn try_unlock(word: &AtomicU64, found: MarkWord, left: MarkWord) -> bool {
    word.compare_exchange(found.0, left.0, Release, Relaxed).is_ok()
}

/// Moves a lock into the unused monitor with this index, unless the word is no longer `found`. `thin` is that same lock
/// with no bias, and `recursion` its count as a monitor keeps it. The owner notices when its own swap fails.
pub fn try_inflate(
    word: &AtomicU64,
    [found, thin]: [MarkWord; 2],
    recursion: u32,
    monitor: &MonitorHeader,
    index: u32,
) -> bool {
    monitor.lock.store((thin.0 & (STATE.mask() | OWNER.mask())) as u32, Relaxed);
    monitor.recursion.store(recursion, Relaxed);
    let inflated = MarkWord(thin.0 & !LOCK_MASK).with(STATE, LockState::Inflated as u32).with(OWNER, index);
    let is_inflated = word.compare_exchange(found.0, inflated.0, AcqRel, Relaxed).is_ok();
    if !is_inflated {
        // With no owner, the monitor is idle, and the next deflation takes it back.
        monitor.lock.store(0, Relaxed);
    }
    is_inflated
}
