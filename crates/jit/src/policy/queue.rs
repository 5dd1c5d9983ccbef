//! The requests that wait for a compiler thread, served by what each is likely to gain.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use davit_loader::MethodRef;
use davit_runtime::{InNative, Mutator, has_ended, vm};
use parking_lot::{Condvar, Mutex};

use super::Compilers;
use crate::code::Request;
use crate::options::Tier;

/// Baseline code gains this much more for each moment of compiling than optimized code does.
const BASELINE_ADVANTAGE: f32 = 24.0;

/// Ranking reads every waiting method's counters, so one in this many is served before the next.
const RANKING_SHARE: usize = 64;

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
            (tasks.waiting, tasks.open) = Default::default();
        }
    }

    /// Blocks a compiler thread until a request waits.
    pub fn wait_for_work(&self, _: &InNative) {
        let mut tasks = self.tasks.lock();
        tasks.idle_threads += 1;
        self.has_work.wait_while(&mut tasks, |tasks| tasks.waiting.is_empty());
        tasks.idle_threads -= 1;
    }

    /// The request to serve next. Its method stays loaded until the thread's scope ends.
    pub fn take_most_urgent(&self, thread: &Mutator) -> Option<Request> {
        let request = self.tasks.lock().take_most_urgent()?;
        thread.keep_method(request.method);
        Some(request)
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
    }
}
