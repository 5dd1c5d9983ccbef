//! The side table of inflated monitors, indexed by the Mark Word's owner field.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::mark::{LOCK_MASK, OWNER};
use davit_layout::{RootCell, monitor};
use davit_platform::memory::Reservation;
use parking_lot::Mutex;

use super::Monitor;
use crate::{Thread, fatal};

const _: () = assert!(size_of::<Monitor>() <= monitor::SIZE);

/// Room for as many monitors as a Mark Word can name. Only the pages of those that have been used take memory.
static TABLE: LazyLock<Reservation> = LazyLock::new(|| {
    Reservation::committed(OWNER.max() as usize * monitor::SIZE)
        .unwrap_or_else(|error| fatal(format_args!("cannot reserve the table of monitors: {error}")))
});

struct Indices {
    free: Vec<u32>,
    /// No index from this one on has been used.
    fresh: u32,
}

static INDICES: Mutex<Indices> = Mutex::new(Indices { free: Vec::new(), fresh: 0 });

pub fn table_address() -> usize {
    TABLE.start()
}

fn place_of(index: u32) -> *mut Monitor {
    (table_address() + index as usize * monitor::SIZE) as *mut Monitor
}

#[inline]
pub(super) fn get(index: u32) -> &'static Monitor {
    // SAFETY: every index comes from `take`, which has put a monitor there, and the table is never freed.
    unsafe { &*place_of(index) }
}

pub(super) fn take() -> u32 {
    let mut indices = INDICES.lock();
    indices.free.pop().unwrap_or_else(|| {
        assert!(indices.fresh < OWNER.max(), "more than {} monitors are in use at once", OWNER.max());
        // SAFETY: the place is within the table, and nobody knows of it yet.
        unsafe { place_of(indices.fresh).write(Monitor::default()) };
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
            && monitor.owner() == 0
        {
            object.mark_cell().fetch_and(!LOCK_MASK, Relaxed);
            monitor.object.set(None);
            indices.free.push(index);
        }
    }
}
