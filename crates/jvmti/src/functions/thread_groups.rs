//! Thread groups. Their fields are read without their locks, which a suspended thread may hold.

use std::ffi::c_char;

use davit_jdk::{Ref, system_thread_group};
use davit_runtime::known::{KnownClass, KnownField};
use davit_runtime::release::VIRTUAL_THREADS;
use davit_runtime::thread_fields::GROUP;
use davit_runtime::{Handle, Mutator, Obj, Reference, strings};

use super::threads::live_threads;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::memory;
use crate::parameters::Out;

static CLASS: KnownClass = KnownClass::new("java/lang/ThreadGroup");
static PARENT: KnownField<Reference> = CLASS.field("parent");
static NAME: KnownField<Reference> = CLASS.field("name");
static MAX_PRIORITY: KnownField<i32> = CLASS.field("maxPriority");
static IS_DAEMON: KnownField<bool> = CLASS.field("daemon");
static SUBGROUPS: KnownField<Reference> = CLASS.field("groups");
static WEAK_SUBGROUPS: KnownField<Reference> = CLASS.field("weaks");

fn group_of<'t>(thread: &'t Mutator, group: Option<Handle>) -> Result<Obj<'t>> {
    thread.get_nullable(group).filter(|&group| CLASS.is_instance(group)).ok_or(Error::InvalidThreadGroup)
}

pub fn top<'s>(_: &mut Mutator<'s>, _: &Environment, count: Out<i32>, result: Out<'s, *mut Ref>) -> Result {
    result.set_objects(count, system_thread_group().as_slice())
}

/// A `jvmtiThreadGroupInfo`.
#[repr(C)]
pub struct Info {
    parent: Ref,
    name: *mut c_char,
    max_priority: i32,
    is_daemon: bool,
}

pub fn info<'s>(thread: &mut Mutator<'s>, _: &Environment, group: Option<Handle>, result: Out<'s, Info>) -> Result {
    let group = group_of(thread, group)?;
    let name = memory::optional_c_string(group.reference(&NAME).map(strings::to_symbol))?;
    result.set(Info {
        parent: Ref::NULL,
        name,
        max_priority: group.get(&MAX_PRIORITY),
        is_daemon: group.get(&IS_DAEMON),
    })?;
    // SAFETY: that is a field of the result.
    unsafe { result.refer(&raw mut (*result.place()).parent, group.reference(&PARENT).map(|it| thread.handle(it))) };
    Ok(())
}

/// The elements that are not null of an array that may be.
fn elements(array: Option<Obj<'_>>) -> impl Iterator<Item = Obj<'_>> {
    array.into_iter().flat_map(|array| (0..array.length()).filter_map(move |index| array.element(index)))
}

pub fn children<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    group: Option<Handle>,
    thread_count: Out<i32>,
    threads: Out<'s, *mut Ref>,
    group_count: Out<i32>,
    groups: Out<'s, *mut Ref>,
) -> Result {
    let mut members = live_threads(thread);
    let group = group_of(thread, group)?;
    members.retain(|&member| GROUP.reference(thread.get(member)) == Some(group));
    let weak = elements(if VIRTUAL_THREADS.holds() { group.reference(&WEAK_SUBGROUPS) } else { None });
    let subgroups = elements(group.reference(&SUBGROUPS)).chain(weak.filter_map(davit_runtime::references::referent));
    threads.set_objects(thread_count, &members)?;
    groups.set_objects(group_count, &subgroups.map(|subgroup| thread.handle(subgroup)).collect::<Vec<_>>())
}
