//! What storing and restoring code needs to know beyond the compiler's own questions.

use std::sync::atomic::Ordering::Acquire;

use davit_classfile::Constant as Entry;
use davit_classfile::bytecode::{Instruction, InvokeKind};
use davit_ir::environment::Body;
use davit_ir::{ClassId, MethodId};
use davit_layout::NarrowKlass;
use davit_loader::{FieldAccess, KlassRef, MethodRef};
use davit_runtime::strings::{self, Interner};
use davit_runtime::{Mutator, is_managed, vm};

use super::Compilation;
use crate::code::sites::instruction_at;
use crate::policy::policy;
use crate::stored::classes::ClassName;
use crate::stored::profiles::Profile;

impl Compilation<'_, '_> {
    pub fn class_named(&self, class: ClassId) -> KlassRef {
        self.classes.get(class)
    }

    pub fn method_named(&self, method: MethodId) -> MethodRef {
        self.methods.get(method)
    }

    pub fn all_classes(&self) -> Vec<KlassRef> {
        self.classes.all.borrow().values().copied().collect()
    }

    pub fn all_methods(&self) -> Vec<MethodRef> {
        self.methods.all.borrow().values().copied().collect()
    }

    /// Whether the code depends on something that can change while it runs.
    pub fn assumes_anything(&self) -> bool {
        !self.assumptions.borrow().is_empty()
    }

    /// The class in a cell of a profile that this compilation has copied. It is good until the next safepoint.
    pub(super) fn class_in_cell(&self, _: &Mutator, cell: u32) -> Option<KlassRef> {
        let is_current = cell != 0 && policy().unloadings.load(Acquire) == self.unloadings;
        // SAFETY: unloading clears dead classes from profiles, and there has been none since this was copied.
        is_current.then(|| unsafe { KlassRef::from_narrow(NarrowKlass(cell)) })
    }

    pub fn find_class(&self, name: ClassName) -> Option<ClassId> {
        Some(self.classes.id(self.in_vm(|thread| name.find(thread, self.request.method.holder.loader))?))
    }

    pub(super) fn add_stored_profile(&self, method: MethodRef, body: &mut Body) {
        let Some(stored) = self.store.filter(|_| self.optimizes()).and_then(|store| Profile::stored(store, method))
        else {
            return;
        };
        self.in_vm(|thread| stored.add_to(body, |name| Some(name.find(thread, method.holder.loader)?.narrow().0)));
    }

    /// The profiles that the compiler has looked at, of those methods that `is_wanted`.
    pub fn profiles(&self, mut is_wanted: impl FnMut(MethodRef, &Body) -> bool) -> Vec<(MethodRef, Profile)> {
        let bodies = self.bodies.borrow();
        let bodies = bodies.iter().filter_map(|(id, body)| body.as_deref().map(|body| (self.methods.get(id), body)));
        let summarize =
            |body| self.in_vm(|thread| Profile::of(body, |cell| self.class_in_cell(thread, cell).map(ClassName::of)));
        let wanted = bodies.filter(|&(method, body)| !body.profile.is_empty() && is_wanted(method, body));
        wanted.map(|(method, body)| (method, summarize(body))).collect()
    }

    /// Who has interned the text of a constant, if that is a string literal.
    pub fn interner_at(&self, method: MethodId, index: u16) -> Option<Interner> {
        let revision = self.methods.get(method).revision();
        let Entry::String(text) = revision.pool().get(index)? else { return None };
        self.in_vm(|thread| strings::interner_of(thread, text))
    }

    /// Resolves a class of the method's constant pool now, if no program can tell.
    pub fn anticipate_class(&self, method: MethodId, index: u16) {
        let revision = self.methods.get(method).revision();
        self.anticipate(|_| vm().classes.anticipate_class(revision, index).map(drop));
    }

    /// Resolves the field or method that an instruction names now, if no program can tell.
    pub fn anticipate_member(&self, method: MethodId, bci: u32) {
        let (method, classes) = (self.methods.get(method), &vm().classes);
        self.anticipate(|thread| match instruction_at(&method, bci) {
            Instruction::Invoke(InvokeKind::Dynamic, _) => None,
            Instruction::Invoke(kind, index) => classes.anticipate_call(thread, method.revision(), index, kind),
            other => FieldAccess::of(other)
                .and_then(|(index, access)| classes.anticipate_field(thread, method, index, access)),
        });
    }

    pub fn anticipate_array(&self, component: ClassId) {
        self.anticipate(|_| vm().classes.array_of(self.classes.get(component)).ok().map(drop));
    }

    /// A security manager has a say in what is resolved.
    fn anticipate(&self, resolve: impl FnOnce(&mut Mutator) -> Option<()>) {
        self.in_vm(|thread| (!is_managed(thread)).then(|| resolve(thread)));
    }
}
