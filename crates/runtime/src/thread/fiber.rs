//! Fibers: the stacks on which continuations run, and the switch between one and its carrier.
//!
//! Mounting switches to the fiber's native stack, and the *carrier* is then safe, as in native code, until the fiber
//! switches back. A fiber's two stacks grow apart from a point in one page, so that a shallow one touches no other. They
//! have no guard pages, so neighbours share one of the process's limited mappings.

use std::cell::Cell;
use std::io;

use davit_gc::RootVisitor;
use davit_layout::{ObjRef, RootCell};
use davit_platform::context;
use davit_platform::memory::{self, Reservation};

use super::stack::{native_stack_size, slots_size};
use super::{Handle, InNative, JavaStack, Mutator, Result, StackId, World, threads};
use crate::object::Obj;
use crate::vm::release::UNMOUNTS_FOR_MONITORS;
use crate::vm::vm;

/// How many idle fibers keep their pages.
const WARM_FIBERS: usize = 1024;
/// How much of the shared page the native stack gets.
const NATIVE_SHARE: usize = 2560;
const PREFETCHED_STACK_BYTES: usize = 1024;

/// What a fiber does with its continuation. What it throws goes to the carrier.
pub(crate) type Body = fn(&mut Mutator, Handle) -> Result<()>;

/// A stack's part in continuations, as a carrier or as a fiber.
#[derive(Default)]
pub(super) struct Links {
    pub mounted: Cell<Option<StackId>>,
    carrier: Cell<Option<StackId>>,
    /// Where the native stack stands while another one runs.
    stack_pointer: Cell<usize>,
    /// How many sections are open in which the fiber must stay on its carrier.
    pins: Cell<u32>,
    pub continuation: RootCell,
    /// It is taken as the fiber ends.
    body: Cell<Option<Body>>,
    is_virtual_thread: Cell<bool>,
    /// Whether the fiber is on the pool's list of those that may refer to young objects.
    is_recent: Cell<bool>,
}

/// Why a continuation cannot yield, numbered as the JDK expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

#[derive(Default)]
pub(super) struct Pool {
    all: Vec<StackId>,
    idle: Vec<StackId>,
    /// The fibers that have run since they were last found to hold no young object.
    recent: Vec<StackId>,
}

/// A fiber that will run `body` when it is first mounted.
pub(crate) fn create(continuation: Obj<'_>, is_virtual_thread: bool, body: Body) -> io::Result<StackId> {
    let idle = threads().fibers.lock().idle.pop();
    let id = idle.map_or_else(allocate, Ok)?;
    // SAFETY: nobody else has an idle fiber, and the borrowed object shows that no collection is under way.
    let fiber = unsafe { id.get() };
    // SAFETY: the native stack, which ends where the interpreter's begins, is unused.
    fiber.links.stack_pointer.set(unsafe { context::prepare(fiber.free_slots.get() as usize, begin, id.address()) });
    fiber.links.is_virtual_thread.set(is_virtual_thread);
    fiber.links.continuation.set(Some(continuation.raw()));
    fiber.links.body.set(Some(body));
    Ok(id)
}

fn allocate() -> io::Result<StackId> {
    let stack_size = vm().flags().stack_size();
    let native_size = native_stack_size(stack_size).next_multiple_of(memory::page_size());
    let memory = Reservation::committed(native_size + NATIVE_SHARE + slots_size(stack_size))?;
    memory.avoid_huge_pages();
    let id = StackId::create()?;
    // SAFETY: nobody else knows of the stack yet.
    let fiber = unsafe { id.get() };
    let middle = memory.start() + native_size + NATIVE_SHARE;
    fiber.use_native_stack(memory.start()..middle);
    fiber.use_slots(middle..memory.end());
    fiber.memory.set(Some(memory));
    threads().fibers.lock().all.push(id);
    Ok(id)
}

extern "C" fn begin(fiber: usize) -> ! {
    // SAFETY: the argument names the stack that this runs on, which is safe and has no other user.
    let thread = unsafe { InNative::on(StackId::from_address(fiber)) };
    thread.in_vm(|thread| {
        let continuation = thread.load(&thread.links.continuation).map(|object| thread.handle(object));
        let (body, continuation) = thread.links.body.get().zip(continuation).expect("`create` has set both");
        _ = body(thread, continuation);
        thread.links.body.set(None);
        thread.switch_to_carrier();
    });
    unreachable!("a continuation that has ended is not run again")
}

/// Runs a fiber until it yields or ends, and says whether it has ended. It then goes back to the pool.
///
/// # Safety
/// The fiber has been [created](create) and has not ended, and no other thread mounts it meanwhile.
pub(crate) unsafe fn run(thread: &mut Mutator, id: StackId) -> bool {
    // SAFETY: the fiber is not mounted, and this thread is running.
    let fiber = unsafe { id.get() };
    // A fiber that has been parked is seldom in the cache, and would miss it once for each frame that it returns to.
    let newest = fiber.links.stack_pointer.get();
    memory::prefetch_all(newest..newest + PREFETCHED_STACK_BYTES);
    if !fiber.links.is_recent.replace(true) {
        threads().fibers.lock().recent.push(id);
    }
    thread.links.mounted.set(Some(id));
    fiber.links.carrier.set(Some(thread.id()));
    fiber.host.set(thread.host.get());
    fiber.block.current_thread.set(thread.block.current_thread.get());
    hand_over(thread, fiber);
    let from = thread.links.stack_pointer.as_ptr();
    // SAFETY: the fiber's stack is new or has yielded.
    thread.in_native(|| unsafe { context::switch(from, newest) });
    // SAFETY: the fiber has switched back, and this thread is running again.
    let fiber = unsafe { id.get() };
    thread.links.mounted.set(None);
    fiber.links.carrier.set(None);
    hand_over(fiber, thread);
    let has_ended = fiber.links.body.get().is_none();
    if has_ended {
        thread.block.pending_exception.set(fiber.block.pending_exception.get());
        give_back(fiber);
    }
    has_ended
}

/// Passes on what belongs to the OS thread.
fn hand_over(from: &JavaStack, to: &JavaStack) {
    to.block.tlab.swap(&from.block.tlab);
    from.host.get().expect("a stack that runs is mounted").mounted.set(to.id());
}

fn give_back(fiber: &JavaStack) {
    fiber.links.pins.set(0);
    fiber.clear_roots();
    if threads().fibers.lock().idle.len() >= WARM_FIBERS
        && let Some(memory) = fiber.memory.take()
    {
        // SAFETY: the fiber has ended, so nothing is on its stacks.
        unsafe { memory.discard(memory.start()..memory.end()) };
        fiber.memory.set(Some(memory));
    }
    threads().fibers.lock().idle.push(fiber.id());
}

impl Mutator<'_> {
    /// Lets the carrier go on, and returns when this fiber is run again.
    pub(crate) fn switch_to_carrier(&mut self) {
        let carrier = self.links.carrier.get().expect("a running fiber is mounted");
        // SAFETY: the carrier is this same OS thread, and a stopper does not write the cell.
        let (from, to) = (self.links.stack_pointer.as_ptr(), unsafe { carrier.get() }.links.stack_pointer.get());
        // SAFETY: the carrier's stack stands where it switched to this one.
        self.in_native(|| unsafe { context::switch(from, to) });
    }

    pub(crate) fn is_virtual_thread(&self) -> bool {
        self.links.is_virtual_thread.get()
    }

    /// Whether this fiber could leave its carrier, if `own_frames` of its native frames do not count.
    pub fn check_unpinned(&self, own_frames: usize) -> Result<(), Pinned> {
        let holds_monitor = || self.find_frame(|frame| frame.locks.first().map(drop)).is_some();
        if self.links.pins.get() > 0 {
            Err(Pinned::CriticalSection)
        } else if self.native_frames.get() > own_frames {
            Err(Pinned::Native)
        } else if !UNMOUNTS_FOR_MONITORS.holds() && holds_monitor() {
            Err(Pinned::Monitor)
        } else {
            Ok(())
        }
    }

    /// Keeps a fiber on its carrier until the matching [`Self::unpin`].
    pub fn pin(&self) {
        self.links.pins.set(self.links.pins.get() + 1);
    }

    pub fn unpin(&self) {
        self.links.pins.set(self.links.pins.get().saturating_sub(1));
    }
}

struct HighestAddress(usize);

impl RootVisitor for HighestAddress {
    fn object(&mut self, object: ObjRef) -> ObjRef {
        self.0 = self.0.max(object.address());
        object
    }
}

impl World<'_> {
    /// Every fiber, mounted or not.
    pub fn fibers(&self) -> impl Iterator<Item = &JavaStack> {
        threads().fibers.lock().all.clone().into_iter().map(|fiber| self.stack(fiber))
    }

    /// The fibers that may refer to young objects.
    pub(crate) fn recent_fibers(&self) -> impl Iterator<Item = &JavaStack> {
        threads().fibers.lock().recent.clone().into_iter().map(|fiber| self.stack(fiber))
    }

    /// Leaves the parked fibers that hold nothing from `young_start` up out of young collections, until they run again.
    pub(crate) fn forget_old_fibers(&self, young_start: usize) {
        threads().fibers.lock().recent.retain(|&fiber| {
            let (fiber, mut highest) = (self.stack(fiber), HighestAddress(0));
            let is_recent = fiber.links.carrier.get().is_some() || {
                // SAFETY: the visitor changes no root.
                unsafe { fiber.visit_roots(&mut highest) };
                highest.0 >= young_start
            };
            fiber.links.is_recent.set(is_recent);
            is_recent
        });
    }
}
