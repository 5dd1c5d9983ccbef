//! The system properties that the VM defines.

use std::collections::BTreeSet;
use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;

use davit_jdk::properties;
use davit_loader::Symbol;

use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::memory;
use crate::parameters::{Nullable, Out, OutText};

/// How the names begin of the properties that describe the VM, and that no agent may change.
const READ_ONLY: [&str; 5] =
    ["java.vm.name", "java.vm.vendor", "java.vm.version", "java.vm.specification.", "jdk.debug"];

/// Whether the property only passes options on to the JDK, which then removes it.
fn is_internal(name: &[u8]) -> bool {
    name.starts_with(b"jdk.module.")
}

pub fn names(_: &Environment, count: Out<i32>, result: Out<*mut *mut c_char>) -> Result {
    let names: BTreeSet<_> = properties::all().into_iter().map(|(name, _)| name).collect();
    let names = names.iter().map(|name| name.as_bytes()).filter(|name| !is_internal(name));
    result.set_array(count, &names.map(memory::c_string).collect::<Result<Vec<_>>>()?)
}

pub fn get(_: &Environment, name: Symbol, result: OutText) -> Result {
    let value = properties::get(OsStr::from_bytes(&name)).filter(|_| !is_internal(&name));
    result.set_text(value.ok_or(Error::NotAvailable)?.as_bytes())
}

/// With no value, this only says whether the property could be set.
pub fn set(_: &Environment, name: Symbol, Nullable(value): Nullable<Symbol>) -> Result {
    let is_read_only = READ_ONLY.iter().any(|start| name.starts_with(start.as_bytes())) || is_internal(&name);
    let name = OsStr::from_bytes(&name);
    require(!is_read_only && properties::get(name).is_some(), Error::NotAvailable)?;
    if let Some(value) = value {
        properties::change(name.into(), OsStr::from_bytes(&value).into());
    }
    Ok(())
}
