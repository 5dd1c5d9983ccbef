//! Tracing on several threads, for both kinds of collection.
//!
//! Each worker has a private stack, and gives half of it away when another has run dry. The collecting thread starts
//! alone, with no atomic operations, and calls for helpers only once the collection has proved long enough to pay.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use parking_lot::{Condvar, Mutex};

use crate::object::Fields;

/// How many items a worker takes between looks at the others.
const ITEMS_PER_STEP: usize = 256;
/// How long an idle worker watches for work before it sleeps.
const IDLE_SPINS: usize = 2000;

/// How a collection may use threads.
#[derive(Clone, Copy)]
pub struct Parallelism {
    pub threads: usize,
    /// The steps that are taken before helpers are started.
    pub solo_steps: usize,
}

impl Parallelism {
    pub const NONE: Self = Self { threads: 1, solo_steps: 0 };
}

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

    /// Gives up the oldest work, which is nearest to the roots and so likely to lead to the most.
    fn split(&mut self) -> Option<Self> {
        if let Some(run) = self.runs.first_mut() {
            let run = run.split_off_half().unwrap_or_else(|| self.runs.remove(0));
            return Some(Self { items: Vec::new(), runs: vec![run] });
        }
        let half = self.items.len() / 2;
        (half > 0).then(|| Self { items: self.items.drain(..half).collect(), runs: Vec::new() })
    }
}

pub trait Worker: Send + Sized {
    type Item: Send;

    fn work(&mut self) -> &mut Work<Self::Item>;

    /// Deals with one item. If `IS_SHARED`, other workers may be racing for the same object.
    fn process<const IS_SHARED: bool>(&mut self, item: Self::Item);

    /// Adds an item for each of these fields that needs one.
    fn scan(&mut self, fields: Fields);

    /// Takes on work that no object leads to, and says whether there was any.
    fn find_more(&mut self) -> bool {
        false
    }

    /// Another worker for the same collection, with nothing to do yet.
    fn helper(&self) -> Self;

    /// Takes over what a finished helper has found.
    fn absorb(&mut self, helper: Self);
}

/// Does a bounded amount of work. Returns false if the worker has none left.
fn step<W: Worker, const IS_SHARED: bool>(worker: &mut W) -> bool {
    for _ in 0..ITEMS_PER_STEP {
        let Some(item) = worker.work().items.pop() else {
            let Some(run) = worker.work().runs.pop() else { return worker.find_more() };
            worker.scan(run);
            break;
        };
        worker.process::<IS_SHARED>(item);
    }
    true
}

/// Does all the worker's work, and all that comes of it.
pub fn finish<W: Worker>(worker: &mut W, parallelism: Parallelism) {
    let solo_steps = if parallelism.threads > 1 { parallelism.solo_steps } else { usize::MAX };
    if !(0..solo_steps).all(|_| step::<W, false>(worker)) {
        return;
    }
    let exchange = &Exchange::new();
    let mut helpers: Vec<_> = (1..parallelism.threads).map(|_| Some(worker.helper())).collect();
    let parts = helpers.iter_mut().map(|place| {
        move || {
            // On its thread's own stack, a worker shares no cache line with another.
            let Some(mut helper) = place.take() else { return };
            exchange.state.lock().busy += 1;
            exchange.work_until_done(&mut helper);
            *place = Some(helper);
        }
    });
    with_helpers(parts, || exchange.work_until_done(worker));
    helpers.into_iter().flatten().for_each(|helper| worker.absorb(helper));
}

/// Runs `own_part` here and each of `helpers` on a new thread, as far as the system grants threads.
pub fn with_helpers(helpers: impl Iterator<Item = impl FnOnce() + Send>, own_part: impl FnOnce()) {
    davit_platform::threads::run_with_helpers("GC Thread", helpers, own_part);
}

/// Where workers leave work for each other, and learn that there is no more.
struct Exchange<T> {
    state: Mutex<Offers<T>>,
    changed: Condvar,
    /// Counts the changes of state, for idle workers to watch without the lock.
    version: AtomicUsize,
    is_work_wanted: AtomicBool,
}

struct Offers<T> {
    offers: Vec<Work<T>>,
    busy: usize,
    idle: usize,
}

impl<T> Exchange<T> {
    /// An exchange at which the calling thread is busy.
    fn new() -> Self {
        let state = Mutex::new(Offers { offers: Vec::new(), busy: 1, idle: 0 });
        Self { state, changed: Condvar::new(), version: AtomicUsize::new(0), is_work_wanted: AtomicBool::new(false) }
    }

    fn work_until_done<W: Worker<Item = T>>(&self, worker: &mut W) {
        loop {
            while step::<W, true>(worker) {
                if self.is_work_wanted.load(Relaxed)
                    && let Some(work) = worker.work().split()
                {
                    self.offer(work);
                }
            }
            let Some(mut work) = self.take() else { return };
            worker.work().items.append(&mut work.items);
            worker.work().runs.append(&mut work.runs);
        }
    }

    fn offer(&self, work: Work<T>) {
        let mut state = self.state.lock();
        state.offers.push(work);
        self.is_work_wanted.store(state.idle > state.offers.len(), Relaxed);
        self.version.fetch_add(1, Relaxed);
        self.changed.notify_one();
    }

    /// Waits for an offer, or until no worker is left that could make one.
    fn take(&self) -> Option<Work<T>> {
        let mut state = self.state.lock();
        state.busy -= 1;
        state.idle += 1;
        while state.offers.is_empty() {
            if state.busy == 0 {
                self.version.fetch_add(1, Relaxed);
                self.changed.notify_all();
                return None;
            }
            self.is_work_wanted.store(true, Relaxed);
            let version = self.version.load(Relaxed);
            let is_unchanged = || self.version.load(Relaxed) == version;
            parking_lot::MutexGuard::unlocked(&mut state, || {
                (0..IDLE_SPINS).take_while(|_| is_unchanged()).for_each(|_| std::hint::spin_loop());
            });
            if is_unchanged() {
                self.changed.wait(&mut state);
            }
        }
        state.busy += 1;
        state.idle -= 1;
        state.offers.pop()
    }
}
