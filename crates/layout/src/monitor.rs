//! The start of an inflated monitor, which compiled code locks and unlocks while nobody has to be woken.

use std::mem::offset_of;
use std::sync::atomic::AtomicU32;

use crate::mark::OWNER;

/// The distance between monitors in their table, such that a Mark Word's owner field, unshifted, is an offset there.
pub const SIZE: usize = 1 << OWNER.shift;

/// Set in a held lock if releasing it has to wake a thread.
pub const MUST_WAKE: u32 = 1 << 31;

#[derive(Default)]
#[repr(C)]
pub struct MonitorHeader {
    /// Zero, or the owner's [thin lock bits](crate::MarkWord::thin_lock_bits) and perhaps [`MUST_WAKE`].
    pub lock: AtomicU32,
    /// How often the owner has entered, less one.
    pub recursion: AtomicU32,
}

pub const LOCK_OFFSET: u32 = offset_of!(MonitorHeader, lock) as u32;
pub const RECURSION_OFFSET: u32 = offset_of!(MonitorHeader, recursion) as u32;
