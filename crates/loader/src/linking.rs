//! Linking (JVMS 5.4). Fields and vtables are laid out when a class is derived, and references are resolved when first
//! used, which leaves verification and the loading constraints of overriding.

use davit_classfile::Version;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::constraints::constrains_types;
use crate::dispatch::default_method;
use crate::error::failure;
use crate::lookup::MemberKey;
use crate::verification::verify;
use crate::{Host, KlassRef, LoaderKind, LoaderRef, MethodRef, Origin, Registry, Result};

/// Links a class and its supertypes. One that fails stays unlinked, and fails again in the same way.
#[inline]
pub fn link_class(host: &mut dyn Host, klass: KlassRef) -> Result<()> {
    if klass.is_linked() { Ok(()) } else { link_with_supertypes(host, klass) }
}

fn link_with_supertypes(host: &mut dyn Host, klass: KlassRef) -> Result<()> {
    let unlinked: SmallVec<[KlassRef; 4]> = klass.ancestry().take_while(|klass| !klass.is_linked()).collect();
    let in_order = unlinked.iter().rev().flat_map(|klass| klass.all_interfaces.iter().chain([klass]));
    for &klass in in_order.filter(|klass| !klass.is_linked()) {
        if needs_verification(host.registry(), klass.loader, klass.origin, klass.is_trusted) {
            verify(host, klass)?;
        }
        constrain_overriding(host.registry(), klass)?;
        host.finish_linking(klass);
    }
    Ok(())
}

/// Whatever the bootstrap loader defines is exempt, wherever it came from. From JDK 25 on, what agents make of it is not.
pub(crate) fn needs_verification(registry: &Registry, loader: LoaderRef, origin: Origin, is_trusted: bool) -> bool {
    let is_suspect =
        registry.config.verify_jdk || origin == Origin::Agent && registry.newest_class_version >= Version::JAVA_25;
    let is_exempt = is_trusted || loader.kind == LoaderKind::Boot && !is_suspect;
    !is_exempt && !registry.config.skip_verification
}

/// JVMS 5.4.2: an overriding method and the one that it overrides agree on the types in their descriptor.
fn constrain_overriding(registry: &Registry, klass: KlassRef) -> Result<()> {
    let Some(superclass) = klass.superclass.filter(|_| !klass.is_trusted && !klass.is_interface()) else {
        return Ok(());
    };
    for (&overridden, &own) in superclass.vtable.iter().zip(&klass.vtable).filter(|(_, own)| own.holder == klass) {
        constrain_override(registry, klass, own, overridden)?;
    }
    let classes = klass.ancestry().filter(|ancestor| ancestor.superclass.is_some());
    if klass.all_interfaces.iter().copied().chain(classes).all(|supertype| supertype.loader == klass.loader) {
        return Ok(());
    }
    let methods = klass.all_interfaces.iter().flat_map(|interface| interface.methods());
    // Many interfaces may declare the same method, and each selection searches them all.
    let mut targets = FxHashMap::default();
    for method in methods.filter(|&method| method.is_virtual() && constrains_types(method)) {
        let key = MemberKey::of(&method);
        let select = || klass.class_method(key).or_else(|| default_method(klass, key).ok()?);
        let Some(target) = *targets.entry((method.name, method.descriptor)).or_insert_with(select) else { continue };
        // HotSpot sees an override of what the superclass inherits from an interface before it looks at access.
        let inherited = || superclass.class_method(key).is_none() && superclass.is_subtype_of(method.holder);
        if target.holder == klass && inherited() {
            constrain_override(registry, klass, target, superclass.interface_method(key).unwrap_or(method))?;
        }
        // A call that can only fail passes no values.
        if target.access.is_public() && !target.access.is_abstract() {
            constrain_implementation(registry, klass, target, method)?;
        }
    }
    Ok(())
}

fn constrain_override(registry: &Registry, klass: KlassRef, own: MethodRef, overridden: MethodRef) -> Result<()> {
    let supertype = overridden.holder;
    let Some(name) = registry.constraints.impose_on_method(own, [klass.loader, supertype.loader]) else {
        return Ok(());
    };
    Err(failure!(
        LINKAGE,
        "loader constraint violation for class {klass}: when selecting overriding method '{}' the class loader {} of \
         the selected method's type {klass}, and the class loader {} for its super type {supertype} have different \
         Class objects for the type {} used in the signature ({}; {})",
        own.describe(),
        klass.loader,
        supertype.loader,
        name.dotted(),
        klass.describe_origin_and_parent(),
        supertype.describe_origin_and_parent()
    ))
}

fn constrain_implementation(registry: &Registry, klass: KlassRef, target: MethodRef, method: MethodRef) -> Result<()> {
    let (holder, interface) = (target.holder, method.holder);
    let Some(name) = registry.constraints.impose_on_method(method, [holder.loader, interface.loader]) else {
        return Ok(());
    };
    Err(failure!(
        LINKAGE,
        "loader constraint violation in interface itable initialization for class {klass}: when selecting method '{}' \
         the class loader {} for super interface {interface}, and the class loader {} of the selected method's {}, \
         {holder} have different Class objects for the type {} used in the signature ({}; {})",
        method.describe(),
        interface.loader,
        holder.loader,
        holder.external_kind(),
        name.dotted(),
        interface.describe_origin_and_parent(),
        holder.describe_origin_and_parent()
    ))
}
