//! The list of threads, and the birth and end of each.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_flags::MIN_STACK_SIZE;
use davit_layout::{Slot, mark};
use davit_platform::memory::Reservation;
use davit_platform::{signals, threads};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::object::BIASED_CARD_TABLE;
use crate::reserved_stack::RESERVED_SLOTS;
use crate::safepoint::{STOP, has_ended};
use crate::thread::CURRENT;
use crate::{Handle, HandleMark, Thread, monitor, vm};

/// Native stack beneath the limit, for critical sections, the runtime's own frames, native libraries and signal handlers.
const NATIVE_SLACK: usize = 192 << 10;
/// Slots beyond the interpreter stack's limit that deoptimized frames may take.
pub const SLOTS_RESERVE: usize = 16 << 10;
/// The bytes beyond that limit: those slots, a critical section's, and the arguments of a call that then overflows.
const SLOTS_SLACK: usize = (SLOTS_RESERVE + RESERVED_SLOTS + 512) * size_of::<Slot>();

pub(crate) struct Registry {
    pub live: Vec<&'static Thread>,
    spare: Vec<&'static Thread>,
    /// The VM's own threads, with their names. They never end.
    helpers: Vec<(String, &'static Thread)>,
    counts: ThreadCounts,
    pub safepoints: SafepointTotals,
}

/// How often, and for how long, all threads have been stopped.
#[derive(Clone, Copy, Debug)]
pub struct SafepointTotals {
    pub count: u64,
    pub time: Duration,
    /// The part of that time until the last thread had stopped.
    pub time_to_stop: Duration,
}

/// How many Java threads there are and have been.
#[derive(Clone, Copy, Debug)]
pub struct ThreadCounts {
    pub live: usize,
    pub daemons: usize,
    pub peak: usize,
    pub started: u64,
}

/// A thread must be safe while it waits for this lock, since the holder may be waiting for it to stop.
static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    live: Vec::new(),
    spare: Vec::new(),
    helpers: Vec::new(),
    counts: ThreadCounts { live: 0, daemons: 0, peak: 0, started: 0 },
    safepoints: SafepointTotals { count: 0, time: Duration::ZERO, time_to_stop: Duration::ZERO },
});
static THREAD_ENDED: Condvar = Condvar::new();

pub(crate) fn lock(thread: &mut Thread) -> MutexGuard<'static, Registry> {
    REGISTRY.try_lock().unwrap_or_else(|| {
        // A stop that outlasts the lock is for good, and the thread must not take the lock with it.
        let shared = thread.shared();
        let guard = thread.in_native(|| Some(REGISTRY.lock()).filter(|_| shared.requests.load(Relaxed) & STOP == 0));
        guard.expect("a thread that is stopped for good does not come back")
    })
}

impl Registry {
    /// Adds a thread that is safe and has no stacks.
    fn add(&mut self) -> io::Result<&'static Thread> {
        let thread = self.spare.pop().map_or_else(new_os_thread, Ok)?;
        if has_ended() {
            thread.request(STOP);
        }
        thread.serial_number.store(self.live.last().map_or(0, |last| last.serial_number.load(Relaxed) + 1), Relaxed);
        self.live.push(thread);
        Ok(thread)
    }

    fn remove(&mut self, thread: &'static Thread) {
        let serial_number = |thread: &Thread| thread.serial_number.load(Relaxed);
        self.live.remove(self.live.partition_point(|other| serial_number(other) < serial_number(thread)));
        self.spare.push(thread);
        thread.reset();
    }
}

/// Every `Thread` that has been made. Each one's index is one more than its position.
static BY_INDEX: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());

/// A `Thread` with an index of its own, and no stacks.
pub(crate) fn new_thread() -> io::Result<&'static Thread> {
    let mut all = BY_INDEX.lock();
    if all.len() == mark::OWNER.max() as usize {
        return Err(io::ErrorKind::QuotaExceeded.into());
    }
    let thread = Box::leak(Box::new(Thread::new(all.len() as u32 + 1)));
    thread.biased_card_table.set(BIASED_CARD_TABLE.load(Relaxed));
    all.push(thread);
    Ok(thread)
}

/// Fibers are too many and too brief to be worth a bias.
fn new_os_thread() -> io::Result<&'static Thread> {
    let thread = new_thread()?;
    if vm().flags().use_biased_locking {
        thread.begin_bias_epoch(0);
    }
    Ok(thread)
}

/// The `Thread` that has this index, whether or not it is in use.
pub fn with_index(index: u32) -> &'static Thread {
    BY_INDEX.lock()[index as usize - 1]
}

/// The size of the interpreter's stack for this value of `-Xss`.
pub(crate) fn slots_size(stack_size: usize) -> usize {
    stack_size.max(MIN_STACK_SIZE).saturating_add(SLOTS_SLACK)
}

/// The size of native stack that gives Java code as much room as `-Xss` does on HotSpot, whose frames are smaller.
pub fn native_stack_size(stack_size: usize) -> usize {
    stack_size.max(MIN_STACK_SIZE).saturating_mul(2).saturating_add(NATIVE_SLACK)
}

/// Makes `thread` the calling OS thread's own, with `slots` as the interpreter's stack.
#[expect(clippy::mut_from_ref, reason = "it marks the owner, and changes nothing but cells")]
fn adopt(thread: &'static Thread, slots: Range<usize>) -> &'static mut Thread {
    let taken = [signals::SIGHUP, signals::SIGINT, signals::SIGTERM, signals::SIGQUIT];
    signals::unblock(if vm().flags().reduce_signal_usage { &[] } else { &taken });
    thread.use_slots(slots);
    thread.use_native_stack(davit_platform::stack::current_bounds());
    // SAFETY: `pthread_self` has no preconditions.
    thread.os_thread.store(unsafe { libc::pthread_self() } as u64, Relaxed);
    thread.os_id.store(davit_platform::stack::current_thread_id(), Relaxed);
    let mut pointer = NonNull::from(thread);
    CURRENT.set(Some(pointer));
    // SAFETY: this OS thread now owns it, all that it changes is in cells, and a `Thread` is not `Unpin`, so it
    // may have aliases.
    unsafe { pointer.as_mut() }
}

/// Gives the calling OS thread a `Thread`, which is safe and has no `java.lang.Thread`.
pub fn attach() -> io::Result<&'static mut Thread> {
    assert!(Thread::current().is_none(), "this thread is attached already");
    let slots = Reservation::committed(slots_size(vm().flags().stack_size()))?;
    let thread = adopt(REGISTRY.lock().add()?, slots.start()..slots.end());
    thread.stack_memory.set(Some(slots));
    Ok(thread)
}

/// Ends the calling OS thread's `Thread`, which must be safe.
pub fn detach(thread: &'static mut Thread) {
    thread.leave_all_critical_sections();
    thread.in_vm(|thread| monitor::release_all(thread));
    CURRENT.set(None);
    REGISTRY.lock().remove(thread);
    signals::restore_mask();
}

/// Starts one of the VM's own threads, whose `Thread` is safe and has no `java.lang.Thread`.
pub fn spawn_helper(name: String, stack_size: usize, body: fn(&mut Thread) -> !) -> io::Result<()> {
    threads::spawn(stack_size, slots_size(MIN_STACK_SIZE), move |slots| {
        davit_platform::stack::name_current_thread(&name);
        let mut registry = REGISTRY.lock();
        let thread = registry.add().unwrap_or_else(|error| crate::fatal(format_args!("cannot start {name}: {error}")));
        registry.helpers.push((name, thread));
        drop(registry);
        body(adopt(thread, slots))
    })
}

/// The VM's own threads, with their names.
pub fn helpers(thread: &mut Thread) -> Vec<(String, &'static Thread)> {
    lock(thread).helpers.clone()
}

/// Runs `body` on a new OS thread, as a running `Thread` that is bound to `object`.
///
/// `prepare` is called before that thread starts. If it cannot be started after all, `undo` is called.
pub fn spawn(
    parent: &mut Thread,
    object: Handle,
    stack_size: usize,
    prepare: impl FnOnce(&mut Thread, &'static Thread),
    undo: impl FnOnce(&mut Thread, &'static Thread),
    body: impl FnOnce(&mut Thread) + Send + 'static,
) -> io::Result<()> {
    let child = lock(parent).add()?;
    child.set_object(Some(object));
    prepare(parent, child);
    let started = threads::spawn(native_stack_size(stack_size), slots_size(stack_size), move |slots| {
        let thread = adopt(child, slots);
        thread.in_vm(body);
        detach(thread);
    });
    if started.is_err() {
        undo(parent, child);
        lock(parent).remove(child);
    }
    started
}

impl Thread {
    pub(crate) fn use_native_stack(&self, stack: Range<usize>) {
        self.stack_limit.set(stack.start + NATIVE_SLACK.min(stack.len() / 2));
        // The first poll sets the word, and so cannot lose a request that has been made already.
        self.poll_word.store(usize::MAX, Relaxed);
    }

    pub(crate) fn use_slots(&self, memory: Range<usize>) {
        self.free_slots.set(memory.start as *mut Slot);
        self.slots_limit.set((memory.end - SLOTS_SLACK) as *mut Slot);
    }

    pub(crate) fn clear_roots(&self) {
        self.own_cells().into_iter().for_each(|cell| cell.set(None));
        self.deep_holds.take();
        self.handles.release(HandleMark::default());
    }

    /// Counts this thread among the Java threads. Unless it is a daemon, the VM then waits for its end.
    pub fn start_counting(&self, caller: &mut Thread, is_daemon: bool) {
        let counts = &mut lock(caller).counts;
        self.is_daemon.store(is_daemon, Relaxed);
        counts.live += 1;
        counts.daemons += usize::from(is_daemon);
        counts.peak = counts.peak.max(counts.live);
        counts.started += 1;
    }

    pub fn stop_counting(&self, caller: &mut Thread) {
        let counts = &mut lock(caller).counts;
        counts.live -= 1;
        counts.daemons -= usize::from(self.is_daemon());
        THREAD_ENDED.notify_all();
    }

    /// Blocks until no other Java thread is left but daemons.
    pub fn wait_for_other_threads(&mut self) {
        let own = usize::from(!self.is_daemon());
        self.in_native(|| {
            THREAD_ENDED.wait_while(&mut REGISTRY.lock(), |Registry { counts, .. }| counts.live - counts.daemons > own)
        });
    }

    /// Clears what the next user of this `Thread` must not find.
    fn reset(&self) {
        self.clear_roots();
        self.tlab.retire();
        self.tlab.taken.set(0);
        self.requests.store(0, Relaxed);
        self.os_thread.store(0, Relaxed);
        self.is_daemon.store(true, Relaxed);
        self.contention.reset();
        self.stack_memory.take();
        self.permit.take();
    }
}

pub fn thread_counts(thread: &mut Thread) -> ThreadCounts {
    lock(thread).counts
}

pub fn safepoint_totals(thread: &mut Thread) -> SafepointTotals {
    lock(thread).safepoints
}

pub fn reset_peak_thread_count(thread: &mut Thread) {
    let counts = &mut lock(thread).counts;
    counts.peak = counts.live;
}

/// Calls `visit` with all attached threads, none of which ends meanwhile. It must not collect garbage.
pub fn with_threads<R>(thread: &mut Thread, visit: impl FnOnce(&Thread, &[&'static Thread]) -> R) -> R {
    let registry = lock(thread);
    visit(thread, &registry.live)
}
