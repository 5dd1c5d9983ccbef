//! Which instructions have a breakpoint, and for whom.

use davit_classfile::bytecode::instructions;
use davit_loader::{KlassRef, MethodRef};
use rustc_hash::FxHashMap;

use super::{Location, Refusal, Watcher, is_debuggable, state};
use crate::execution::seams;
use crate::heap::Observer;
use crate::thread::{Mutator, World};
use crate::vm::vm;

/// A method has an entry only while it has a breakpoint.
pub(super) type Breakpoints = FxHashMap<MethodRef, Vec<(u32, Watcher)>>;

/// Whether the method has any. If so it is neither compiled nor inlined.
#[inline]
pub fn are_in(method: MethodRef) -> bool {
    is_debuggable() && state().breakpoints.read().contains_key(&method)
}

pub fn watchers_of(at: Location) -> Vec<Watcher> {
    let breakpoints = state().breakpoints.read();
    let here = breakpoints.get(&at.method).into_iter().flatten().filter(|(bci, _)| *bci == at.bci);
    here.map(|&(_, watcher)| watcher).collect()
}

/// One of the watcher's breakpoints, whose method is good until the next safepoint.
pub fn any_of(watcher: Watcher) -> Option<Location> {
    state().breakpoints.read().iter().find_map(|(&method, entries)| {
        entries.iter().find(|entry| entry.1 == watcher).map(|&(bci, _)| Location { method, bci })
    })
}

pub fn set(thread: &mut Mutator, at: Location, watcher: Watcher) -> Result<(), Refusal> {
    change(thread, at, |entries| {
        if entries.contains(&(at.bci, watcher)) {
            return Err(Refusal::Duplicate);
        }
        entries.push((at.bci, watcher));
        Ok(())
    })
}

pub fn clear(thread: &mut Mutator, at: Location, watcher: Watcher) -> Result<(), Refusal> {
    change(thread, at, |entries| {
        let index = entries.iter().position(|&entry| entry == (at.bci, watcher)).ok_or(Refusal::NotFound)?;
        entries.swap_remove(index);
        Ok(())
    })
}

/// The method, and its older versions that have the same code, in which frames may still run.
fn versions_of(_: &World, method: MethodRef) -> Vec<MethodRef> {
    let mut versions = vec![method];
    if method.holder.is_redefined() && !method.is_obsolete() {
        let revisions = vm().classes.later_revisions().into_iter().filter(|revision| revision.holder == method.holder);
        let others = revisions.flat_map(|revision| revision.methods()).chain([method.identity()]);
        for other in others {
            if other.identity() == method.identity() && !other.is_obsolete() && !versions.contains(&other) {
                versions.push(other);
            }
        }
    }
    versions
}

fn change(
    thread: &mut Mutator,
    Location { method, bci }: Location,
    edit: impl FnOnce(&mut Vec<(u32, Watcher)>) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    if !instructions(method.bytecode()).any(|(start, _)| start == bci) {
        return Err(Refusal::InvalidLocation);
    }
    let versions = thread.stop_the_world(|thread, world| {
        let mut breakpoints = state().breakpoints.write();
        let mut entries = breakpoints.get(&method).cloned().unwrap_or_default();
        edit(&mut entries)?;
        let (versions, is_set) = (versions_of(world, method), entries.iter().any(|entry| entry.0 == bci));
        for &method in &versions {
            thread.keep_method(method);
            // SAFETY: an instruction begins there, in each version that has this code.
            unsafe { seams().interpreter.set_breakpoint(world, Location { method, bci }, is_set) };
            breakpoints.remove(&method);
            breakpoints.extend(Some((method, entries.clone())).filter(|_| !entries.is_empty()));
        }
        Ok(versions)
    })?;
    for method in versions {
        seams().tiering.breakpoints_changed(thread, method);
    }
    Ok(())
}

/// Takes away the breakpoints of the classes that are unloaded or redefined.
pub(super) struct Cleaner;

impl Observer for Cleaner {
    fn forget_dead_classes(&self, _: &World) {
        state().breakpoints.write().retain(|method, _| !method.is_dead());
    }

    fn classes_redefined(&self, _: &Mutator, world: &World, classes: &[KlassRef]) {
        for (method, entries) in state().breakpoints.write().extract_if(|method, _| classes.contains(&method.holder)) {
            for (bci, _) in entries {
                // SAFETY: there has been a breakpoint there.
                unsafe { seams().interpreter.set_breakpoint(world, Location { method, bci }, false) };
            }
        }
    }
}
