//! `ThreadMXBean`.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_loader::MethodRef;
use davit_runtime::threads::with_id;
use davit_tooling::deadlock;

use davit_runtime::known::{self, KnownClass};
use davit_runtime::{
    ContentionCounts, Handle, Loadable, Mutator, Result, Status, Stopped, Value, World, allocation, collection,
    construct, construction, monitor, registry, vm,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::STATE;
use crate::natives::throwable;

natives! {
    "sun/management/VMManagementImpl" {
        "isThreadContentionMonitoringEnabled()Z" => |_: &mut Mutator| ContentionCounts::is_timed().load(Relaxed),
        "isThreadCpuTimeEnabled()Z" =>
            |_: &mut Mutator| STATE.reports_processor_time.load(Relaxed),
        "isThreadAllocatedMemoryEnabled()Z" =>
            |_: &mut Mutator| STATE.reports_allocation.load(Relaxed),
    }
    "sun/management/ThreadImpl" {
        "setThreadContentionMonitoringEnabled0(Z)V" =>
            |_: &mut Mutator, is_on| ContentionCounts::is_timed().store(is_on, Relaxed),
        "setThreadCpuTimeEnabled0(Z)V" =>
            |_: &mut Mutator, is_on| STATE.reports_processor_time.store(is_on, Relaxed),
        "setThreadAllocatedMemoryEnabled0(Z)V" =>
            |_: &mut Mutator, is_on| STATE.reports_allocation.store(is_on, Relaxed),
        "getThreads()[Ljava/lang/Thread;" => crate::natives::thread::all_threads,
        "resetPeakThreadCount0()V" => registry::reset_peak_thread_count,
        "resetContentionTimes0(J)V" => reset_contention_times,
        "getThreadTotalCpuTime0(J)J" => |thread: &mut Mutator, id| measure(thread, id, total_time),
        "getThreadUserCpuTime0(J)J" => |thread: &mut Mutator, id| measure(thread, id, user_time),
        "getThreadAllocatedMemory0(J)J" => |thread: &mut Mutator, id| measure(thread, id, allocated),
        "getThreadTotalCpuTime1([J[J)V" =>
            |thread: &mut Mutator, ids, results| measure_each(thread, ids, results, total_time),
        "getThreadUserCpuTime1([J[J)V" =>
            |thread: &mut Mutator, ids, results| measure_each(thread, ids, results, user_time),
        "getThreadAllocatedMemory1([J[J)V" =>
            |thread: &mut Mutator, ids, results| measure_each(thread, ids, results, allocated),
        "getTotalThreadAllocatedMemory()J" => |_: &mut Mutator| vm().heap.allocated() as i64,
        "findMonitorDeadlockedThreads0()[Ljava/lang/Thread;" => |thread: &mut Mutator<'s>| deadlocked(thread, false),
        "findDeadlockedThreads0()[Ljava/lang/Thread;" => |thread: &mut Mutator<'s>| deadlocked(thread, true),
        "getThreadInfo1([JI[Ljava/lang/management/ThreadInfo;)V" => fill_infos,
        "dumpThreads0([JZZI)[Ljava/lang/management/ThreadInfo;" => new_infos,
    }
}

static INFO: KnownClass = KnownClass::new("java/lang/management/ThreadInfo");

/// Stands for the calling thread, or for all threads.
const NO_ID: i64 = 0;
const UNKNOWN: i64 = -1;
/// The depth of a monitor that was entered through JNI.
const NO_FRAME: i32 = -1;
/// What `ThreadInfo` expects beside a thread's status.
const SUSPENDED: i32 = 0x10_0000;
const IN_NATIVE: i32 = 0x40_0000;

/// What `read` makes of a thread that is stopped or is the caller.
fn measure(thread: &mut Mutator, id: i64, read: fn(Stopped) -> Option<i64>) -> i64 {
    if id == NO_ID {
        return read(thread.as_stopped()).unwrap_or(UNKNOWN);
    }
    thread.handshake(|_| with_id(id), |_, target| read(target)).flatten().unwrap_or(UNKNOWN)
}

fn measure_each(thread: &mut Mutator, ids: Handle, results: Handle, read: fn(Stopped) -> Option<i64>) {
    let ids = thread.get(ids).elements::<i64>().to_vec();
    let figures: Vec<_> = ids.into_iter().map(|id| measure(thread, id, read)).collect();
    thread.write_elements(results, 0, &figures);
}

fn total_time(thread: Stopped) -> Option<i64> {
    thread.processor_time().map(|time| time.total.as_nanos() as i64)
}

fn user_time(thread: Stopped) -> Option<i64> {
    thread.processor_time().map(|time| time.user.as_nanos() as i64)
}

fn allocated(thread: Stopped) -> Option<i64> {
    Some(thread.allocated_bytes() as i64)
}

fn reset_contention_times(thread: &mut Mutator, id: i64) {
    registry::with_threads(thread, |_, all| {
        if id == NO_ID {
            for thread in all {
                thread.contention.reset_times();
            }
        } else if let Some(thread) = with_id(id) {
            thread.contention.reset_times();
        }
    });
}

fn object_of<'s>(caller: &Mutator<'s>, thread: Stopped) -> Option<Handle<'s>> {
    thread.object().map(|object| caller.handle(object))
}

fn deadlocked<'s>(thread: &mut Mutator<'s>, with_synchronizers: bool) -> Result<Option<Handle<'s>>> {
    let objects: Vec<_> = thread.stop_the_world_to("ThreadDump", |caller, world| {
        deadlock::cycles(world, with_synchronizers)
            .into_iter()
            .flatten()
            .filter_map(|each| object_of(caller, each))
            .collect()
    });
    if objects.is_empty() {
        return Ok(None);
    }
    construction::new_array_holding(thread, known::thread::CLASS.get(), &objects).map(Some)
}

/// A thread's state at one moment, in the caller's handles.
struct Snapshot<'s> {
    object: Handle<'s>,
    /// The arguments of `ThreadInfo`'s constructor from the state to the time waited.
    state: [Value<'s>; 7],
    frames: Vec<(MethodRef, u32)>,
    /// Each held monitor with the depth of its frame.
    monitors: Vec<(Handle<'s>, i32)>,
    synchronizers: Vec<Handle<'s>>,
}

impl<'s> Snapshot<'s> {
    /// A negative `depth` asks for all frames.
    fn take<'w>(caller: &Mutator<'s>, world: &'w World, thread: Stopped<'w>, depth: i32) -> Option<Self> {
        let blocker = deadlock::blocker(world, thread);
        let stack = thread.stack();
        let (mut frames, mut monitors) = (Vec::new(), Vec::new());
        stack.walk_frames(|frame| {
            if frames.len() == depth as usize {
                return ControlFlow::Break(());
            }
            let held =
                frame.locks.iter().rev().copied().filter(|&lock| blocker.is_none_or(|blocker| blocker.object != lock));
            monitors.extend(held.map(|lock| (caller.handle(lock), frames.len() as i32)));
            caller.keep_method(frame.method);
            frames.push((frame.method, frame.bci));
            ControlFlow::Continue(())
        });
        let in_frames: FxHashSet<_> = monitors.iter().map(|&(lock, _)| caller.get(lock).slot()).collect();
        let others = monitor::jni_locks(stack).filter(|lock| !in_frames.contains(&lock.slot()));
        monitors.extend(others.map(|lock| (caller.handle(lock), NO_FRAME)));
        let is_in_native = thread.status() == Status::Runnable
            && *thread != *caller.shared()
            && stack.find_frame(|frame| Some(frame.method.access.is_native())) == Some(true);
        let flags = if thread.is_suspended() { SUSPENDED } else { 0 } | if is_in_native { IN_NATIVE } else { 0 };
        let count = |count: &AtomicU64| Value::Long(count.load(Relaxed) as i64);
        let (counts, is_timed) = (&thread.contention, ContentionCounts::is_timed().load(Relaxed));
        let milliseconds = |time: Duration| Value::Long(if is_timed { time.as_millis() as i64 } else { UNKNOWN });
        let [blocked_time, waited_time] = counts.times(thread.status()).map(milliseconds);
        let state = [
            (thread.status() as i32 | flags).into(),
            blocker.map(|blocker| caller.handle(blocker.object)).into(),
            blocker.and_then(|blocker| object_of(caller, blocker.owner?)).into(),
            count(&counts.blocked),
            blocked_time,
            count(&counts.waited),
            waited_time,
        ];
        Some(Self { object: object_of(caller, thread)?, state, frames, monitors, synchronizers: Vec::new() })
    }

    fn into_info<'i>(self, thread: &mut Mutator<'i>) -> Result<Handle<'i>> {
        let mut array =
            |objects: Vec<Handle>| construction::new_array_holding(thread, known::object::CLASS.get(), &objects);
        let (monitors, depths): (_, Vec<i32>) = self.monitors.into_iter().unzip();
        let (monitors, synchronizers) = (array(monitors)?, array(self.synchronizers)?);
        let (trace, depths) =
            (throwable::new_elements(thread, &self.frames)?, allocation::new_array_of(thread, &depths)?);
        let arguments =
            [&[self.object.into()], &self.state[..], &[trace, monitors, depths, synchronizers].map(Value::from)];
        let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ\
            [Ljava/lang/StackTraceElement;[Ljava/lang/Object;[I[Ljava/lang/Object;)V";
        construct(thread, &INFO, descriptor, &arguments.concat())
    }
}

/// The `ThreadInfo` of each of `ids`, which is null for a thread that is not alive, or else those of all threads.
fn new_infos<'s>(
    thread: &mut Mutator<'s>,
    ids: Option<Handle>,
    with_monitors: bool,
    with_synchronizers: bool,
    depth: i32,
) -> Result<Handle<'s>> {
    let snapshots = thread.stop_the_world_to("ThreadDump", |caller, world| {
        let take = |thread| Snapshot::take(caller, world, thread, depth);
        let mut snapshots: Vec<_> = match caller.get_nullable(ids) {
            Some(ids) => ids.elements().iter().map(|&id| take(world.thread(with_id(id)?))).collect(),
            None => world.threads().filter_map(take).map(Some).collect(),
        };
        if !with_monitors {
            for snapshot in snapshots.iter_mut().flatten() {
                snapshot.monitors.clear();
            }
        }
        if with_synchronizers {
            let mut owned = FxHashMap::<_, Vec<_>>::default();
            collection::for_each_object(caller, world, |object| {
                if let Some(owner) = deadlock::synchronizer_owner(object) {
                    owned.entry(owner.slot()).or_default().push(caller.handle(object));
                }
            });
            for snapshot in snapshots.iter_mut().flatten() {
                snapshot.synchronizers = owned.get(&caller.get(snapshot.object).slot()).cloned().unwrap_or_default();
            }
        }
        snapshots
    });
    let class = INFO.load(thread)?;
    construction::new_sparse_array_from(thread, class, snapshots, |thread, each| {
        each.map(|each| each.into_info(thread)).transpose()
    })
}

fn fill_infos(thread: &mut Mutator, ids: Handle, depth: i32, results: Handle) -> Result<()> {
    let infos = new_infos(thread, Some(ids), false, false, depth).map(|infos| thread.get(infos))?;
    for index in 0..infos.length() {
        thread.get(results).set_element(index, infos.element(index));
    }
    Ok(())
}
