//! Redefining and retransforming classes, and the prefixes under which agents wrap native methods.

use std::ffi::{CStr, c_char};

use davit_jdk::Ref;
use davit_loader::{KlassRef, MethodRef, Refusal, State, Symbol};
use davit_runtime::{Handle, Mutator, Redefinitions};

use crate::class_file_hook;
use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::parameters::{Buffer, Class, Nullable, Out};

/// A `jvmtiClassDefinition`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ClassDefinition {
    class: Ref,
    length: i32,
    bytes: *const u8,
}

/// A class to change, with its new file unless it is retransformed.
struct Change<'s> {
    klass: KlassRef,
    mirror: Handle<'s>,
    bytes: Option<Vec<u8>>,
}

impl<'s> Change<'s> {
    fn of(class: Class<'s>, bytes: Option<Vec<u8>>) -> Result<Self> {
        let klass = class.klass.filter(|klass| klass.is_modifiable()).ok_or(Error::UnmodifiableClass)?;
        Ok(Self { klass, mirror: class.mirror, bytes })
    }
}

pub fn redefine(thread: &mut Mutator, _: &Environment, count: i32, definitions: Buffer<ClassDefinition>) -> Result {
    let mut changes = Vec::new();
    // SAFETY: that is the buffer's length.
    for definition in unsafe { definitions.values(count) }? {
        let class = Class::of(thread, definition.class.handle(thread))?;
        require(definition.length > 0, Error::InvalidClassFormat)?;
        require(!definition.bytes.is_null(), Error::NullPointer)?;
        // SAFETY: C code passes that many bytes.
        let bytes = unsafe { std::slice::from_raw_parts(definition.bytes, definition.length as usize) };
        changes.push(Change::of(class, Some(bytes.to_vec()))?);
    }
    apply(thread, changes)
}

pub fn retransform(thread: &mut Mutator, _: &Environment, count: i32, classes: Buffer<Ref>) -> Result {
    let mut changes = Vec::new();
    // SAFETY: that is the buffer's length.
    for class in unsafe { classes.values(count) }? {
        let change = Change::of(Class::of(thread, class.handle(thread))?, None)?;
        require(change.klass.state() != State::Erroneous, Error::InvalidClass)?;
        changes.push(change);
    }
    apply(thread, changes)
}

fn apply(thread: &mut Mutator, changes: Vec<Change>) -> Result {
    let classes = changes.iter().map(|change| change.klass).collect();
    let mut redefinitions = Redefinitions::claiming(thread, classes);
    for Change { klass, mirror, bytes } in changes {
        let is_retransformation = bytes.is_none();
        let bytes = bytes.unwrap_or_else(|| klass.revision().initial_class_file().to_vec());
        let file = class_file_hook::transform_redefined(thread, (klass, mirror), bytes, is_retransformation);
        redefinitions.add(thread, klass, file).map_err(error_for)?;
    }
    redefinitions.install(thread);
    Ok(())
}

fn error_for(refusal: Refusal) -> Error {
    match refusal {
        Refusal::Unmodifiable => Error::UnmodifiableClass,
        Refusal::InvalidClass => Error::InvalidClass,
        Refusal::Unlinkable => Error::Internal,
        Refusal::UnsupportedVersion => Error::UnsupportedVersion,
        Refusal::InvalidFormat => Error::InvalidClassFormat,
        Refusal::Circularity => Error::CircularClassDefinition,
        Refusal::WrongName => Error::NamesDontMatch,
        Refusal::FailsVerification => Error::FailsVerification,
        Refusal::OutOfMemory => Error::OutOfMemory,
        Refusal::HierarchyChanged => Error::UnsupportedRedefinitionHierarchyChanged,
        Refusal::AttributeChanged => Error::UnsupportedRedefinitionClassAttributeChanged,
        Refusal::ClassModifiersChanged => Error::UnsupportedRedefinitionClassModifiersChanged,
        Refusal::FieldsChanged => Error::UnsupportedRedefinitionSchemaChanged,
        Refusal::MethodModifiersChanged => Error::UnsupportedRedefinitionMethodModifiersChanged,
        Refusal::MethodAdded => Error::UnsupportedRedefinitionMethodAdded,
        Refusal::MethodDeleted => Error::UnsupportedRedefinitionMethodDeleted,
    }
}

pub fn is_modifiable(_: &mut Mutator, _: &Environment, class: Class, result: Out<bool>) -> Result {
    result.set(class.klass.is_some_and(|klass| klass.is_modifiable()))
}

pub fn is_obsolete(_: &mut Mutator, _: &Environment, method: MethodRef, result: Out<bool>) -> Result {
    result.set(method.is_obsolete())
}

pub fn set_prefix(environment: &Environment, prefix: Nullable<Symbol>) -> Result {
    *environment.native_prefixes.lock() = prefix.0.iter().map(|prefix| prefix.to_vec()).collect();
    Ok(())
}

pub fn set_prefixes(environment: &Environment, count: i32, prefixes: Buffer<*const c_char>) -> Result {
    // SAFETY: that is the buffer's length.
    let prefixes = unsafe { prefixes.values(count) }?;
    require(prefixes.iter().all(|prefix| !prefix.is_null()), Error::NullPointer)?;
    // SAFETY: each is a terminated string.
    let copies = prefixes.iter().map(|&prefix| unsafe { CStr::from_ptr(prefix) }.to_bytes().to_vec());
    *environment.native_prefixes.lock() = copies.collect();
    Ok(())
}
