//! The listing of all threads, their locks and their deadlocks that `SIGQUIT` prints, in HotSpot's format.

use std::fmt::{self, Write};
use std::ops::ControlFlow;
use std::time::SystemTime;

use davit_loader::MethodRef;
use davit_platform::time;
use davit_runtime::thread_fields::PRIORITY;
use davit_runtime::{Mutator, Obj, Status, Stopped, World, collection, known, mirror, monitor, threads};
use rustc_hash::FxHashMap;

use crate::deadlock;

/// What else to show of each thread.
#[derive(Clone, Copy)]
pub struct Detail {
    /// The locks of `java.util.concurrent` that it holds, which takes a walk of the heap.
    pub synchronizers: bool,
    pub allocation: bool,
}

pub fn all_threads(thread: &mut Mutator, detail: Detail) -> String {
    let now = time::utc_text(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()).replace('T', " ");
    let mut text = format!("{now}\nFull thread dump Davit 64-Bit Server VM ({}):\n\n", env!("CARGO_PKG_VERSION"));
    let written = thread.stop_the_world_to("ThreadDump", |caller, world| {
        let held = detail.synchronizers.then(|| held_synchronizers(caller, world));
        for thread in world.threads() {
            describe(&mut text, world, thread, detail)?;
            if let Some((held, object)) = held.as_ref().zip(thread.object()) {
                let lines = held.get(&object.slot()).map_or("\t- None\n", String::as_str);
                writeln!(text, "   Locked ownable synchronizers:\n{lines}")?;
            }
        }
        describe_deadlocks(&mut text, world)
    });
    written.expect("a string takes any text");
    text
}

/// A line for each lock of `java.util.concurrent` that is held, by the address of its owner.
fn held_synchronizers(caller: &Mutator, world: &World) -> FxHashMap<u64, String> {
    let mut held = FxHashMap::<_, String>::default();
    collection::for_each_object(caller, world, |object| {
        if let Some(owner) = deadlock::synchronizer_owner(object) {
            *held.entry(owner.slot()).or_default() += &format!("\t- <{:#018x}> ({})\n", object.slot(), kind_of(object));
        }
    });
    held
}

fn name(thread: Stopped) -> String {
    thread.object().map(threads::name).unwrap_or_default()
}

fn describe(out: &mut String, world: &World, thread: Stopped, detail: Detail) -> fmt::Result {
    let Some(object) = thread.object() else { return Ok(()) };
    let (id, daemon) = (object.get(&known::thread::ID), if thread.is_daemon() { " daemon" } else { "" });
    write!(out, "\"{}\" #{id}{daemon} prio={} os_prio=0 ", name(thread), PRIORITY.get(object))?;
    if let Some(time) = thread.processor_time() {
        write!(out, "cpu={:.2}ms ", time.total.as_secs_f64() * 1e3)?;
    }
    if detail.allocation {
        write!(out, "allocated={}K ", thread.allocated_bytes() >> 10)?;
    }
    let (activity, state) = words_for(thread.status());
    let address = std::ptr::from_ref(&*thread);
    writeln!(out, "tid={address:#018p} nid={:#x} {activity}\n   java.lang.Thread.State: {state}", thread.os_id())?;
    describe_stack(out, world, thread);
    writeln!(out)
}

/// As in `a java.lang.Class for Main`.
fn kind_of(object: Obj<'_>) -> String {
    let mirrored = if object.klass().name() == "java/lang/Class" { mirror::klass(object) } else { None };
    format!("a {}{}", object.klass(), mirrored.map(|class| format!(" for {class}")).unwrap_or_default())
}

fn place(method: MethodRef, bci: u32) -> String {
    let (place, module) = (method.describe_place(bci), method.holder.module());
    let Some(name) = &module.name else { return place };
    let version = module.descriptor().and_then(|descriptor| descriptor.version.as_ref());
    place.replacen('(', &format!("({name}{}/", version.map(|version| format!("@{version}")).unwrap_or_default()), 1)
}

fn describe_stack(out: &mut String, world: &World, thread: Stopped) {
    let lock = |relation, object: Obj| format!("\t- {relation} <{:#018x}> ({})\n", object.slot(), kind_of(object));
    let stack = thread.stack();
    let relation = match (monitor::contended_object(stack), monitor::awaited_object(stack)) {
        (Some(_), Some(_)) => "waiting to re-lock in wait()",
        (Some(_), None) => "waiting to lock",
        (None, Some(_)) => "waiting on",
        (None, None) => "parking to wait for ",
    };
    let mut blocker = deadlock::blocker(world, thread).map(|blocker| lock(relation, blocker.object));
    stack.walk_frames(|frame| {
        *out += &format!("\tat {}\n", place(frame.method, frame.bci));
        out.extend(blocker.take());
        out.extend(frame.locks.iter().rev().map(|&object| lock("locked", object)));
        ControlFlow::Continue(())
    });
}

fn describe_deadlocks(out: &mut String, world: &World) -> fmt::Result {
    let cycles = deadlock::cycles(world, true);
    for cycle in &cycles {
        writeln!(out, "\nFound one Java-level deadlock:\n{}", "=".repeat(29))?;
        for (&thread, &owner) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let Some(object) = deadlock::blocker(world, thread).map(|blocker| blocker.object) else { continue };
            let (address, class) = (format!("{:#018x}", object.slot()), object.klass());
            let wanted = match monitor::contended_object(thread.stack()) {
                Some(_) => format!("to lock monitor {address} (object {address}, a {class})"),
                None => format!("for ownable synchronizer {address}, (a {class})"),
            };
            writeln!(out, "\"{}\":\n  waiting {wanted},\n  which is held by \"{}\"\n", name(thread), name(owner))?;
        }
        writeln!(out, "Java stack information for the threads listed above:\n{}", "=".repeat(51))?;
        for &thread in cycle {
            writeln!(out, "\"{}\":", name(thread))?;
            describe_stack(out, world, thread);
        }
    }
    match cycles.len() {
        0 => Ok(()),
        1 => writeln!(out, "\nFound 1 deadlock.\n"),
        count => writeln!(out, "\nFound {count} deadlocks.\n"),
    }
}

/// What a thread's heading says that it does, and its `Thread.State`.
fn words_for(status: Status) -> (&'static str, &'static str) {
    match status {
        Status::New => ("initialized", "NEW"),
        Status::Runnable => ("runnable", "RUNNABLE"),
        Status::Sleeping => ("waiting on condition", "TIMED_WAITING (sleeping)"),
        Status::Waiting => ("in Object.wait()", "WAITING (on object monitor)"),
        Status::TimedWaiting => ("in Object.wait()", "TIMED_WAITING (on object monitor)"),
        Status::Parked => ("waiting on condition", "WAITING (parking)"),
        Status::TimedParked => ("waiting on condition", "TIMED_WAITING (parking)"),
        Status::Blocked => ("waiting for monitor entry", "BLOCKED (on object monitor)"),
        Status::Terminated => ("zombie", "TERMINATED"),
    }
}
