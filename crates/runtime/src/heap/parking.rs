//! Which parked continuations stay on their fibers, and which are frozen into the heap.
//!
//! Staying makes the next switch free, but costs a stack, and makes roots of the frames. So a continuation stays while
//! few do, or once it has shown that it is woken often. It is frozen after all when it has been idle for a while, and
//! before a full collection, which can then free it.

use davit_layout::BasicType;

use super::allocation::{self, from_buffer, without_collecting};
use crate::thread::fiber::freezer::{self, Allocator};
use crate::thread::fiber::pool;
use crate::thread::{JavaStack, Mutator, World};
use crate::vm::vm;

/// Up to this many continuations stay, whatever they do.
const FEW_RESIDENTS: usize = 64;
/// After this many freezes a continuation counts as one that is woken often.
const BUSY_FREEZES: i32 = 4;
/// A continuation that has not run for this many collections is idle.
const IDLE_COLLECTIONS: u8 = 3;

/// Freezes a continuation and frees its fiber, if that can be done. Says whether it was.
///
/// # Safety
/// The fiber has yielded, nobody mounts it meanwhile, and nothing that was borrowed from it is used again.
#[inline(always)]
unsafe fn evict(thread: &Mutator, fiber: &JavaStack, allocate: Allocator, freezes: i32) -> bool {
    // SAFETY: the caller vouches for the fiber, which nothing names once the continuation has forgotten it.
    unsafe {
        if !fiber.can_be_frozen() || freezer::freeze(thread, fiber, allocate).is_err() {
            return false;
        }
        let continuation = fiber.continuation().expect("a fiber that has yielded has a continuation");
        continuation.set_freezes(freezes);
        continuation.set_fiber(None);
        pool::give_back(thread, fiber);
    }
    true
}

/// Decides what becomes of a continuation that has just yielded to this thread.
///
/// # Safety
/// As for [`evict`].
pub(crate) unsafe fn park(thread: &Mutator, fiber: &JavaStack) {
    let is_deep = fiber.links.is_deep.take();
    if fiber.is_resident() && !is_deep {
        return;
    }
    let freezes = fiber.continuation().map_or(0, |continuation| continuation.freezes());
    let deserves_room = freezes >= BUSY_FREEZES || pool::residents() < FEW_RESIDENTS;
    let stays = !is_deep && deserves_room && pool::has_room_for(fiber);
    // SAFETY: the caller vouches for the fiber.
    if stays || !unsafe { evict(thread, fiber, from_buffer, (freezes + 1).min(BUSY_FREEZES)) } {
        pool::make_resident(fiber);
    }
}

/// For when too many have stayed because eden is full. Threads that only park allocate nothing, and so would never
/// cause the collection after which they are frozen.
#[cold]
pub(crate) fn make_room_to_freeze(thread: &mut Mutator) {
    const PROBE_LENGTH: u32 = 1024;
    let class = vm().classes.primitive_array(BasicType::Long);
    allocation::discard_array(thread, class, PROBE_LENGTH);
}

/// Freezes every parked continuation for which the old generation has room.
///
/// # Safety
/// Nothing that was borrowed from a parked fiber is used again.
pub(crate) unsafe fn freeze_all(caller: &Mutator, world: &World) {
    for fiber in world.parked_fibers() {
        // SAFETY: the world is stopped, and the caller has borrowed nothing.
        unsafe { evict(caller, fiber, without_collecting, 0) };
    }
}

/// After a collection: freezes the idle continuations, and those that stayed only because the heap was full.
///
/// # Safety
/// As for [`freeze_all`].
pub(super) unsafe fn freeze_idle(caller: &Mutator, world: &World) {
    for fiber in world.parked_fibers() {
        let collections = &fiber.links.idle_collections;
        collections.set(collections.get().saturating_add(1));
        let is_idle = collections.get() >= IDLE_COLLECTIONS;
        if is_idle && pool::residents() > FEW_RESIDENTS || pool::residents() > pool::max_residents() {
            // SAFETY: the world is stopped, and the caller has borrowed nothing.
            unsafe { evict(caller, fiber, from_buffer, 0) };
        }
    }
}
