//! Linking (JVMS 5.4). Fields and vtables are laid out when a class is derived, and references are resolved when first
//! used, which leaves verification and the loading constraints of overriding.

use smallvec::SmallVec;

use crate::constraints::constrains_types;
use crate::lookup::MethodKey;
use crate::verification::verify;
use crate::{Host, KlassRef, Registry, Result};

/// Links a class and its supertypes. One that fails stays unlinked, and fails again in the same way.
#[inline]
pub fn link_class(host: &mut dyn Host, klass: KlassRef) -> Result<()> {
    if klass.is_linked() { Ok(()) } else { link_with_supertypes(host, klass) }
}

fn link_with_supertypes(host: &mut dyn Host, klass: KlassRef) -> Result<()> {
    let unlinked: SmallVec<[KlassRef; 4]> = klass.ancestry().take_while(|klass| !klass.is_linked()).collect();
    let in_order = unlinked.iter().rev().flat_map(|klass| klass.all_interfaces.iter().chain([klass]));
    for &klass in in_order.filter(|klass| !klass.is_linked()) {
        if !klass.is_trusted && !host.registry().config.skip_verification {
            verify(host, klass)?;
        }
        constrain_overriding(host.registry(), klass)?;
        klass.set_linked();
    }
    Ok(())
}

/// JVMS 5.4.2: an overriding method and the one that it overrides agree on the types in their descriptor.
fn constrain_overriding(registry: &Registry, klass: KlassRef) -> Result<()> {
    let Some(superclass) = klass.superclass.filter(|_| !klass.is_trusted && !klass.is_interface()) else {
        return Ok(());
    };
    for (&overridden, own) in superclass.vtable.iter().zip(&klass.vtable) {
        if own.holder == klass {
            registry.constraints.impose_on_method(overridden, klass, "overriding method")?;
        }
    }
    let is_foreign = |interface: KlassRef| {
        klass.ancestry().any(|ancestor| ancestor.superclass.is_some() && ancestor.loader != interface.loader)
            || klass.all_interfaces.iter().any(|other| other.loader != interface.loader)
    };
    let interfaces = klass.all_interfaces.iter().filter(|&&interface| is_foreign(interface));
    for method in interfaces
        .flat_map(|interface| interface.methods())
        .filter(|&method| method.is_virtual() && constrains_types(method))
    {
        let key = MethodKey::of(&method);
        let declared = klass.ancestry().filter_map(|klass| klass.method_for(key)).find(|found| found.is_virtual());
        for target in declared.map_or_else(|| klass.maximally_specific(key), |target| [target].into_iter().collect()) {
            registry.constraints.impose_on_method(method, target.holder, "implementing method")?;
        }
    }
    Ok(())
}
