//! Loading constraints (JVMS 5.3.4): two loaders that pass a type between them must mean the same class by its name.
//!
//! For each name, the loaders that must agree on it form disjoint sets, which are kept as a union-find forest.

use std::sync::Arc;

use davit_classfile::FieldType;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::error::failure;
use crate::module::is_in_java;
use crate::{KlassRef, LoaderRef, MethodRef, Result, Symbol};

/// For each class name, the agreement of each loader that is constrained. The lock is also held to add a class to a
/// dictionary, so that a constraint and its violation cannot pass each other.
#[derive(Default)]
pub(crate) struct Constraints(Mutex<FxHashMap<Box<[u8]>, AgreementByLoader>>);

type AgreementByLoader = FxHashMap<LoaderRef, Agreement>;

/// A set of loaders that must agree on one name.
#[derive(Clone, Default)]
struct Agreement(Arc<Mutex<AgreementNode>>);

#[derive(Default)]
struct AgreementNode {
    /// The set that has absorbed this one. The other fields count only while there is none.
    parent: Option<Agreement>,
    /// The height of the tree below this node.
    rank: u8,
    /// What the name means, once any of the loaders has loaded it.
    klass: Option<KlassRef>,
}

impl Agreement {
    fn root(&self) -> Self {
        self.0.lock().parent.as_ref().map_or_else(|| self.clone(), Self::root)
    }

    fn klass(&self) -> Option<KlassRef> {
        self.root().0.lock().klass
    }

    fn set_klass(&self, klass: Option<KlassRef>) {
        self.root().0.lock().klass = klass;
    }

    fn merge(&self, other: &Self) {
        let mut roots = [self.root(), other.root()];
        roots.sort_by_key(|root| root.0.lock().rank);
        let [lower, higher] = roots;
        if !Arc::ptr_eq(&lower.0, &higher.0) {
            let (lower, higher_node) = (&mut *lower.0.lock(), &mut *higher.0.lock());
            higher_node.rank = higher_node.rank.max(lower.rank + 1);
            lower.parent = Some(higher.clone());
        }
    }
}

/// The class in a type, if loaders could disagree on it. Only the JDK's own may define `java.*`, and they agree.
pub(crate) fn disputable_name(field_type: FieldType<'_>) -> Option<Symbol<'_>> {
    field_type.innermost().class_name().filter(|name| !is_in_java(name.package()))
}

fn types_of(method: MethodRef) -> impl Iterator<Item = FieldType<'static>> {
    method.unbounded().signature().parameters().chain(method.unbounded().signature().result())
}

/// Whether a method's descriptor has a type on which loaders could disagree.
pub(crate) fn constrains_types(method: MethodRef) -> bool {
    types_of(method).any(|field_type| disputable_name(field_type).is_some())
}

impl Constraints {
    /// Makes two loaders agree on the types in a method's descriptor, or returns the first on which they differ.
    pub(crate) fn impose_on_method(&self, method: MethodRef, pair: [LoaderRef; 2]) -> Option<Symbol<'static>> {
        if pair[0] == pair[1] { None } else { types_of(method).find_map(|field_type| self.impose(field_type, pair)) }
    }

    /// Makes two loaders agree on a type, or returns the name of its class if they differ.
    pub fn impose<'a>(&self, field_type: FieldType<'a>, pair: [LoaderRef; 2]) -> Option<Symbol<'a>> {
        disputable_name(field_type).filter(|&name| pair[0] != pair[1] && !self.join(name.0, pair))
    }

    /// Records that two loaders must agree on `name`, unless they already disagree.
    fn join(&self, name: &[u8], pair: [LoaderRef; 2]) -> bool {
        let table = &mut *self.0.lock();
        let loaded = pair.map(|loader| loader.loaded_class(name));
        if let [Some(first), Some(second)] = loaded {
            return first == second;
        }
        let by_loader = table.entry(name.into()).or_default();
        let agreements = pair.map(|loader| by_loader.get(&loader).cloned());
        let agreed = agreements.iter().flatten().filter_map(Agreement::klass);
        let mut meanings = loaded.into_iter().flatten().chain(agreed);
        let klass = meanings.next();
        if meanings.any(|other| Some(other) != klass) {
            return false;
        }
        let joined = agreements.iter().flatten().next().cloned().unwrap_or_default();
        for loader in pair {
            by_loader.entry(loader).or_insert_with(|| joined.clone()).merge(&joined);
        }
        joined.set_klass(klass);
        true
    }

    /// Makes `loader` an initiating loader of `klass`, unless it has a class of that name. Returns the class that it
    /// then has.
    pub fn record(&self, loader: LoaderRef, klass: KlassRef) -> Result<KlassRef> {
        let table = self.0.lock();
        if let Some(earlier) = loader.loaded_class(klass.name) {
            return Ok(earlier);
        }
        if let Some(agreement) = table.get(klass.name.0).and_then(|by_loader| by_loader.get(&loader)) {
            if let Some(other) = agreement.klass().filter(|&other| other != klass) {
                return Err(conflicting_load(loader, other));
            }
            agreement.set_klass(Some(klass));
        }
        loader.group.depend_on(&klass.group);
        loader.dictionary.write().insert(klass.name, klass);
        Ok(klass)
    }

    /// Refuses a new class of this name in `loader` if the loader must mean another one.
    pub fn check_free_to_define(&self, loader: LoaderRef, name: Symbol) -> Result<()> {
        let agreed = self.0.lock().get(name.0).and_then(|by_loader| by_loader.get(&loader)?.klass());
        agreed.map_or(Ok(()), |other| Err(conflicting_load(loader, other)))
    }

    pub fn forget_dead_loaders(&self) {
        self.0.lock().retain(|_, by_loader| {
            by_loader.retain(|loader, _| !loader.group.is_dead());
            for agreement in by_loader.values() {
                agreement.set_klass(agreement.klass().filter(|klass| !klass.is_dead()));
            }
            by_loader.len() > 1
        });
    }
}

fn conflicting_load(loader: LoaderRef, agreed: KlassRef) -> crate::Error {
    let kind = agreed.external_kind();
    failure!(
        LINKAGE,
        "loader constraint violation: loader {loader} wants to load {kind} {agreed}. A different {kind} with the same \
         name was previously loaded by {}. ({})",
        agreed.loader,
        agreed.describe_origin_and_parent()
    )
}
