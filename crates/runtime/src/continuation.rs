//! Continuations, on which virtual threads run.
//!
//! Each has a *fiber*: a [`Thread`] of its own, with stacks that never move. Mounting switches to the fiber's native
//! stack, and the *carrier* is then safe, as in native code, until the fiber switches back. Only a running carrier
//! changes what is mounted on it, so stopping a thread means stopping it and then its fiber.

pub(crate) mod pool;
pub mod virtual_thread;

pub use pool::all as all_fibers;

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use davit_platform::{context, memory};

use crate::known::{KnownClass, KnownField, KnownMethod};
use crate::release::UNMOUNTS_FOR_MONITORS;
use crate::thread::CURRENT;
use crate::{Handle, Obj, Result, Thread, call, throwables};

static CONTINUATION: KnownClass = KnownClass::new("jdk/internal/vm/Continuation");
/// The address of the fiber, from the first run to the end.
static FIBER: KnownField<i64> = CONTINUATION.field("fiber");
static ENTER: KnownMethod = CONTINUATION.method("enter", "(Ljdk/internal/vm/Continuation;Z)V");

const WARMED_STACK_BYTES: usize = 1024;

/// A thread's part in continuations, as a carrier or as a fiber.
#[derive(Default)]
pub(crate) struct Links {
    pub mounted: Cell<Option<&'static Thread>>,
    carrier: Cell<Option<&'static Thread>>,
    /// The thread at the end of the chain of carriers, when this fiber was last mounted.
    host: AtomicPtr<Thread>,
    /// Where the native stack stands while another one runs.
    stack_pointer: Cell<usize>,
    /// How many sections are open in which the fiber must stay on its carrier.
    pins: Cell<u32>,
    is_virtual_thread: Cell<bool>,
    is_done: Cell<bool>,
    /// Whether the fiber may refer to young objects.
    is_recent: AtomicBool,
}

/// Why a continuation cannot yield, numbered as the JDK expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

/// The fiber of a continuation that has begun and not ended.
pub fn fiber_of(continuation: Obj<'_>) -> Option<&'static Thread> {
    // SAFETY: the field is zero or a `Thread`, and those are never freed.
    unsafe { (continuation.get(&FIBER) as *const Thread).as_ref() }
}

/// Runs a continuation, which is not mounted, until it yields or ends.
pub fn run(thread: &mut Thread, continuation: Handle, is_virtual_thread: bool) -> Result<()> {
    let fiber = match fiber_of(thread.get(continuation)) {
        Some(fiber) => fiber,
        None => create(thread, continuation, is_virtual_thread)?,
    };
    // A fiber that has been parked is seldom in the cache, and would miss it once for each frame that it returns to.
    let newest = fiber.links.stack_pointer.get();
    memory::prefetch_all(newest..newest + WARMED_STACK_BYTES);
    let carrier = thread.shared();
    mount(carrier, fiber);
    let (from, to) = (carrier.links.stack_pointer.as_ptr(), fiber.links.stack_pointer.get());
    // SAFETY: the fiber's stack is new or has yielded, and the JDK lets only one carrier mount it.
    thread.in_native(|| unsafe { context::switch(from, to) });
    unmount(carrier, fiber);
    if fiber.links.is_done.take() {
        thread.get(continuation).set(&FIBER, 0);
        thread.pending_exception.set(fiber.pending_exception.get());
        fiber.links.pins.set(0);
        pool::give_back(fiber);
    }
    thread.check_exception()
}

fn create(thread: &mut Thread, continuation: Handle, is_virtual_thread: bool) -> Result<&'static Thread> {
    let (fiber, stack_top) = pool::take().map_err(|error| {
        thread.throw(throwables::OUT_OF_MEMORY, format_args!("unable to create a continuation's stack: {error}"))
    })?;
    let address = ptr::from_ref(fiber) as usize;
    // SAFETY: the stack is unused.
    fiber.links.stack_pointer.set(unsafe { context::prepare(stack_top, begin, address) });
    fiber.links.is_virtual_thread.set(is_virtual_thread);
    fiber.argument.set(Some(continuation.raw()));
    thread.get(continuation).set(&FIBER, address as i64);
    Ok(fiber)
}

extern "C" fn begin(fiber: usize) -> ! {
    // SAFETY: only this stack uses the fiber as its own, all that it changes is in cells, and a `Thread` is not
    // `Unpin`, so it may have aliases.
    let thread = unsafe { &mut *(fiber as *mut Thread) };
    thread.become_running();
    // What it throws stays pending for the carrier.
    _ = call(thread, &ENTER, &[Handle::from_cell(&thread.argument).into(), false.into()]);
    thread.links.is_done.set(true);
    thread.switch_to_carrier();
    unreachable!("a continuation that has ended is not run again")
}

fn mount(carrier: &'static Thread, fiber: &'static Thread) {
    pool::note_use(fiber);
    carrier.links.mounted.set(Some(fiber));
    fiber.links.carrier.set(Some(carrier));
    fiber.links.host.store(ptr::from_ref(carrier.host()).cast_mut(), Relaxed);
    fiber.thread_object.set(carrier.thread_object.get());
    fiber.current_thread.set(carrier.current_thread.get());
    hand_over(carrier, fiber);
}

fn unmount(carrier: &Thread, fiber: &Thread) {
    carrier.links.mounted.set(None);
    fiber.links.carrier.set(None);
    fiber.thread_object.set(None);
    hand_over(fiber, carrier);
}

/// Passes on what belongs to the OS thread.
fn hand_over(from: &Thread, to: &Thread) {
    to.tlab.swap(&from.tlab);
    CURRENT.set(Some(NonNull::from(to)));
}

/// Lets the carrier go on, and returns when the continuation is run again. The top frame is the native that asks.
pub fn suspend(thread: &mut Thread) -> Result<(), Pinned> {
    thread.check_unpinned(1).map(|()| thread.switch_to_carrier())
}

impl Thread {
    fn switch_to_carrier(&mut self) {
        let carrier = self.links.carrier.get().expect("a running fiber is mounted");
        let (from, to) = (self.links.stack_pointer.as_ptr(), carrier.links.stack_pointer.get());
        // SAFETY: the carrier's stack stands where it switched to this one.
        self.in_native(|| unsafe { context::switch(from, to) });
    }

    /// The thread that stands for the OS thread: this one, unless it is a fiber.
    pub fn host(&self) -> &'static Thread {
        // SAFETY: a `Thread` is never freed.
        unsafe { self.links.host.load(Relaxed).as_ref() }.unwrap_or(self.shared())
    }

    /// This thread, and then each fiber that is mounted on the one before. It must be stopped or be the caller.
    pub fn with_mounted(&self) -> impl Iterator<Item = &'static Thread> + use<> {
        std::iter::successors(Some(self.shared()), |thread| thread.links.mounted.get())
    }

    /// Whether this fiber could leave its carrier, if `own_frames` of its native frames do not count.
    pub fn check_unpinned(&self, own_frames: usize) -> Result<(), Pinned> {
        let holds_monitor = || self.find_frame(|frame| frame.locks.first().copied()).is_some();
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
