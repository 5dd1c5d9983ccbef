//! Reading and setting the locals of a frame.

use davit_classfile::bytecode::Kind;
use davit_classfile::{Attribute, FieldType};
use davit_jdk::Ref;
use davit_runtime::debugging::{Activation, Local};
use davit_runtime::{Mutator, Value};

use super::frames::{Passed, Suspension, with_activation};
use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::parameters::Out;
use crate::threads::Target;

/// Checks a slot against the method's table of variables, and gives its index and, if there is a table, its type.
fn check_slot<'a>(frame: &'a Activation<'_>, slot: i32, kind: Kind) -> Result<(u16, Option<FieldType<'a>>)> {
    let (method, bci) = (&frame.location().method, frame.location().bci);
    require(!method.access.is_native(), Error::OpaqueFrame)?;
    let index = u16::try_from(slot).map_err(|_| Error::InvalidSlot)?;
    require(usize::from(index) + kind.slots() <= method.max_locals.into(), Error::InvalidSlot)?;
    let (code, pool) = (method.code(), method.pool());
    if code.attributes.find(pool, Attribute::LocalVariableTable).is_none() {
        return Ok((index, None));
    }
    // A variable can still be read just after its scope, unless another has taken its place.
    let in_scope = code.local_variables(pool).filter(|it| it.slot == index && (it.start..=it.end).contains(&bci));
    let variable = in_scope.max_by_key(|variable| variable.start).ok_or(Error::InvalidSlot)?;
    let declared = FieldType(pool.utf8(variable.descriptor_index).ok_or(Error::InvalidSlot)?);
    require(declared.kind() == kind, Error::TypeMismatch)?;
    Ok((index, Some(declared)))
}

/// A primitive type, as it is read from a slot.
pub trait Primitive: for<'s> Passed<'s> {
    fn from_bits(bits: u64) -> Self;
}

macro_rules! primitives {
    ($($type:ty = $convert:expr;)*) => {$(
        impl Primitive for $type {
            fn from_bits(bits: u64) -> Self {
                $convert(bits)
            }
        }
    )*};
}

primitives! {
    i32 = |bits| bits as i32;
    i64 = |bits| bits as i64;
    f32 = |bits| f32::from_bits(bits as u32);
    f64 = f64::from_bits;
}

pub fn get<'s, T: Primitive>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    depth: i32,
    slot: i32,
    result: Out<T>,
) -> Result {
    with_activation(thread, target, depth, Suspension::Optional, |_, frame| {
        match frame.local(check_slot(frame, slot, T::KIND)?.0)? {
            Local::Primitive(bits) => result.set(T::from_bits(bits)),
            Local::Reference(_) => Err(Error::TypeMismatch),
        }
    })
}

pub fn get_object<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    depth: i32,
    slot: i32,
    result: Out<'s, Ref>,
) -> Result {
    with_activation(thread, target, depth, Suspension::Optional, |thread, frame| {
        match frame.local(check_slot(frame, slot, Kind::Reference)?.0)? {
            Local::Reference(object) => result.set_object(object.map(|object| thread.handle(object))),
            Local::Primitive(_) => Err(Error::TypeMismatch),
        }
    })
}

pub fn receiver<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    depth: i32,
    result: Out<'s, Ref>,
) -> Result {
    with_activation(thread, target, depth, Suspension::Optional, |thread, frame| {
        result.set_object(frame.receiver()?.map(|object| thread.handle(object)))
    })
}

pub fn set<'s, T: Passed<'s>>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    target: Target<'s>,
    depth: i32,
    slot: i32,
    value: T,
) -> Result {
    with_activation(thread, target, depth, Suspension::Optional, |thread, frame| {
        let (index, declared) = check_slot(frame, slot, T::KIND)?;
        let value = match value.into() {
            Value::Reference(object) => Local::Reference(thread.get_nullable(object)),
            primitive => Local::Primitive(primitive.to_slot()),
        };
        if let (Local::Reference(Some(object)), Some(declared)) = (value, declared) {
            require(object.has_type(declared.0.0, frame.location().method.holder.loader), Error::TypeMismatch)?;
        }
        // SAFETY: the object has the declared type. Where none is declared, the agent is trusted as with its pointers.
        Ok(unsafe { frame.set_local(index, value) }?)
    })
}
