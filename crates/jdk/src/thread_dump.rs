//! The listing of all threads that `SIGQUIT` prints.

use std::fmt::{self, Write};
use std::ops::ControlFlow;

use davit_runtime::{Obj, Status, Thread};

use crate::threads;

pub(crate) fn all_threads(thread: &mut Thread) -> String {
    let mut text = format!("Full thread dump Davit 64-Bit Server VM ({}):\n\n", env!("CARGO_PKG_VERSION"));
    thread
        .stop_the_world(|_, all| all.iter().try_for_each(|thread| describe(&mut text, thread)))
        .expect("a string takes any text");
    text
}

fn describe(out: &mut String, thread: &Thread) -> fmt::Result {
    let Some(object) = thread.load(&thread.thread_object) else { return Ok(()) };
    let daemon = if thread.is_daemon() { " daemon" } else { "" };
    writeln!(out, "\"{}\"{daemon}\n   java.lang.Thread.State: {}", threads::name(object), state_name(thread.status()))?;
    let lock = |relation, object: Obj| format!("\t- {relation} <{:#018x}> (a {})\n", object.slot(), object.klass());
    let awaited = thread.awaited_object().map(|object| lock("waiting on", object));
    let mut obstacle = thread.contended_object().map(|object| lock("waiting to lock", object)).or(awaited);
    thread.walk_frames(|frame| {
        *out += &format!("\tat {}\n", frame.method.describe_place(frame.bci));
        out.extend(obstacle.take());
        // SAFETY: a frame's locks are roots, and the world is stopped.
        let held = frame.locks.iter().rev().filter_map(|&slot| unsafe { Obj::from_slot(slot) });
        out.extend(held.map(|object| lock("locked", object)));
        ControlFlow::Continue(())
    });
    writeln!(out)
}

fn state_name(status: Status) -> &'static str {
    match status {
        Status::New => "NEW",
        Status::Runnable => "RUNNABLE",
        Status::Sleeping => "TIMED_WAITING (sleeping)",
        Status::Waiting => "WAITING (on object monitor)",
        Status::TimedWaiting => "TIMED_WAITING (on object monitor)",
        Status::Parked => "WAITING (parking)",
        Status::TimedParked => "TIMED_WAITING (parking)",
        Status::Blocked => "BLOCKED (on object monitor)",
        Status::Terminated => "TERMINATED",
    }
}
