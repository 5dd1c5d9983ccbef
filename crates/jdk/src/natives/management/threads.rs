//! `ThreadMXBean`.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use davit_loader::MethodRef;
use davit_platform::time::{self, ProcessorTime};
use davit_runtime::known::{self, KnownClass};
use davit_runtime::{
    ContentionCounts, Handle, Obj, Result, Status, Thread, Value, allocation, collection, construct, mirror, monitor,
    registry, vm,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::deadlock;
use crate::natives::throwable;
use crate::threads::with_id;

natives! {
    "sun/management/VMManagementImpl" {
        "isThreadContentionMonitoringEnabled()Z" => |_: &mut Thread| ContentionCounts::is_timed().load(Relaxed),
        "isThreadCpuTimeEnabled()Z" => |_: &mut Thread| REPORTS_TIME.load(Relaxed),
        "isThreadAllocatedMemoryEnabled()Z" => |_: &mut Thread| REPORTS_ALLOCATION.load(Relaxed),
    }
    "sun/management/ThreadImpl" {
        "setThreadContentionMonitoringEnabled0(Z)V" => |_: &mut Thread, is_on| ContentionCounts::is_timed().store(is_on, Relaxed),
        "setThreadCpuTimeEnabled0(Z)V" => |_: &mut Thread, is_on| REPORTS_TIME.store(is_on, Relaxed),
        "setThreadAllocatedMemoryEnabled0(Z)V" => |_: &mut Thread, is_on| REPORTS_ALLOCATION.store(is_on, Relaxed),
        "getThreads()[Ljava/lang/Thread;" => crate::natives::thread::all_threads,
        "resetPeakThreadCount0()V" => registry::reset_peak_thread_count,
        "resetContentionTimes0(J)V" => reset_contention_times,
        "getThreadTotalCpuTime0(J)J" => |thread: &mut Thread, id| measure(thread, id, total_time),
        "getThreadUserCpuTime0(J)J" => |thread: &mut Thread, id| measure(thread, id, user_time),
        "getThreadAllocatedMemory0(J)J" => |thread: &mut Thread, id| measure(thread, id, allocated),
        "getThreadTotalCpuTime1([J[J)V" => |thread: &mut Thread, ids, results| measure_each(thread, ids, results, total_time),
        "getThreadUserCpuTime1([J[J)V" => |thread: &mut Thread, ids, results| measure_each(thread, ids, results, user_time),
        "getThreadAllocatedMemory1([J[J)V" => |thread: &mut Thread, ids, results| measure_each(thread, ids, results, allocated),
        "getTotalThreadAllocatedMemory()J" => |_: &mut Thread| vm().heap.allocated() as i64,
        "findMonitorDeadlockedThreads0()[Ljava/lang/Thread;" => |thread: &mut Thread| deadlocked(thread, false),
        "findDeadlockedThreads0()[Ljava/lang/Thread;" => |thread: &mut Thread| deadlocked(thread, true),
        "getThreadInfo1([JI[Ljava/lang/management/ThreadInfo;)V" => fill_infos,
        "dumpThreads0([JZZI)[Ljava/lang/management/ThreadInfo;" => new_infos,
    }
}

static INFO: KnownClass = KnownClass::new("java/lang/management/ThreadInfo");

static REPORTS_TIME: AtomicBool = AtomicBool::new(true);
static REPORTS_ALLOCATION: AtomicBool = AtomicBool::new(true);

/// Stands for the calling thread, or for all threads.
const NO_ID: i64 = 0;
const UNKNOWN: i64 = -1;
/// The depth of a monitor that was entered through JNI.
const NO_FRAME: i32 = -1;
/// What `ThreadInfo` expects beside a thread's status.
const SUSPENDED: i32 = 0x10_0000;
const IN_NATIVE: i32 = 0x40_0000;

/// What `read` makes of a thread that is stopped or is the caller.
fn measure(thread: &mut Thread, id: i64, read: fn(&Thread) -> Option<i64>) -> i64 {
    if id == NO_ID {
        return read(thread).unwrap_or(UNKNOWN);
    }
    thread.handshake(|_| with_id(id), |_, target| read(target)).flatten().unwrap_or(UNKNOWN)
}

fn measure_each(thread: &mut Thread, ids: Handle, results: Handle, read: fn(&Thread) -> Option<i64>) {
    let ids = thread.get(ids).elements::<i64>().to_vec();
    let figures: Vec<_> = ids.into_iter().map(|id| measure(thread, id, read)).collect();
    thread.get(results).write_elements(0, &figures);
}

pub(super) fn processor_time(thread: &Thread) -> Option<ProcessorTime> {
    // SAFETY: a thread that is stopped cannot end.
    thread.os_thread().and_then(|os_thread| unsafe { time::of_thread(os_thread) })
}

fn total_time(thread: &Thread) -> Option<i64> {
    processor_time(thread).map(|time| time.total.as_nanos() as i64)
}

fn user_time(thread: &Thread) -> Option<i64> {
    processor_time(thread).map(|time| time.user.as_nanos() as i64)
}

fn allocated(thread: &Thread) -> Option<i64> {
    thread.host().with_mounted().last().map(|running| running.tlab.allocated() as i64)
}

fn reset_contention_times(thread: &mut Thread, id: i64) {
    registry::with_threads(thread, |_, all| match id {
        NO_ID => all.iter().for_each(|thread| thread.contention.reset_times()),
        _ => with_id(id).into_iter().for_each(|thread| thread.contention.reset_times()),
    });
}

fn object_of(caller: &Thread, thread: &Thread) -> Option<Handle> {
    caller.load(&thread.thread_object).map(|object| caller.handle(object))
}

fn deadlocked(thread: &mut Thread, with_synchronizers: bool) -> Result<Option<Handle>> {
    let objects: Vec<_> = thread.stop_the_world(|caller, all| {
        deadlock::cycles(all, with_synchronizers).into_iter().flatten().map(|each| object_of(caller, each)).collect()
    });
    let is_any = !objects.is_empty();
    is_any
        .then(|| allocation::new_array_from(thread, known::thread::CLASS.get(), objects, |_, each| Ok(each)))
        .transpose()
}

/// A thread's state at one moment, in the caller's handles.
struct Snapshot {
    object: Handle,
    /// The arguments of `ThreadInfo`'s constructor from the state to the time waited.
    state: [Value; 7],
    frames: Vec<(MethodRef, u32)>,
    /// Each held monitor with the depth of its frame.
    monitors: Vec<(Handle, i32)>,
    synchronizers: Vec<Handle>,
}

impl Snapshot {
    /// A negative `depth` asks for all frames.
    fn take(caller: &Thread, thread: &Thread, depth: i32) -> Option<Self> {
        let obstacle = deadlock::obstacle(thread);
        let (mut frames, mut monitors) = (Vec::new(), Vec::new());
        thread.walk_frames(|frame| {
            if frames.len() == depth as usize {
                return ControlFlow::Break(());
            }
            // SAFETY: a frame's locks are roots, and the world is stopped.
            let locks = frame.locks.iter().rev().filter_map(|&slot| unsafe { Obj::from_slot(slot) });
            let held = locks.filter(|&lock| obstacle.is_none_or(|obstacle| obstacle.object != lock));
            monitors.extend(held.map(|lock| (caller.handle(lock), frames.len() as i32)));
            // The handle keeps the class loaded.
            mirror::existing(caller, frame.method.holder).map(|class| caller.handle(class));
            frames.push((frame.method, frame.bci));
            ControlFlow::Continue(())
        });
        let in_frames: FxHashSet<_> = monitors.iter().map(|&(lock, _)| caller.get(lock).slot()).collect();
        let others = monitor::unrecorded_locks(thread).filter(|lock| !in_frames.contains(&lock.slot()));
        monitors.extend(others.map(|lock| (caller.handle(lock), NO_FRAME)));
        let is_in_native = thread.status() == Status::Runnable
            && thread.index() != caller.index()
            && thread.find_frame(|frame| Some(frame.method.access.is_native())) == Some(true);
        let flags = if thread.is_suspended() { SUSPENDED } else { 0 } | if is_in_native { IN_NATIVE } else { 0 };
        let count = |count: &AtomicU64| Value::Long(count.load(Relaxed) as i64);
        let time = |nanoseconds: &AtomicU64| match ContentionCounts::is_timed().load(Relaxed) {
            true => Value::Long(Duration::from_nanos(nanoseconds.load(Relaxed)).as_millis() as i64),
            false => UNKNOWN.into(),
        };
        let counts = &thread.contention;
        let state = [
            (thread.status() as i32 | flags).into(),
            obstacle.map(|obstacle| caller.handle(obstacle.object)).into(),
            obstacle.and_then(|obstacle| object_of(caller, obstacle.owner?)).into(),
            count(&counts.blocked),
            time(&counts.blocked_nanoseconds),
            count(&counts.waited),
            time(&counts.waited_nanoseconds),
        ];
        Some(Self { object: object_of(caller, thread)?, state, frames, monitors, synchronizers: Vec::new() })
    }

    fn into_info(self, thread: &mut Thread) -> Result<Handle> {
        let mut array = |objects: Vec<Handle>| {
            allocation::new_array_from(thread, known::object::CLASS.get(), objects, |_, each| Ok(each))
        };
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
fn new_infos(
    thread: &mut Thread,
    ids: Option<Handle>,
    with_monitors: bool,
    with_synchronizers: bool,
    depth: i32,
) -> Result<Handle> {
    let snapshots = thread.stop_the_world(|caller, all| {
        let take = |thread| Snapshot::take(caller, thread, depth);
        let mut snapshots: Vec<_> = match caller.get_nullable(ids) {
            Some(ids) => ids.elements().iter().map(|&id| with_id(id).and_then(take)).collect(),
            None => all.iter().copied().filter_map(take).map(Some).collect(),
        };
        if !with_monitors {
            snapshots.iter_mut().flatten().for_each(|snapshot| snapshot.monitors.clear());
        }
        if with_synchronizers {
            let mut owned = FxHashMap::<_, Vec<_>>::default();
            collection::for_each_object(caller, all, |object| {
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
    allocation::new_array_from(thread, class, snapshots, |thread, each| {
        each.map(|each| each.into_info(thread)).transpose()
    })
}

fn fill_infos(thread: &mut Thread, ids: Handle, depth: i32, results: Handle) -> Result<()> {
    let infos = new_infos(thread, Some(ids), false, false, depth).map(|infos| thread.get(infos))?;
    (0..infos.length()).for_each(|index| thread.get(results).set_element(index, infos.element(index)));
    Ok(())
}
