//! Redefining a class: checking a new class file, building a [revision](crate::Revision) of it, and making that current.
//!
//! Only the last step changes the class, and it cannot fail.

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use davit_classfile::{ClassFile, Equivalence};
use davit_gc::{Global, LiveRef};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compatibility::{self, Refusal, have_same_modifiers};
use crate::definition::{Source, Transformed, plan};
use crate::derivation::Blueprint;
use crate::error::{CLASS_CIRCULARITY, CLASS_FORMAT, NO_CLASS_DEF_FOUND, OUT_OF_MEMORY, UNSUPPORTED_VERSION};
use crate::linking::needs_verification;
use crate::pointer::Pointer;
use crate::reflected_pool::AddedConstants;
use crate::revised_method::{History, RevisedMethod};
use crate::revision::Redefinition;
use crate::verification::verify_file;
use crate::{Error, Host, Klass, KlassRef, MethodRef, Origin, Registry, Revision, RevisionRef, link_class};

/// What a class has gained by being redefined.
#[derive(Default)]
pub(crate) struct Additions {
    /// The identities of the methods that were added, also of those that have been deleted again.
    pub methods: Mutex<Vec<MethodRef>>,
    pub constants: Mutex<AddedConstants>,
}

/// A class file that can take the place of a class's.
pub struct Replacement {
    klass: KlassRef,
    blueprint: Blueprint,
}

impl Klass {
    pub fn is_modifiable(&self) -> bool {
        !self.is_array() && !self.is_hidden && self.boot_name() != "jdk/internal/vm/Continuation"
    }
}

/// Checks a new class file for `klass`, which is linked first. No exception is left pending.
pub fn check_replacement(host: &mut dyn Host, klass: KlassRef, file: Transformed) -> Result<Replacement, Refusal> {
    if !klass.is_modifiable() {
        return Err(Refusal::Unmodifiable);
    }
    let registry = host.registry();
    let source =
        Source { bytes: file.bytes.into(), initial: file.initial, origin: Origin::Agent, module: klass.module() };
    let blueprint = plan(host, klass.loader, Some(klass.name), source, None).map_err(|error| {
        let reasons = [
            (UNSUPPORTED_VERSION, Refusal::UnsupportedVersion),
            (CLASS_FORMAT, Refusal::InvalidFormat),
            (CLASS_CIRCULARITY, Refusal::Circularity),
            (NO_CLASS_DEF_FOUND, Refusal::WrongName),
        ];
        refusal_for(host, error, &reasons, Refusal::FailsVerification)
    })?;
    link_class(host, klass).map_err(|error| {
        refusal_for(host, error, &[(NO_CLASS_DEF_FOUND, Refusal::InvalidClass)], Refusal::Unlinkable)
    })?;
    compatibility::check(&registry.config, klass, &blueprint.file)?;
    if needs_verification(registry, klass.loader, Origin::Agent, blueprint.is_trusted) {
        verify_file(host, klass, &blueprint.file)
            .map_err(|error| refusal_for(host, error, &[], Refusal::FailsVerification))?;
    }
    let block = methods_size(blueprint.file.methods.len());
    registry.make_room(host, blueprint.footprint(), block).map_err(|_| Refusal::OutOfMemory)?;
    Ok(Replacement { klass, blueprint })
}

fn refusal_for(host: &mut dyn Host, error: Error, reasons: &[(&str, Refusal)], otherwise: Refusal) -> Refusal {
    let failure = match error {
        Error::Failure(failure) => Some(*failure),
        Error::Pending => host.pending_linkage_error(),
    };
    host.clear_pending();
    let Some(failure) = failure else { return otherwise };
    if failure.class == OUT_OF_MEMORY {
        return Refusal::OutOfMemory;
    }
    reasons.iter().find(|(class, _)| failure.class == *class).map_or(otherwise, |&(_, refusal)| refusal)
}

/// The bytes that a later revision's methods take in the metadata space.
pub(crate) fn methods_size(count: usize) -> usize {
    count.max(1) * size_of::<RevisedMethod>()
}

impl Replacement {
    /// Makes the revision, which lives as long as `anchor`.
    ///
    /// # Safety
    /// The anchor is new, and refers to the [anchor](Klass::anchor) of the class.
    pub unsafe fn build(self, registry: &Registry, anchor: LiveRef<'_>) -> Result<RevisionRef, Refusal> {
        let Self { klass, mut blueprint } = self;
        let (footprint, members) = (blueprint.footprint(), std::mem::take(&mut blueprint.file.methods));
        let block = registry.space.allocate(methods_size(members.len())).ok_or(Refusal::OutOfMemory)?;
        let mut revision = Box::new(Revision::empty(klass));
        let (this, first) = (Pointer::to(&*revision), block as *mut RevisedMethod);
        for (index, member) in members.iter().enumerate() {
            let method = blueprint.method(registry, klass, member);
            method.record(History::REVISED, true);
            let (identity, generation) = (AtomicU32::default(), AtomicU32::default());
            // SAFETY: the block has room for the methods, and nothing else can reach it yet.
            let revised = unsafe {
                first.add(index).write(RevisedMethod { method, revision: this, identity, generation });
                &mut *first.add(index)
            };
            let inherited = klass.declared_method(member.name, member.descriptor);
            revised.method.vtable_index = inherited.map_or(revised.method.vtable_index, |it| it.vtable_index);
            revised.identity.store(Pointer::to(&revised.method).compressed(), Relaxed);
        }
        let redefinition = Redefinition {
            // SAFETY: they were all just written, and the block is freed only with the revision.
            methods: unsafe { std::slice::from_raw_parts(first, members.len()) },
            field_attributes: blueprint.file.fields.iter().map(|field| field.attributes).collect(),
            anchor: Global::new(registry.roots.weak(), Some(anchor)),
            pin: Global::new(klass.roots(), Some(anchor)),
            holds_identities: AtomicBool::new(false),
            constants: Mutex::default(),
            footprint,
        };
        *revision = Revision { redefinition: Some(redefinition.into()), ..blueprint.into_revision(klass) };
        registry.count_metadata(footprint);
        registry.revisions.lock().push(revision);
        Ok(this)
    }
}

impl Registry {
    /// Makes a later revision the current one of its class.
    ///
    /// # Safety
    /// The world is stopped, and before it goes on the compilers give up all code that names a replaced method of the
    /// class. The revision has not been installed before.
    pub unsafe fn install_revision(&self, revision: RevisionRef) {
        let (klass, previous) = (revision.holder, revision.holder.revision());
        let redefinition = revision.redefinition.as_ref().expect("an original is never installed");
        let generation = self.redefinitions.fetch_add(1, Relaxed) + 1;
        let since = |older: RevisionRef| {
            let (older, newer) = (older.unbounded(), revision.unbounded());
            Equivalence::new([(&older.pool, older.attributes), (&newer.pool, newer.attributes)])
        };
        let (since_previous, since_original) = (since(previous), since(klass.original()));

        let mut added = klass.additions.get_or_init(Box::default).methods.lock();
        let key = |method: MethodRef| (method.name, method.descriptor);
        let mut identities = FxHashMap::<_, Vec<_>>::default();
        for identity in klass.original.methods().chain(added.iter().copied()) {
            identities.entry(key(identity)).or_default().push(identity);
        }
        let mut kept = FxHashSet::default();
        for revised in redefinition.methods {
            let new = Pointer::to(&revised.method);
            let mut candidates = identities.get(&key(new)).into_iter().flatten();
            let Some(&identity) = candidates.find(|old| have_same_modifiers(old.access, new.access)) else {
                revised.generation.store(generation, Relaxed);
                redefinition.holds_identities.store(true, Relaxed);
                added.push(new);
                continue;
            };
            let old = identity.current();
            let is_same = !old.is_deleted() && since_previous.same_code(old.code(), new.code());
            revised.generation.store(if is_same { old.generation() } else { generation }, Relaxed);
            revised.identity.store(identity.compressed(), Release);
            let is_altered = identity.has(History::REVISED | History::ALTERED_WHEN_LOADED)
                || !since_original.same_code(identity.code(), new.code());
            new.record(History::ALTERED, is_altered);
            identity.record(History::ALTERED, is_altered);
            self.succeed(old, new);
            kept.insert(identity);
        }
        for old in previous.methods().filter(|old| !kept.contains(&old.identity())) {
            old.divert_calls(&self.config);
            old.identity().divert_calls(&self.config);
            old.identity().record(History::DELETED | History::ALTERED, true);
            old.identity().header.current.store(0, Release);
        }
        klass.current.store(revision.address(), Release);
    }

    fn succeed(&self, old: MethodRef, new: MethodRef) {
        let identity = new.identity();
        let keeps_binding = new.bytecode().is_empty() && identity.bytecode().is_empty();
        identity.header.current.store(new.compressed(), Release);
        identity.record(History::DELETED, false);
        if old != identity {
            old.divert_calls(&self.config);
        }
        if keeps_binding {
            new.divert_calls(&self.config);
            identity.record(History::REPLACED, false);
        } else {
            identity.divert_calls(&self.config);
        }
    }
}

/// Marks the methods of a class that is being loaded whose code is not that in the JDK's own file.
pub(crate) fn mark_altered_methods(klass: KlassRef, own_bytes: &[u8]) {
    let Ok(own) = ClassFile::parse(own_bytes) else { return };
    let equivalence =
        Equivalence::new([(&own.pool, own.attributes), (&klass.original.pool, klass.original.attributes)]);
    for member in &own.methods {
        let Some(method) = klass.declared_method(member.name, member.descriptor) else { continue };
        let is_same = equivalence.same_code(member.code(&own.pool).unwrap_or_default(), method.code());
        method.record(History::ALTERED | History::ALTERED_WHEN_LOADED, !is_same);
    }
}
