//! How the tiers tell the debugger what a thread does.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::Slot;
use davit_loader::{FieldRef, MethodRef};

use super::requests::{self, Request};
use super::{Event, Location, Tracing, is_debuggable, state};
use crate::execution::{exception, native};
use crate::thread::{Handle, Mutator, Result, Thrown, Value};

/// Tells the debugger of an event, and keeps the pending exception.
pub fn notify<'s>(thread: &mut Mutator<'s>, event: Event<'s>) {
    let pending = thread.take_exception().map(|exception| thread.handle(exception));
    let was_hiding = thread.debug.hides_steps.replace(false);
    thread.opaquely(|thread| state().debugger.notify(thread, event));
    thread.debug.hides_steps.set(was_hiding);
    thread.take_exception();
    if let Some(exception) = pending {
        let Thrown = thread.throw_object(thread.get(exception));
    }
}

pub fn wants_steps(thread: &Mutator) -> bool {
    requests::tracing(thread).contains(Tracing::STEPS) && !thread.debug.hides_steps.get()
}

/// Links an instruction, without reporting the steps of the class loaders and bootstrap methods that it runs.
pub fn hiding_steps<'s, R>(thread: &mut Mutator<'s>, link: impl FnOnce(&mut Mutator<'s>) -> R) -> R {
    let was_hiding = thread.debug.hides_steps.replace(true);
    let result = thread.opaquely(link);
    thread.debug.hides_steps.set(was_hiding);
    result
}

#[inline]
pub fn is_watched(field: FieldRef, is_write: bool) -> bool {
    is_debuggable() && state().debugger.is_watched(field, is_write)
}

/// Reports an access through JNI to a field, which is about to be read or to be given `new_value`.
pub fn access_from_native<'s>(
    thread: &mut Mutator<'s>,
    field: FieldRef,
    object: Option<Handle<'s>>,
    new_value: Option<Value<'s>>,
) {
    if let Some(at) = thread.find_frame(|frame| Some(Location { method: frame.method, bci: frame.bci })) {
        notify(thread, Event::FieldAccess { at, field, object, new_value });
    }
}

/// Reports that the top frame has begun.
pub fn enter(thread: &mut Mutator, method: MethodRef) {
    if requests::tracing(thread).contains(Tracing::METHOD_ENTRIES) {
        thread.scope(|thread| notify(thread, Event::Entry(method)));
    }
}

/// Reports that the top frame ends with this result, or else by the pending exception.
pub fn exit<'s>(thread: &mut Mutator<'s>, method: MethodRef, result: Option<Value<'s>>) {
    if requests::tracing(thread).contains(Tracing::METHOD_EXITS) {
        notify(thread, Event::Exit(method, result));
    }
    if requests::tracing(thread).contains(Tracing::WATCHED_FRAMES) {
        for request in requests::take(thread, method, |request| matches!(request, Request::Watch(_))) {
            if let Request::Watch(watcher) = request {
                notify(thread, Event::WatchedExit { method, watcher, by_exception: result.is_none() });
            }
        }
    }
}

/// Like [`native::call`], and reports the method's entry and exit.
///
/// # Safety
/// As for [`native::call`].
pub unsafe fn call_native(thread: &mut Mutator, method: MethodRef, words: &mut [Slot]) -> Result<Slot> {
    // SAFETY: the caller vouches for the words, and a native's result has its method's type and is current.
    unsafe {
        native::in_frame(thread, method, words, |thread, call| {
            enter(thread, method);
            let result = thread.opaquely(|thread| native::run(thread, call));
            let result = result.map(|slot| Value::from_slot(thread, method.result_type, slot));
            exit(thread, method, result.ok());
            result.map(Value::to_slot)
        })
    }
}

pub fn set_reports_exceptions(is_on: bool) {
    state().reports_exceptions.store(is_on, Relaxed);
}

/// Whether the debugger has yet to hear of the pending exception. It does once that reaches an interpreted frame.
#[inline]
pub fn has_unreported_exception(thread: &Mutator) -> bool {
    is_debuggable()
        && state().reports_exceptions.load(Relaxed)
        && thread
            .pending_exception()
            .is_some_and(|pending| Some(pending.raw()) != thread.debug.reported_exception.get())
}

/// Keeps the pending exception from being reported, or from being reported again.
pub fn mark_reported(thread: &Mutator) {
    thread.debug.reported_exception.set(thread.block.pending_exception.get());
}

/// `athrow`, which is an event of its own even if the same object has been thrown before.
pub fn throw_anew(thread: &Mutator, exception: Handle) -> Thrown {
    thread.debug.reported_exception.set(None);
    thread.throw_object(thread.get(exception))
}

/// Reports the pending exception, which has reached the top frame, with the place where it will be caught.
pub fn report_exception(thread: &mut Mutator, at: Location) {
    thread.scope(|thread| {
        let exception = thread.catch(Thrown);
        let handler = find_handler(thread, exception);
        notify(thread, Event::Throw { at, exception, handler });
        let Thrown = thread.throw_object(thread.get(exception));
        mark_reported(thread);
    });
}

/// A search may load classes, which a walk must not do. Most end early, so each walk goes only twice as far as the last.
fn find_handler(thread: &mut Mutator, exception: Handle) -> Option<Location> {
    let mut searched = 0;
    loop {
        let candidates = places_with_handlers(thread, 2 * searched + 1);
        if candidates.len() == searched {
            return None;
        }
        for &Location { method, bci } in &candidates[searched..] {
            let Thrown = thread.throw_object(thread.get(exception));
            let target = hiding_steps(thread, |thread| exception::find_handler(thread, method, bci));
            thread.take_exception();
            if let Some(bci) = target {
                return Some(Location { method, bci });
            }
        }
        searched = candidates.len();
    }
}

/// Where the newest frames stand that are within the range of a handler.
fn places_with_handlers(thread: &Mutator, most: usize) -> Vec<Location> {
    let mut places = Vec::new();
    thread.walk_frames(|frame| {
        if frame.method.code().handlers().any(|handler| handler.covers(frame.bci)) {
            places.push(Location { method: frame.method, bci: frame.bci });
        }
        if places.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    places
}

/// Reports that the top frame stands at the handler of this exception.
pub fn catch<'s>(thread: &mut Mutator<'s>, at: Location, exception: Handle<'s>) {
    thread.debug.reported_exception.set(None);
    if requests::tracing(thread).contains(Tracing::CATCHES) {
        notify(thread, Event::Catch { at, exception });
    }
}
