//! `java.lang.Class` objects. A class gets its mirror, which holds its static fields, when one is first needed.

use std::sync::OnceLock;

use davit_classfile::{AccessFlags, Symbol};
use davit_gc::Root;
use davit_layout::BasicType;
use davit_loader::{FieldRef, KlassRef};

use crate::known::KnownField;
use crate::known::class::{CLASS, COMPONENT, KLASS, LOADER, MODULE, NAME, SIZE};
use crate::release::MODIFIERS_IN_MIRRORS;
use crate::{Handle, Obj, Result, Thread, Value, allocation, fatal, strings, vm};

/// Each primitive type with its name, in the order of [`BasicType`], and then `void`.
pub const PRIMITIVES: [(Option<BasicType>, &str); 9] = [
    (Some(BasicType::Boolean), "boolean"),
    (Some(BasicType::Byte), "byte"),
    (Some(BasicType::Char), "char"),
    (Some(BasicType::Short), "short"),
    (Some(BasicType::Int), "int"),
    (Some(BasicType::Long), "long"),
    (Some(BasicType::Float), "float"),
    (Some(BasicType::Double), "double"),
    (None, "void"),
];

pub const PRIMITIVE_ACCESS: AccessFlags = AccessFlags::PUBLIC.union(AccessFlags::ABSTRACT).union(AccessFlags::FINAL);

static MODIFIERS: KnownField<u16> = CLASS.field("modifiers");
static IS_PRIMITIVE: KnownField<bool> = CLASS.field("primitive");

static PRIMITIVE_MIRRORS: OnceLock<Vec<Root>> = OnceLock::new();

/// A mirror of `klass`, or else of a primitive type, that does not point to anything yet.
fn allocate(thread: &mut Thread, klass: Option<KlassRef>) -> Result<Handle> {
    let size = klass.map_or(vm().classes.bare_mirror_size, |klass| klass.mirror_size);
    let mirror = allocation::allocate(thread, CLASS.get(), 0, size as usize)?;
    thread.get(mirror).set(&SIZE, size as i32);
    if MODIFIERS_IN_MIRRORS.holds() {
        thread.get(mirror).set(&MODIFIERS, klass.map_or(PRIMITIVE_ACCESS, |klass| klass.modifiers()).bits());
        thread.get(mirror).set(&IS_PRIMITIVE, klass.is_none());
    }
    Ok(mirror)
}

pub(crate) fn create_primitives(thread: &mut Thread) -> Result<()> {
    let mut create = || allocate(thread, None);
    let mirrors = PRIMITIVES.iter().map(|_| Ok(vm().heap.roots().strong().add(Some(create()?.raw()))));
    let mirrors = mirrors.collect::<Result<_>>()?;
    PRIMITIVE_MIRRORS.get_or_init(|| mirrors);
    Ok(())
}

/// The mirror of a primitive type, or with `None` of `void`.
pub fn primitive(primitive: Option<BasicType>) -> Handle {
    let index = primitive.map_or(PRIMITIVES.len() - 1, |primitive| primitive as usize);
    PRIMITIVE_MIRRORS.get().and_then(|mirrors| Handle::from_root(mirrors[index])).expect("made with the core classes")
}

/// The class that a mirror stands for, unless it is a primitive type or `void`.
#[inline]
pub fn klass(mirror: Obj<'_>) -> Option<KlassRef> {
    // SAFETY: the field is zero or the address of a class, which its mirror keeps loaded.
    unsafe { KlassRef::from_address(mirror.get(&KLASS) as usize) }
}

/// How values of the mirrored type are stored; `None` for `void`.
pub fn basic_type(mirror: Obj<'_>) -> Option<BasicType> {
    if klass(mirror).is_some() { Some(BasicType::Reference) } else { primitive_entry(mirror).0 }
}

fn primitive_entry(mirror: Obj<'_>) -> (Option<BasicType>, &'static str) {
    let entry = PRIMITIVES.into_iter().find(|&(candidate, _)| primitive(candidate).raw() == mirror.raw());
    entry.expect("a mirror with no class is a primitive's")
}

/// The mirror of a class, if it has one yet.
#[inline]
pub fn existing(thread: &Thread, klass: KlassRef) -> Option<Obj<'_>> {
    thread.load_root(klass.mirror)
}

#[inline]
pub fn of(thread: &mut Thread, klass: KlassRef) -> Result<Handle> {
    match existing(thread, klass) {
        Some(mirror) => Ok(thread.handle(mirror)),
        None => thread.scope_returning(|thread| create(thread, klass)),
    }
}

#[cold]
fn create(thread: &mut Thread, klass: KlassRef) -> Result<Handle> {
    let component = match klass.component {
        Some(component) => Some(of(thread, component)?),
        None => klass.is_array().then(|| primitive(Some(klass.header.element_type))),
    };
    let handle = allocate(thread, Some(klass))?;
    let mirror = thread.get(handle);
    mirror.set(&KLASS, klass.address() as i64);
    mirror.set_reference(&LOADER, thread.load_root(klass.loader.object()));
    mirror.set_reference(&MODULE, thread.load_root(klass.module().object));
    mirror.set_reference(&COMPONENT, thread.get_nullable(component));
    match klass.mirror.compare_and_set(None, Some(mirror.raw())) {
        Ok(()) => Ok(handle),
        Err(_) => of(thread, klass),
    }
}

/// What `Class.getName` returns, which the mirror then keeps.
pub fn name(thread: &mut Thread, mirror: Handle) -> Result<Handle> {
    if let Some(name) = thread.get(mirror).reference(&NAME) {
        return Ok(thread.handle(name));
    }
    let text = match klass(thread.get(mirror)) {
        Some(klass) => klass.external_symbol(),
        None => primitive_entry(thread.get(mirror)).1.into(),
    };
    let name = strings::intern_symbol(thread, Symbol(&text))?;
    thread.get(mirror).set_reference(&NAME, Some(thread.get(name)));
    Ok(name)
}

/// A static field that a class of the JDK must have.
pub(crate) fn static_field(klass: KlassRef, name: &str) -> FieldRef {
    let field = klass.fields().find(|field| field.name == name && field.access.is_static());
    field.unwrap_or_else(|| fatal(format_args!("this JDK is not supported: {klass} has no {name}")))
}

/// Reads a static field of a class of the JDK, without initializing the class.
pub fn get_static(thread: &mut Thread, klass: KlassRef, name: &str) -> Result<Value> {
    let (field, mirror) = (static_field(klass, name), of(thread, klass)?);
    // SAFETY: the mirror holds the field.
    Ok(unsafe { thread.get(mirror).read_value(thread, field.offset as usize, field.basic_type) })
}

/// Sets a static field of a class of the JDK, even a final one, without initializing the class.
pub fn set_static(thread: &mut Thread, klass: KlassRef, name: &str, value: Value) -> Result<()> {
    let (field, mirror) = (static_field(klass, name), of(thread, klass)?);
    assert!(value.fits(field.basic_type), "{value:?} does not fit {field}");
    // SAFETY: the mirror holds the field, and the value has its type.
    unsafe { thread.get(mirror).write_slot(field.offset as usize, field.basic_type, value.to_slot()) };
    Ok(())
}
