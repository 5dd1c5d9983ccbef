//! Frees the classes, revisions and loaders that marking found unreachable.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use davit_classfile::bytecode::{Instruction, InvokeKind, instructions};
use davit_layout::NarrowKlass;
use davit_layout::profile::TypeProfile;
use rustc_hash::FxHashSet;

use crate::derivation::block_size;
use crate::redefinition::methods_size;
use crate::{Klass, KlassRef, Method, Registry, Revision, dispatch};

impl Registry {
    /// Frees every dead class and revision, after showing the classes to `before_freeing`.
    ///
    /// # Safety
    /// All threads that run Java code are stopped. Once `before_freeing` returns, nothing outside this crate points to
    /// a dead class or revision, its members or its loader.
    pub unsafe fn unload_dead_classes(&self, before_freeing: impl FnOnce(&[KlassRef])) {
        let loaders: Vec<_> = self.loaders.lock().extract_if(.., |loader| loader.group.is_dead()).collect();
        let hidden_groups: Vec<_> = self.hidden_groups.lock().extract_if(.., |group| group.is_dead()).collect();
        let groups = loaders.iter().map(|loader| &loader.group).chain(hidden_groups.iter().map(|group| &**group));
        let dead: Vec<KlassRef> = groups.flat_map(|group| std::mem::take(&mut *group.classes.lock())).collect();
        if !loaders.is_empty() {
            self.constraints.forget_dead_loaders();
            self.boot_loader().forget_dead_modules();
            for loader in self.loaders.lock().iter() {
                loader.forget_dead_modules();
            }
        }
        let revisions: Vec<_> = self.revisions.lock().extract_if(.., |revision| revision.is_dead()).collect();
        if dead.is_empty() && revisions.is_empty() {
            return;
        }

        let supertypes: FxHashSet<_> = dead.iter().flat_map(|klass| klass.direct_supertypes()).collect();
        for supertype in supertypes.iter() {
            supertype.subtypes.lock().retain(|subtype| !subtype.is_dead());
        }
        if !dead.is_empty() {
            let addresses = dead.iter().map(|klass| klass.narrow()).collect();
            let living = self.classes().into_iter().map(|klass| klass.original()).chain(self.later_revisions());
            for method in living.flat_map(|revision| revision.methods()) {
                scrub_profile(&method, &addresses);
            }
        }
        before_freeing(&dead);
        dispatch::forget_dead_classes();

        self.unloaded_classes.fetch_add(dead.iter().filter(|klass| !klass.is_array()).count() as u64, Relaxed);
        for revision in revisions {
            let redefinition = revision.redefinition.as_ref().expect("originals go with their classes");
            self.count_freed(&revision, redefinition.footprint);
            // SAFETY: the VM has dropped its pointers to the revision's methods, which own nothing.
            unsafe {
                self.space.free(redefinition.methods.as_ptr() as usize, methods_size(redefinition.methods.len()))
            };
        }
        for klass in dead {
            self.count_freed(&klass.original, klass.footprint());
            let size = block_size(klass.methods.len());
            // SAFETY: the VM has dropped its pointers to the class, and the steps above the rest. Methods own nothing.
            unsafe {
                (klass.address() as *mut Klass).drop_in_place();
                self.space.free(klass.address(), size);
            }
        }
    }

    fn count_freed(&self, revision: &Revision, footprint: usize) {
        let attached = revision.attachments.lock().iter().map(|words| size_of_val(&**words)).sum();
        self.attachment_bytes.fetch_sub(attached, Relaxed);
        self.metadata_bytes.fetch_sub(footprint, Relaxed);
        self.freed_metadata_bytes.fetch_add(footprint, Relaxed);
    }
}

/// Makes a method's type profiles forget the dead classes that they have seen.
fn scrub_profile(method: &Method, dead: &FxHashSet<NarrowKlass>) {
    let profile = method.header.profile.load(Acquire);
    if profile.is_null() {
        return;
    }
    // SAFETY: a profile has a cell for each byte of the code, and lives as long as its method.
    let cells = unsafe { std::slice::from_raw_parts(profile, method.bytecode().len()) };
    for (bci, instruction) in instructions(method.bytecode()) {
        use Instruction::{CheckCast, InstanceOf, Invoke};
        if let Invoke(InvokeKind::Virtual | InvokeKind::Interface, _) | CheckCast(_) | InstanceOf(_) = instruction
            && let Some(cells) = cells[bci as usize..].first_chunk()
        {
            let classes = TypeProfile::from_cells(cells).classes.iter();
            for class in classes.filter(|class| dead.contains(&NarrowKlass(class.load(Relaxed)))) {
                class.store(0, Relaxed);
            }
        }
    }
}
