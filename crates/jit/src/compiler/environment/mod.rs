//! Answers the compiler's questions about the running program, and keeps the names that it gives out.
//!
//! The thread is safe meanwhile. Whatever a loaded class has resolved lives as long as it does, so only the classes
//! that come from elsewhere need to be [kept loaded](Mutator::keep_loaded).
//!
//! It uses `options`, `code`, `stored`, `report` and `policy`, and the state of `compiler`.

mod answers;
mod constants;
mod finals;
mod members;
mod reuse;
mod secrets;
mod vectors;

use std::cell::{Cell, RefCell};
use std::hash::Hash;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::atomic::Ordering::Acquire;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use davit_cache::Store;
use davit_ir::environment::{Body, MethodInfo};
use davit_ir::{ClassId, FieldId, MethodId, ObjectId, SiteId};
use davit_loader::{FieldRef, KlassRef, MethodRef};
use davit_runtime::{InNative, Mutator};
use rustc_hash::FxHashMap;

use crate::code::Request;
use crate::code::assumptions::Assumption;
use crate::code::names::{Decision, KnownObject, Names};
use crate::code::sites::Site;
use crate::options::{Tier, settings};
use crate::policy::policy;

pub use self::finals::ReassignedFinals;
pub use self::secrets::Secrecy;

/// Code that has been invalidated this often reads call sites' targets and scopes' states instead of assuming them.
const MAX_INVALIDATIONS: u32 = 12;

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

pub struct Compilation<'t, 's> {
    thread: RefCell<&'t mut InNative<'s>>,
    request: Request,
    /// How often classes had been unloaded when the compilation began.
    unloadings: u64,
    classes: Interner<ClassId, KlassRef>,
    methods: Interner<MethodId, MethodRef>,
    runnable_methods: RefCell<Vec<MethodRef>>,
    fields: Interner<FieldId, FieldRef>,
    infos: RefCell<SecondaryMap<MethodId, Option<Rc<MethodInfo>>>>,
    bodies: RefCell<SecondaryMap<MethodId, Option<Rc<Body>>>>,
    objects: RefCell<PrimaryMap<ObjectId, KnownObject<'s>>>,
    mirrors: RefCell<SecondaryMap<ClassId, Option<ObjectId>>>,
    sites: RefCell<PrimaryMap<SiteId, Site>>,
    assumptions: RefCell<Vec<Assumption>>,
    decisions: RefCell<Vec<Decision>>,
    is_out_of_memory: Cell<bool>,
    /// The cache, if stored profiles count.
    store: Option<&'static Store>,
    secrecy: Cell<Secrecy>,
}

impl<'t, 's> Compilation<'t, 's> {
    pub fn new(thread: &'t mut InNative<'s>, request: Request, secrecy: Secrecy) -> Self {
        Self {
            thread: RefCell::new(thread),
            request,
            unloadings: policy().unloadings.load(Acquire),
            classes: Interner::new(),
            methods: Interner::new(),
            runnable_methods: RefCell::default(),
            fields: Interner::new(),
            infos: RefCell::default(),
            bodies: RefCell::default(),
            objects: RefCell::default(),
            mirrors: RefCell::default(),
            sites: RefCell::default(),
            assumptions: RefCell::default(),
            decisions: RefCell::default(),
            is_out_of_memory: Cell::new(false),
            store: settings().store().filter(|_| settings().reuses_code()),
            secrecy: Cell::new(secrecy),
        }
    }

    /// The method that is compiled. Code for a loop may be of a version that has been replaced.
    pub fn root_id(&self) -> MethodId {
        let Request { method, loop_entry, .. } = self.request;
        if loop_entry.is_none() || !method.is_replaced() {
            self.runnable_methods.borrow_mut().push(method);
        }
        self.methods.id(method)
    }

    /// The version that a call of `method` runs.
    fn callee_id(&self, mut method: MethodRef) -> MethodId {
        let mut is_deleted = false;
        if method.is_replaced() {
            (method, is_deleted) = self.in_vm(|thread| (thread.keep_method(method.runnable()), method.is_deleted()));
        }
        if !is_deleted {
            self.runnable_methods.borrow_mut().push(method);
        }
        self.methods.id(method)
    }

    /// Fails if some constant could not be allocated.
    pub fn finish(self) -> Option<Names<'s>> {
        (!self.is_out_of_memory.get()).then(|| Names {
            methods: self.methods.all.into_inner(),
            runnable_methods: self.runnable_methods.into_inner(),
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

    /// Whether the code holds a copy of a method, or what stands in for one. An agent may come at any time and redefine it.
    fn has_inlined(&self) -> bool {
        let stands_in = |info: &MethodInfo| info.code_size > 0 && (info.intrinsic.is_some() || info.leaf.is_some());
        self.decisions.borrow().iter().any(|decision| decision.verdict.is_ok())
            || self.infos.borrow().values().flatten().any(|info| stands_in(info))
    }

    fn is_often_invalidated(&self) -> bool {
        policy().records.lock().of(self.request.method).invalidations >= MAX_INVALIDATIONS
    }

    fn assume(&self, assumption: Assumption) {
        debug_assert!(self.optimizes());
        let mut assumptions = self.assumptions.borrow_mut();
        if !assumptions.contains(&assumption) {
            assumptions.push(assumption);
        }
    }

    /// Reads the heap, or the lists that unloading changes. The thread is safe again afterwards, even on a panic.
    fn in_vm<R>(&self, action: impl FnOnce(&mut Mutator<'s>) -> R) -> R {
        let outcome = self.thread.borrow_mut().in_vm(|thread| panic::catch_unwind(AssertUnwindSafe(|| action(thread))));
        outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}
