//! The list of threads, and the birth and end of each.

use std::cell::OnceCell;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_flags::MIN_STACK_SIZE;
use davit_platform::memory::Reservation;
use davit_platform::{signals, stack};
use parking_lot::MutexGuard;

use super::fiber::pool;
pub use super::stack::native_stack_size;
use super::stack::slots_size;
use super::{Handle, InNative, Mutator, OsThread, StackId, ThreadShared, has_ended, threads};
use crate::protocol::safepoint::{self, STOP};
use crate::vm::{fatal, vm};

#[derive(Default)]
pub(super) struct Registry {
    pub live: Vec<&'static ThreadShared>,
    spare: Vec<&'static ThreadShared>,
    /// The VM's own threads, with their names. They never end.
    helpers: Vec<(String, &'static ThreadShared)>,
    counts: ThreadCounts,
    pub safepoints: SafepointTotals,
}

/// How often, and for how long, all threads have been stopped.
#[derive(Clone, Copy, Debug, Default)]
pub struct SafepointTotals {
    pub count: u64,
    pub time: Duration,
    /// The part of that time until the last thread had stopped.
    pub time_to_stop: Duration,
}

/// How many Java threads there are and have been.
#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadCounts {
    pub live: usize,
    pub daemons: usize,
    pub peak: usize,
    pub started: u64,
}

pub(super) fn lock(thread: &mut Mutator) -> MutexGuard<'static, Registry> {
    let (registry, requests) = (&threads().registry, &thread.id().run_state().requests);
    registry.try_lock().unwrap_or_else(|| {
        // A stopper clears its request before it unlocks, unless the VM has ended. So if one is still there, this
        // thread will block for ever as it leaves native code, and must drop the lock first.
        let wait = || Some(registry.lock()).filter(|_| requests.load(Relaxed) & STOP == 0);
        let guard = thread.deferring_suspension(|thread| thread.in_native(wait));
        guard.expect("a thread that is stopped for good does not come back")
    })
}

impl Registry {
    /// Adds a thread that is safe, and whose stack has no memory yet.
    fn add(&mut self) -> io::Result<&'static ThreadShared> {
        let thread = self.spare.pop().map_or_else(create, Ok)?;
        if has_ended() {
            safepoint::request(thread.stack.run_state(), STOP);
        }
        thread.serial_number.store(self.live.last().map_or(0, |last| last.serial_number.load(Relaxed) + 1), Relaxed);
        self.live.push(thread);
        Ok(thread)
    }

    /// Takes a thread off the list, and clears what its next user must not find.
    ///
    /// # Safety
    /// Nothing runs on the thread's stack, or will until it is added again.
    unsafe fn remove(&mut self, thread: &'static ThreadShared) {
        let serial_number = |thread: &ThreadShared| thread.serial_number.load(Relaxed);
        self.live.remove(self.live.partition_point(|other| serial_number(other) < serial_number(thread)));
        self.spare.push(thread);
        // SAFETY: the stack has no runner, and whoever collects holds this registry's lock.
        let stack = unsafe { thread.stack.get() };
        stack.clear();
        if let Some(host) = stack.host.get() {
            host.next_sample.set(None);
            // SAFETY: the OS thread has ended, or is the caller.
            unsafe { pool::share_spare(host) };
        }
        stack.block.tlab.retire();
        stack.block.tlab.taken.set(0);
        stack.block.run_state.requests.store(0, Relaxed);
        stack.memory.take();
        thread.pthread.store(0, Relaxed);
        thread.is_daemon.store(true, Relaxed);
        thread.is_agent.store(false, Relaxed);
        thread.contention.reset();
        thread.permit.take();
    }
}

fn create() -> io::Result<&'static ThreadShared> {
    let id = StackId::create()?;
    // SAFETY: nobody else knows of the stack yet.
    let stack = unsafe { id.get() };
    let shared = &*Box::leak(Box::new(ThreadShared::new(id)));
    stack.host.set(Some(Box::leak(Box::new(OsThread::new(shared, stack.lock_owner().index())))));
    stack.lock_owner().thread.get_or_init(|| shared);
    // Only platform threads bias locks. Fibers are too many and too brief for that to pay.
    if vm().flags().use_biased_locking {
        stack.begin_bias_epoch(0);
    }
    Ok(shared)
}

/// Makes `thread` the calling OS thread's own, with `slots` as the interpreter's stack.
///
/// # Safety
/// The thread has just been added, and no other OS thread adopts it. No handle outlives its removal.
unsafe fn adopt<'a, 's>(thread: &'static ThreadShared, slots: Range<usize>) -> &'a mut InNative<'s> {
    let taken = [signals::SIGHUP, signals::SIGINT, signals::SIGTERM, signals::SIGQUIT];
    signals::unblock(if vm().flags().reduce_signal_usage { &[] } else { &taken });
    // SAFETY: the stack has no frames, so a stopper looks at none of the cells that are written here.
    let own = unsafe { thread.stack.get() };
    own.use_slots(slots);
    own.use_native_stack(stack::current_bounds());
    thread.pthread.store(davit_platform::threads::current_pthread(), Relaxed);
    thread.os_id.store(stack::current_thread_id(), Relaxed);
    OsThread::set_current(own.host.get());
    // SAFETY: a thread is added in the safe state, and this OS thread now runs on its stack.
    unsafe { InNative::on(thread.stack) }
}

/// Attaches the calling OS thread. It is left safe, with no `java.lang.Thread`, for [`InNative::current`] to find.
pub fn attach() -> io::Result<()> {
    assert!(!OsThread::is_attached(), "this thread is attached already");
    let slots = Reservation::committed(slots_size(vm().flags().stack_size()))?;
    let thread = threads().registry.lock().add()?;
    // SAFETY: the thread has just been added, and no stopper looks at its memory.
    unsafe {
        adopt(thread, slots.start()..slots.end());
        thread.stack.get().memory.set(Some(slots));
    }
    Ok(())
}

/// # Safety
/// The calling thread is attached, safe and without frames. None of its handles is used again.
pub(crate) unsafe fn detach() {
    let thread = OsThread::current().expect("the thread is attached").shared;
    OsThread::set_current(None);
    // SAFETY: the calling thread was the stack's only runner.
    unsafe { threads().registry.lock().remove(thread) };
    signals::restore_mask();
}

thread_local! {
    static HELPER_NAME: OnceCell<String> = const { OnceCell::new() };
}

/// The calling thread's name, if it is one of the VM's own.
pub fn own_helper_name() -> Option<String> {
    HELPER_NAME.try_with(|name| name.get().cloned()).ok().flatten()
}

/// Starts one of the VM's own threads, which has no `java.lang.Thread`.
pub fn spawn_helper(name: String, stack_size: usize, body: fn(&mut InNative) -> !) -> io::Result<()> {
    davit_platform::threads::spawn(stack_size, slots_size(MIN_STACK_SIZE), move |slots| {
        stack::name_current_thread(&name);
        HELPER_NAME.with(|own| _ = own.set(name.clone()));
        let mut registry = threads().registry.lock();
        let thread = registry.add().unwrap_or_else(|error| fatal(format_args!("cannot start {name}: {error}")));
        registry.helpers.push((name, thread));
        drop(registry);
        // SAFETY: the thread has just been added, and is never removed.
        body(unsafe { adopt(thread, slots) })
    })
}

/// The VM's own threads, with their names.
pub fn helpers(thread: &mut Mutator) -> Vec<(String, &'static ThreadShared)> {
    lock(thread).helpers.clone()
}

/// Runs `body` on a new OS thread that is bound to `object`, and then detaches that thread.
///
/// `prepare` is called before that thread starts. If it cannot be started after all, `undo` is called.
pub(crate) fn spawn(
    parent: &mut Mutator,
    object: Handle,
    stack_size: usize,
    prepare: impl FnOnce(&mut Mutator, &'static ThreadShared),
    undo: impl FnOnce(&mut Mutator, &'static ThreadShared),
    body: impl FnOnce(&mut InNative) + Send + 'static,
) -> io::Result<()> {
    let child = lock(parent).add()?;
    child.object.set(Some(object.raw()));
    // SAFETY: the child has not begun, and the cells are atomic.
    let block = &unsafe { child.stack.get() }.block;
    block.current_thread.set(Some(object.raw()));
    block.platform_thread.set(Some(object.raw()));
    prepare(parent, child);
    let started = davit_platform::threads::spawn(native_stack_size(stack_size), slots_size(stack_size), move |slots| {
        // SAFETY: the child was added for this OS thread, and no handle of `body` can outlive the call.
        unsafe {
            body(adopt(child, slots));
            detach();
        }
    });
    if started.is_err() {
        undo(parent, child);
        // SAFETY: no OS thread has adopted the child.
        unsafe { lock(parent).remove(child) };
    }
    started
}

/// Counts `thread` among the Java threads. Unless it is a daemon, the VM then waits for its end.
pub fn start_counting(caller: &mut Mutator, thread: &ThreadShared, is_daemon: bool) {
    let counts = &mut lock(caller).counts;
    thread.is_daemon.store(is_daemon, Relaxed);
    counts.live += 1;
    counts.daemons += usize::from(is_daemon);
    counts.peak = counts.peak.max(counts.live);
    counts.started += 1;
}

pub fn stop_counting(caller: &mut Mutator, thread: &ThreadShared) {
    let counts = &mut lock(caller).counts;
    counts.live -= 1;
    counts.daemons -= usize::from(thread.is_daemon());
    threads().thread_ended.notify_all();
}

/// Blocks until no other Java thread is left but daemons.
pub fn wait_for_other_threads(thread: &mut Mutator) {
    let own = usize::from(!thread.shared().is_daemon());
    let others_remain = |Registry { counts, .. }: &mut Registry| counts.live - counts.daemons > own;
    thread.in_native(|| threads().thread_ended.wait_while(&mut threads().registry.lock(), others_remain));
}

pub fn thread_counts(thread: &mut Mutator) -> ThreadCounts {
    lock(thread).counts
}

pub fn safepoint_totals(thread: &mut Mutator) -> SafepointTotals {
    lock(thread).safepoints
}

pub fn reset_peak_thread_count(thread: &mut Mutator) {
    let counts = &mut lock(thread).counts;
    counts.peak = counts.live;
}

/// Calls `visit` with all attached threads, none of which ends meanwhile. They go on running.
pub fn with_threads<'s, R>(
    thread: &mut Mutator<'s>,
    visit: impl FnOnce(&Mutator<'s>, &[&'static ThreadShared]) -> R,
) -> R {
    let registry = lock(thread);
    visit(thread, &registry.live)
}
