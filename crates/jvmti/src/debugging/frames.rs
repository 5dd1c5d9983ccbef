//! Finding a frame of a thread, and waiting for its end or bringing that about.

use std::ops::ControlFlow;

use davit_classfile::bytecode::Kind;
use davit_runtime::debugging::requests::{self, KeptValue};
use davit_runtime::debugging::{Activation, Refusal};
use davit_runtime::{Frames, Handle, Mutator, Value};

use super::watcher_for;
use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::threads::{Target, frames, frames_in, status};

/// Whether a function needs another thread to be suspended.
#[derive(Clone, Copy, PartialEq)]
pub enum Suspension {
    Required,
    Optional,
}

/// How many frames, shown or not, are newer than the one that agents see at this depth.
fn true_depth(frames: Frames<'_>, depth: usize) -> usize {
    let (mut shown, mut newer) = (0, 0);
    frames.walk_frames(|frame| {
        shown += usize::from(frames::is_shown(frame.method));
        if shown > depth {
            return ControlFlow::Break(());
        }
        newer += 1;
        ControlFlow::Continue(())
    });
    newer
}

/// Runs `operation` on one frame, while the world is stopped.
pub fn with_activation<'s, R>(
    thread: &mut Mutator<'s>,
    target: Target<'s>,
    depth: i32,
    suspension: Suspension,
    operation: impl FnOnce(&Mutator<'s>, &Activation<'_>) -> Result<R>,
) -> Result<R> {
    let depth = usize::try_from(depth).map_err(|_| Error::IllegalArgument)?;
    thread.stop_the_world(|thread, world| {
        target.require_alive(thread)?;
        let java_thread = thread.get(target.0);
        let frames = frames_in(world, java_thread);
        if suspension == Suspension::Required && !target.is_current(thread) {
            require(status::of(thread, java_thread, frames) & status::SUSPENDED != 0, Error::ThreadNotSuspended)?;
        }
        let frames = frames.ok_or(Error::NoMoreFrames)?;
        // SAFETY: these are that thread's frames.
        let activation = unsafe { Activation::new(world, java_thread, frames, true_depth(frames, depth)) }?;
        operation(thread, &activation)
    })
}

pub fn notify_pop<'s>(thread: &mut Mutator<'s>, environment: &Environment, target: Target<'s>, depth: i32) -> Result {
    with_activation(thread, target, depth, Suspension::Required, |_, frame| {
        match frame.watch(watcher_for(environment)) {
            // The specification has had an error for this only since JDK 24.
            Err(Refusal::Duplicate) if davit_runtime::vm().release() < 24 => Ok(()),
            outcome => Ok(outcome?),
        }
    })
}

pub fn clear_pops<'s>(thread: &mut Mutator<'s>, environment: &Environment, target: Target<'s>) -> Result {
    target.require_alive(thread)?;
    requests::stop_watching(thread, Some(target.0), watcher_for(environment));
    Ok(())
}

/// A frame cannot be told twice to end.
fn ending(outcome: Result<(), Refusal>) -> Result {
    outcome.map_err(|refusal| if refusal == Refusal::Duplicate { Error::Internal } else { refusal.into() })
}

pub fn pop<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Target<'s>) -> Result {
    require(!target.is_current(thread), Error::ThreadNotSuspended)?;
    with_activation(thread, target, 0, Suspension::Required, |_, frame| ending(frame.pop()))
}

fn force_return<'s>(thread: &mut Mutator<'s>, target: Target<'s>, kind: Option<Kind>, value: Value<'s>) -> Result {
    with_activation(thread, target, 0, Suspension::Required, |thread, frame| {
        let method = frame.location().method;
        require(!method.access.is_native(), Error::OpaqueFrame)?;
        let result = method.signature().result();
        require(result.map(|result| result.kind()) == kind, Error::TypeMismatch)?;
        if let (Value::Reference(Some(object)), Some(result)) = (value, result) {
            require(thread.get(object).has_type(result.0.0, method.holder.loader), Error::TypeMismatch)?;
        }
        // SAFETY: the value's type has just been checked.
        ending(unsafe { frame.force_return(KeptValue::of(thread, value)) })
    })
}

/// A Java value as C code passes it.
pub trait Passed<'s>: Into<Value<'s>> {
    const KIND: Kind;
}

macro_rules! passed {
    ($($type:ty = $kind:ident),*) => {$(
        impl<'s> Passed<'s> for $type {
            const KIND: Kind = Kind::$kind;
        }
    )*};
}

passed!(i32 = Int, i64 = Long, f32 = Float, f64 = Double, Option<Handle<'s>> = Reference);

pub fn return_value<'s, T: Passed<'s>>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    value: T,
) -> Result {
    force_return(thread, target, Some(T::KIND), value.into())
}

pub fn return_void<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Target<'s>) -> Result {
    force_return(thread, target, None, Value::Void)
}
