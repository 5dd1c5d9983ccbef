//! All fibers and their stacks, and which of them a collection must look at.
//!
//! A fiber's two stacks grow apart from a point in one page, so that a shallow one touches no other. They have no guard
//! pages, so neighbours share one of the process's limited mappings.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use davit_platform::memory::Reservation;
use parking_lot::Mutex;

use crate::{Thread, registry, vm};

/// How many idle fibers keep their pages.
const WARM_FIBERS: usize = 1024;
/// How much of the shared page the native stack gets.
const NATIVE_SHARE: usize = 2560;

struct Pool {
    all: Vec<&'static Thread>,
    idle: Vec<&'static Thread>,
    /// The fibers that have run since they were last found to hold no young object.
    recent: Vec<&'static Thread>,
}

/// Running threads take this lock, and do not stop while they hold it.
static POOL: Mutex<Pool> = Mutex::new(Pool { all: Vec::new(), idle: Vec::new(), recent: Vec::new() });

/// A fiber with no frames, and the top of its native stack.
pub(super) fn take() -> io::Result<(&'static Thread, usize)> {
    let idle = POOL.lock().idle.pop();
    let fiber = idle.map_or_else(create, Ok)?;
    Ok((fiber, fiber.free_slots.get() as usize))
}

fn create() -> io::Result<&'static Thread> {
    let stack_size = vm().flags().stack_size();
    let native_size = registry::native_stack_size(stack_size).next_multiple_of(davit_platform::memory::page_size());
    let memory = Reservation::committed(native_size + NATIVE_SHARE + registry::slots_size(stack_size))?;
    memory.avoid_huge_pages();
    let fiber = registry::new_thread()?;
    let middle = memory.start() + native_size + NATIVE_SHARE;
    fiber.use_native_stack(memory.start()..middle);
    fiber.use_slots(middle..memory.end());
    fiber.stack_memory.set(Some(memory));
    POOL.lock().all.push(fiber);
    Ok(fiber)
}

pub(super) fn give_back(fiber: &'static Thread) {
    fiber.clear_roots();
    if POOL.lock().idle.len() >= WARM_FIBERS
        && let Some(memory) = fiber.stack_memory.take()
    {
        // SAFETY: the fiber has ended, so nothing is on its stacks.
        unsafe { memory.discard(memory.start()..memory.end()) };
        fiber.stack_memory.set(Some(memory));
    }
    POOL.lock().idle.push(fiber);
}

pub(super) fn note_use(fiber: &'static Thread) {
    if !fiber.links.is_recent.load(Relaxed) {
        fiber.links.is_recent.store(true, Relaxed);
        POOL.lock().recent.push(fiber);
    }
}

/// Every fiber, mounted or not. The world is stopped.
pub fn all() -> Vec<&'static Thread> {
    POOL.lock().all.clone()
}

/// The fibers that may refer to young objects. The world is stopped.
pub(crate) fn recent() -> Vec<&'static Thread> {
    POOL.lock().recent.clone()
}

/// Leaves the parked fibers that hold only old objects out of young collections, until they run again.
pub(crate) fn retire_settled(holds_young: impl Fn(&Thread) -> bool) {
    POOL.lock().recent.retain(|fiber| {
        let is_recent = fiber.links.carrier.get().is_some() || holds_young(fiber);
        fiber.links.is_recent.store(is_recent, Relaxed);
        is_recent
    });
}
