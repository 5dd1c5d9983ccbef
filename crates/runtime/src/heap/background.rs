//! The thread that works on cycles while the program runs, and that gives memory back when the program is idle.
//!
//! It starts once the heap has some size. Without it, threads that allocate do a cycle's work themselves.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use davit_gc::{Cause, Progress};
use davit_platform::time;
use parking_lot::{Condvar, Mutex};

use super::{collection, observers};
use crate::thread::{InNative, Mutator, registry};
use crate::vm::log::Topic;
use crate::vm::vm;

const STACK_BYTES: usize = 1 << 20;

/// A smaller heap has little to give back.
const WORTHWHILE_BYTES: usize = 64 << 20;

/// A cycle waits this long for a young collection before it has one run.
const PATIENCE: Duration = Duration::from_millis(20);

const IDLE_CHECK_PERIOD: Duration = Duration::from_secs(1);
/// A program is idle while it allocates less than this in each period, and uses less than this much of a processor.
const IDLE_BYTES: u64 = 4 << 20;
const IDLE_PROCESSOR_SHARE: f64 = 0.2;
/// For how long it must be so before the first cycle. Its data may die later, so more follow, ever more rarely.
const IDLE_DELAYS: std::ops::Range<Duration> = Duration::from_secs(4)..Duration::from_secs(3600);

static IS_STARTED: AtomicBool = AtomicBool::new(false);
static HAS_NEWS: Mutex<bool> = Mutex::new(false);
static NEWS: Condvar = Condvar::new();

/// Follows whatever may have made the heap grow, or have given a cycle work.
pub(super) fn notify() {
    let has_work = vm().heap.is_cycle_active();
    if !IS_STARTED.load(Relaxed) && (has_work || has_grown()) && !IS_STARTED.swap(true, Relaxed) {
        IS_STARTED.store(registry::spawn_helper("collector".into(), STACK_BYTES, serve).is_ok(), Relaxed);
    }
    if has_work {
        *HAS_NEWS.lock() = true;
        NEWS.notify_one();
    }
}

fn has_grown() -> bool {
    let usage = vm().heap.usage();
    usage.eden.capacity + usage.old.used >= WORTHWHILE_BYTES
}

/// Says whether there was any.
fn wait_for_news(timeout: Duration) -> bool {
    let mut has_news = HAS_NEWS.lock();
    NEWS.wait_while_for(&mut has_news, |has_news| !*has_news, timeout);
    std::mem::take(&mut has_news)
}

fn serve(thread: &mut InNative) -> ! {
    let (heap, mut idleness) = (&vm().heap, Idleness::default());
    loop {
        let progress = heap.advance_cycle(|| false);
        if heap.has_finished_phases() {
            thread.in_vm(|thread| report_phases(thread));
        }
        match progress {
            Progress::NeedsPause if !wait_for_news(PATIENCE) => {
                thread.in_vm(|thread| collection::collect_young(thread, Cause::Cycle));
            }
            Progress::Idle if !wait_for_news(IDLE_CHECK_PERIOD) && idleness.calls_for_cycle() => {
                thread.in_vm(|thread| collection::collect_young(thread, Cause::Idle));
                heap.request_cycle(Cause::Idle, 0);
            }
            _ => {}
        }
    }
}

pub(super) fn report_phases(thread: &Mutator) {
    for phase in vm().heap.take_finished_phases() {
        vm().log.write(Topic::Gc, phase);
        for observer in observers() {
            observer.concurrent_phase_ended(thread, &phase);
        }
    }
}

struct Idleness {
    /// When it was last checked, and the bytes and the processor time that the program had used by then.
    last_check: (Instant, u64, Duration),
    since: Instant,
    delay: Duration,
}

impl Default for Idleness {
    fn default() -> Self {
        let now = Instant::now();
        Self { last_check: (now, 0, Duration::ZERO), since: now, delay: IDLE_DELAYS.start }
    }
}

impl Idleness {
    fn calls_for_cycle(&mut self) -> bool {
        let (now, allocated, used) = (Instant::now(), vm().heap.allocated(), time::of_process());
        let (then, allocated_then, used_then) = std::mem::replace(&mut self.last_check, (now, allocated, used));
        if allocated.saturating_sub(allocated_then) >= IDLE_BYTES {
            (self.since, self.delay) = (now, IDLE_DELAYS.start);
        } else if used.saturating_sub(used_then) >= (now - then).mul_f64(IDLE_PROCESSOR_SHARE) {
            self.since = now;
        }
        let is_due = now - self.since >= self.delay;
        if is_due {
            (self.since, self.delay) = (now, (self.delay * 3).min(IDLE_DELAYS.end));
        }
        is_due
    }
}
