//! Loading constraints (JVMS 5.3.4): two loaders that pass a type between them must mean the same class by its name.

use davit_classfile::FieldType;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::error::{failure, require};
use crate::module::is_in_java;
use crate::{KlassRef, LoaderRef, MethodRef, Result, Symbol};

/// Loaders that must agree on one name.
type Agreement = SmallVec<[LoaderRef; 2]>;

/// For each class name, the disjoint sets of loaders that must agree on it. The lock is also held to add a class to a
/// dictionary, so that a constraint and its violation cannot pass each other.
#[derive(Default)]
pub(crate) struct Constraints(Mutex<FxHashMap<Box<[u8]>, Vec<Agreement>>>);

/// The class in a type, if loaders could disagree on it. Only the JDK's own may define `java.*`, and they agree.
fn disputable_name(field_type: FieldType<'_>) -> Option<Symbol<'_>> {
    field_type.innermost().class_name().filter(|name| !is_in_java(name.package()))
}

fn types_of(method: MethodRef) -> impl Iterator<Item = FieldType<'static>> {
    method.signature().parameters().chain(method.signature().result())
}

/// Whether a method's descriptor has a type on which loaders could disagree.
pub(crate) fn constrains_types(method: MethodRef) -> bool {
    types_of(method).any(|field_type| disputable_name(field_type).is_some())
}

impl Constraints {
    /// Makes `user`'s loader agree with that of `method` on the types in its descriptor.
    pub fn impose_on_method(&self, method: MethodRef, user: KlassRef, occasion: &str) -> Result<()> {
        if user.loader == method.holder.loader {
            return Ok(());
        }
        self.impose(types_of(method), user, method.holder, || format!("{occasion} '{}'", method.describe()))
    }

    /// Makes the loaders of two classes agree on each of `types`.
    pub fn impose<'a>(
        &self,
        types: impl Iterator<Item = FieldType<'a>>,
        first: KlassRef,
        second: KlassRef,
        occasion: impl Fn() -> String,
    ) -> Result<()> {
        if first.loader == second.loader {
            return Ok(());
        }
        for name in types.filter_map(disputable_name) {
            require!(
                self.join(name.0, [first.loader, second.loader]),
                LINKAGE,
                "loader constraint violation: when {} the class loader {} of {first} and the class loader {} of \
                 {second} have different Class objects for the type {} used in the signature ({})",
                occasion(),
                first.loader,
                second.loader,
                name.dotted(),
                first.describe_origins(&second)
            );
        }
        Ok(())
    }

    /// Records that two loaders must agree on `name`, unless they already disagree.
    fn join(&self, name: &[u8], pair: [LoaderRef; 2]) -> bool {
        let table = &mut *self.0.lock();
        if let [Some(first), Some(second)] = pair.map(|loader| loader.loaded_class(name)) {
            return first == second;
        }
        let agreements = table.entry(name.into()).or_default();
        let is_affected = |agreement: &Agreement| pair.iter().any(|loader| agreement.contains(loader));
        let mut joined: Agreement =
            agreements.iter().filter(|agreement| is_affected(agreement)).flatten().copied().collect();
        for loader in pair {
            if !joined.contains(&loader) {
                joined.push(loader);
            }
        }
        let mut loaded = joined.iter().filter_map(|loader| loader.loaded_class(name));
        if loaded.next().is_some_and(|first| loaded.any(|other| other != first)) {
            return false;
        }
        agreements.retain(|agreement| !is_affected(agreement));
        agreements.push(joined);
        true
    }

    /// Makes `loader` an initiating loader of `klass`, unless it has a class of that name. Returns the class that it
    /// then has.
    pub fn record(&self, loader: LoaderRef, klass: KlassRef) -> Result<KlassRef> {
        let table = self.0.lock();
        if let Some(earlier) = loader.loaded_class(klass.name) {
            return Ok(earlier);
        }
        let agreement = table.get(klass.name.0).into_iter().flatten().find(|agreement| agreement.contains(&loader));
        let mut loaded = agreement.into_iter().flatten().filter_map(|other| other.loaded_class(klass.name));
        if let Some(other) = loaded.find(|&other| other != klass) {
            return Err(failure!(
                LINKAGE,
                "loader constraint violation: loader {loader} wants to load {} {klass}. A different {} with the same \
                 name was previously loaded by {}.",
                klass.external_kind(),
                other.external_kind(),
                other.loader
            ));
        }
        loader.group.depend_on(&klass.group);
        loader.dictionary.write().insert(klass.name, klass);
        Ok(klass)
    }

    pub fn forget_dead_loaders(&self) {
        self.0.lock().retain(|_, agreements| {
            agreements.iter_mut().for_each(|agreement| agreement.retain(|loader| !loader.group.is_dead()));
            agreements.retain(|agreement| agreement.len() > 1);
            !agreements.is_empty()
        });
    }
}
