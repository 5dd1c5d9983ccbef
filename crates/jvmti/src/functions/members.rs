//! Describing fields and methods.

use std::ffi::c_char;

use davit_classfile::{AccessFlags, Attribute, Attributes, ConstantPool, LocalVariable};
use davit_jdk::Ref;
use davit_loader::{FieldRef, KlassRef, MethodRef};
use davit_runtime::{Mutator, mirror};

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::memory;
use crate::parameters::{Nullable, Out, OutText};

fn is_synthetic(access: AccessFlags, attributes: Attributes, pool: &ConstantPool) -> bool {
    access.contains(AccessFlags::SYNTHETIC) || attributes.find(pool, Attribute::Synthetic).is_some()
}

pub fn field_name(
    _: &mut Mutator,
    _: &Environment,
    _: KlassRef,
    field: FieldRef,
    name: Nullable<OutText>,
    descriptor: Nullable<OutText>,
    generic: Nullable<OutText>,
) -> Result {
    name.set_text(Some(field.name()))?;
    descriptor.set_text(Some(field.descriptor()))?;
    let revision = field.holder.revision();
    generic.set_text(revision.attributes_of(&field).text(revision.pool(), Attribute::Signature))
}

pub fn field_class<'s>(
    thread: &mut Mutator<'s>,
    _: &Environment,
    _: KlassRef,
    field: FieldRef,
    result: Out<'s, Ref>,
) -> Result {
    result.set_object(mirror::of(thread, field.holder)?)
}

pub fn field_modifiers(_: &mut Mutator, _: &Environment, _: KlassRef, field: FieldRef, result: Out<i32>) -> Result {
    result.set(field.access.bits().into())
}

pub fn is_field_synthetic(_: &mut Mutator, _: &Environment, _: KlassRef, field: FieldRef, result: Out<bool>) -> Result {
    let revision = field.holder.revision();
    result.set(is_synthetic(field.access, revision.attributes_of(&field), revision.pool()))
}

pub fn method_name(
    _: &mut Mutator,
    _: &Environment,
    method: MethodRef,
    name: Nullable<OutText>,
    descriptor: Nullable<OutText>,
    generic: Nullable<OutText>,
) -> Result {
    name.set_text(Some(method.name()))?;
    descriptor.set_text(Some(method.descriptor()))?;
    generic.set_text(method.attributes().text(method.pool(), Attribute::Signature))
}

pub fn method_class<'s>(thread: &mut Mutator<'s>, _: &Environment, method: MethodRef, result: Out<'s, Ref>) -> Result {
    result.set_object(mirror::of(thread, method.holder)?)
}

pub fn method_modifiers(_: &mut Mutator, _: &Environment, method: MethodRef, result: Out<i32>) -> Result {
    result.set(method.access.bits().into())
}

pub fn is_method_native(_: &mut Mutator, _: &Environment, method: MethodRef, result: Out<bool>) -> Result {
    result.set(method.access.is_native())
}

pub fn is_method_synthetic(_: &mut Mutator, _: &Environment, method: MethodRef, result: Out<bool>) -> Result {
    result.set(is_synthetic(method.access, method.attributes(), method.pool()))
}

fn require_not_native(method: MethodRef) -> Result {
    require(!method.access.is_native(), Error::NativeMethod)
}

pub fn max_locals(_: &mut Mutator, _: &Environment, method: MethodRef, result: Out<i32>) -> Result {
    require_not_native(method)?;
    result.set(method.code().max_locals.into())
}

pub fn argument_slots(_: &mut Mutator, _: &Environment, method: MethodRef, result: Out<i32>) -> Result {
    require_not_native(method)?;
    result.set(method.argument_slots.into())
}

/// Both locations are -1 for an abstract method.
pub fn location_range(_: &mut Mutator, _: &Environment, method: MethodRef, first: Out<i64>, last: Out<i64>) -> Result {
    require_not_native(method)?;
    first.set(if method.bytecode().is_empty() { -1 } else { 0 })?;
    last.set(method.bytecode().len() as i64 - 1)
}

pub fn bytecode(_: &mut Mutator, _: &Environment, method: MethodRef, size: Out<i32>, result: Out<*mut u8>) -> Result {
    require_not_native(method)?;
    result.set_array(size, method.bytecode())
}

/// A `jvmtiLineNumberEntry`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Line {
    start: i64,
    number: i32,
}

pub fn lines(_: &mut Mutator, _: &Environment, method: MethodRef, count: Out<i32>, result: Out<*mut Line>) -> Result {
    require_not_native(method)?;
    let line = |(start, number): (u32, u16)| Line { start: start.into(), number: number.into() };
    let lines: Vec<_> = method.code().lines(method.pool()).map(line).collect();
    require(!lines.is_empty(), Error::AbsentInformation)?;
    result.set_array(count, &lines)
}

/// A `jvmtiLocalVariableEntry`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Variable {
    start: i64,
    length: i32,
    name: *mut c_char,
    descriptor: *mut c_char,
    generic: *mut c_char,
    slot: i32,
}

/// A method with no table has no variables, if its class was compiled with such tables.
pub fn variables(
    _: &mut Mutator,
    _: &Environment,
    method: MethodRef,
    count: Out<i32>,
    result: Out<*mut Variable>,
) -> Result {
    require_not_native(method)?;
    let (code, pool) = (method.code(), method.pool());
    let has_table =
        |method: MethodRef| method.code().attributes.find(method.pool(), Attribute::LocalVariableTable).is_some();
    require(has_table(method) || method.revision().methods().any(has_table), Error::AbsentInformation)?;
    let generics: Vec<_> = code.generic_local_variables(pool).collect();
    let describe = |variable: LocalVariable| {
        let generic =
            generics.iter().find(|it| (it.start, it.end, it.slot) == (variable.start, variable.end, variable.slot));
        Ok(Variable {
            start: variable.start.into(),
            length: (variable.end - variable.start) as i32,
            name: memory::optional_c_string(pool.utf8(variable.name_index))?,
            descriptor: memory::optional_c_string(pool.utf8(variable.descriptor_index))?,
            generic: memory::optional_c_string(generic.and_then(|generic| pool.utf8(generic.descriptor_index)))?,
            slot: variable.slot.into(),
        })
    };
    result.set_array(count, &code.local_variables(pool).map(describe).collect::<Result<Vec<_>>>()?)
}
