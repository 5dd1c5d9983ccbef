//! Answers the compiler's questions about the running program, and keeps the names that it gives out.
//!
//! The thread is safe meanwhile. Whatever a loaded class has resolved lives as long as it does, so only the classes
//! that come from elsewhere need to be [kept loaded](keep_loaded).

mod answers;
mod constants;
mod finals;
mod members;

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use davit_ir::environment::{Body, MethodInfo};
use davit_ir::{ClassId, FieldId, MethodId, ObjectId, SiteId};
use davit_loader::{FieldRef, KlassRef, MethodRef};
use davit_runtime::{Handle, Thread, mirror};
use rustc_hash::FxHashMap;

pub use self::finals::ReassignedFinals;
use crate::assumptions::Assumption;
use crate::code::{Request, Tier};
use crate::explain::Decision;
use crate::jit;
use crate::sites::Site;

/// Code that has been invalidated this often reads call sites' targets and scopes' states instead of assuming them.
const RESTLESS: u32 = 12;

/// Keeps a class loaded until the current handle scope ends.
pub fn keep_loaded(thread: &Thread, class: KlassRef) {
    if class.can_be_unloaded() {
        let anchors = [mirror::existing(thread, class.innermost()), thread.load_root(class.loader.object())];
        anchors.into_iter().flatten().for_each(|anchor| _ = thread.handle(anchor));
    }
}

struct Interner<Id: EntityRef, T> {
    ids: RefCell<FxHashMap<T, Id>>,
    all: RefCell<PrimaryMap<Id, T>>,
}

impl<Id: EntityRef, T: Copy + Eq + Hash> Interner<Id, T> {
    fn new() -> Self {
        Self { ids: RefCell::default(), all: RefCell::default() }
    }

    fn id(&self, item: T) -> Id {
        *self.ids.borrow_mut().entry(item).or_insert_with(|| self.all.borrow_mut().push(item))
    }

    fn get(&self, id: Id) -> T {
        self.all.borrow()[id]
    }
}

#[derive(Clone, Copy)]
pub struct KnownObject {
    pub handle: Handle,
    /// The class through which it was reached.
    pub owner: KlassRef,
    class: KlassRef,
    /// For an array, how many of its dimensions do not change once they are set.
    stable_dimensions: usize,
}

/// What the ids in a compilation's result stand for.
pub struct Names {
    pub methods: PrimaryMap<MethodId, MethodRef>,
    pub classes: PrimaryMap<ClassId, KlassRef>,
    pub objects: PrimaryMap<ObjectId, KnownObject>,
    pub sites: PrimaryMap<SiteId, Site>,
    pub assumptions: Vec<Assumption>,
    pub decisions: Vec<Decision>,
}

pub struct Compilation<'t> {
    thread: RefCell<&'t mut Thread>,
    request: Request,
    /// The ledger's count when the compilation began.
    unloadings: u64,
    classes: Interner<ClassId, KlassRef>,
    methods: Interner<MethodId, MethodRef>,
    fields: Interner<FieldId, FieldRef>,
    infos: RefCell<SecondaryMap<MethodId, Option<Rc<MethodInfo>>>>,
    bodies: RefCell<SecondaryMap<MethodId, Option<Rc<Body>>>>,
    objects: RefCell<PrimaryMap<ObjectId, KnownObject>>,
    mirrors: RefCell<SecondaryMap<ClassId, Option<ObjectId>>>,
    sites: RefCell<PrimaryMap<SiteId, Site>>,
    assumptions: RefCell<Vec<Assumption>>,
    decisions: RefCell<Vec<Decision>>,
    is_out_of_memory: Cell<bool>,
}

impl<'t> Compilation<'t> {
    pub fn new(thread: &'t mut Thread, request: Request) -> Self {
        Self {
            thread: RefCell::new(thread),
            request,
            unloadings: jit().ledger.lock().unloadings,
            classes: Interner::new(),
            methods: Interner::new(),
            fields: Interner::new(),
            infos: RefCell::default(),
            bodies: RefCell::default(),
            objects: RefCell::default(),
            mirrors: RefCell::default(),
            sites: RefCell::default(),
            assumptions: RefCell::default(),
            decisions: RefCell::default(),
            is_out_of_memory: Cell::new(false),
        }
    }

    pub fn method_id(&self, method: MethodRef) -> MethodId {
        self.methods.id(method)
    }

    /// Fails if some constant could not be allocated.
    pub fn finish(self) -> Option<Names> {
        (!self.is_out_of_memory.get()).then(|| Names {
            methods: self.methods.all.into_inner(),
            classes: self.classes.all.into_inner(),
            objects: self.objects.into_inner(),
            sites: self.sites.into_inner(),
            assumptions: self.assumptions.into_inner(),
            decisions: self.decisions.into_inner(),
        })
    }

    fn optimizes(&self) -> bool {
        self.request.tier == Tier::Optimized
    }

    fn is_restless(&self) -> bool {
        jit().ledger.lock().record(self.request.method).invalidations >= RESTLESS
    }

    fn assume(&self, assumption: Assumption) {
        debug_assert!(self.optimizes());
        let mut assumptions = self.assumptions.borrow_mut();
        if !assumptions.contains(&assumption) {
            assumptions.push(assumption);
        }
    }

    /// Reads the heap, or the lists that unloading changes. The thread is safe again afterwards, even on a panic.
    fn in_vm<R>(&self, action: impl FnOnce(&mut Thread) -> R) -> R {
        let outcome = self.thread.borrow_mut().in_vm(|thread| panic::catch_unwind(AssertUnwindSafe(|| action(thread))));
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}
