//! What `jmethodID`s mean to agents. That of a method is the ID of its identity, and stands for its current version. A
//! version that has become obsolete has an ID of its own, with the lowest bit set.

use davit_jdk::MethodId;
use davit_loader::{KlassRef, MethodRef};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

const OBSOLETE_BIT: usize = 1;

/// The obsolete versions that agents have been told of, by their IDs.
static OBSOLETE: RwLock<FxHashMap<usize, MethodRef>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// The ID of a version, such as a frame's.
pub fn of(method: MethodRef) -> usize {
    if !(method.holder.is_redefined() && method.is_obsolete()) {
        return MethodId::of(method.identity()).bits();
    }
    let id = MethodId::of(method).bits() | OBSOLETE_BIT;
    OBSOLETE.write().insert(id, method);
    id
}

/// The version that an ID stands for, unless it is null or has been freed. It is good until the next safepoint.
///
/// # Safety
/// The ID is null, or one that the VM has given out. The caller keeps collections away.
pub unsafe fn resolve(id: usize) -> Option<MethodRef> {
    if id & OBSOLETE_BIT != 0 {
        return OBSOLETE.read().get(&id).copied();
    }
    // SAFETY: `note_unloading` retires the ID of each identity that is freed.
    unsafe { MethodId::resolve(id) }.map(MethodRef::current)
}

pub fn note_unloading(dead: &[KlassRef]) {
    MethodId::retire(dead.iter().flat_map(|klass| klass.methods_ever_declared()));
    MethodId::retire(OBSOLETE.write().extract_if(|_, method| method.is_dead()).map(|(_, method)| method));
}
