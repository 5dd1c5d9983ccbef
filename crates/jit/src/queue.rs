//! The requests that wait for a compiler thread, served by what each is likely to gain.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use davit_loader::MethodRef;
use davit_runtime::{Thread, has_ended, vm};

use crate::code::{Request, Tier};
use crate::ledger::Ledger;
use crate::{compiler, jit, log};

/// Baseline code gains this much more for each moment of compiling than optimized code does.
const BASELINE_ADVANTAGE: f32 = 24.0;

/// Ranking reads every waiting method's counters, so one in this many is served before the next.
const RANKING_SHARE: usize = 64;

struct Task {
    request: Request,
    since: Instant,
    work_then: u64,
}

#[derive(Default)]
pub struct Queue {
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

impl Queue {
    pub fn holds(&self, request: Request) -> bool {
        self.open.contains(&request)
    }

    /// The caller is running, so that the method's class is not being unloaded.
    pub fn take_most_urgent(&mut self) -> Option<Request> {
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

    pub fn forget_dead_methods(&mut self) {
        self.waiting.retain(|task| !task.request.method.holder.is_dead());
        self.open.retain(|request| !request.method.holder.is_dead());
    }
}

impl Ledger {
    pub fn submit(&mut self, request: Request) {
        if let Some(objection) = jit().settings.objection(request.method) {
            log::refused(request, objection);
            self.record(request.method).refused = Some(Tier::Baseline);
            return;
        }
        let queue = &mut self.queue;
        if !queue.open.insert(request) {
            return;
        }
        queue.waiting.push(Task { request, since: Instant::now(), work_then: work(request.method) });
        let wanted = match vm().flags().ci_compiler_count {
            0 => (vm().machine.initial_processors / 2).clamp(1, 8),
            count => count as usize,
        };
        if queue.idle_threads > 0 {
            jit().has_work.notify_one();
        } else if queue.threads < wanted && compiler::start_thread(queue.threads) {
            queue.threads += 1;
        } else if queue.threads == 0 {
            // With no thread to serve it, nobody must wait for it.
            (queue.waiting, queue.open) = Default::default();
        }
    }

    pub fn close(&mut self, request: Request) {
        self.queue.open.remove(&request);
        self.publish(request.method);
        jit().has_finished.notify_all();
    }
}

/// Blocks a compiler thread, which is safe, until a request waits.
pub fn wait_for_work() {
    let mut ledger = jit().ledger.lock();
    ledger.queue.idle_threads += 1;
    jit().has_work.wait_while(&mut ledger, |ledger| ledger.queue.waiting.is_empty());
    ledger.queue.idle_threads -= 1;
}

/// Under `-Xbatch`, waits for the request to be served and returns true.
pub fn wait_if_blocking(thread: &mut Thread, request: Option<Request>) -> bool {
    let Some(request) = request.filter(|_| !vm().flags().background_compilation && !has_ended()) else { return false };
    thread.in_native(|| jit().has_finished.wait_while(&mut jit().ledger.lock(), |ledger| ledger.queue.holds(request)));
    true
}
