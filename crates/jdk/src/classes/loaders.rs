//! The VM's records of `ClassLoader` and `Module` objects, and the system class loader.

use std::sync::atomic::Ordering::Release;
use std::sync::atomic::fence;

use davit_loader::{KlassRef, LoaderKind, LoaderRef, ModuleRef, Symbol, load_class};
use davit_runtime::known::loader::{CLASS, ROOT_SET};
use davit_runtime::known::{KnownClass, KnownField, VmField};
use davit_runtime::{Handle, Mutator, Obj, Permanent, Reference, Result, loading, strings, vm};

use super::STATE;

static RECORD: VmField<i64> = CLASS.field("vm_loader");
static DESCRIPTION: KnownField<Reference> = CLASS.field("nameAndId");
static PARENT: KnownField<Reference> = CLASS.field("parent");
static UNNAMED_MODULE: KnownField<Reference> = CLASS.field("unnamedModule");

pub(crate) static MODULE: KnownClass = KnownClass::new("java/lang/Module");
static MODULE_RECORD: VmField<i64> = MODULE.field("vm_module");

/// The VM's record of a class loader, where null is the bootstrap loader. It is made when first asked for.
pub fn loader_of(thread: &Mutator, loader: Option<Handle>) -> LoaderRef {
    thread
        .get_nullable(loader)
        .map_or(vm().classes.boot_loader(), |loader| record_of(loader).unwrap_or_else(|| register(loader)))
}

/// The record of a class loader, if it has one yet.
pub(crate) fn record_of(loader: Obj<'_>) -> Option<LoaderRef> {
    // SAFETY: the field is zero or the address of the record, which lives as long as the object.
    unsafe { LoaderRef::from_address(loader.get(&RECORD) as usize) }
}

#[cold]
fn register(loader: Obj<'_>) -> LoaderRef {
    let _guard = STATE.registering_loader.lock();
    record_of(loader).unwrap_or_else(|| {
        let describe = |loader: Obj| {
            loader.reference(&DESCRIPTION).map_or_else(|| loader.klass().external_name(), strings::to_text)
        };
        let parent = loader.reference(&PARENT).map_or_else(|| vm().classes.boot_loader().to_string(), describe);
        let kind = LoaderKind::of_instance(loader.klass());
        let record = vm().classes.add_loader(kind, loader.live(), [describe(loader), parent]);
        // SAFETY: the set is this loader's, and lives as long as the object.
        unsafe {
            loader
                .set_vm_field(&ROOT_SET, record.unloadable_roots().map_or(0, |roots| std::ptr::from_ref(roots) as i64))
        };
        if let Some(object) = loader.reference(&UNNAMED_MODULE) {
            // SAFETY: both are the unnamed module of this loader.
            unsafe { bind_module(record.unnamed_module(), object) };
        }
        fence(Release);
        // SAFETY: the record is this loader's, and lives as long as the object.
        unsafe { loader.set_vm_field(&RECORD, record.address() as i64) };
        record
    })
}

/// Makes a module's record and its object point to each other.
///
/// # Safety
/// The object is a `Module` of the record's loader.
pub(crate) unsafe fn bind_module(module: ModuleRef, object: Obj<'_>) {
    module.object.set(Some(object.live()));
    // SAFETY: a `Module` keeps its loader alive, and so the record, which the caller says is that loader's.
    unsafe { object.set_vm_field(&MODULE_RECORD, module.address() as i64) };
}

/// The record of a `Module`. That of an unnamed one may be missing until its loader has a record.
pub(crate) fn module_record(module: Obj<'_>) -> Option<ModuleRef> {
    // SAFETY: the field is zero or the address of the record, which lives as long as the module's loader.
    unsafe { ModuleRef::from_address(module.get(&MODULE_RECORD) as usize) }
}

/// Is called once, as the last step of the JDK's initialization.
pub(crate) fn set_system_loader(loader: Option<Obj<'_>>) {
    STATE.system_loader.get_or_init(|| loader.map(Permanent::new));
}

pub(crate) fn has_system_loader() -> bool {
    STATE.system_loader.get().is_some()
}

/// The system class loader, once the JDK has booted.
pub fn system_loader() -> Option<Handle<'static>> {
    STATE.system_loader.get()?.map(Permanent::handle)
}

/// Loads the class with this dotted name through the system class loader.
pub fn load_system_class(thread: &mut Mutator, name: &str) -> Result<KlassRef> {
    let loader = loader_of(thread, system_loader());
    let name = Symbol::encode(name.replace('.', "/").encode_utf16());
    loading(thread, |host| load_class(host, loader, name))
}
