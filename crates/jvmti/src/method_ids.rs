//! `jmethodID`s. That of a method is the address of its identity, and stands for its current version. A version that has
//! become obsolete has an ID of its own, which is its address with the lowest bit set.
//!
//! An ID may outlive its method, since a profiler keeps those of its samples and asks for their names later.

use davit_loader::{KlassRef, MethodRef};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

const OBSOLETE_BIT: usize = 1;

/// The addresses at which identities have been freed, and no others have been made since.
static FREED: RwLock<FxHashSet<usize>> = RwLock::new(FxHashSet::with_hasher(FxBuildHasher));
/// The obsolete versions that agents have been told of, by their IDs.
static OBSOLETE: RwLock<FxHashMap<usize, MethodRef>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// The ID of a version, such as a frame's.
pub fn of(method: MethodRef) -> usize {
    if !(method.holder.is_redefined() && method.is_obsolete()) {
        return method.identity().address();
    }
    OBSOLETE.write().insert(method.address() | OBSOLETE_BIT, method);
    method.address() | OBSOLETE_BIT
}

/// The version that an ID stands for, unless it is null or has been freed. It is good until the next safepoint.
///
/// # Safety
/// The ID is null, or one that the VM has given out. The caller keeps collections away.
pub unsafe fn resolve(id: usize) -> Option<MethodRef> {
    if id & OBSOLETE_BIT != 0 {
        OBSOLETE.read().get(&id).copied()
    } else if FREED.read().contains(&id) {
        None
    } else {
        // SAFETY: the ID is null or the address of an identity, which has not been freed.
        unsafe { MethodRef::from_address(id) }.map(MethodRef::current)
    }
}

pub fn note_unloading(dead: &[KlassRef]) {
    FREED.write().extend(dead.iter().flat_map(|klass| klass.methods()).map(MethodRef::address));
    OBSOLETE.write().retain(|_, method| !method.is_dead());
}

/// Follows the loading of a class, and each redefinition, which may add methods.
pub fn note_methods_of(klass: KlassRef) {
    if !FREED.read().is_empty() {
        let mut freed = FREED.write();
        for method in klass.methods() {
            freed.remove(&method.address());
        }
    }
}
