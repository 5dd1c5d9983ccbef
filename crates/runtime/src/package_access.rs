//! A security manager's say on which packages a class may use.
//!
//! As on HotSpot, it is asked once for each protection domain and class. What a domain has used before the manager was
//! installed stays open to it.

use std::sync::LazyLock;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use davit_layout::{BasicType, Slot};
use davit_loader::{FieldRef, KlassRef, LoaderRef};

use crate::known::{self, KnownClass, KnownField, KnownMethod};
use crate::{Handle, Obj, Result, Thread, call, mirror, vm};

static CHECK: KnownMethod =
    known::loader::CLASS.method("checkPackageAccess", "(Ljava/lang/Class;Ljava/security/ProtectionDomain;)V");
static DOMAIN: KnownClass = KnownClass::new("java/security/ProtectionDomain");
static DOMAIN_ID: KnownField<i64> = DOMAIN.field("vm_id");

/// The value of `System.allowSecurityManager` that rules a manager out.
const NEVER: Slot = 1;

/// The fields of `System` that say whether there may be a manager, and hold it. JDK 25 has neither.
static SYSTEM_FIELDS: LazyLock<Option<[FieldRef; 2]>> = LazyLock::new(|| {
    let system = vm().classes.boot_loader().loaded_class("java/lang/System")?;
    let allowance = system.declared_field("allowSecurityManager", "I")?;
    Some([allowance, system.declared_field("security", "Ljava/lang/SecurityManager;")?])
});

/// Whether a manager is installed, or `None` if there can never be one.
fn has_manager(thread: &Thread) -> Option<bool> {
    let [allowance, manager] = (*SYSTEM_FIELDS)?;
    let statics = mirror::existing(thread, manager.holder)?;
    // SAFETY: the mirror holds both fields, which were looked up with these types.
    let (allowance, manager) = unsafe {
        (statics.read_slot(allowance.offset as usize, BasicType::Int), statics.read_reference(manager.offset as usize))
    };
    (allowance != NEVER).then_some(manager.is_some())
}

fn domain_of(thread: &Thread, klass: KlassRef) -> Option<Obj<'_>> {
    mirror::existing(thread, klass)?.reference(&known::class::PROTECTION_DOMAIN)
}

/// A number that stands for a domain wherever it moves. If two threads race to set it, a check may be repeated.
fn id_of(domain: Obj<'_>) -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(1);
    if domain.get(&DOMAIN_ID) == 0 {
        domain.set(&DOMAIN_ID, NEXT.fetch_add(1, Relaxed));
    }
    domain.get(&DOMAIN_ID)
}

/// Throws if `referrer` may not use the package of `klass`, which it has found through `loader`.
pub(crate) fn check(thread: &mut Thread, referrer: KlassRef, loader: LoaderRef, klass: KlassRef) -> Result<()> {
    let Some(object) = Handle::from_root(loader.object()).filter(|_| !klass.is_hidden) else { return Ok(()) };
    let Some(is_managed) = has_manager(thread) else { return Ok(()) };
    let Some(domain) = domain_of(thread, referrer) else { return Ok(()) };
    let grant = (id_of(domain), klass.innermost());
    if is_managed && !loader.package_grants.lock().contains(&grant) {
        thread.scope(|thread| {
            let domain = domain_of(thread, referrer).map(|domain| thread.handle(domain));
            let class = mirror::of(thread, klass.innermost())?;
            call(thread, &CHECK, &[object.into(), class.into(), domain.into()]).map(drop)
        })?;
    }
    // Another loader might outlive the domain, and would keep its grants for nothing.
    if loader == referrer.loader {
        loader.package_grants.lock().insert(grant);
    }
    Ok(())
}
