//! The events for what the runtime and the compilers tell of.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_classfile::bytecode::opcode::mnemonic;
use davit_runtime::known::{self, KnownField};
use davit_runtime::recording::{CodeId, Interest, Occurrence, ticks};
use davit_runtime::{Mutator, Obj, Pinned, Reference};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Event, settings};
use crate::store::stack_trace::StackTrace;
use crate::store::value::{Fields, Value, fields};
use crate::store::{self, threads};

const ALLOCATION: &str = "jdk.ObjectAllocationSample";
const MONITOR_ENTRY: &str = "jdk.JavaMonitorEnter";
const MONITOR_WAIT: &str = "jdk.JavaMonitorWait";
const PARK: &str = "jdk.ThreadPark";
const SLEEP: &str = "jdk.ThreadSleep";
const PINNED: &str = "jdk.VirtualThreadPinned";
const THREAD_START: &str = "jdk.ThreadStart";
const THREAD_END: &str = "jdk.ThreadEnd";
const COMPILATION: &str = "jdk.Compilation";
const COMPILATION_FAILURE: &str = "jdk.CompilationFailure";
const DEOPTIMIZATION: &str = "jdk.Deoptimization";

const EVENTS: [(Interest, &[&str]); 9] = [
    (Interest::Allocation, &[ALLOCATION]),
    (Interest::MonitorEntry, &[MONITOR_ENTRY]),
    (Interest::MonitorWait, &[MONITOR_WAIT]),
    (Interest::Park, &[PARK]),
    (Interest::Sleep, &[SLEEP]),
    (Interest::Pinning, &[PINNED]),
    (Interest::Threads, &[THREAD_START, THREAD_END]),
    (Interest::Compilation, &[COMPILATION, COMPILATION_FAILURE]),
    (Interest::Deoptimization, &[DEOPTIMIZATION]),
];

/// The classes of the objects on which the JDK waits for Flight Recorder's own sake.
const OWN_MONITORS: [&str; 2] = ["jdk/jfr/internal/JVM$ChunkRotationMonitor", "jdk/jfr/internal/management/HiddenWait"];

/// What tools show as no value.
const NO_TIME: i64 = i64::MIN;

static PARK_BLOCKER: KnownField<Reference> = known::thread::CLASS.field("parkBlocker");

/// Who has started a thread that has yet to run, and where.
#[derive(Clone, Copy)]
struct Origin {
    parent: u64,
    stack_trace: u64,
}

/// By `Thread.getId`.
static ORIGINS: Mutex<FxHashMap<i64, Origin>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// How often the sampling of allocations has been off.
static SAMPLING_ROUND: AtomicU64 = AtomicU64::new(1);

thread_local! {
    /// The round of the thread's last sample, and how much it had allocated by then.
    static SAMPLED: Cell<(u64, u64)> = const { Cell::new((0, 0)) };
    /// When a continuation last could not leave this carrier, and why.
    static LAST_PINNED: Cell<Option<(u64, Pinned)>> = const { Cell::new(None) };
}

/// Has the VM tell of just what the enabled events need.
pub fn follow_settings() {
    for (interest, names) in EVENTS {
        interest.set(names.iter().any(|name| settings::is_enabled(name)));
    }
    if !settings::is_enabled(ALLOCATION) {
        SAMPLING_ROUND.fetch_add(1, Relaxed);
    }
    if !settings::is_enabled(THREAD_START) {
        ORIGINS.lock().clear();
    }
}

fn commit(thread: &Mutator, event: Option<Event>, fields: &Fields) {
    if let Some(event) = event
        && !threads::current(thread).is_excluded
    {
        event.commit(thread, fields);
    }
}

pub fn record(thread: &Mutator, occurrence: Occurrence<'_>) {
    let address = |object: Obj| object.raw().address();
    let milliseconds = |time: Duration| time.as_millis() as u64;
    match occurrence {
        Occurrence::Allocated { object, total } => sample_allocation(thread, object, total),
        Occurrence::MonitorEntered { since, object, previous_owner } => {
            let fields =
                fields!["monitorClass": object.klass(), "previousOwner": previous_owner, "address": address(object)];
            commit(thread, Event::since(MONITOR_ENTRY, since), fields);
        }
        Occurrence::MonitorWaited { object, .. } if OWN_MONITORS.iter().any(|&own| object.klass().name() == own) => {}
        Occurrence::MonitorWaited { since, object, timeout, notifier, timed_out } => {
            let fields = fields![
                "monitorClass": object.klass(),
                "notifier": notifier,
                "timeout": timeout.map(milliseconds),
                "timedOut": timed_out,
                "address": address(object),
            ];
            commit(thread, Event::since(MONITOR_WAIT, since), fields);
        }
        Occurrence::Parked { since, is_absolute, time } => {
            let blocker = thread.current_thread().and_then(|current| current.reference(&PARK_BLOCKER));
            let fields = fields![
                "parkedClass": blocker.map(Obj::klass),
                "timeout": if is_absolute || time == 0 { NO_TIME } else { time },
                "until": if is_absolute { time } else { NO_TIME },
                "address": blocker.map(address),
            ];
            commit(thread, Event::since(PARK, since), fields);
        }
        Occurrence::Slept { since, time } => {
            commit(thread, Event::since(SLEEP, since), fields!["time": milliseconds(time)])
        }
        Occurrence::Pinned(reason) => LAST_PINNED.set(Some((ticks(), reason))),
        Occurrence::WaitedOnCarrier(operation) => {
            let Some((since, reason)) = LAST_PINNED.take() else { return };
            let reason = match reason {
                Pinned::CriticalSection => "In critical section",
                Pinned::Native | Pinned::Monitor => "Native or VM frame on stack",
            };
            let carrier = thread.thread_object().map(Value::Thread);
            let fields = fields!["blockingOperation": operation, "pinnedReason": reason, "carrierThread": carrier];
            commit(thread, Event::since(PINNED, since), fields);
        }
        Occurrence::ThreadStarting(child) => note_origin(thread, child),
        Occurrence::ThreadStarted => {
            let Some(own) = thread.current_thread() else { return };
            let origin = ORIGINS.lock().remove(&own.get(&known::thread::ID));
            let fields = fields![
                "thread": Value::Thread(own),
                "parentThread": origin.map(|origin| origin.parent),
                "stackTrace": origin.map(|origin| origin.stack_trace),
            ];
            commit(thread, Event::now(THREAD_START), fields);
        }
        Occurrence::ThreadEnding => {
            commit(thread, Event::now(THREAD_END), fields!["thread": thread.current_thread().map(Value::Thread)]);
        }
        Occurrence::Compiled { since, code, method, is_for_loop, outcome } => {
            let fields = fields![
                "compileId": code.number,
                "compiler": compiler(code),
                "method": method,
                "compileLevel": code.level,
                // The JDK spells it so.
                "succeded": outcome.is_ok(),
                "isOsr": is_for_loop,
                "codeSize": outcome.ok(),
            ];
            commit(thread, Event::since(COMPILATION, since), fields);
            if let Err(why) = outcome {
                commit(
                    thread,
                    Event::now(COMPILATION_FAILURE),
                    fields!["compileId": code.number, "failureMessage": why],
                );
            }
        }
        Occurrence::Deoptimized { code, method, bci, reason, is_retired } => {
            let instruction = method.bytecode().get(bci as usize).and_then(|&opcode| mnemonic(opcode));
            let fields = fields![
                "compileId": code.number,
                "compiler": compiler(code),
                "method": method,
                "lineNumber": method.line_at(bci).map_or(-1, i32::from),
                "bci": bci,
                "instruction": instruction.as_ref(),
                "reason": reason,
                "action": if is_retired { "make_not_entrant" } else { "maybe_recompile" },
            ];
            commit(thread, Event::now(DEOPTIMIZATION), fields);
        }
    }
}

fn compiler(code: CodeId) -> &'static str {
    if code.level == 4 { "optimizing" } else { "baseline" }
}

/// A sample weighs as much as all that its thread has allocated since the one before.
fn sample_allocation(thread: &Mutator, object: Obj<'_>, total: u64) {
    let round = SAMPLING_ROUND.load(Relaxed);
    if SAMPLED.get().0 != round {
        SAMPLED.set((round, total.saturating_sub(object.size() as u64)));
    }
    let Some(event) = Event::now(ALLOCATION) else { return };
    let (_, before) = SAMPLED.replace((round, total));
    commit(thread, Some(event), fields!["objectClass": object.klass(), "weight": total.saturating_sub(before)]);
}

fn note_origin(thread: &Mutator, child: Obj<'_>) {
    let Some(event) = Event::now(THREAD_START) else { return };
    let trace = if event.wants_stack() { StackTrace::of(thread) } else { StackTrace::default() };
    let parent = threads::current(thread).id;
    let stack_trace = store::lock(thread).constants.stack_trace(thread, &trace);
    ORIGINS.lock().insert(child.get(&known::thread::ID), Origin { parent, stack_trace });
}
