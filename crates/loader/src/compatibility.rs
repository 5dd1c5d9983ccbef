//! What a redefinition may change. The checks are made in HotSpot's order, since the first to fail names the error.

use davit_classfile::{AccessFlags, Attribute, Attributes, ClassFile, ConstantPool};
use rustc_hash::FxHashSet;

use crate::{Config, KlassRef, State, Symbol};

/// Why a class is not redefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Unmodifiable,
    /// The class itself cannot be used: its initialization has failed, or a class that it needs is missing.
    InvalidClass,
    /// The class itself does not verify.
    Unlinkable,
    UnsupportedVersion,
    InvalidFormat,
    Circularity,
    WrongName,
    FailsVerification,
    OutOfMemory,
    HierarchyChanged,
    /// Its nest, record components or permitted subclasses differ.
    AttributeChanged,
    ClassModifiersChanged,
    FieldsChanged,
    MethodModifiersChanged,
    MethodAdded,
    MethodDeleted,
}

fn require(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal) }
}

pub(crate) fn check(config: &Config, klass: KlassRef, file: &ClassFile) -> Result<(), Refusal> {
    let has_same_supertypes = klass.superclass.map(|superclass| superclass.name) == file.super_name
        && klass.interfaces.iter().map(|interface| interface.name).eq(file.interface_names());
    require(has_same_supertypes, Refusal::HierarchyChanged)?;
    require(klass.state() != State::Erroneous, Refusal::InvalidClass)?;
    let (old, new) = (&klass.original, Relations::of(&file.pool, file.attributes));
    require(Relations::of(&old.pool, old.attributes) == new, Refusal::AttributeChanged)?;
    require(klass.access == file.access, Refusal::ClassModifiersChanged)?;

    let declared = klass.fields.iter().filter(|field| !field.is_injected);
    let fields = file.fields.iter().map(|field| (field.name, field.descriptor, field.access));
    require(declared.map(|field| (field.name, field.descriptor, field.access)).eq(fields), Refusal::FieldsChanged)?;
    check_methods(config, klass, file)
}

/// A method may become native or stop being so, which is how agents wrap natives.
pub(crate) fn have_same_modifiers(old: AccessFlags, new: AccessFlags) -> bool {
    old - AccessFlags::NATIVE == new - AccessFlags::NATIVE
}

fn check_methods(config: &Config, klass: KlassRef, file: &ClassFile) -> Result<(), Refusal> {
    let may_come_and_go = |access: AccessFlags| {
        config.allow_added_methods && access.is_private() && (access.is_static() || access.is_final())
    };
    let mut kept = FxHashSet::default();
    for new in &file.methods {
        match klass.declared_method(new.name, new.descriptor) {
            Some(old) => {
                require(have_same_modifiers(old.access, new.access), Refusal::MethodModifiersChanged)?;
                kept.insert(old);
            }
            None => require(may_come_and_go(new.access), Refusal::MethodAdded)?,
        }
    }
    require(klass.methods().all(|old| kept.contains(&old) || may_come_and_go(old.access)), Refusal::MethodDeleted)
}

/// The attributes that must stay as they are.
#[derive(PartialEq)]
struct Relations<'a> {
    nest_host: Option<Symbol<'a>>,
    /// Sorted, as the permitted subclasses are.
    nest_members: Vec<Option<Symbol<'a>>>,
    permitted_subclasses: Vec<Option<Symbol<'a>>>,
    /// The name, descriptor and generic signature of each.
    record_components: Option<Vec<[Option<Symbol<'a>>; 3]>>,
}

impl<'a> Relations<'a> {
    fn of(pool: &ConstantPool<'a>, attributes: Attributes) -> Self {
        let sorted_names = |attribute| {
            let indices = attributes.classes(pool, attribute).unwrap_or_default();
            let mut names: Vec<_> = indices.iter().map(|index| pool.class_name(index)).collect();
            names.sort_unstable();
            names
        };
        let record_components = attributes.record_components(pool).map(|components| {
            let texts = components.map(|component| {
                let signature = component.attributes.text(pool, Attribute::Signature);
                [pool.utf8(component.name_index), pool.utf8(component.descriptor_index), signature]
            });
            texts.collect()
        });
        Self {
            nest_host: attributes.index(pool, Attribute::NestHost).and_then(|index| pool.class_name(index)),
            nest_members: sorted_names(Attribute::NestMembers),
            permitted_subclasses: sorted_names(Attribute::PermittedSubclasses),
            record_components,
        }
    }
}
