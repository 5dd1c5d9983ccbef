//! Tracing on several threads, for every kind of collection.
//!
//! Each worker has a private stack, and moves half of it to a shared queue when another is idle. The collecting thread
//! starts alone, with no atomic operations, and asks for helpers only once the collection has run long enough to pay.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::{Condvar, Mutex};

use crate::object::Fields;
use crate::pool::WorkerPool;

/// How many items a worker takes before it checks whether to share its work.
const ITEMS_PER_STEP: usize = 256;
/// How long an idle worker watches for work before it sleeps.
const IDLE_SPINS: usize = 2000;

/// How a collection may use threads.
#[derive(Clone, Copy)]
pub struct Parallelism {
    pub threads: usize,
    /// The steps that are taken before other threads are asked to help.
    pub solo_steps: usize,
}

/// Asked between steps of work. Once it has said yes, it must go on doing so.
pub type Stop<'a> = &'a (dyn Fn() -> bool + Sync);

/// What a worker has yet to do.
pub struct Work<T> {
    pub items: Vec<T>,
    /// The unscanned remainders of long arrays.
    pub runs: Vec<Fields>,
}

impl<T> Default for Work<T> {
    fn default() -> Self {
        Self { items: Vec::new(), runs: Vec::new() }
    }
}

impl<T> Work<T> {
    /// Puts off all but the first fields of a long run, and returns those.
    #[inline(always)]
    pub fn first_part(&mut self, mut fields: Fields) -> Fields {
        if let Some(excess) = fields.split_off_excess() {
            self.runs.push(excess);
        }
        fields
    }

    fn append(&mut self, other: &mut Self) {
        self.items.append(&mut other.items);
        self.runs.append(&mut other.runs);
    }

    /// Gives up the oldest work, which is nearest to the roots and so likely to lead to the most.
    fn split(&mut self) -> Option<Self> {
        if let Some(run) = self.runs.first_mut() {
            let run = run.split_off_half().unwrap_or_else(|| self.runs.remove(0));
            return Some(Self { items: Vec::new(), runs: vec![run] });
        }
        let half = self.items.len() / 2;
        if half == 0 {
            return None;
        }
        Some(Self { items: self.items.drain(..half).collect(), runs: Vec::new() })
    }
}

pub trait Worker: Send + Sized {
    type Item: Send;

    fn work(&mut self) -> &mut Work<Self::Item>;

    /// Deals with one item. If `IS_SHARED`, other workers may be racing for the same object.
    fn process<const IS_SHARED: bool>(&mut self, item: Self::Item);

    /// Adds an item for each of these fields that needs one.
    fn scan(&mut self, fields: Fields);

    /// Called whenever it has run out of work.
    fn flush(&mut self) {}

    /// Another worker for the same collection, with nothing to do yet.
    fn helper(&self) -> Self;

    /// Takes over what a finished helper has found.
    fn absorb(&mut self, helper: Self);
}

/// Does a bounded amount of work. Returns false if the worker has none left.
fn step<W: Worker, const IS_SHARED: bool>(worker: &mut W) -> bool {
    for _ in 0..ITEMS_PER_STEP {
        let Some(item) = worker.work().items.pop() else {
            let Some(run) = worker.work().runs.pop() else {
                worker.flush();
                return false;
            };
            worker.scan(run);
            break;
        };
        worker.process::<IS_SHARED>(item);
    }
    true
}

/// Does all the worker's work, and all that comes of it, on this thread.
pub fn finish_alone<W: Worker>(worker: &mut W) {
    while step::<W, false>(worker) {}
}

/// Does all the worker's work, and all that comes of it, with the pool's help if it takes long.
pub fn finish<W: Worker>(worker: &mut W, pool: &WorkerPool, parallelism: Parallelism) {
    run_until(worker, pool, parallelism, &|| false);
}

/// Like [`finish`], but leaves the rest with `worker` once `should_stop` says so. Says whether all was done.
pub fn run_until<W: Worker>(worker: &mut W, pool: &WorkerPool, parallelism: Parallelism, should_stop: Stop) -> bool {
    for _ in 0..if parallelism.threads > 1 { parallelism.solo_steps } else { usize::MAX } {
        if !step::<W, false>(worker) {
            return true;
        }
        if should_stop() {
            return false;
        }
    }
    let queue = SharedQueue::new();
    let help = |helper: &mut W| {
        queue.state.lock().busy += 1;
        queue.work_until_done(helper, should_stop);
    };
    with_helpers(worker, pool, parallelism.threads, help, |worker| queue.work_until_done(worker, should_stop));
    for mut batch in queue.state.into_inner().batches {
        worker.work().append(&mut batch);
    }
    worker.work().items.is_empty() && worker.work().runs.is_empty()
}

/// Runs `own_part` here and `help` on up to `threads - 1` others. `worker` then takes over all that those have left.
pub fn with_helpers<W: Worker>(
    worker: &mut W,
    pool: &WorkerPool,
    threads: usize,
    help: impl Fn(&mut W) + Sync,
    own_part: impl FnOnce(&mut W),
) {
    let unstarted = Mutex::new(Vec::from_iter((1..threads).map(|_| worker.helper())));
    let finished = Mutex::new(Vec::new());
    let task = || {
        // On its thread's own stack, a worker shares no cache line with another.
        let Some(mut helper) = unstarted.lock().pop() else { return };
        help(&mut helper);
        finished.lock().push(helper);
    };
    pool.run(threads - 1, &task, || own_part(worker));
    for mut helper in finished.into_inner() {
        worker.work().append(helper.work());
        worker.absorb(helper);
    }
}

/// Where workers leave work for each other, and learn that there is no more.
struct SharedQueue<T> {
    state: Mutex<QueueState<T>>,
    changed: Condvar,
    /// Counts the changes of state, for idle workers to watch without the lock.
    version: AtomicUsize,
    is_work_wanted: AtomicBool,
}

struct QueueState<T> {
    batches: Vec<Work<T>>,
    busy: usize,
    idle: usize,
}

impl<T> SharedQueue<T> {
    /// The calling thread counts as busy.
    fn new() -> Self {
        let state = Mutex::new(QueueState { batches: Vec::new(), busy: 1, idle: 0 });
        Self { state, changed: Condvar::new(), version: AtomicUsize::new(0), is_work_wanted: AtomicBool::new(false) }
    }

    fn work_until_done<W: Worker<Item = T>>(&self, worker: &mut W, should_stop: Stop) {
        loop {
            while step::<W, true>(worker) {
                if should_stop() {
                    return self.leave();
                }
                if self.is_work_wanted.load(Relaxed)
                    && let Some(work) = worker.work().split()
                {
                    self.push(work);
                }
            }
            let Some(mut work) = self.pop() else { return };
            worker.work().append(&mut work);
        }
    }

    fn leave(&self) {
        let mut state = self.state.lock();
        state.busy -= 1;
        self.version.fetch_add(1, Relaxed);
        self.changed.notify_all();
    }

    fn push(&self, work: Work<T>) {
        let mut state = self.state.lock();
        state.batches.push(work);
        self.is_work_wanted.store(state.idle > state.batches.len(), Relaxed);
        self.version.fetch_add(1, Relaxed);
        self.changed.notify_one();
    }

    /// Waits for a batch of work, or until no worker is left that could share one.
    fn pop(&self) -> Option<Work<T>> {
        let mut state = self.state.lock();
        state.busy -= 1;
        state.idle += 1;
        while state.batches.is_empty() {
            if state.busy == 0 {
                self.version.fetch_add(1, Relaxed);
                self.changed.notify_all();
                return None;
            }
            self.is_work_wanted.store(true, Relaxed);
            let version = self.version.load(Relaxed);
            let is_unchanged = || self.version.load(Relaxed) == version;
            parking_lot::MutexGuard::unlocked(&mut state, || {
                for _ in 0..IDLE_SPINS {
                    if !is_unchanged() {
                        break;
                    }
                    std::hint::spin_loop();
                }
            });
            if is_unchanged() {
                self.changed.wait(&mut state);
            }
        }
        state.busy += 1;
        state.idle -= 1;
        state.batches.pop()
    }
}
