//! Objects and their tags, collections, walks of the heap, and the sampling of allocations.

use std::ops::ControlFlow::{self, Continue};

use davit_gc::Cause;
use davit_jdk::Ref;
use davit_loader::KlassRef;
use davit_runtime::{Handle, Mutator, Obj, World, collection, mirror, sampling};
use rustc_hash::FxHashSet;

use super::classes::published_classes;
use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::heap_walk::callbacks::{self, Callbacks, Filter};
use crate::heap_walk::old_callbacks::{self, ObjectCallback, ReferenceCallback, RootCallback, StackCallback};
use crate::heap_walk::{FieldIndices, Walk, graph};
use crate::parameters::{Arguments, Buffer, Class, Nullable, Out, Parameter, Plain};
use crate::{deferred, memory};

pub fn size(thread: &mut Mutator, _: &Environment, object: Handle, result: Out<i64>) -> Result {
    result.set(thread.get(object).size() as i64)
}

pub fn hash(thread: &mut Mutator, _: &Environment, object: Handle, result: Out<i32>) -> Result {
    result.set(thread.identity_hash(thread.get(object)))
}

pub fn tag(thread: &mut Mutator, environment: &Environment, object: Handle, result: Out<i64>) -> Result {
    result.set(environment.tags.lock().get(thread.get(object)))
}

pub fn set_tag(thread: &mut Mutator, environment: &Environment, object: Handle, tag: i64) -> Result {
    environment.tags.lock().set(thread, thread.get(object), tag);
    Ok(())
}

pub fn objects_with_tags<'s>(
    thread: &mut Mutator<'s>,
    environment: &Environment,
    wanted_count: i32,
    wanted: Buffer<i64>,
    count: Out<i32>,
    Nullable(objects): Nullable<Out<'s, *mut Ref>>,
    Nullable(tags): Nullable<Out<*mut i64>>,
) -> Result {
    // SAFETY: `wanted_count` is the length of the list.
    let wanted: FxHashSet<_> = unsafe { wanted.values(wanted_count) }?.iter().collect();
    require(!wanted.contains(&0), Error::IllegalArgument)?;
    let all = environment.tags.lock();
    let found =
        all.all(thread).filter(|(_, tag)| wanted.contains(tag)).map(|(object, tag)| (thread.handle(object), tag));
    let (handles, numbers): (Vec<_>, Vec<_>) = found.unzip();
    objects.map_or(Ok(()), |objects| objects.set(objects.new_references(&handles)?))?;
    tags.map_or(Ok(()), |tags| tags.set(memory::copy_of(&numbers)?))?;
    count.set(numbers.len() as i32)
}

pub fn collect(thread: &mut Mutator, _: &Environment) -> Result {
    collection::collect(thread, Cause::Explicit);
    deferred::post_freed_objects(thread);
    Ok(())
}

pub fn set_sampling_interval(_: &Environment, bytes: i32) -> Result {
    u32::try_from(bytes).map(sampling::set_mean_interval).map_err(|_| Error::IllegalArgument)
}

/// Stops the world for a walk. Classes get their mirrors first, since a walk shows one only as that object.
fn with_walk(
    thread: &mut Mutator,
    environment: &Environment,
    user_data: usize,
    action: impl for<'w> FnOnce(Walk<'w, '_>, &'w World),
) -> Result {
    thread.scope(|thread| {
        published_classes(thread).into_iter().try_for_each(|class| mirror::of(thread, class).map(drop))
    })?;
    thread.stop_the_world_to("HeapInspection", |caller, world| {
        action(Walk { caller, tags: &mut environment.tags.lock(), user_data }, world)
    });
    Ok(())
}

fn for_each_object(caller: &Mutator, world: &World, mut visit: impl FnMut(Obj<'_>) -> ControlFlow<()>) {
    let mut flow = Continue(());
    collection::for_each_object(caller, world, |object| {
        if flow.is_continue() {
            flow = visit(object);
        }
    });
}

/// A `jclass` that narrows a walk, or null.
pub struct ClassFilter<'s>(Option<Class<'s>>);

impl<'s> Parameter<'s> for ClassFilter<'s> {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        arguments.object(thread, index).map(|class| Class::of(thread, Some(class))).transpose().map(Self)
    }
}

impl ClassFilter<'_> {
    /// `None` if the class is primitive, and so no object can pass.
    fn with(self, bits: i32) -> Option<Filter> {
        let class = match self.0 {
            Some(class) => Some(class.klass?),
            None => None,
        };
        Some(Filter { bits, class })
    }
}

pub fn follow_references<'s>(
    thread: &mut Mutator<'s>,
    environment: &Environment,
    bits: i32,
    class: ClassFilter,
    start: Option<Handle<'s>>,
    callbacks: &Callbacks,
    user_data: usize,
) -> Result {
    let Some(filter) = class.with(bits) else { return Ok(()) };
    with_walk(thread, environment, user_data, |walk, world| {
        let (caller, fields) = (walk.caller, FieldIndices::default());
        graph::traverse(
            caller,
            world,
            caller.get_nullable(start),
            callbacks::Reporter { walk, callbacks, filter, fields },
        );
    })
}

pub fn iterate(
    thread: &mut Mutator,
    environment: &Environment,
    bits: i32,
    class: ClassFilter,
    callbacks: &Callbacks,
    user_data: usize,
) -> Result {
    let Some(filter) = class.with(bits) else { return Ok(()) };
    with_walk(thread, environment, user_data, |walk, world| {
        let mut reporter = callbacks::Reporter { walk, callbacks, filter, fields: FieldIndices::default() };
        for_each_object(reporter.walk.caller, world, |object| reporter.iterate(object));
    })
}

macro_rules! function_parameters {
    ($($type:ty),*) => {$(
        impl Plain<'_> for $type {
            fn read(arguments: &Arguments, index: usize) -> Result<Self> {
                // SAFETY: C code passes null or a function of this type.
                unsafe { std::mem::transmute::<usize, Option<Self>>(usize::read(arguments, index)?) }.ok_or(Error::NullPointer)
            }
        }
    )*};
}

function_parameters!(ObjectCallback, RootCallback, StackCallback, ReferenceCallback);

fn iterate_over(
    thread: &mut Mutator,
    environment: &Environment,
    class: Option<KlassRef>,
    (filter, callback, user_data): (i32, ObjectCallback, usize),
) -> Result {
    require((1..=3).contains(&filter), Error::IllegalArgument)?;
    with_walk(thread, environment, user_data, |mut walk, world| {
        for_each_object(walk.caller, world, |object| match class.is_none_or(|class| object.is_instance_of(class)) {
            true => old_callbacks::iterate(&mut walk, object, filter, callback),
            false => Continue(()),
        });
    })
}

pub fn iterate_over_all(
    thread: &mut Mutator,
    environment: &Environment,
    filter: i32,
    callback: ObjectCallback,
    user_data: usize,
) -> Result {
    iterate_over(thread, environment, None, (filter, callback, user_data))
}

pub fn iterate_over_instances(
    thread: &mut Mutator,
    environment: &Environment,
    class: Class,
    filter: i32,
    callback: ObjectCallback,
    user_data: usize,
) -> Result {
    class.klass.map_or(Ok(()), |class| iterate_over(thread, environment, Some(class), (filter, callback, user_data)))
}

pub fn iterate_from_roots(
    thread: &mut Mutator,
    environment: &Environment,
    Nullable(root): Nullable<RootCallback>,
    Nullable(stack): Nullable<StackCallback>,
    Nullable(reference): Nullable<ReferenceCallback>,
    user_data: usize,
) -> Result {
    with_walk(thread, environment, user_data, |walk, world| {
        graph::traverse(walk.caller, world, None, old_callbacks::Reporter { walk, root, stack, reference });
    })
}

pub fn iterate_from_object(
    thread: &mut Mutator,
    environment: &Environment,
    start: Handle,
    callback: ReferenceCallback,
    user_data: usize,
) -> Result {
    with_walk(thread, environment, user_data, |walk, world| {
        let (caller, reference) = (walk.caller, Some(callback));
        graph::traverse(
            caller,
            world,
            Some(caller.get(start)),
            old_callbacks::Reporter { walk, root: None, stack: None, reference },
        );
    })
}
