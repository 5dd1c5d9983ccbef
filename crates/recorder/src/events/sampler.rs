//! The thread that samples what the others are running.
//!
//! It stops one thread at a time, at that thread's next poll, so a sample names the nearest method entry or loop.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use davit_runtime::recording::ticks;
use davit_runtime::{InNative, Mutator, Status, Stopped, ThreadShared, console, registry};
use parking_lot::{Condvar, Mutex};

use super::settings::Settings;
use super::{Event, collections};
use crate::store::stack_trace::StackTrace;
use crate::store::threads;
use crate::store::value::{Value, fields};

const STACK_BYTES: usize = 1 << 20;

struct Kind {
    event: &'static str,
    /// Whether it is for threads in C code, and not for those in Java code.
    is_native: bool,
    /// The most samples in one period, as on HotSpot. Threads take turns.
    limit: usize,
}

const KINDS: [Kind; 2] = [
    Kind { event: "jdk.ExecutionSample", is_native: false, limit: 5 },
    Kind { event: "jdk.NativeMethodSample", is_native: true, limit: 1 },
];

#[derive(Clone, Copy)]
struct Schedule {
    period: Duration,
    due: Instant,
}

/// False after `samplethreads=false`, which only JDK 17 has.
pub static IS_ALLOWED: AtomicBool = AtomicBool::new(true);

/// One for each of [`KINDS`] that is enabled.
static SCHEDULES: Mutex<[Option<Schedule>; 2]> = Mutex::new([None; 2]);
static RESCHEDULED: Condvar = Condvar::new();

/// A period of zero ends the sampling.
pub fn set_period(settings: &Settings, milliseconds: i64) {
    static STARTED: Once = Once::new();
    let Some(index) = KINDS.iter().position(|kind| kind.event == settings.of_type.name) else { return };
    let period = u64::try_from(milliseconds)
        .ok()
        .filter(|&period| period != 0 && IS_ALLOWED.load(Relaxed))
        .map(Duration::from_millis);
    settings.set_enabled(period.is_some());
    SCHEDULES.lock()[index] =
        period.and_then(|period| Some(Schedule { period, due: Instant::now().checked_add(period)? }));
    RESCHEDULED.notify_one();
    if period.is_some() {
        STARTED.call_once(|| {
            if let Err(error) = registry::spawn_helper("JFR sampler".into(), STACK_BYTES, serve) {
                console::warn(format_args!("Flight Recorder cannot start its sampler: {error}"));
            }
        });
    }
}

/// Waits until a kind is due, and returns its index.
fn next_due() -> usize {
    let mut schedules = SCHEDULES.lock();
    loop {
        let enabled = schedules.iter_mut().enumerate().filter_map(|(index, it)| Some((index, it.as_mut()?)));
        let now = Instant::now();
        match enabled.min_by_key(|(_, schedule)| schedule.due) {
            None => RESCHEDULED.wait(&mut schedules),
            Some((_, &mut Schedule { due, .. })) if due > now => _ = RESCHEDULED.wait_until(&mut schedules, due),
            Some((index, schedule)) => {
                // Periods that were missed are not made up for.
                let next = schedule.due + schedule.period;
                schedule.due = if next > now { next } else { now + schedule.period };
                return index;
            }
        }
    }
}

fn serve(thread: &mut InNative) -> ! {
    let mut turns = [0; KINDS.len()];
    loop {
        let (index, woken) = (next_due(), ticks());
        thread.in_vm(|thread| thread.scope(|thread| sample_some(thread, &KINDS[index], &mut turns[index], woken)));
    }
}

/// `turn` is the position among the running threads at which to go on.
fn sample_some(thread: &mut Mutator, kind: &Kind, turn: &mut usize, woken: u64) {
    let running: Vec<_> = registry::with_threads(thread, |thread, all| {
        // A thread that is plainly not in C code need not be stopped to find that out.
        let may_fit = |other: &ThreadShared| !(kind.is_native && other.is_running_on_own_stack());
        all.iter().copied().filter(|other| is_runnable(thread, other) && may_fit(other)).collect()
    });
    let mut taken = 0;
    for _ in 0..running.len() {
        *turn = (*turn + 1) % running.len();
        let target = running[*turn];
        // After a collection that held the sampler up, each thread stands where the collection found it.
        let is_fair = || collections::LAST_END.load(Relaxed) < woken;
        let find = |thread: &Mutator| (is_fair() && is_runnable(thread, target)).then_some(target);
        let sample = thread.handshake(find, |thread, target| {
            let (trace, object) = (trace_of(target, kind)?, target.stacks().last()?.current_thread()?);
            Some((trace, thread.handle(object), Event::now(kind.event)?))
        });
        if let Some((trace, object, event)) = sample.flatten()
            && !threads::is_excluded(thread.get(object))
        {
            let sampled = Value::Thread(thread.get(object));
            let fields =
                fields!["sampledThread": sampled, "stackTrace": Value::Stack(&trace), "state": "STATE_RUNNABLE"];
            event.commit(thread, fields);
            taken += 1;
        }
        if taken == kind.limit {
            return;
        }
    }
}

fn is_runnable(thread: &Mutator, other: &ThreadShared) -> bool {
    other.status() == Status::Runnable && other.is_alive() && other.object(thread).is_some()
}

/// The stack of a thread that is doing what this kind of sample is for. One that waits within the VM does neither.
fn trace_of(target: Stopped, kind: &Kind) -> Option<StackTrace> {
    let stack = target.stacks().last()?;
    let top = stack.find_frame(|frame| Some(frame.method))?;
    let is_wanted = if kind.is_native { top.jni_address() != 0 } else { !top.access.is_native() };
    (is_wanted && target.status() == Status::Runnable).then(|| StackTrace::of(stack))
}
