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
use crate::recording::{Interest, Occurrence};
use crate::sync::monitor::{self, Completed};
use crate::sync::virtual_thread;
use crate::thread::fiber::continuation::{CLASS, Continuation};
use crate::thread::fiber::frozen::{self, Frames, InterpretedWords, Thawing};
use crate::thread::fiber::shape::Kind;
use crate::thread::fiber::{self, pool};
use crate::thread::{DeepHold, Handle, Mutator, Result, StackId, Thrown, World};
use crate::tool_interface::{self, Event};
use crate::vm::console;

static ENTER: KnownMethod = CLASS.method("enter", "(Ljdk/internal/vm/Continuation;Z)V");
static ENTER_SPECIAL: KnownMethod = CLASS.method("enterSpecial", "(Ljdk/internal/vm/Continuation;ZZ)V");
static DO_YIELD: KnownMethod = CLASS.method("doYield", "()I");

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

/// `Continuation.registerNatives`.
pub fn link_switches() {
    // SAFETY: these are the two methods.
    unsafe { seams().tiering.link_switches(ENTER_SPECIAL.get(), DO_YIELD.get()) }
}

/// `Continuation.enterSpecial`: runs a continuation until it yields or ends.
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
    let owner = continuation.lock_owner();
    let body = match (frozen::prefetch(continuation), owner) {
        (false, _) => enter,
        (true, None) => resume,
        (true, Some(_)) => resume_with_locks,
    };
    fiber.begin_with(continuation, is_virtual_thread, body);
    continuation.set_fiber(Some(id));
    if let Some(owner) = owner {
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

/// `Continuation.doYield`: lets the carrier go on, and returns zero when the continuation is run again, unless it is
/// frozen first. If it is pinned, returns the JDK's number for the reason.
///
/// # Safety
/// The caller is that native method, on top of the stack, and owns nothing.
#[inline(always)]
pub unsafe fn do_yield(thread: &mut Mutator) -> i32 {
    if let Err(pinned) = thread.check_unpinned(1) {
        if let Some(recorder) = Interest::Pinning.recorder() {
            recorder.record(thread, Occurrence::Pinned(pinned));
        }
        return pinned as i32;
    }
    // SAFETY: the caller owns nothing.
    unsafe { thread.switch_to_carrier() };
    0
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

/// The continuation that a fiber's body was given, for use before the next safepoint.
///
/// # Safety
/// The handle is that of a continuation.
#[inline]
unsafe fn continuation_in<'t>(handle: Handle) -> Continuation<'t> {
    // SAFETY: the caller vouches for the type.
    unsafe { Continuation::unchecked(Obj::from_raw(handle.raw())) }
}

/// Goes on with a frozen continuation that neither holds a lock nor waits for one.
fn resume(thread: &mut Mutator, continuation: Handle) -> Result<()> {
    // SAFETY: a body is given its continuation, and there is no lock.
    unsafe { run_frames(thread, continuation, Ok(0), None) }
}

/// First does what a frozen continuation was doing with a monitor when it yielded.
fn resume_with_locks(thread: &mut Mutator, continuation: Handle) -> Result<()> {
    // SAFETY: a body is given its continuation. Should the thread be frozen again while it completes what is pending, it
    // is again this function that goes on. The lock is read last.
    unsafe {
        while frozen::begins_with_deep_holds(continuation_in(continuation)) {
            restore_deep_holds(thread, continuation_in(continuation));
        }
        let (outcome, lock) = match monitor::complete_pending(thread) {
            None => (Ok(0), None),
            Some(Completed::Entered(object)) => (Ok(0), Some(thread.get(object).slot())),
            Some(Completed::Waited(result)) => {
                (result.map(|()| 0).map_err(|error| implicit::synchronization(thread, error)), None)
            }
        };
        run_frames(thread, continuation, outcome, lock)
    }
}

/// Runs frozen frames from the newest down. That one has made a call with this outcome, or else has just got `lock`.
///
/// # Safety
/// The handle is that of the fiber's continuation, and there has been no safepoint since the lock was read.
#[inline(always)]
unsafe fn run_frames(
    thread: &mut Mutator,
    continuation: Handle,
    mut outcome: Result<Slot>,
    mut lock: Option<Slot>,
) -> Result<()> {
    // SAFETY: from one batch's end until the next is on the stack there is no safepoint, so the continuation, the result
    // and the lock stay current. Each batch is given the outcome of the call that its newest frame was making.
    unsafe {
        while let Some(thawing) = &Thawing::next_of(continuation_in(continuation)) {
            outcome = match thawing.kind() {
                Kind::Native | Kind::DeepHolds => unreachable!("these are only ever on top"),
                Kind::Interpreted => thaw_interpreted(thread, thawing, outcome, lock),
                Kind::Compiled => seams().tiering.thaw(thread, thawing, outcome),
            };
            lock = None;
        }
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
    holds.for_each_frame(|hold| {
        thread.deep_holds.borrow_mut().push(DeepHold { object: hold.body()[0], is_first: hold.head() != 0 });
    });
    // SAFETY: the holds have been copied.
    unsafe { holds.finish() };
}

/// Runs frames whose newest has made a call with this outcome, or else has just got `lock`.
///
/// # Safety
/// There has been no safepoint since `thawing`, the outcome and the lock were read.
#[inline(never)]
unsafe fn thaw_interpreted(
    thread: &mut Mutator,
    thawing: &Thawing<'_>,
    outcome: Result<Slot>,
    lock: Option<Slot>,
) -> Result<Slot> {
    let mut frames = Vec::new();
    thawing.for_each_frame(|frame| {
        let InterpretedWords { method, bci, locks, locals, operands } = frame.interpreted_words();
        frames.push(ResumedFrame { method, bci, locals: locals.into(), stack: operands.into(), locks: locks.into() });
    });
    // SAFETY: the frames have been copied.
    unsafe { thawing.finish() };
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
