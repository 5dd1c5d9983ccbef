//! A security manager's say on which packages a class may use.
//!
//! As on HotSpot, it is asked once for each protection domain and class. What a domain has used before the manager was
//! installed stays open to it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::{BasicType, Slot};
use davit_loader::{FieldRef, KlassRef, LoaderRef};

use super::call::call;
use super::state;
use crate::java_lang::mirror;
use crate::object::Obj;
use crate::object::known::{self, KnownClass, KnownMethod, VmField};
use crate::thread::{Mutator, Result};
use crate::vm::vm;

static CHECK: KnownMethod =
    known::loader::CLASS.method("checkPackageAccess", "(Ljava/lang/Class;Ljava/security/ProtectionDomain;)V");
static DOMAIN: KnownClass = KnownClass::new("java/security/ProtectionDomain");
static DOMAIN_ID: VmField<i64> = DOMAIN.field("vm_id");

/// The value of `System.allowSecurityManager` that rules a manager out.
const NEVER: Slot = 1;

#[derive(Default)]
pub(super) struct PackageAccess {
    system_fields: OnceLock<Option<[FieldRef; 2]>>,
    numbered_domains: AtomicI64,
}

/// The fields of `System` that say whether there may be a manager, and hold it. JDK 25 has neither.
fn find_system_fields() -> Option<[FieldRef; 2]> {
    let system = vm().classes.boot_loader().loaded_class("java/lang/System")?;
    let allowance = system.declared_field("allowSecurityManager", "I")?;
    Some([allowance, system.declared_field("security", "Ljava/lang/SecurityManager;")?])
}

/// Whether a manager is installed, or `None` if there can never be one.
fn has_manager(thread: &Mutator) -> Option<bool> {
    let [allowance, manager] = (*state().package_access.system_fields.get_or_init(find_system_fields))?;
    let statics = mirror::existing(thread, manager.holder)?;
    // SAFETY: the mirror holds both fields, which were looked up with these types.
    let (allowance, manager) = unsafe {
        (statics.read_slot(allowance.offset as usize, BasicType::Int), statics.read_reference(manager.offset as usize))
    };
    (allowance != NEVER).then_some(manager.is_some())
}

/// Whether a security manager is installed.
pub fn is_managed(thread: &Mutator) -> bool {
    has_manager(thread) == Some(true)
}

fn domain_of<'t>(thread: &'t Mutator, klass: KlassRef) -> Option<Obj<'t>> {
    mirror::existing(thread, klass)?.reference(&known::class::PROTECTION_DOMAIN)
}

/// A number that stands for a domain wherever it moves. If two threads race to set it, a check may be repeated.
fn id_of(domain: Obj<'_>) -> i64 {
    if domain.get(&DOMAIN_ID) == 0 {
        // SAFETY: the number is only compared, and no other domain has it.
        unsafe { domain.set_vm_field(&DOMAIN_ID, state().package_access.numbered_domains.fetch_add(1, Relaxed) + 1) };
    }
    domain.get(&DOMAIN_ID)
}

/// Throws if `referrer` may not use the package of `klass`, which it has found through `loader`.
pub(crate) fn check(thread: &mut Mutator, referrer: KlassRef, loader: LoaderRef, klass: KlassRef) -> Result<()> {
    if loader.object().get().is_none() || klass.is_hidden {
        return Ok(());
    }
    let Some(is_managed) = has_manager(thread) else { return Ok(()) };
    let Some(domain) = domain_of(thread, referrer) else { return Ok(()) };
    let grant = (id_of(domain), klass.innermost());
    if is_managed && !loader.package_grants.lock().contains(&grant) {
        thread.scope(|thread| {
            let domain = domain_of(thread, referrer).map(|domain| thread.handle(domain));
            let class = mirror::of(thread, klass.innermost())?;
            call(thread, &CHECK, &[thread.root_handle(&loader.object()).into(), class.into(), domain.into()]).map(drop)
        })?;
    }
    // Another loader might outlive the domain, and would keep its grants for nothing.
    if loader == referrer.loader {
        loader.package_grants.lock().insert(grant);
    }
    Ok(())
}
