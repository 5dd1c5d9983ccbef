//! Finding fields and methods by name and descriptor (JVMS 5.4.3.2 to 5.4.3.4).

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use crate::pointer::Pointer;
use crate::{Field, FieldRef, Klass, KlassRef, Method, MethodRef, Symbol};

/// A member's name and descriptor, hashed once for a search through several classes.
#[derive(Clone, Copy)]
pub(crate) struct MemberKey<'a> {
    pub name: Symbol<'a>,
    pub descriptor: Symbol<'a>,
    hash: u16,
}

impl<'a> MemberKey<'a> {
    pub fn new(name: Symbol<'a>, descriptor: Symbol<'a>) -> Self {
        Self { name, descriptor, hash: FxBuildHasher.hash_one((name, descriptor)) as u16 }
    }

    pub fn of(method: &Method) -> Self {
        Self::new(method.name, method.descriptor)
    }
}

/// Up to this many fields are found sooner by a scan than through a table.
const MAX_SCANNED_FIELDS: usize = 32;

/// The hash and the index of each of a class's methods, or of its fields, sorted.
#[derive(Default)]
pub(crate) struct MemberTable(Box<[u32]>);

impl MemberTable {
    fn new<'a>(keys: impl Iterator<Item = MemberKey<'a>>) -> Self {
        let entry = |(index, key): (usize, MemberKey)| u32::from(key.hash) << 16 | index as u32;
        let mut entries: Box<[u32]> = keys.enumerate().map(entry).collect();
        entries.sort_unstable();
        Self(entries)
    }

    pub fn of_methods(methods: &[Method]) -> Self {
        Self::new(methods.iter().map(MemberKey::of))
    }

    pub fn of_fields(fields: &[Field]) -> Self {
        match fields.len() {
            ..=MAX_SCANNED_FIELDS => Self::default(),
            _ => Self::new(fields.iter().map(|field| MemberKey::new(field.name, field.descriptor))),
        }
    }

    /// The indices of the members that have the key's hash.
    fn candidates(&self, key: MemberKey) -> impl Iterator<Item = usize> {
        let hash = u32::from(key.hash);
        let entries = self.0[self.0.partition_point(|entry| entry >> 16 < hash)..].iter();
        entries.take_while(move |&entry| entry >> 16 == hash).map(|&entry| usize::from(entry as u16))
    }

    pub fn find(&self, methods: &[Method], key: MemberKey) -> Option<usize> {
        self.candidates(key)
            .find(|&index| methods[index].name == key.name && methods[index].descriptor == key.descriptor)
    }
}

impl Klass {
    pub(crate) fn method_for(&self, key: MemberKey) -> Option<MethodRef> {
        let original = self.method_table.find(self.methods, key).map(|index| Pointer::to(&self.methods[index]));
        if !self.is_redefined() {
            return original;
        }
        let is_match =
            |method: &MethodRef| method.name == key.name && method.descriptor == key.descriptor && !method.is_deleted();
        original.filter(is_match).or_else(|| self.added_methods().into_iter().find(is_match))
    }

    pub fn declared_method(&self, name: impl AsRef<[u8]>, descriptor: impl AsRef<[u8]>) -> Option<MethodRef> {
        self.method_for(MemberKey::new(Symbol(name.as_ref()), Symbol(descriptor.as_ref())))
    }

    /// A field that the class itself declares, or that was injected into it.
    pub fn declared_field(&self, name: impl AsRef<[u8]>, descriptor: impl AsRef<[u8]>) -> Option<FieldRef> {
        let (name, descriptor) = (Symbol(name.as_ref()), Symbol(descriptor.as_ref()));
        let matches = |field: &FieldRef| field.name == name && field.descriptor == descriptor;
        if self.fields.len() <= MAX_SCANNED_FIELDS {
            return self.fields().find(matches);
        }
        let candidates = self.field_table.candidates(MemberKey::new(name, descriptor));
        candidates.map(|index| Pointer::to(&self.fields[index])).find(matches)
    }
}

impl KlassRef {
    /// The field that a reference through this class means.
    pub fn find_field(self, name: impl AsRef<[u8]>, descriptor: impl AsRef<[u8]>) -> Option<FieldRef> {
        self.find_field_where(Symbol(name.as_ref()), Symbol(descriptor.as_ref()), |_| true)
    }

    /// Like [`Self::find_field`], passing over the fields that are not wanted.
    pub fn find_field_where(
        self,
        name: Symbol,
        descriptor: Symbol,
        is_wanted: impl Fn(&Field) -> bool,
    ) -> Option<FieldRef> {
        let mut pending: SmallVec<[KlassRef; 8]> = SmallVec::from_slice(&[self]);
        let mut seen_branches = FxHashSet::default();
        while let Some(klass) = pending.pop() {
            let field = klass.declared_field(name, descriptor).filter(|field| !field.is_injected && is_wanted(field));
            if field.is_some() {
                return field;
            } else if !klass.is_interface() {
                pending.extend(klass.superclass);
            } else if klass.interfaces.is_empty() || !seen_branches.insert(klass) {
                continue;
            }
            pending.extend(klass.interfaces.iter().rev().copied());
        }
        None
    }

    /// The method that a reference through this class or interface means.
    pub fn find_method(self, name: impl AsRef<[u8]>, descriptor: impl AsRef<[u8]>) -> Option<MethodRef> {
        let key = MemberKey::new(Symbol(name.as_ref()), Symbol(descriptor.as_ref()));
        let visible = |method: &MethodRef| {
            !self.is_interface() || method.holder == self || method.access.is_public() && !method.access.is_static()
        };
        let declared = self.ancestry().find_map(|klass| klass.method_for(key));
        declared.filter(visible).or_else(|| self.interface_method(key))
    }

    /// The nearest method of this class and its superclasses that may implement an interface's.
    pub(crate) fn class_method(self, key: MemberKey) -> Option<MethodRef> {
        self.ancestry().filter_map(|klass| klass.method_for(key)).find(|method| method.is_virtual())
    }

    /// The method that resolution finds in the superinterfaces: a maximally specific one, with code if any has some.
    pub(crate) fn interface_method(self, key: MemberKey) -> Option<MethodRef> {
        let candidates = self.maximally_specific(key);
        candidates.iter().find(|method| !method.access.is_abstract()).or(candidates.first()).copied()
    }

    /// The superinterface methods that no other superinterface overrides (JVMS 5.4.3.3).
    pub(crate) fn maximally_specific(self, key: MemberKey) -> SmallVec<[MethodRef; 2]> {
        let declared = self.all_interfaces.iter().filter_map(|interface| interface.method_for(key));
        let mut found: SmallVec<[MethodRef; 2]> = declared.filter(|method| method.is_virtual()).collect();
        if found.len() > 1 {
            // An interface comes after its own superinterfaces, so one that is overridden adds none to the set.
            let mut overridden = FxHashSet::default();
            for method in found.iter().rev() {
                if !overridden.contains(&method.holder) {
                    overridden.extend(method.holder.all_interfaces.iter().copied());
                }
            }
            found.retain(|method| !overridden.contains(&method.holder));
        }
        found
    }
}
