//! The side table of inflated monitors, indexed by the Mark Word's owner field.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::RootCell;
use davit_layout::mark::{LOCK_MASK, OWNER};
use parking_lot::Mutex;

use super::Monitor;
use crate::Thread;

/// Chunk `n` holds `2^n` monitors, so the table grows without moving any.
static CHUNKS: [OnceLock<Box<[Monitor]>>; OWNER.width as usize] = [const { OnceLock::new() }; OWNER.width as usize];

struct Indices {
    free: Vec<u32>,
    /// No index from this one on has been used.
    fresh: u32,
}

static INDICES: Mutex<Indices> = Mutex::new(Indices { free: Vec::new(), fresh: 0 });

#[inline]
pub(super) fn get(index: u32) -> &'static Monitor {
    let chunk = (index + 1).ilog2();
    let monitors = CHUNKS[chunk as usize].get_or_init(|| (0..1 << chunk).map(|_| Monitor::new()).collect());
    &monitors[(index + 1 - (1 << chunk)) as usize]
}

pub(super) fn take() -> u32 {
    let mut indices = INDICES.lock();
    indices.free.pop().unwrap_or_else(|| {
        assert!(indices.fresh < OWNER.max(), "more than {} monitors are in use at once", OWNER.max());
        indices.fresh += 1;
        indices.fresh - 1
    })
}

pub(super) fn give_back(index: u32) {
    INDICES.lock().free.push(index);
}

pub(super) fn in_use() -> impl Iterator<Item = &'static Monitor> {
    let fresh = INDICES.lock().fresh;
    (0..fresh).map(get).filter(|monitor| monitor.object.get().is_some())
}

/// The roots that hold the objects with monitors.
pub(crate) fn objects() -> impl Iterator<Item = &'static RootCell> {
    in_use().map(|monitor| &monitor.object)
}

/// Returns each object whose monitor nobody holds or wants to the unlocked state. The world is stopped.
pub(crate) fn deflate_idle(thread: &Thread) {
    let mut indices = INDICES.lock();
    for index in 0..indices.fresh {
        let monitor = get(index);
        if let Some(object) = thread.load(&monitor.object)
            && monitor.users.load(Relaxed) == 0
            && monitor.owner.load(Relaxed) == 0
        {
            object.mark_cell().fetch_and(!LOCK_MASK, Relaxed);
            monitor.object.set(None);
            indices.free.push(index);
        }
    }
}
