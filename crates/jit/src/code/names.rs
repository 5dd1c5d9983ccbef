//! What the ids in a compilation's result stand for.

use cranelift_entity::PrimaryMap;
use davit_ir::{ClassId, MethodId, ObjectId, SiteId};
use davit_loader::{KlassRef, MethodRef};
use davit_runtime::Handle;

use super::assumptions::Assumption;
use super::sites::Site;

#[derive(Clone, Copy)]
pub struct KnownObject<'s> {
    pub handle: Handle<'s>,
    /// The class through which it was reached.
    pub owner: KlassRef,
    pub class: KlassRef,
    /// For an array, how many of its dimensions do not change once they are set.
    pub stable_dimensions: usize,
    /// Whether all that it holds comes from a class file or from the VM, so that stored code may have it.
    pub is_public: bool,
}

/// Whether a call was inlined, and why.
#[derive(Clone, Copy)]
pub struct Decision {
    /// One for a call in the compiled method itself.
    pub depth: usize,
    pub bci: u32,
    pub callee: MethodId,
    pub verdict: Result<&'static str, &'static str>,
}

pub struct Names<'s> {
    pub methods: PrimaryMap<MethodId, MethodRef>,
    /// Those of the methods that a call would have run when the compiler met them.
    pub runnable_methods: Vec<MethodRef>,
    pub classes: PrimaryMap<ClassId, KlassRef>,
    pub objects: PrimaryMap<ObjectId, KnownObject<'s>>,
    pub sites: PrimaryMap<SiteId, Site>,
    pub assumptions: Vec<Assumption>,
    pub decisions: Vec<Decision>,
}
