//! The index by which a walk names a field. It counts the fields of all interfaces first, and then those of each class
//! from `Object` down, static ones included.

use std::rc::Rc;

use davit_loader::{FieldRef, KlassRef};
use davit_runtime::{Obj, mirror};
use rustc_hash::FxHashMap;

type Indexed = Rc<[(FieldRef, i32)]>;

#[derive(Default)]
pub struct FieldIndices(FxHashMap<(KlassRef, bool), Indexed>);

fn visible_fields(klass: KlassRef) -> impl Iterator<Item = FieldRef> {
    klass.fields().filter(|field| !field.is_injected)
}

impl FieldIndices {
    /// The fields whose values lie in an object: those of an instance, or in a mirror the class's own static ones.
    pub fn of(&mut self, object: Obj<'_>) -> Indexed {
        let mirrored = super::graph::is_mirror(object).then(|| mirror::klass(object));
        let (klass, is_static) = match mirrored {
            None => (object.klass(), false),
            Some(Some(klass)) => (klass, true),
            Some(None) => return Rc::default(),
        };
        let index = || {
            let first = klass.all_interfaces.iter().flat_map(|&interface| visible_fields(interface)).count() as i32;
            let ancestry: Vec<_> = klass.ancestry().collect();
            let all = ancestry.into_iter().rev().flat_map(visible_fields).zip(first..);
            all.filter(|(field, _)| field.access.is_static() == is_static && (!is_static || field.holder == klass))
                .collect()
        };
        self.0.entry((klass, is_static)).or_insert_with(index).clone()
    }
}
