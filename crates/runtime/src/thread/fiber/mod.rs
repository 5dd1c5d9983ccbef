//! Fibers: the stacks on which continuations run, and the switch between one and its carrier.
//! It uses `vm`, `object` and the rest of `thread`.
//!
//! Mounting switches to the fiber's native stack, and the *carrier* is then safe, as in native code, until the fiber
//! switches back. A continuation that has yielded is either *resident*, and keeps its fiber as it stands, or is
//! [frozen](frozen) and has none. Freezing keeps only Java frames, so it abandons the Rust frames between them. Those must
//! own nothing and have nothing left to do but pass a result on, or else be [opaque](Mutator::opaquely).

mod chunk;
pub(crate) mod continuation;
pub mod freezer;
pub mod frozen;
pub(crate) mod pool;
pub mod shape;
mod template;

use std::cell::Cell;
use std::ops::ControlFlow;

use davit_layout::{RootCell, Slot};
use davit_platform::{context, memory};

use self::continuation::Continuation;
use super::mutator::{become_safe, go_on_mounted};
use super::{Handle, JavaStack, Mutator, Result, StackId, World};
use crate::protocol::safepoint;
use crate::vm::release::UNMOUNTS_FOR_MONITORS;

const PREFETCHED_STACK_BYTES: usize = 1024;
/// A search for locks that passes more frames than this has them frozen, so that the next one need not.
const DEEP_FRAMES: usize = 100;

/// What a fiber does with its continuation. What it throws goes to the carrier.
pub(crate) type Body = fn(&mut Mutator, Handle) -> Result<()>;

/// A stack's part in continuations, as a carrier or as a fiber.
#[derive(Default)]
pub(crate) struct Links {
    pub(super) mounted: Cell<Option<StackId>>,
    pub(super) carrier: Cell<Option<StackId>>,
    /// Where the native stack stands while another one runs. Zero in a fiber that has yet to begin.
    stack_pointer: Cell<usize>,
    /// How many [opaque](Mutator::opaquely) calls are under way.
    opaque_calls: Cell<u32>,
    /// Empty while the fiber is idle.
    pub(super) continuation: RootCell,
    /// It is taken as the continuation ends.
    body: Cell<Option<Body>>,
    is_virtual_thread: Cell<bool>,
    /// Whether the pool counts it as resident, which it stays when it is mounted again.
    is_resident: Cell<bool>,
    /// Whether its frames were too many at the last yield.
    pub is_deep: Cell<bool>,
    /// How many collections there have been since it was last mounted.
    pub idle_collections: Cell<u8>,
    /// Zero, or the chunk that was last emptied onto it. That is garbage and no root, so a collection forgets it.
    spare_chunk: Cell<Slot>,
}

/// Why a continuation cannot yield, numbered as the JDK expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

impl JavaStack {
    /// The continuation that has this fiber.
    #[inline]
    pub(crate) fn continuation(&self) -> Option<Continuation<'_>> {
        // SAFETY: only `begin_with` stores an object there.
        self.load(&self.links.continuation).map(|object| unsafe { Continuation::unchecked(object) })
    }

    /// Has an idle fiber run `body` when it is next mounted.
    #[inline]
    pub(crate) fn begin_with(&self, continuation: Continuation<'_>, is_virtual_thread: bool, body: Body) {
        assert!(self.continuation().is_none() && self.top_frame().is_null());
        self.links.stack_pointer.set(0);
        self.links.is_virtual_thread.set(is_virtual_thread);
        self.links.continuation.set(Some(continuation.object().raw()));
        self.links.body.set(Some(body));
        // Collections pass an idle fiber by.
        self.forget_spare_chunk();
    }

    #[inline]
    pub(super) fn forget_spare_chunk(&self) {
        self.links.spare_chunk.set(0);
    }

    pub(crate) fn is_resident(&self) -> bool {
        self.links.is_resident.get()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.links.body.get().is_none()
    }
}

/// Returns where the native stack of the fiber's last carrier stands.
extern "C" fn begin(fiber: usize) -> usize {
    // SAFETY: the argument names the stack that this runs on.
    let stack = unsafe { StackId::from_address(fiber) };
    go_on_mounted(stack);
    // SAFETY: the stack is running, and has no other user. The mutator is not used once it is safe.
    let thread = unsafe { Mutator::on(stack) };
    let continuation = thread.continuation().map(|continuation| thread.handle(continuation.object()));
    let (body, continuation) = thread.links.body.get().zip(continuation).expect("`begin_with` has set both");
    _ = body(thread, continuation);
    thread.links.body.set(None);
    let carrier_stack_pointer = thread.carrier_stack_pointer();
    become_safe(stack);
    carrier_stack_pointer
}

/// Runs a fiber until it yields or ends. Returns are mispredicted after a switch, so the calls that lead to one are inlined.
///
/// # Safety
/// The fiber has a continuation that has not ended, and no other thread mounts it meanwhile.
#[inline(always)]
pub(crate) unsafe fn run(thread: &mut Mutator, id: StackId) {
    // SAFETY: the fiber is not mounted, and this thread is running.
    let fiber = unsafe { id.get() };
    let newest = fiber.links.stack_pointer.get();
    if fiber.is_resident() {
        // It is seldom in the cache, and would miss it once for each frame that it returns to.
        memory::prefetch_all::<PREFETCHED_STACK_BYTES>(newest);
        fiber.links.idle_collections.set(0);
    }
    thread.links.mounted.set(Some(id));
    fiber.links.carrier.set(Some(thread.id()));
    fiber.host.set(thread.host.get());
    fiber.block.current_thread.set(thread.block.current_thread.get());
    fiber.block.platform_thread.set(thread.block.platform_thread.get());
    hand_over(thread, fiber);
    let (from, top) = (thread.links.stack_pointer.as_ptr(), fiber.free_slots() as usize);
    safepoint::mount(id.run_state());
    // SAFETY: the fiber has yielded, or else its native stack, which ends where the interpreter's begins, is unused.
    thread.in_native(|| unsafe {
        if newest == 0 { context::start(from, top, begin, id.address()) } else { context::switch(from, newest) }
    });
    // SAFETY: the fiber has switched back, and this thread is running again.
    let fiber = unsafe { id.get() };
    thread.links.mounted.set(None);
    fiber.links.carrier.set(None);
    fiber.block.platform_thread.set(None);
    hand_over(fiber, thread);
}

/// Passes on what belongs to the OS thread.
#[inline]
fn hand_over(from: &JavaStack, to: &JavaStack) {
    to.block.tlab.swap(&from.block.tlab);
    to.block.scoped_value_cache.set(from.block.scoped_value_cache.get());
    from.block.scoped_value_cache.set(None);
    from.host.get().expect("a stack that runs is mounted").mounted.set(to.id());
}

impl Mutator<'_> {
    #[inline(always)]
    fn carrier_stack_pointer(&self) -> usize {
        let carrier = self.links.carrier.get().expect("a running fiber is mounted");
        // SAFETY: the carrier is this same OS thread, and a stopper does not write the cell.
        unsafe { carrier.get() }.links.stack_pointer.get()
    }

    /// Lets the carrier go on. Returns when this fiber is run again, unless it is frozen first.
    ///
    /// # Safety
    /// The Rust frames of the fiber may be abandoned, or else one of them is [opaque](Self::opaquely).
    #[inline(always)]
    pub(crate) unsafe fn switch_to_carrier(&mut self) {
        let (from, to) = (self.links.stack_pointer.as_ptr(), self.carrier_stack_pointer());
        become_safe(self.id());
        // SAFETY: the carrier's stack stands where it switched to this one, and a carrier mounts this before it comes back.
        unsafe { context::switch(from, to) };
        go_on_mounted(self.id());
    }

    pub(crate) fn is_virtual_thread(&self) -> bool {
        self.links.is_virtual_thread.get()
    }

    /// Runs `action` for Rust frames that must get control back. Whatever yields within it is not frozen.
    #[inline]
    pub fn opaquely<R>(&mut self, action: impl FnOnce(&mut Self) -> R) -> R {
        self.links.opaque_calls.set(self.links.opaque_calls.get() + 1);
        let result = action(self);
        self.links.opaque_calls.set(self.links.opaque_calls.get() - 1);
        result
    }

    /// Whether this fiber could leave its carrier, if `own_frames` of its native frames do not count.
    #[inline]
    pub fn check_unpinned(&self, own_frames: usize) -> Result<(), Pinned> {
        if self.block.pins.get() > 0 {
            Err(Pinned::CriticalSection)
        } else if self.native_frames.get() > own_frames || !self.can_be_frozen() && !pool::has_room_for(self) {
            Err(Pinned::Native)
        } else if !UNMOUNTS_FOR_MONITORS.holds() && self.holds_monitor() {
            Err(Pinned::Monitor)
        } else {
            Ok(())
        }
    }

    /// Where a monitor pins, frozen frames hold none.
    fn holds_monitor(&self) -> bool {
        let mut depth = 0;
        let search = self.walk_unfrozen_frames(self.top_frame(), &mut |frame| {
            depth += 1;
            if frame.locks.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        self.links.is_deep.set(depth > DEEP_FRAMES);
        search.is_break()
    }

    /// Keeps a fiber on its carrier until the matching [`Self::unpin`].
    pub fn pin(&self) {
        self.block.pins.set(self.block.pins.get() + 1);
    }

    pub fn unpin(&self) {
        self.block.pins.set(self.block.pins.get().saturating_sub(1));
    }
}

impl World<'_> {
    /// The fibers that have a continuation, mounted or not.
    pub fn fibers(&self) -> impl Iterator<Item = &JavaStack> {
        pool::all().into_iter().map(|fiber| self.stack(fiber)).filter(|fiber| fiber.links.continuation.get().is_some())
    }

    /// The fibers whose continuation has yielded.
    pub(crate) fn parked_fibers(&self) -> impl Iterator<Item = &JavaStack> {
        self.fibers().filter(|fiber| fiber.links.carrier.get().is_none())
    }
}
