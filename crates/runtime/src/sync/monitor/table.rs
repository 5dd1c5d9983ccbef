//! The side table of inflated monitors, indexed by the Mark Word's owner field.
//!
//! Idle monitors are taken back at each collection, and sooner if those in use double. So the table, and the cost of
//! scanning it, follow the monitors that are held or wanted at one time.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::mark::{LOCK_MASK, OWNER};
use davit_layout::{RootCell, monitor};
use davit_platform::memory::Reservation;
use davit_platform::resources;
use parking_lot::Mutex;

use super::Monitor;
use crate::sync::Error;
use crate::thread::{Mutator, World};
use crate::vm::fatal;

const _: () = assert!(size_of::<Monitor>() <= monitor::SIZE);

/// Up to this many monitors are not worth a safepoint.
const MIN_LIMIT: usize = 1 << 14;

struct Table {
    /// Only the pages of the monitors that have been used take memory.
    memory: Reservation,
    /// As many monitors as a Mark Word can name, unless the process is short of address space.
    capacity: usize,
    indices: Mutex<Indices>,
}

/// Each index below the sum of the two lengths is on one of the lists.
struct Indices {
    taken: Vec<u32>,
    free: Vec<u32>,
    /// How many may be taken before the next deflation.
    limit: usize,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let capacity = (resources::reservable_bytes() / 32 / monitor::SIZE).clamp(MIN_LIMIT, OWNER.max() as usize);
    let memory = Reservation::committed(capacity * monitor::SIZE)
        .unwrap_or_else(|error| fatal(format_args!("cannot reserve the table of monitors: {error}")));
    Table { memory, capacity, indices: Mutex::new(Indices { taken: Vec::new(), free: Vec::new(), limit: MIN_LIMIT }) }
});

pub fn table_address() -> usize {
    TABLE.memory.start()
}

fn place_of(index: u32) -> *mut Monitor {
    (table_address() + index as usize * monitor::SIZE) as *mut Monitor
}

#[inline]
pub(super) fn get(index: u32) -> &'static Monitor {
    // SAFETY: every index comes from `take`, which has put a monitor there, and the table is never freed.
    unsafe { &*place_of(index) }
}

/// An unused monitor, unless it is time to [`make_room`].
pub(super) fn take() -> Option<u32> {
    let mut indices = TABLE.indices.lock();
    if indices.taken.len() >= indices.limit {
        return None;
    }
    let index = indices.free.pop().unwrap_or_else(|| {
        let fresh = indices.taken.len() as u32;
        // SAFETY: the limit keeps the place within the table, and nobody knows of it yet.
        unsafe { place_of(fresh).write(Monitor::new()) };
        fresh
    });
    indices.taken.push(index);
    Some(index)
}

/// Stops the world to deflate, unless another thread has just done so.
#[cold]
pub(super) fn make_room(thread: &mut Mutator) -> Result<(), Error> {
    thread.stop_the_world_to("DeflateMonitors", |thread, _| {
        let mut indices = TABLE.indices.lock();
        if indices.taken.len() >= indices.limit {
            indices.deflate_idle(thread);
            // With nearly all monitors busy, deflation would free too few to be worth its cost.
            if indices.taken.len() > TABLE.capacity - TABLE.capacity / 32 {
                return Err(Error::TooManyMonitors);
            }
        }
        Ok(())
    })
}

/// Visits the roots that hold the objects for which threads are waiting, as [`deflate_idle`] has left them.
pub(crate) fn visit_objects(_: &World, mut visit: impl FnMut(&RootCell)) {
    for &index in &TABLE.indices.lock().taken {
        visit(&get(index).kept);
    }
}

/// Returns each object whose monitor nobody holds or wants to the unlocked state, and frees the monitors of dead ones.
pub(crate) fn deflate_idle(thread: &Mutator, _: &World) {
    TABLE.indices.lock().deflate_idle(thread);
}

impl Indices {
    fn deflate_idle(&mut self, thread: &Mutator) {
        self.taken.retain(|&index| {
            let monitor = get(index);
            let (object, has_users) = (thread.load_root(monitor.object), monitor.users.load(Relaxed) > 0);
            monitor.kept.set(object.filter(|_| has_users).map(|object| object.raw()));
            if has_users || monitor.lock.owner() != 0 && object.is_some() {
                return true;
            }
            if let Some(object) = object {
                object.mark_cell().fetch_and(!LOCK_MASK, Relaxed);
            }
            monitor.lock.header.lock.store(0, Relaxed);
            monitor.object.set(None);
            self.free.push(index);
            false
        });
        self.limit = (2 * self.taken.len()).clamp(MIN_LIMIT, TABLE.capacity);
    }
}
