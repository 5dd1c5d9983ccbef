//! Builds a class's vtable by the rules of overriding (JVMS 5.4.5).
//!
//! Only methods that classes declare have slots. Interface methods are selected when first called, so default methods
//! cost nothing at load time.

use davit_classfile::ClassFile;

use crate::error::failure;
use crate::lookup::{MemberKey, MemberTable};
use crate::method::NO_VTABLE_INDEX;
use crate::pointer::Pointer;
use crate::{KlassRef, Method, MethodRef, Package, Result, Symbol};

/// In older classes, a method overrides only what the direct superclass has in a slot.
const TRANSITIVE_OVERRIDING_VERSION: u16 = 51;

/// Whether a method declared in `package` overrides `inherited` with no help from the classes between them.
fn overrides_directly(package: Pointer<Package>, inherited: &Method) -> bool {
    !inherited.access.is_package_private() || inherited.holder.package == package
}

/// Gives `methods` their indices, and returns the vtable. They are in their final place.
pub(crate) fn build(
    superclass: Option<KlassRef>,
    package: Pointer<Package>,
    file: &ClassFile,
    methods: &mut [Method],
    table: &MemberTable,
) -> Box<[MethodRef]> {
    let mut vtable = superclass.map_or_else(Vec::new, |superclass| superclass.vtable.to_vec());
    let can_be_overridden = |method: &Method| !file.access.is_final() && !method.access.is_final();
    let reach = if file.version.major < TRANSITIVE_OVERRIDING_VERSION { 1 } else { usize::MAX };
    for (slot, entry) in vtable.iter_mut().enumerate() {
        let Some(index) = table.find(methods, MemberKey::of(entry)) else { continue };
        let method = &mut methods[index];
        let ancestors = superclass.into_iter().flat_map(KlassRef::ancestry);
        let mut occupants = ancestors.map_while(|ancestor| ancestor.vtable.get(slot).copied());
        if method.is_virtual() && occupants.clone().take(reach).any(|occupant| overrides_directly(package, &occupant)) {
            // A slot that is open to more overriders than this method is cannot stand for it.
            let is_narrower =
                method.access.is_package_private() && occupants.any(|occupant| !occupant.access.is_package_private());
            if can_be_overridden(method) && !is_narrower {
                method.vtable_index = slot as u32;
            }
            *entry = Pointer::to(method);
        }
    }
    for method in methods {
        if method.vtable_index == NO_VTABLE_INDEX && method.is_virtual() && can_be_overridden(method) {
            method.vtable_index = vtable.len() as u32;
            vtable.push(Pointer::to(method));
        }
    }
    vtable.into()
}

/// Refuses a virtual method of the class `name` that would override a final one.
pub(crate) fn check_not_final(
    name: Symbol,
    superclass: KlassRef,
    package: Pointer<Package>,
    key: MemberKey,
) -> Result<()> {
    let mut inherited = superclass.ancestry().filter_map(|ancestor| ancestor.method_for(key));
    match inherited
        .find(|method| method.is_virtual() && method.access.is_final() && overrides_directly(package, method))
    {
        Some(method) => Err(failure!(
            INCOMPATIBLE_CHANGE,
            "class {} overrides final method {}.{}{}",
            name.dotted(),
            method.holder,
            method.name,
            method.descriptor
        )),
        None => Ok(()),
    }
}
