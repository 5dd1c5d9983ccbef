//! Classes that live and die together: those of one loader, or one hidden class with its arrays.

use std::sync::Arc;

use davit_gc::{LiveRef, RootSet, Roots};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::KlassRef;
use crate::pointer::{Pointer, RootRef};

pub(crate) struct Group {
    roots: GroupRoots,
    /// Holds the object that keeps the group alive: the class loader, or the hidden class's mirror.
    pub anchor: RootRef,
    pub classes: Mutex<Vec<KlassRef>>,
    /// The groups that this one keeps alive.
    dependencies: Mutex<FxHashSet<Pointer<Group>>>,
}

enum GroupRoots {
    Permanent(Arc<Roots>),
    Unloadable(Arc<RootSet>),
}

impl Group {
    pub fn new(all_roots: &Arc<Roots>, is_permanent: bool, anchor: Option<LiveRef<'_>>) -> Self {
        let roots = if is_permanent {
            GroupRoots::Permanent(all_roots.clone())
        } else {
            GroupRoots::Unloadable(all_roots.new_unloadable_set())
        };
        let anchor = Pointer::to(roots.set().add(anchor));
        Self { roots, anchor, classes: Mutex::default(), dependencies: Mutex::default() }
    }

    pub fn roots(&self) -> &Arc<RootSet> {
        self.roots.set()
    }

    pub fn unloadable_roots(&self) -> Option<&RootSet> {
        matches!(self.roots, GroupRoots::Unloadable(_)).then(|| &**self.roots())
    }

    pub fn is_dead(&self) -> bool {
        self.unloadable_roots().is_some_and(RootSet::is_dead)
    }

    /// Keeps `other` loaded for as long as this group is.
    pub fn depend_on(&self, other: &Group) {
        let may_die_sooner = other.unloadable_roots().is_some() && !std::ptr::eq(self, other);
        if may_die_sooner && self.dependencies.lock().insert(Pointer::to(other)) {
            // SAFETY: the address comes straight from a root, and only a running thread loads or links classes.
            self.roots().add(other.anchor.get().map(|anchor| unsafe { LiveRef::new(anchor) }));
        }
    }
}

impl GroupRoots {
    fn set(&self) -> &Arc<RootSet> {
        match self {
            Self::Permanent(roots) => roots.strong(),
            Self::Unloadable(set) => set,
        }
    }
}
