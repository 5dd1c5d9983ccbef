//! Breakpoints and watched fields.

use davit_loader::{FieldRef, KlassRef, MethodRef};
use davit_runtime::Mutator;
use davit_runtime::debugging::{Location, Watcher, breakpoints};
use parking_lot::RwLock;

use super::watcher_for;
use crate::environment::Environment;
use crate::error::{Error, Result, require};

fn location(method: MethodRef, bci: i64) -> Result<Location> {
    let bci = u32::try_from(bci).ok().filter(|&bci| (bci as usize) < method.bytecode().len());
    Ok(Location { method, bci: bci.ok_or(Error::InvalidLocation)? })
}

pub fn set_breakpoint(thread: &mut Mutator, environment: &Environment, method: MethodRef, bci: i64) -> Result {
    Ok(breakpoints::set(thread, location(method, bci)?, watcher_for(environment))?)
}

pub fn clear_breakpoint(thread: &mut Mutator, environment: &Environment, method: MethodRef, bci: i64) -> Result {
    Ok(breakpoints::clear(thread, location(method, bci)?, watcher_for(environment))?)
}

#[derive(PartialEq)]
struct Watch {
    field: FieldRef,
    is_write: bool,
    watcher: Watcher,
}

static WATCHES: RwLock<Vec<Watch>> = RwLock::new(Vec::new());

pub fn watchers_of(field: FieldRef, is_write: bool) -> Vec<Watcher> {
    let watches = WATCHES.read();
    watches.iter().filter(|it| (it.field, it.is_write) == (field, is_write)).map(|it| it.watcher).collect()
}

pub fn watch<const IS_WRITE: bool>(_: &mut Mutator, environment: &Environment, _: KlassRef, field: FieldRef) -> Result {
    let (watch, mut watches) =
        (Watch { field, is_write: IS_WRITE, watcher: watcher_for(environment) }, WATCHES.write());
    require(!watches.contains(&watch), Error::Duplicate)?;
    watches.push(watch);
    Ok(())
}

pub fn unwatch<const IS_WRITE: bool>(
    _: &mut Mutator,
    environment: &Environment,
    _: KlassRef,
    field: FieldRef,
) -> Result {
    let (watch, mut watches) =
        (Watch { field, is_write: IS_WRITE, watcher: watcher_for(environment) }, WATCHES.write());
    let index = watches.iter().position(|other| *other == watch).ok_or(Error::NotFound)?;
    watches.swap_remove(index);
    Ok(())
}

pub fn clear_all(thread: &mut Mutator, environment: &Environment) {
    let watcher = watcher_for(environment);
    WATCHES.write().retain(|watch| watch.watcher != watcher);
    while let Some(at) = breakpoints::any_of(watcher) {
        thread.keep_method(at.method);
        // A redefinition may have cleared it meanwhile.
        _ = breakpoints::clear(thread, at, watcher);
    }
}

pub fn forget_classes(dead: &[KlassRef]) {
    WATCHES.write().retain(|watch| !dead.contains(&watch.field.holder));
}
