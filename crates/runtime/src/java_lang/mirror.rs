//! `java.lang.Class` objects. A class gets its mirror, which holds its static fields, when one is first needed.

use davit_classfile::{AccessFlags, Symbol};
use davit_layout::BasicType;
use davit_loader::KlassRef;

use super::{STATE, strings};
use crate::heap::allocation;
use crate::object::Obj;
use crate::object::known::class::{CLASS, COMPONENT, KLASS, LOADER, MODULE, NAME, SIZE};
use crate::object::known::{KnownField, VmField, static_field};
use crate::thread::{Handle, Mutator, Permanent, Result, Value};
use crate::vm::release::MODIFIERS_IN_MIRRORS;
use crate::vm::vm;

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

/// What compiled code reads, on every JDK.
static VM_MODIFIERS: VmField<u16> = CLASS.field("vm_modifiers");
static MODIFIERS: KnownField<u16> = CLASS.field("modifiers");
static IS_PRIMITIVE: KnownField<bool> = CLASS.field("primitive");

/// A mirror of `klass`, or else of a primitive type, that does not point to anything yet.
fn allocate<'s>(thread: &mut Mutator<'s>, klass: Option<KlassRef>) -> Result<Handle<'s>> {
    let size = klass.map_or(vm().classes.bare_mirror_size, |klass| klass.mirror_size);
    // SAFETY: the collector reads a mirror's size from the field that is set next.
    let mirror = unsafe { allocation::allocate(thread, CLASS.get(), 0, size as usize) }?;
    // SAFETY: the mirror has just been allocated with this size.
    unsafe { thread.get(mirror).set_vm_field(&SIZE, size as i32) };
    let modifiers = klass.map_or(PRIMITIVE_ACCESS, |klass| klass.modifiers()).bits();
    // SAFETY: these are the modifiers of the class that the mirror is for.
    unsafe { thread.get(mirror).set_vm_field(&VM_MODIFIERS, modifiers) };
    if MODIFIERS_IN_MIRRORS.holds() {
        thread.get(mirror).set(&MODIFIERS, modifiers);
        thread.get(mirror).set(&IS_PRIMITIVE, klass.is_none());
    }
    Ok(mirror)
}

pub(crate) fn create_primitives(thread: &mut Mutator) -> Result<()> {
    let mut mirrors = Vec::new();
    for _ in PRIMITIVES {
        let mirror = allocate(thread, None)?;
        mirrors.push(Permanent::new(thread.get(mirror)));
    }
    STATE.primitive_mirrors.get_or_init(|| mirrors);
    Ok(())
}

/// The mirror of a primitive type, or with `None` of `void`.
pub fn primitive(primitive: Option<BasicType>) -> Handle<'static> {
    let index = primitive.map_or(PRIMITIVES.len() - 1, |primitive| primitive as usize);
    STATE.primitive_mirrors.get().expect("made with the core classes")[index].handle()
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
pub fn existing<'t>(thread: &'t Mutator, klass: KlassRef) -> Option<Obj<'t>> {
    thread.load_root(&klass.mirror)
}

#[inline]
pub fn of<'s>(thread: &mut Mutator<'s>, klass: KlassRef) -> Result<Handle<'s>> {
    match existing(thread, klass) {
        Some(mirror) => Ok(thread.handle(mirror)),
        None => thread.scope_returning(|thread| create(thread, klass)),
    }
}

#[cold]
fn create<'s>(thread: &mut Mutator<'s>, klass: KlassRef) -> Result<Handle<'s>> {
    let component = match klass.component {
        Some(component) => Some(of(thread, component)?),
        None => klass.is_array().then(|| primitive(Some(klass.header.element_type))),
    };
    let handle = allocate(thread, Some(klass))?;
    let mirror = thread.get(handle);
    // SAFETY: the mirror has room for this class's static fields, and from now on keeps the class loaded.
    unsafe { mirror.set_vm_field(&KLASS, klass.address() as i64) };
    mirror.set_reference(&LOADER, thread.load_root(&klass.loader.object()));
    mirror.set_reference(&MODULE, thread.load_root(&klass.module().object));
    mirror.set_reference(&COMPONENT, thread.get_nullable(component));
    if klass.mirror.set_if_empty(mirror.live()) { Ok(handle) } else { of(thread, klass) }
}

/// What `Class.getName` returns, which the mirror then keeps.
pub fn name<'s>(thread: &mut Mutator<'s>, mirror: Handle) -> Result<Handle<'s>> {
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

/// Reads a static field of a class of the JDK, without initializing the class.
pub fn get_static<'s>(thread: &mut Mutator<'s>, klass: KlassRef, name: &str) -> Result<Value<'s>> {
    let (field, mirror) = (static_field(klass, name), of(thread, klass)?);
    // SAFETY: the mirror holds the field.
    Ok(unsafe { Value::read(thread, thread.get(mirror), field.offset as usize, field.basic_type) })
}

/// Sets a static field of a class of the JDK, even a final one, without initializing the class.
pub fn set_static(thread: &mut Mutator, klass: KlassRef, name: &str, value: Value) -> Result<()> {
    let (field, mirror) = (static_field(klass, name), of(thread, klass)?);
    let object = if let Value::Reference(object) = value { thread.get_nullable(object) } else { None };
    let has_its_class = object.is_none_or(|object| object.has_type(&field.descriptor(), klass.loader));
    assert!(value.fits(field.basic_type) && has_its_class, "{value:?} does not fit {field}");
    // SAFETY: the mirror holds the field, and the value has its type.
    unsafe { thread.get(mirror).write_slot(field.offset as usize, field.basic_type, value.to_slot()) };
    Ok(())
}
