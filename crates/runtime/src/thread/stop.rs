//! Stopping all threads (a safepoint) or one (a handshake), and the tokens that prove it.
//!
//! The thread that wants the stop does the work itself. It holds the registry's lock throughout, so there is one such
//! operation at a time, and no thread comes or goes during it. The operation is lent only `&Mutator`, so it can neither
//! allocate in the heap nor run Java code.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use davit_layout::object::MAX_UNPOLLED_ELEMENTS;
use davit_platform::time::{self, ProcessorTime};

use super::{JavaStack, Mutator, StackId, THREADS, ThreadShared, registry, threads};
use crate::object::{Obj, known};
use crate::protocol::safepoint::{self, STOP};
use crate::vm::log::Topic;
use crate::vm::vm;

/// The request of `Thread.stop`: throw the asynchronous exception.
pub(super) const THROW: u32 = 4;
/// A thread's request to itself: send the compiled frames to the interpreter.
pub(super) const DEOPTIMIZE: u32 = 8;

/// Whether the VM has [stopped its threads for good](Mutator::stop_others_for_good).
pub fn has_ended() -> bool {
    THREADS.get().is_some_and(|threads| threads.has_ended.load(SeqCst))
}

/// Proof that a thread is stopped or is the caller, and that it does not end, during `'a`.
#[derive(Clone, Copy)]
pub struct Stopped<'a>(&'static ThreadShared, PhantomData<&'a JavaStack>);

impl Deref for Stopped<'_> {
    type Target = ThreadShared;

    fn deref(&self) -> &ThreadShared {
        self.0
    }
}

impl<'a> Stopped<'a> {
    /// The stack on which the thread started. That of a carrier ends where it has mounted a fiber.
    pub fn stack(self) -> &'a JavaStack {
        // SAFETY: the thread does not run during `'a`, unless it is the caller.
        unsafe { self.0.stack.get() }
    }

    /// Its own stack, and then that of each fiber which is mounted on the one before.
    pub fn stacks(self) -> impl Iterator<Item = &'a JavaStack> {
        // SAFETY: stopping a thread stops what is mounted on it.
        std::iter::successors(Some(self.stack()), |stack| stack.links.mounted.get().map(|fiber| unsafe { fiber.get() }))
    }

    /// Its `java.lang.Thread`.
    pub fn object(self) -> Option<Obj<'a>> {
        self.0.object(self.stack())
    }

    /// The bytes of all the objects that it has made.
    pub fn allocated_bytes(self) -> u64 {
        // The buffer goes with the innermost fiber.
        self.stacks().last().map_or(0, |stack| stack.block.tlab.allocated())
    }

    pub fn processor_time(self) -> Option<ProcessorTime> {
        let pthread = Some(self.pthread.load(Relaxed)).filter(|&pthread| pthread != 0)?;
        // SAFETY: the thread cannot end meanwhile.
        unsafe { time::of_thread(pthread) }
    }
}

impl JavaStack {
    /// Has the thread throw `exception` at its next poll.
    pub fn throw_asynchronously(&self, exception: Obj<'_>) {
        assert!(known::throwable::CLASS.is_instance(exception), "the object is not a throwable");
        self.async_exception.set(Some(exception.raw()));
        safepoint::request(&self.block.run_state, THROW);
    }
}

/// Proof that every thread but the caller is stopped.
pub struct World<'a> {
    threads: &'a [&'static ThreadShared],
    on_this_thread: PhantomData<&'a JavaStack>,
}

impl World<'_> {
    /// All attached threads, oldest first.
    pub fn threads(&self) -> impl Iterator<Item = Stopped<'_>> + Clone {
        self.threads.iter().map(|&thread| self.thread(thread))
    }

    pub fn thread(&self, thread: &'static ThreadShared) -> Stopped<'_> {
        Stopped(thread, PhantomData)
    }

    pub fn stack(&self, stack: StackId) -> &JavaStack {
        // SAFETY: no other thread runs on any stack.
        unsafe { stack.get() }
    }

    /// The stacks of all threads, and then of all fibers, mounted or not.
    pub fn stacks(&self) -> impl Iterator<Item = &JavaStack> {
        self.threads().map(Stopped::stack).chain(self.fibers())
    }
}

impl<'s> Mutator<'s> {
    /// The calling thread, for code that reads any thread that is not running.
    pub fn as_stopped(&self) -> Stopped<'_> {
        Stopped(self.shared(), PhantomData)
    }

    /// Runs `operation` while every other thread is safe.
    pub fn stop_the_world<R>(&mut self, operation: impl FnOnce(&Self, &World<'_>) -> R) -> R {
        self.stop_the_world_to("Operate", operation)
    }

    /// Like [`Self::stop_the_world`], with a name for the log.
    pub fn stop_the_world_to<R>(&mut self, purpose: &str, operation: impl FnOnce(&Self, &World<'_>) -> R) -> R {
        let (mut registry, start) = (registry::lock(self), Instant::now());
        let world = World { threads: &registry.live, on_this_thread: PhantomData };
        self.os_thread().is_stopping_others.set(true);
        let (time_to_stop, result) = while_stopped(self, world.threads, || (start.elapsed(), operation(self, &world)));
        self.os_thread().is_stopping_others.set(false);
        let totals = &mut registry.safepoints;
        totals.count += 1;
        let total = start.elapsed();
        totals.time += total;
        totals.time_to_stop += time_to_stop;
        drop(registry);
        let [reaching, at, total] = [time_to_stop, total - time_to_stop, total].map(|time| time.as_nanos());
        vm().log.write(
            Topic::Safepoint,
            format_args!(
                "Safepoint \"{purpose}\", Reaching safepoint: {reaching} ns, At safepoint: {at} ns, Total: {total} ns"
            ),
        );
        result
    }

    /// Gives `each` the numbers below `count` in slices, and lets other threads stop this one in between. Ends early and
    /// returns false if `each` does.
    #[inline]
    pub fn in_slices(
        &mut self,
        count: usize,
        descends: bool,
        mut each: impl FnMut(&Self, Range<usize>) -> bool,
    ) -> bool {
        let mut done = 0;
        loop {
            let next = count.min(done + MAX_UNPOLLED_ELEMENTS);
            if !each(self, if descends { count - next..count - done } else { done..next }) {
                return false;
            }
            if next == count {
                return true;
            }
            self.in_native(|| done = next);
        }
    }

    /// Ends the VM: no other thread runs Java code again, and one that comes back from native code blocks. This thread
    /// can still use JNI, as the exit handlers of C libraries do, but nothing is collected any more.
    pub fn stop_others_for_good(&mut self) {
        self.stop_the_world(|_, _| threads().has_ended.store(true, SeqCst));
    }

    /// Runs `operation` on the thread that `find` names, while that thread is safe. No thread ends between the two.
    pub fn handshake<R>(
        &mut self,
        find: impl FnOnce(&Self) -> Option<&'static ThreadShared>,
        operation: impl FnOnce(&Self, Stopped<'_>) -> R,
    ) -> Option<R> {
        let _registry = registry::lock(self);
        let target = find(self)?;
        Some(while_stopped(self, &[target], || operation(self, Stopped(target, PhantomData))))
    }
}

/// Runs `operation` while `targets` and the fibers on them are safe, but for the caller.
///
/// Only a running carrier changes what is mounted on it, so a thread's own stack is stopped first, and then its fiber.
fn while_stopped<R>(caller: &Mutator, targets: &[&'static ThreadShared], operation: impl FnOnce() -> R) -> R {
    let rendezvous = &threads().rendezvous;
    let (mut stopped, mut level) = (Vec::new(), Vec::from_iter(targets.iter().map(|thread| thread.stack)));
    while !level.is_empty() {
        let others = level.iter().filter(|&&stack| stack != caller.id()).map(|stack| stack.run_state());
        rendezvous.stop(others.clone());
        stopped.extend(others);
        // SAFETY: each of these stacks has just been stopped, or is the caller's.
        level = level.iter().filter_map(|stack| unsafe { stack.get() }.links.mounted.get()).collect();
    }
    let result = operation();
    if !has_ended() {
        rendezvous.release(stopped, STOP);
    }
    result
}
