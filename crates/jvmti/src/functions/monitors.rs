//! Who holds Java's monitors, and who waits for them.

use std::ops::ControlFlow;

use davit_jdk::Ref;
use davit_runtime::release::WAITERS_DO_NOT_CONTEND;
use davit_runtime::{Frames, Handle, Mutator, Obj, Stopped, monitor};
use rustc_hash::FxHashSet;

use crate::environment::Environment;
use crate::error::Result;
use crate::memory;
use crate::parameters::Out;
use crate::threads::{Target, frames, state};

/// The depth of a monitor that no frame has entered.
const NO_FRAME: i32 = -1;

/// The monitor of an event of contention that the thread is posting, if it has that monitor or else if it has not.
fn monitor_of_event<'t>(caller: &'t Mutator, thread: Obj<'_>, is_held: bool) -> Option<Obj<'t>> {
    let state = state::existing(thread)?;
    let contention = state.contention.lock();
    contention.as_ref().filter(|(_, has_it)| *has_it == is_held).and_then(|(root, _)| caller.load_root(root))
}

/// Each monitor that a thread holds, with the depth of the newest frame that has entered it.
fn owned_by<'s>(thread: &mut Mutator<'s>, target: Target<'s>) -> Result<Vec<(Handle<'s>, i32)>> {
    target.with_frames(thread, |caller, frames| {
        let Some(own) = frames else { return Ok(Vec::new()) };
        // A frame still lists the monitor that it has given up in order to wait.
        let lacked = [monitor::contended_object(own), monitor::awaited_object(own)];
        let mut seen: FxHashSet<_> = lacked.into_iter().flatten().map(Obj::slot).collect();
        let mut owned = Vec::new();
        let mut add = |lock: Obj, depth| {
            if seen.insert(lock.slot()) {
                owned.push((caller.handle(lock), depth));
            }
        };
        monitor_of_event(caller, caller.get(target.0), true).into_iter().for_each(|lock| add(lock, 0));
        frames::walk(frames, |depth, frame| {
            frame.locks.iter().for_each(|&lock| add(lock, depth as i32));
            ControlFlow::Continue(())
        });
        own.stack().into_iter().flat_map(monitor::jni_locks).for_each(|lock| add(lock, NO_FRAME));
        Ok(owned)
    })
}

pub fn owned<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    count: Out<i32>,
    result: Out<'s, *mut Ref>,
) -> Result {
    result.set_objects(count, &owned_by(thread, target)?.iter().map(|&(lock, _)| lock).collect::<Vec<_>>())
}

/// A `jvmtiMonitorStackDepthInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DepthInfo {
    monitor: Ref,
    depth: i32,
}

pub fn owned_with_depths<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    count: Out<i32>,
    result: Out<'s, *mut DepthInfo>,
) -> Result {
    let owned = owned_by(thread, target)?;
    let infos: Vec<_> = owned.iter().map(|&(_, depth)| DepthInfo { monitor: Ref::NULL, depth }).collect();
    let array = memory::copy_of(&infos)?;
    for (index, &(lock, _)) in owned.iter().enumerate() {
        // SAFETY: the array has an element for each monitor.
        unsafe { result.refer(&raw mut (*array.add(index)).monitor, Some(lock)) };
    }
    count.set(owned.len() as i32)?;
    result.set(array)
}

fn contended_by(frames: Frames<'_>) -> Option<Obj<'_>> {
    let awaited = || monitor::awaited_object(frames).filter(|_| !WAITERS_DO_NOT_CONTEND.holds());
    monitor::contended_object(frames).or_else(awaited)
}

pub fn contended<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Target<'s>, result: Out<'s, Ref>) -> Result {
    result.set_object(target.with_frames(thread, |caller, frames| {
        let lock = frames.and_then(contended_by).or_else(|| monitor_of_event(caller, caller.get(target.0), false));
        Ok(lock.map(|lock| caller.handle(lock)))
    })?)
}

/// A `jvmtiMonitorUsage`.
#[repr(C)]
pub struct Usage {
    owner: Ref,
    entry_count: i32,
    contender_count: i32,
    contenders: *mut Ref,
    waiter_count: i32,
    waiters: *mut Ref,
}

/// It covers only platform threads.
pub fn usage<'s>(thread: &mut Mutator<'s>, _: &Environment, object: Handle<'s>, result: Out<'s, Usage>) -> Result {
    thread.stop_the_world(|caller, world| {
        let object = caller.get(object);
        let handle = |thread: Stopped| thread.object().map(|it| caller.handle(it));
        let owner = monitor::owner(object).and_then(|owner| owner.thread()).map(|owner| world.thread(owner));
        let contends = |thread: &Stopped| contended_by(thread.stack().into()) == Some(object);
        // A waiter that has been notified is queued for the lock as well.
        let waits = |thread: &Stopped| {
            monitor::awaited_object(thread.stack()) == Some(object)
                && monitor::contended_object(thread.stack()).is_none()
        };
        let contenders: Vec<_> = world.threads().filter(contends).filter_map(handle).collect();
        let waiters: Vec<_> = world.threads().filter(waits).filter_map(handle).collect();
        result.set(Usage {
            owner: Ref::NULL,
            entry_count: owner.map_or(0, |owner| monitor::entry_count(object, owner.stack()) as i32),
            contender_count: contenders.len() as i32,
            contenders: result.new_references(&contenders)?,
            waiter_count: waiters.len() as i32,
            waiters: result.new_references(&waiters)?,
        })?;
        // SAFETY: that is a field of the result.
        unsafe { result.refer(&raw mut (*result.place()).owner, owner.and_then(handle)) };
        Ok(())
    })
}
