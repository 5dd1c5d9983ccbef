//! Classes that live and die together: those of one loader, or one hidden class with its arrays.

use std::sync::Arc;

use davit_gc::{Root, RootSet, Roots};
use davit_layout::ObjRef;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::KlassRef;
use crate::pointer::Pointer;

pub(crate) struct Group {
    roots: GroupRoots,
    /// Holds the object that keeps the group alive: the class loader, or the hidden class's mirror.
    pub anchor: Root,
    pub classes: Mutex<Vec<KlassRef>>,
    /// The groups that this one keeps alive.
    dependencies: Mutex<FxHashSet<Pointer<Group>>>,
}

enum GroupRoots {
    Permanent(Arc<Roots>),
    Unloadable(Arc<RootSet>),
}

impl Group {
    pub fn new(all_roots: &Arc<Roots>, is_permanent: bool, anchor: Option<ObjRef>) -> Self {
        let roots = match is_permanent {
            true => GroupRoots::Permanent(all_roots.clone()),
            false => GroupRoots::Unloadable(all_roots.new_unloadable_set()),
        };
        let anchor = roots.set().add(anchor);
        Self { roots, anchor, classes: Mutex::default(), dependencies: Mutex::default() }
    }

    pub fn roots(&self) -> &RootSet {
        self.roots.set()
    }

    pub fn unloadable_roots(&self) -> Option<&RootSet> {
        matches!(self.roots, GroupRoots::Unloadable(_)).then(|| self.roots())
    }

    pub fn is_dead(&self) -> bool {
        self.unloadable_roots().is_some_and(RootSet::is_dead)
    }

    /// Keeps `other` loaded for as long as this group is.
    pub fn depend_on(&self, other: &Group) {
        let may_die_sooner = other.unloadable_roots().is_some() && !std::ptr::eq(self, other);
        if may_die_sooner && self.dependencies.lock().insert(Pointer::to(other)) {
            self.roots().add(other.anchor.get());
        }
    }
}

impl GroupRoots {
    fn set(&self) -> &RootSet {
        match self {
            Self::Permanent(roots) => roots.strong(),
            Self::Unloadable(set) => set,
        }
    }
}
