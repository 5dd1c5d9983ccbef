//! The requests that wait for a compiler thread, served by what each is likely to gain.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use davit_loader::MethodRef;
use davit_runtime::{InNative, Mutator, has_ended, vm};
use parking_lot::{Condvar, Mutex};

use super::Compilers;
use crate::code::{Code, Request};
use crate::options::Tier;

/// Baseline code gains this much more for each moment of compiling than optimized code does.
const BASELINE_ADVANTAGE: f32 = 24.0;

/// Ranking reads every waiting method's counters, so one in this many is served before the next.
const RANKING_SHARE: usize = 64;

/// Provisional code from the cache is not compiled again before this, which a short run would not gain by.
const UPGRADE_DELAY: Duration = Duration::from_millis(300);

/// What a compiler thread is to do.
#[derive(Clone, Copy)]
pub enum Job {
    Compile(Request),
    /// To replace provisional code, if that is still in use.
    Upgrade(Request),
}

struct Task {
    request: Request,
    since: Instant,
    work_then: u64,
}

pub struct Queue {
    compilers: &'static dyn Compilers,
    tasks: Mutex<Tasks>,
    has_work: Condvar,
    has_finished: Condvar,
}

#[derive(Default)]
struct Tasks {
    waiting: Vec<Task>,
    /// Those that wait and those that are being compiled.
    open: rustc_hash::FxHashSet<Request>,
    /// How many at the start of `waiting` are in order of urgency, and how many more of those are served as they stand.
    ranked: usize,
    until_ranking: usize,
    threads: usize,
    idle_threads: usize,
    /// Each with the time from which it is served, if no request waits. In the order of those.
    upgrades: VecDeque<(Instant, Request)>,
}

/// A measure of how much the method has run.
fn work(method: MethodRef) -> u64 {
    u64::from(method.header.invocations.load(Relaxed)) * 2 + u64::from(method.header.back_edges.load(Relaxed))
}

impl Task {
    fn urgency(&self, now: Instant) -> f32 {
        let recent = work(self.request.method).saturating_sub(self.work_then) + 1;
        let rate = recent as f32 / (now.duration_since(self.since).as_secs_f32() + 1e-3);
        let for_loop = if self.request.loop_entry.is_some() { 2.0 } else { 1.0 };
        rate * for_loop * if self.request.tier == Tier::Baseline { BASELINE_ADVANTAGE } else { 1.0 }
    }
}

impl Tasks {
    fn has_due_upgrade(&self) -> bool {
        self.upgrades.front().is_some_and(|&(due, _)| due <= Instant::now())
    }

    fn take_most_urgent(&mut self) -> Option<Request> {
        if self.until_ranking == 0 {
            let now = Instant::now();
            // The bits of positive numbers are in the numbers' order.
            self.waiting.sort_by_cached_key(|task| task.urgency(now).to_bits());
            self.until_ranking = 1 + self.waiting.len() / RANKING_SHARE;
            self.ranked = self.waiting.len();
        }
        self.until_ranking -= 1;
        self.ranked = self.ranked.min(self.waiting.len()).checked_sub(1)?;
        Some(self.waiting.remove(self.ranked).request)
    }
}

impl Queue {
    pub(super) fn new(compilers: &'static dyn Compilers) -> Self {
        Self { compilers, tasks: Mutex::default(), has_work: Condvar::new(), has_finished: Condvar::new() }
    }

    pub(super) fn holds(&self, request: Request) -> bool {
        self.tasks.lock().open.contains(&request)
    }

    /// Adds a request unless it is open already, and sees to it that a thread will serve it.
    pub(super) fn push(&self, request: Request) {
        let mut tasks = self.tasks.lock();
        if !tasks.open.insert(request) {
            return;
        }
        tasks.waiting.push(Task { request, since: Instant::now(), work_then: work(request.method) });
        self.rouse_thread(&mut tasks);
    }

    pub(super) fn push_upgrade(&self, code: &Code) {
        let due = Instant::now() + if code.is_restored { UPGRADE_DELAY } else { Duration::ZERO };
        let mut tasks = self.tasks.lock();
        let place = tasks.upgrades.partition_point(|&(other, _)| other <= due);
        tasks.upgrades.insert(place, (due, code.request));
        if place == 0 {
            self.rouse_thread(&mut tasks);
        }
    }

    fn rouse_thread(&self, tasks: &mut Tasks) {
        let wanted = match vm().flags().ci_compiler_count {
            0 => (vm().machine.initial_processors / 2).clamp(1, 8),
            count => count as usize,
        };
        if tasks.idle_threads > 0 {
            self.has_work.notify_one();
        } else if tasks.threads < wanted && self.compilers.start_thread(tasks.threads) {
            tasks.threads += 1;
        } else if tasks.threads == 0 {
            // With no thread to serve it, nobody must wait for it.
            (tasks.waiting, tasks.open, tasks.upgrades) = Default::default();
        }
    }

    /// Blocks a compiler thread until there is a job.
    pub fn wait_for_work(&self, _: &InNative) {
        let mut tasks = self.tasks.lock();
        tasks.idle_threads += 1;
        while tasks.waiting.is_empty() && !tasks.has_due_upgrade() {
            match tasks.upgrades.front() {
                Some(&(due, _)) => _ = self.has_work.wait_until(&mut tasks, due),
                None => self.has_work.wait(&mut tasks),
            }
        }
        tasks.idle_threads -= 1;
    }

    pub fn has_work(&self) -> bool {
        let tasks = self.tasks.lock();
        !tasks.waiting.is_empty() || tasks.has_due_upgrade()
    }

    /// The job to do next. Its method stays loaded until the thread's scope ends.
    pub fn take_most_urgent(&self, thread: &Mutator) -> Option<Job> {
        let mut tasks = self.tasks.lock();
        let job = match tasks.take_most_urgent() {
            Some(request) => Job::Compile(request),
            None if tasks.has_due_upgrade() => Job::Upgrade(tasks.upgrades.pop_front()?.1),
            None => return None,
        };
        let (Job::Compile(request) | Job::Upgrade(request)) = job;
        thread.keep_method(request.method);
        Some(job)
    }

    pub(super) fn close(&self, request: Request) {
        self.tasks.lock().open.remove(&request);
        self.has_finished.notify_all();
    }

    /// Under `-Xbatch`, waits for the request to be served and returns true.
    pub(super) fn wait_if_blocking(&self, thread: &mut Mutator, request: Option<Request>) -> bool {
        let Some(request) = request.filter(|_| !vm().flags().background_compilation && !has_ended()) else {
            return false;
        };
        thread
            .in_native(|| self.has_finished.wait_while(&mut self.tasks.lock(), |tasks| tasks.open.contains(&request)));
        true
    }

    pub(super) fn forget_dead_methods(&self) {
        let mut tasks = self.tasks.lock();
        tasks.waiting.retain(|task| !task.request.method.is_dead());
        tasks.open.retain(|request| !request.method.is_dead());
        tasks.upgrades.retain(|(_, request)| !request.method.is_dead());
    }
}
