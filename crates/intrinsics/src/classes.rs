//! What a `java.lang.Class` says of itself.

use davit_runtime::Obj;
use davit_runtime::mirror::{self, PRIMITIVE_ACCESS};

pub fn is_instance(class: Obj<'_>, object: Option<Obj<'_>>) -> Option<bool> {
    Some(object.zip(mirror::klass(class)).is_some_and(|(object, klass)| object.is_instance_of(klass)))
}

pub fn is_assignable_from(class: Obj<'_>, other: Obj<'_>) -> Option<bool> {
    Some(
        class == other
            || mirror::klass(other).zip(mirror::klass(class)).is_some_and(|(other, own)| other.is_subtype_of(own)),
    )
}

pub fn is_primitive(class: Obj<'_>) -> Option<bool> {
    Some(mirror::klass(class).is_none())
}

pub fn is_array(class: Obj<'_>) -> Option<bool> {
    Some(mirror::klass(class).is_some_and(|klass| klass.is_array()))
}

pub fn is_interface(class: Obj<'_>) -> Option<bool> {
    Some(mirror::klass(class).is_some_and(|klass| klass.is_interface()))
}

pub fn modifiers(class: Obj<'_>) -> Option<i32> {
    Some(mirror::klass(class).map_or(PRIMITIVE_ACCESS, |klass| klass.modifiers()).bits().into())
}

pub fn is_hidden(class: Obj<'_>) -> Option<bool> {
    Some(mirror::klass(class).is_some_and(|klass| klass.is_hidden))
}

/// The flags in the class file, which for a nested class are not its modifiers.
pub fn access_flags(class: Obj<'_>) -> Option<i32> {
    Some(mirror::klass(class).map_or(PRIMITIVE_ACCESS, |klass| klass.access).bits().into())
}

/// Declines until the superclass has its mirror.
pub fn superclass(class: Obj<'_>) -> Option<Option<Obj<'_>>> {
    let Some(superclass) =
        mirror::klass(class).filter(|klass| !klass.is_interface()).and_then(|klass| klass.superclass)
    else {
        return Some(None);
    };
    // SAFETY: the address comes from a root, and is good for as long as `class` is.
    superclass.mirror.get().map(|mirror| Some(unsafe { Obj::from_raw(mirror) }))
}
