//! Stack traces, of one thread or of many at one moment.

use std::ops::ControlFlow;

use davit_jdk::Ref;
use davit_runtime::threads::thread_of;
use davit_runtime::{Frames, Handle, Mutator, Obj};

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::parameters::{Buffer, Out};
use crate::threads::{Target, frames, frames_in, status};
use crate::{memory, method_ids};

/// A `jvmtiFrameInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FrameInfo {
    method_id: usize,
    location: i64,
}

/// The newest frames, up to `limit`.
fn newest(frames: Option<Frames<'_>>, limit: usize) -> Vec<FrameInfo> {
    let mut found = Vec::new();
    frames::walk(frames, |depth, frame| {
        if depth == limit {
            return ControlFlow::Break(());
        }
        found.push(FrameInfo { method_id: method_ids::of(frame.method), location: frames::location(&frame) });
        ControlFlow::Continue(())
    });
    found
}

fn non_negative(number: i32) -> Result<usize> {
    usize::try_from(number).map_err(|_| Error::IllegalArgument)
}

/// A negative `start` counts from the oldest frame.
pub fn trace<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    start: i32,
    capacity: i32,
    buffer: Buffer<FrameInfo>,
    count: Out<i32>,
) -> Result {
    let (capacity, distance) = (non_negative(capacity)?, start.unsigned_abs() as usize);
    let limit = if start < 0 { usize::MAX } else { distance + capacity.max(1) };
    let all = target.with_frames(thread, |_, frames| Ok(newest(frames, limit)))?;
    require(if start > 0 { distance < all.len() } else { distance <= all.len() }, Error::IllegalArgument)?;
    let wanted = &all[if start < 0 { all.len() - distance } else { distance }..];
    let wanted = &wanted[..wanted.len().min(capacity)];
    // SAFETY: there are at most `capacity` frames.
    unsafe { buffer.fill(wanted) }?;
    count.set(wanted.len() as i32)
}

pub fn frame_count<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Target<'s>, result: Out<i32>) -> Result {
    result.set(target.with_frames(thread, |_, frames| Ok(newest(frames, usize::MAX).len() as i32))?)
}

pub fn frame_location<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    depth: i32,
    method: Out<usize>,
    location: Out<i64>,
) -> Result {
    let depth = non_negative(depth)?;
    let frames = target.with_frames(thread, |_, frames| Ok(newest(frames, depth + 1)))?;
    let frame = frames.get(depth).ok_or(Error::NoMoreFrames)?;
    method.set(frame.method_id)?;
    location.set(frame.location)
}

/// A `jvmtiStackInfo`.
#[repr(C)]
pub struct StackInfo {
    thread: Ref,
    state: i32,
    frames: *mut FrameInfo,
    frame_count: i32,
}

struct Snapshot<'s> {
    thread: Handle<'s>,
    state: i32,
    frames: Vec<FrameInfo>,
}

impl<'s> Snapshot<'s> {
    fn take(caller: &Mutator<'s>, thread: Obj<'_>, frames: Option<Frames<'_>>, limit: usize) -> Self {
        Self { thread: caller.handle(thread), state: status::of(caller, thread, frames), frames: newest(frames, limit) }
    }
}

/// The agent frees all of the result with one call, so the frames follow the array in one block.
fn hand_over<'s>(snapshots: &[Snapshot<'s>], result: Out<'s, *mut StackInfo>) -> Result {
    let frame_count: usize = snapshots.iter().map(|snapshot| snapshot.frames.len()).sum();
    let size = snapshots.len() * size_of::<StackInfo>() + frame_count * size_of::<FrameInfo>();
    let infos = memory::allocate::<u8>(size)?.cast::<StackInfo>();
    // SAFETY: the block has room for each snapshot and then for all their frames, and both types are aligned alike.
    unsafe {
        let mut frames = infos.add(snapshots.len()).cast::<FrameInfo>();
        for (index, snapshot) in snapshots.iter().enumerate() {
            let (info, count) = (infos.add(index), snapshot.frames.len());
            frames.copy_from_nonoverlapping(snapshot.frames.as_ptr(), count);
            info.write(StackInfo { thread: Ref::NULL, state: snapshot.state, frames, frame_count: count as i32 });
            result.refer(&raw mut (*info).thread, Some(snapshot.thread));
            frames = frames.add(count);
        }
    }
    result.set(infos)
}

pub fn all_traces<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    limit: i32,
    result: Out<'s, *mut StackInfo>,
    count: Out<i32>,
) -> Result {
    let limit = non_negative(limit)?;
    let snapshots: Vec<_> = thread.stop_the_world(|caller, world| {
        let objects = world.threads().filter_map(|each| each.object()).filter(|&object| thread_of(object).is_some());
        objects.map(|object| Snapshot::take(caller, object, frames_in(world, object), limit)).collect()
    });
    count.set(snapshots.len() as i32)?;
    hand_over(&snapshots, result)
}

pub fn listed_traces<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    count: i32,
    list: Buffer<Ref>,
    limit: i32,
    result: Out<'s, *mut StackInfo>,
) -> Result {
    // SAFETY: `count` is the length of the list.
    let (list, limit) = (unsafe { list.values(count) }?, non_negative(limit)?);
    let targets = list.iter().map(|it| Target::of(thread, it.handle(thread))).collect::<Result<Vec<_>>>()?;
    // A sampler that asks for one thread at a time stops no other.
    if let [only] = targets[..]
        && let Ok(snapshot) =
            only.with_frames(thread, |caller, frames| Ok(Snapshot::take(caller, caller.get(only.0), frames, limit)))
    {
        return hand_over(&[snapshot], result);
    }
    let snapshots: Vec<_> = thread.stop_the_world(|caller, world| {
        let objects = targets.iter().map(|target| caller.get(target.0));
        objects.map(|object| Snapshot::take(caller, object, frames_in(world, object), limit)).collect()
    });
    hand_over(&snapshots, result)
}
