//! Finding fields and methods by name and descriptor (JVMS 5.4.3.2 to 5.4.3.4).

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::pointer::Pointer;
use crate::{FieldRef, Klass, KlassRef, Method, MethodRef, Symbol};

/// A method's name and descriptor, hashed once for a search through several classes.
#[derive(Clone, Copy)]
pub(crate) struct MethodKey<'a> {
    pub name: Symbol<'a>,
    pub descriptor: Symbol<'a>,
    hash: u16,
}

impl<'a> MethodKey<'a> {
    pub fn new(name: Symbol<'a>, descriptor: Symbol<'a>) -> Self {
        Self { name, descriptor, hash: FxBuildHasher.hash_one((name, descriptor)) as u16 }
    }

    pub fn of(method: &Method) -> Self {
        Self::new(method.name, method.descriptor)
    }
}

/// The hash and the index of each of a class's methods, sorted.
#[derive(Default)]
pub(crate) struct MethodTable(Box<[u32]>);

impl MethodTable {
    pub fn new(methods: &[Method]) -> Self {
        let entry = |(index, method)| u32::from(MethodKey::of(method).hash) << 16 | index as u32;
        let mut entries: Box<[u32]> = methods.iter().enumerate().map(entry).collect();
        entries.sort_unstable();
        Self(entries)
    }

    pub fn find(&self, methods: &[Method], key: MethodKey) -> Option<usize> {
        let hash = u32::from(key.hash);
        let candidates = self.0[self.0.partition_point(|entry| entry >> 16 < hash)..].iter();
        let mut indices = candidates.take_while(|&entry| entry >> 16 == hash).map(|&entry| usize::from(entry as u16));
        indices.find(|&index| methods[index].name == key.name && methods[index].descriptor == key.descriptor)
    }
}

impl Klass {
    pub(crate) fn method_for(&self, key: MethodKey) -> Option<MethodRef> {
        self.method_table.find(self.methods, key).map(|index| Pointer::to(&self.methods[index]))
    }

    pub fn declared_method(&self, name: impl AsRef<[u8]>, descriptor: impl AsRef<[u8]>) -> Option<MethodRef> {
        self.method_for(MethodKey::new(Symbol(name.as_ref()), Symbol(descriptor.as_ref())))
    }

    /// A field that the class itself declares, or that was injected into it.
    pub fn declared_field(&self, name: impl AsRef<[u8]>, descriptor: impl AsRef<[u8]>) -> Option<FieldRef> {
        self.fields().find(|field| field.name.0 == name.as_ref() && field.descriptor.0 == descriptor.as_ref())
    }
}

impl KlassRef {
    /// The field that a reference through this class means.
    pub fn find_field(self, name: impl AsRef<[u8]>, descriptor: impl AsRef<[u8]>) -> Option<FieldRef> {
        let mut pending: SmallVec<[KlassRef; 8]> = SmallVec::from_slice(&[self]);
        let mut seen_interfaces: SmallVec<[KlassRef; 8]> = SmallVec::new();
        while let Some(klass) = pending.pop() {
            if seen_interfaces.contains(&klass) {
                continue;
            } else if let Some(field) = klass.declared_field(&name, &descriptor).filter(|field| !field.is_injected) {
                return Some(field);
            } else if klass.is_interface() {
                seen_interfaces.push(klass);
            } else {
                pending.extend(klass.superclass);
            }
            pending.extend(klass.interfaces.iter().rev().copied());
        }
        None
    }

    /// The method that a reference through this class or interface means.
    pub fn find_method(self, name: impl AsRef<[u8]>, descriptor: impl AsRef<[u8]>) -> Option<MethodRef> {
        let key = MethodKey::new(Symbol(name.as_ref()), Symbol(descriptor.as_ref()));
        let visible = |method: &MethodRef| {
            !self.is_interface() || method.holder == self || method.access.is_public() && !method.access.is_static()
        };
        self.ancestry().find_map(|klass| klass.method_for(key)).filter(visible).or_else(|| {
            let candidates = self.maximally_specific(key);
            candidates.iter().find(|method| !method.access.is_abstract()).or(candidates.first()).copied()
        })
    }

    /// The superinterface methods that no other superinterface overrides (JVMS 5.4.3.3).
    pub(crate) fn maximally_specific(self, key: MethodKey) -> SmallVec<[MethodRef; 2]> {
        let mut found: SmallVec<[MethodRef; 2]> = SmallVec::new();
        let declared = self.all_interfaces.iter().filter_map(|interface| interface.method_for(key));
        for method in declared.filter(|method| method.is_virtual()) {
            // An interface comes after its own superinterfaces, so nothing found so far overrides this method.
            found.retain(|earlier| !method.holder.is_subtype_of(earlier.holder));
            found.push(method);
        }
        found
    }
}
