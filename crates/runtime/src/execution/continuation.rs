//! Continuations, on which virtual threads run: mounting one, and thawing its frames as control comes back to them.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use davit_layout::Slot;

use super::exception::throw;
use super::seams::{ResumedFrame, Resumption};
use super::{debugging, implicit, seams};
use crate::heap::parking;
use crate::object::known::KnownMethod;
use crate::object::{Obj, throwables};
use crate::sync::monitor::{self, Completed};
use crate::sync::virtual_thread;
use crate::thread::fiber::continuation::{CLASS, Continuation};
use crate::thread::fiber::frozen::{self, Frames, InterpretedWords, Kind, Thawing};
use crate::thread::fiber::{self, Pinned, pool};
use crate::thread::{DeepHold, Handle, Mutator, Result, StackId, Thrown, World};
use crate::tool_interface::{self, Event};
use crate::vm::console;

static ENTER: KnownMethod = CLASS.method("enter", "(Ljdk/internal/vm/Continuation;Z)V");

/// How often a carrier that has no fiber looks for one.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

/// The frames of a continuation that has begun and not ended.
///
/// # Safety
/// No other thread runs the continuation while the result is in use.
pub unsafe fn frames_of(continuation: Obj<'_>) -> Option<Frames<'_>> {
    let continuation = Continuation::new(continuation);
    // SAFETY: the continuation has no other runner, and nothing collects while it is borrowed.
    unsafe {
        match continuation.fiber() {
            Some(fiber) => Some(fiber.get().into()),
            None => Frames::frozen(continuation),
        }
    }
}

/// The frames of a `java.lang.Thread`, if that is a virtual one that has begun and not ended.
pub fn frames_of_virtual_thread<'w>(_: &'w World, object: Obj<'w>) -> Option<Frames<'w>> {
    // SAFETY: the world is stopped.
    unsafe { frames_of(virtual_thread::continuation_of(object)?) }
}

/// Runs a continuation until it yields or ends.
///
/// # Safety
/// It is a continuation that is not mounted, and no other thread mounts it meanwhile.
#[inline(always)]
pub unsafe fn run(thread: &mut Mutator, continuation: Handle, is_virtual_thread: bool) -> Result<()> {
    // SAFETY: the fiber is this continuation's, which nobody else mounts, and nothing of it is kept.
    unsafe {
        let id = match Continuation::unchecked(thread.get(continuation)).fiber() {
            Some(fiber) => fiber,
            None => give_fiber(thread, continuation, is_virtual_thread)?,
        };
        if is_virtual_thread && let Some(agents) = tool_interface::wanting(Event::VirtualThreadMount) {
            agents.mounting(thread, id.get());
        }
        fiber::run(thread, id);
        let fiber = id.get();
        if fiber.has_ended() {
            thread.block.pending_exception.set(fiber.block.pending_exception.get());
            Continuation::unchecked(thread.get(continuation)).set_fiber(None);
            pool::give_back(thread, fiber);
        } else {
            parking::park(thread, fiber);
        }
    }
    thread.check_exception()
}

/// # Safety
/// The object is a continuation.
#[inline]
unsafe fn give_fiber(thread: &mut Mutator, continuation: Handle, is_virtual_thread: bool) -> Result<StackId> {
    if pool::residents() > pool::max_residents() {
        parking::make_room_to_freeze(thread);
    }
    let id = pool::take(thread).map(|fiber| fiber.id()).or_else(|_| wait_for_fiber(thread))?;
    // SAFETY: the fiber is idle and this thread's alone, and nothing collects before it has its continuation.
    let (fiber, continuation) = unsafe { (id.get(), Continuation::unchecked(thread.get(continuation))) };
    let body = if frozen::prefetch(continuation) { resume } else { enter };
    fiber.begin_with(continuation, is_virtual_thread, body);
    continuation.set_fiber(Some(id));
    if let Some(owner) = continuation.lock_owner() {
        continuation.set_lock_owner(None);
        fiber.lock_owner().give_back();
        fiber.set_lock_owner(owner.come_back());
    }
    Ok(id)
}

/// For when the system gives no more stacks: takes one from a parked continuation, or waits for one to yield.
#[cold]
fn wait_for_fiber(thread: &mut Mutator) -> Result<StackId> {
    loop {
        let (taken, may_get_one) = thread.stop_the_world(|caller, world| {
            // SAFETY: nothing has been borrowed from a fiber.
            unsafe { parking::freeze_all(caller, world) };
            let may_get_one = pool::share_all(caller, world);
            // Once the others run again, they may take the last one.
            (pool::take(caller).map(|fiber| fiber.id()), may_get_one)
        });
        match taken {
            Ok(fiber) => return Ok(fiber),
            Err(_) if may_get_one => thread.in_native(|| std::thread::sleep(RETRY_INTERVAL)),
            Err(error) => {
                let message = format!("unable to create a virtual thread's stack: {error}");
                // The JDK's scheduler drops the exception.
                console::warn(&message);
                return Err(throw(thread, throwables::OUT_OF_MEMORY, message));
            }
        }
    }
}

/// Lets the carrier go on. Returns when the continuation is run again, unless it is frozen first.
///
/// # Safety
/// The caller is the native method on top of the stack. It owns nothing, and returns zero if this succeeds.
#[inline(always)]
pub unsafe fn suspend(thread: &mut Mutator) -> Result<(), Pinned> {
    thread.check_unpinned(1)?;
    // SAFETY: the caller owns nothing.
    unsafe { thread.switch_to_carrier() };
    Ok(())
}

fn enter(thread: &mut Mutator, continuation: Handle) -> Result<()> {
    if let Some(agents) = tool_interface::wanting(Event::VirtualThreadStart).filter(|_| thread.is_virtual_thread()) {
        agents.virtual_thread_started(thread);
    }
    let (method, arguments) = (ENTER.get(), [thread.get(continuation).slot(), 0]);
    // SAFETY: these are the method's arguments, and its class has an instance. The call is the fiber's last act.
    let outcome = unsafe {
        if method.header.is_compiled.load(Acquire) && debugging::requests::tracing(thread).is_empty() {
            seams().tiering.call_compiled(thread, method, &arguments)
        } else {
            seams().interpreter.invoke(thread, method, &arguments)
        }
    };
    finish(thread);
    outcome.map(drop)
}

/// Does what a frozen continuation was doing when it yielded, and then runs its frames from the newest down.
fn resume(thread: &mut Mutator, continuation: Handle) -> Result<()> {
    // SAFETY: the handle is that of a continuation, and each result is used before the next safepoint.
    let continuation = || unsafe { Continuation::unchecked(Obj::from_raw(continuation.raw())) };
    while frozen::begins_with_deep_holds(continuation()) {
        restore_deep_holds(thread, continuation());
    }
    // SAFETY: should the thread be frozen again in there, it is again this function that goes on.
    let (mut outcome, mut lock) = match unsafe { monitor::complete_pending(thread) } {
        None => (Ok(0), None),
        Some(Completed::Entered(object)) => (Ok(0), Some(thread.get(object).slot())),
        Some(Completed::Waited(result)) => {
            (result.map(|()| 0).map_err(|error| implicit::synchronization(thread, error)), None)
        }
    };
    while let Some(thawing) = Thawing::next_of(continuation()) {
        // SAFETY: from one batch's end until the next is on the stack there is no safepoint, so the continuation, the
        // result and the lock stay current. Each batch is given the outcome of the call that its newest frame was making.
        outcome = unsafe {
            match thawing.kind() {
                Kind::Native | Kind::DeepHolds => unreachable!("these are only ever on top"),
                Kind::Interpreted => thaw_interpreted(thread, thawing, outcome, lock),
                Kind::Compiled => seams().tiering.thaw(thread, thawing, outcome),
            }
        };
        lock = None;
    }
    finish(thread);
    outcome.map(drop)
}

#[inline]
fn finish(thread: &mut Mutator) {
    if let Some(agents) = tool_interface::wanting(Event::VirtualThreadEnd).filter(|_| thread.is_virtual_thread()) {
        agents.virtual_thread_ending(thread);
    }
    monitor::release_jni_locks(thread);
}

#[cold]
fn restore_deep_holds(thread: &Mutator, continuation: Continuation<'_>) {
    let holds = Thawing::next_of(continuation).expect("it has deep holds");
    for words in holds.frames().map(|frame| frame.to_vec()) {
        thread.deep_holds.borrow_mut().push(DeepHold { object: words[1], is_first: words[0] != 0 });
    }
    holds.finish();
}

/// Runs frames whose newest has made a call with this outcome, or else has just got `lock`.
///
/// # Safety
/// There has been no safepoint since `thawing`, the outcome and the lock were read.
#[inline(never)]
unsafe fn thaw_interpreted(
    thread: &mut Mutator,
    thawing: Thawing<'_>,
    outcome: Result<Slot>,
    lock: Option<Slot>,
) -> Result<Slot> {
    let mut frames = Vec::new();
    for frame in thawing.frames() {
        let words = frame.to_vec();
        // SAFETY: the words are a copy of an interpreted frame's.
        let InterpretedWords { method, bci, locks, locals, operands } = unsafe { InterpretedWords::parse(&words) };
        frames.push(ResumedFrame { method, bci, locals: locals.into(), stack: operands.into(), locks: locks.into() });
    }
    thawing.finish();
    let resumption = match (lock, outcome) {
        (Some(object), _) => {
            let newest = &mut frames[0];
            newest.locks.push(object);
            // At the start of a method the lock is the method's own. Anywhere else `monitorenter` has yet to end.
            if newest.bci != 0 {
                newest.stack.pop();
                newest.bci += 1;
            }
            Resumption::Execute
        }
        (None, Ok(value)) => Resumption::Returned(value),
        (None, Err(Thrown)) => Resumption::Throw,
    };
    frames.reverse();
    // SAFETY: the frames are as they were frozen, with present addresses.
    unsafe { seams().interpreter.resume(thread, frames, resumption) }
}
