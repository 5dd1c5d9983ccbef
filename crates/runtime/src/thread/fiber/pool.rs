//! All fibers, of which there are few more than may be resident.
//!
//! A fiber's memory is a guard, the native stack and the interpreter's stack. The two stacks grow apart from a point in
//! one page, so that a shallow fiber touches few others.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use davit_platform::memory::{self, Reservation};
use davit_platform::resources;
use parking_lot::Mutex;

use crate::thread::stack::{native_stack_size, slots_size};
use crate::thread::{JavaStack, Mutator, OsThread, StackId, World, threads};
use crate::vm::vm;

/// Each fiber takes two of the process's limited mappings, and a few pages.
const MAX_RESIDENTS: usize = 4096;
/// How many idle fibers keep their pages.
const WARM_FIBERS: usize = 128;
/// Larger than the frames of most C code, which could step over a single page.
const GUARD_BYTES: usize = 64 << 10;
/// How much of the shared page the native stack gets.
const NATIVE_SHARE: usize = 2560;

#[derive(Default)]
pub(in crate::thread) struct Pool {
    /// Running threads take this lock, and do not stop while they hold it.
    lists: Mutex<Lists>,
    residents: AtomicUsize,
    max_residents: OnceLock<usize>,
    collections: AtomicUsize,
}

#[derive(Default)]
struct Lists {
    all: Vec<StackId>,
    /// The idle fibers that have their pages, but for the one that each OS thread may keep to itself.
    warm: Vec<StackId>,
    cold: Vec<StackId>,
}

#[inline]
fn pool() -> &'static Pool {
    &threads().fibers
}

pub(super) fn all() -> Vec<StackId> {
    pool().lists.lock().all.clone()
}

/// The bytes beneath and above the point from which the stacks grow.
fn sizes() -> (usize, usize) {
    let stack_size = vm().flags().stack_size();
    let native = native_stack_size(stack_size).next_multiple_of(memory::page_size());
    (GUARD_BYTES + native + NATIVE_SHARE, slots_size(stack_size))
}

/// A count that changes whenever objects may have moved.
#[inline]
pub(super) fn collections() -> usize {
    pool().collections.load(Relaxed)
}

pub fn note_collection(_: &World) {
    pool().collections.fetch_add(1, Relaxed);
}

#[inline]
pub fn residents() -> usize {
    pool().residents.load(Relaxed)
}

/// Resident continuations take at most a quarter of the address space that is left.
#[inline]
pub fn max_residents() -> usize {
    *pool().max_residents.get_or_init(|| MAX_RESIDENTS.min(resources::reservable_bytes() / 4 / (sizes().0 + sizes().1)))
}

pub fn has_room_for(fiber: &JavaStack) -> bool {
    fiber.is_resident() || residents() < max_residents()
}

pub fn make_resident(fiber: &JavaStack) {
    if !fiber.links.is_resident.replace(true) {
        pool().residents.fetch_add(1, Relaxed);
    }
}

/// An idle fiber. The calling thread's own is the likeliest to be in its cache.
#[inline]
pub fn take<'t>(thread: &'t Mutator) -> io::Result<&'t JavaStack> {
    let fiber = thread.os_thread().spare_fiber.take().map_or_else(take_shared, Ok)?;
    // SAFETY: nobody else has an idle fiber, and the borrow of the thread keeps collections away.
    Ok(unsafe { fiber.get() })
}

#[inline(never)]
fn take_shared() -> io::Result<StackId> {
    let mut lists = pool().lists.lock();
    let idle = lists.warm.pop().or_else(|| lists.cold.pop());
    drop(lists);
    idle.map_or_else(create, Ok)
}

fn create() -> io::Result<StackId> {
    let (beneath, above) = sizes();
    let memory = Reservation::above_guard(GUARD_BYTES, beneath + above)?;
    memory.avoid_huge_pages();
    let id = StackId::create()?;
    // SAFETY: nobody else knows of the stack yet.
    let fiber = unsafe { id.get() };
    fiber.use_native_stack(memory.start() + GUARD_BYTES..memory.start() + beneath);
    fiber.use_slots(memory.start() + beneath..memory.end());
    fiber.memory.set(Some(memory));
    pool().lists.lock().all.push(id);
    Ok(id)
}

/// Makes a fiber idle, whatever is on it.
///
/// # Safety
/// The fiber is not mounted, no continuation names it any more, and nothing that was borrowed from it is used again.
#[inline]
pub unsafe fn give_back(thread: &Mutator, fiber: &JavaStack) {
    if fiber.links.is_resident.take() {
        pool().residents.fetch_sub(1, Relaxed);
    }
    fiber.block.pins.set(0);
    fiber.links.is_deep.set(false);
    fiber.links.idle_collections.set(0);
    fiber.clear();
    if let Some(displaced) = thread.os_thread().spare_fiber.replace(Some(fiber.id())) {
        // SAFETY: the fiber was this thread's spare one.
        unsafe { share(displaced) };
    }
}

/// # Safety
/// The fiber is idle, and the caller alone has it.
#[inline(never)]
unsafe fn share(id: StackId) {
    let mut lists = pool().lists.lock();
    if lists.warm.len() < WARM_FIBERS {
        return lists.warm.push(id);
    }
    drop(lists);
    // SAFETY: a stopper reads no more of an idle fiber than that it is idle.
    let fiber = unsafe { id.get() };
    let memory = fiber.memory.take().expect("a fiber has memory of its own");
    // SAFETY: nothing is on the stacks of an idle fiber.
    unsafe { memory.discard(memory.start() + GUARD_BYTES..memory.end()) };
    fiber.memory.set(Some(memory));
    pool().lists.lock().cold.push(id);
}

/// Takes away the idle fiber that an OS thread keeps to itself.
///
/// # Safety
/// That thread is the caller, is stopped or has ended.
pub(in crate::thread) unsafe fn share_spare(thread: &OsThread) {
    if let Some(spare) = thread.spare_fiber.take() {
        // SAFETY: the fiber is idle, and its keeper does not run.
        unsafe { share(spare) };
    }
}

/// Lets any thread have any idle fiber, and says whether one that is mounted elsewhere may yet become idle.
pub fn share_all(caller: &Mutator, world: &World) -> bool {
    for host in world.threads().filter_map(|thread| thread.stack().host.get()) {
        // SAFETY: the world is stopped.
        unsafe { share_spare(host) };
    }
    world.threads().any(|thread| *thread != *caller.shared() && thread.stack().links.mounted.get().is_some())
}
