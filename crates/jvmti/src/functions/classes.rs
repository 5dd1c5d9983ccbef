//! Listing classes, and describing one.

use davit_classfile::{AccessFlags, Attribute};
use davit_jdk::{MethodId, Ref, loader_of};
use davit_loader::{FieldRef, KlassRef, State};
use davit_runtime::{Handle, Mutator, known, mirror, vm};
use rustc_hash::FxHashSet;

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::parameters::{Class, Nullable, Out, OutText};

/// The classes that programs can have, each kept loaded until the scope ends.
pub fn published_classes(thread: &Mutator) -> Vec<KlassRef> {
    let mut classes = vm().classes.classes();
    let unpublished: FxHashSet<_> = vm().classes.unpublished_classes().into_iter().collect();
    classes.retain(|&class| match class.is_hidden {
        true => !unpublished.contains(&class) && mirror::existing(thread, class).is_some(),
        false => class.is_array() || class.loader.loaded_class(class.name()) == Some(class),
    });
    classes.iter().for_each(|&class| thread.keep_loaded(class));
    classes
}

fn hand_over<'s>(thread: &mut Mutator<'s>, classes: &[KlassRef], count: Out<i32>, result: Out<'s, *mut Ref>) -> Result {
    let mirrors = classes.iter().map(|&class| mirror::of(thread, class)).collect::<Result<Vec<_>, _>>()?;
    result.set_objects(count, &mirrors)
}

pub fn loaded<'s>(thread: &mut Mutator<'s>, _: &Environment, count: Out<i32>, result: Out<'s, *mut Ref>) -> Result {
    let classes = published_classes(thread);
    hand_over(thread, &classes, count, result)
}

/// The classes that a loader has defined or been asked for, their arrays, and those of the primitive types.
pub fn initiated<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    loader: Option<Handle<'s>>,
    count: Out<i32>,
    result: Out<'s, *mut Ref>,
) -> Result {
    require(thread.get_nullable(loader).is_none_or(|it| known::loader::CLASS.is_instance(it)), Error::IllegalArgument)?;
    let (loader, mut classes) = (loader_of(thread, loader), published_classes(thread));
    classes.retain(|class| {
        let element = class.innermost();
        element.is_array() || loader.loaded_class(element.name()) == Some(element)
    });
    hand_over(thread, &classes, count, result)
}

/// As in a descriptor, but with a dot before the suffix of a hidden class.
fn signature_of(klass: KlassRef) -> Vec<u8> {
    let mut text = if klass.is_array() { klass.name().to_vec() } else { [b"L", klass.name().0, b";"].concat() };
    if klass.innermost().is_hidden
        && let Some(separator) = text.iter_mut().rfind(|byte| **byte == b'+')
    {
        *separator = b'.';
    }
    text
}

pub fn signature(
    thread: &mut Mutator,
    _: &Environment,
    class: Class,
    signature: Nullable<OutText>,
    generic: Nullable<OutText>,
) -> Result {
    let Some(klass) = class.klass else {
        let letter = mirror::basic_type(thread.get(class.mirror)).map_or(b'V', |it| b"ZBCSIJFD"[it as usize]);
        return signature.set_text(Some([letter])).and_then(|()| generic.set_text(None::<&[u8]>));
    };
    signature.set_text(Some(signature_of(klass)))?;
    let revision = klass.revision();
    generic.set_text(revision.attributes().text(revision.pool(), Attribute::Signature))
}

pub fn status(_: &mut Mutator, _: &Environment, class: Class, result: Out<i32>) -> Result {
    const VERIFIED_AND_PREPARED: i32 = 3;
    const INITIALIZED: i32 = 4;
    const ERROR: i32 = 8;
    const ARRAY: i32 = 16;
    const PRIMITIVE: i32 = 32;
    result.set(class.klass.map_or(PRIMITIVE, |klass| match klass.state() {
        _ if klass.is_array() => ARRAY,
        State::Loaded => 0,
        State::Linked | State::BeingInitialized => VERIFIED_AND_PREPARED,
        State::Erroneous => VERIFIED_AND_PREPARED | ERROR,
        State::Initialized => VERIFIED_AND_PREPARED | INITIALIZED,
    }))
}

/// The class, unless it is one that has no class file.
fn declared(class: Class) -> Result<KlassRef> {
    class.klass.filter(|klass| !klass.is_array()).ok_or(Error::AbsentInformation)
}

pub fn source_file(_: &mut Mutator, _: &Environment, class: Class, result: OutText) -> Result {
    result.set_text(declared(class)?.revision().source_file().ok_or(Error::AbsentInformation)?)
}

pub fn debug_extension(_: &mut Mutator, _: &Environment, class: Class, result: OutText) -> Result {
    let revision = declared(class)?.revision();
    result.set_text(
        revision.attributes().find(revision.pool(), Attribute::SourceDebugExtension).ok_or(Error::AbsentInformation)?,
    )
}

pub fn version(_: &mut Mutator, _: &Environment, class: Class, minor: Out<i32>, major: Out<i32>) -> Result {
    let version = declared(class)?.revision().version();
    minor.set(version.minor.into())?;
    major.set(version.major.into())
}

pub fn constant_pool(
    _: &mut Mutator,
    _: &Environment,
    class: Class,
    count: Out<i32>,
    size: Out<i32>,
    bytes: Out<*mut u8>,
) -> Result {
    let revision = declared(class)?.revision();
    count.set(revision.pool().count().into())?;
    bytes.set_array(size, revision.pool().bytes())
}

pub fn modifiers(_: &mut Mutator, _: &Environment, class: Class, result: Out<i32>) -> Result {
    let access = class.klass.map_or(mirror::PRIMITIVE_ACCESS, |it| it.modifiers() | it.access & AccessFlags::SUPER);
    result.set(access.bits().into())
}

/// The class, if it can have members. They are not told of before it is linked.
fn prepared(class: Class) -> Result<Option<KlassRef>> {
    let klass = declared(class).ok();
    require(klass.is_none_or(|klass| klass.is_linked()), Error::ClassNotPrepared).map(|()| klass)
}

pub fn methods(_: &mut Mutator, _: &Environment, class: Class, count: Out<i32>, result: Out<*mut usize>) -> Result {
    let methods = prepared(class)?.into_iter().flat_map(|klass| klass.methods());
    result.set_array(count, &methods.map(|method| MethodId::of(method).bits()).collect::<Vec<_>>())
}

pub fn fields(_: &mut Mutator, _: &Environment, class: Class, count: Out<i32>, result: Out<*mut FieldRef>) -> Result {
    let fields = prepared(class)?.into_iter().flat_map(|klass| klass.fields());
    result.set_array(count, &fields.filter(|field| !field.is_injected).collect::<Vec<_>>())
}

pub fn interfaces<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    class: Class,
    count: Out<i32>,
    result: Out<'s, *mut Ref>,
) -> Result {
    hand_over(thread, prepared(class)?.as_ref().map_or(&[], |klass| &klass.interfaces), count, result)
}

pub fn is_interface(_: &mut Mutator, _: &Environment, class: Class, result: Out<bool>) -> Result {
    result.set(class.klass.is_some_and(|klass| klass.is_interface()))
}

pub fn is_array(_: &mut Mutator, _: &Environment, class: Class, result: Out<bool>) -> Result {
    result.set(class.klass.is_some_and(|klass| klass.is_array()))
}

pub fn loader<'s>(thread: &mut Mutator<'s>, _: &Environment, class: Class, result: Out<'s, Ref>) -> Result {
    result.set_object(class.klass.and_then(|klass| thread.root_handle(&klass.loader.object())))
}
