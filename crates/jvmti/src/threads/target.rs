//! The thread that a function is about, and how to look at its frames.

use davit_runtime::threads::thread_of;
use davit_runtime::{Frames, Handle, Mutator, Obj, World, continuation, known};

use super::status::{self, is_virtual};
use crate::error::{Error, Result, require};
use crate::parameters::{Arguments, Parameter};

/// A `jthread`, for which null stands for the calling thread.
#[derive(Clone, Copy)]
pub struct Target<'s>(pub Handle<'s>);

impl<'s> Parameter<'s> for Target<'s> {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        let current = || thread.executing_thread().map(|object| thread.handle(object));
        Self::of(thread, arguments.object(thread, index).or_else(current))
    }
}

impl<'s> Target<'s> {
    /// For where null is no thread.
    pub fn of(thread: &Mutator<'s>, object: Option<Handle<'s>>) -> Result<Self> {
        let is_thread = |&object: &Handle| known::thread::CLASS.is_instance(thread.get(object));
        object.filter(is_thread).map(Self).ok_or(Error::InvalidThread)
    }

    pub fn is_current(self, thread: &Mutator) -> bool {
        thread.executing_thread() == Some(thread.get(self.0))
    }

    pub fn is_virtual(self, thread: &Mutator) -> bool {
        is_virtual(thread.get(self.0))
    }

    pub fn require_alive(self, thread: &Mutator) -> Result {
        let object = thread.get(self.0);
        let is_alive = if is_virtual(object) {
            status::recorded(object) & status::ALIVE != 0
        } else {
            thread_of(object).is_some()
        };
        require(is_alive, Error::ThreadNotAlive)
    }

    /// Runs `operation` while the thread stands still. A virtual thread that has yet to run has no frames, and those of
    /// a carrier end where it has mounted one.
    pub fn with_frames<R>(
        self,
        thread: &mut Mutator<'s>,
        operation: impl FnOnce(&Mutator<'s>, Option<Frames<'_>>) -> Result<R>,
    ) -> Result<R> {
        if self.is_current(thread) {
            operation(thread, Some(Frames::from(&**thread)))
        } else if self.is_virtual(thread) {
            thread.stop_the_world(|thread, world| {
                self.require_alive(thread)?;
                operation(thread, frames_in(world, thread.get(self.0)))
            })
        } else {
            let find = |thread: &Mutator| thread_of(thread.get(self.0));
            let result = thread.handshake(find, |thread, stopped| operation(thread, Some(stopped.stack().into())));
            result.unwrap_or(Err(Error::ThreadNotAlive))
        }
    }
}

/// The frames of any `java.lang.Thread` that has some.
pub fn frames_in<'w>(world: &'w World, thread: Obj<'w>) -> Option<Frames<'w>> {
    match thread_of(thread) {
        Some(platform_thread) => Some(world.thread(platform_thread).stack().into()),
        None => continuation::frames_of_virtual_thread(world, thread),
    }
}
