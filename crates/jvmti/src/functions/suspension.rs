//! Suspending and resuming threads.

use davit_jdk::Ref;
use davit_runtime::{Frames, Handle, Mutator};

use crate::capabilities::Can;
use crate::environment::Environment;
use crate::error::{self, Error, Result, require};
use crate::parameters::Buffer;
use crate::threads::{Target, suspended};

/// Suspends or resumes a thread, and says whether that has changed anything.
fn set_suspended<'s>(thread: &mut Mutator<'s>, target: Target<'s>, is_suspended: bool) -> Result<bool> {
    if target.is_virtual(thread) {
        return thread.stop_the_world(|thread, world| {
            target.require_alive(thread)?;
            let is_new = suspended::contains(thread.get(target.0)) != is_suspended;
            suspended::change(world, |all| all.set(thread.get(target.0), is_suspended));
            Ok(is_new)
        });
    }
    target.with_frames(thread, |_, frames| {
        let stack = frames.and_then(Frames::stack).ok_or(Error::ThreadNotAlive)?;
        let is_new = stack.is_suspended() != is_suspended;
        if is_suspended {
            stack.suspend();
        } else {
            stack.resume();
        }
        Ok(is_new)
    })
}

/// Returns once the thread's frames stay as they are. The calling thread itself stops only when it next blocks.
fn request<'s>(thread: &mut Mutator<'s>, target: Target<'s>) -> Result {
    require(set_suspended(thread, target, true)?, Error::ThreadSuspended)?;
    while !target
        .with_frames(thread, |_, frames| Ok(frames.and_then(Frames::stack).is_none_or(|it| it.is_at_rest())))?
    {
        thread.in_native(std::thread::yield_now);
    }
    Ok(())
}

pub fn suspend<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Target<'s>) -> Result {
    request(thread, target)?;
    thread.wait_while_suspended();
    Ok(())
}

pub fn resume<'s>(thread: &mut Mutator<'s>, _: &Environment, target: Option<Handle<'s>>) -> Result {
    let target = Target::of(thread, target)?;
    require(set_suspended(thread, target, false)?, Error::ThreadNotSuspended)
}

/// The calling thread comes last, so that it does not stop before the others.
pub fn suspend_list(
    thread: &mut Mutator,
    _: &Environment,
    count: i32,
    list: Buffer<Ref>,
    results: Buffer<i32>,
) -> Result {
    // SAFETY: `count` is the length of the list.
    let targets: Vec<_> =
        unsafe { list.values(count) }?.iter().map(|it| Target::of(thread, it.handle(thread))).collect();
    let mut codes = vec![0; targets.len()];
    for is_own_turn in [false, true] {
        for (target, code) in targets.iter().zip(&mut codes) {
            if target.is_ok_and(|target| target.is_current(thread)) == is_own_turn {
                *code = error::code_of(target.and_then(|target| request(thread, target)));
            }
        }
    }
    // SAFETY: there is one code for each thread.
    unsafe { results.fill(&codes) }?;
    thread.wait_while_suspended();
    Ok(())
}

pub fn resume_list(
    thread: &mut Mutator,
    environment: &Environment,
    count: i32,
    list: Buffer<Ref>,
    results: Buffer<i32>,
) -> Result {
    // SAFETY: `count` is the length of the list.
    let list = unsafe { list.values(count) }?.iter();
    let codes: Vec<_> = list.map(|target| error::code_of(resume(thread, environment, target.handle(thread)))).collect();
    // SAFETY: there is one code for each thread.
    unsafe { results.fill(&codes) }
}

/// Suspends or resumes all virtual threads. The listed ones stay as they are.
pub fn set_all_virtual<const IS_SUSPENDED: bool>(
    thread: &mut Mutator,
    environment: &Environment,
    count: i32,
    list: Buffer<Ref>,
) -> Result {
    environment.require(Can::SUPPORT_VIRTUAL_THREADS)?;
    // SAFETY: `count` is the length of the list.
    let list = if count == 0 { &[] } else { unsafe { list.values(count) }? };
    let targets = list.iter().map(|it| Target::of(thread, it.handle(thread))).collect::<Result<Vec<_>>>()?;
    require(targets.iter().all(|target| target.is_virtual(thread)), Error::InvalidThread)?;
    thread.stop_the_world(|thread, world| {
        suspended::change(world, |all| {
            let kept: Vec<_> = targets.iter().map(|it| thread.get(it.0)).map(|it| (it, all.contains(it))).collect();
            all.set_all(IS_SUSPENDED);
            for (object, was_suspended) in kept {
                all.set(object, was_suspended);
            }
        });
    });
    while IS_SUSPENDED
        && !thread.stop_the_world(|_, world| world.fibers().all(|it| it.is_at_rest() || !it.is_suspended()))
    {
        thread.in_native(std::thread::yield_now);
    }
    thread.wait_while_suspended();
    Ok(())
}
