//! `java.lang.Module`, through which the class library tells the VM who reads and exports what.

use davit_loader::{ExportTarget, ModuleDescriptor, ModuleRef, Symbol};
use davit_runtime::known::{self, KnownField};
use davit_runtime::{Handle, Mutator, Reference, Result, implicit, loading, mirror, strings, vm};

use crate::classes::loaders::{MODULE, bind_module, loader_of, module_record};
use crate::types::internal_name;

natives! {
    "java/lang/Module" {
        "defineModule0(Ljava/lang/Module;ZLjava/lang/String;Ljava/lang/String;[Ljava/lang/Object;)V" => define,
        "addReads0(Ljava/lang/Module;Ljava/lang/Module;)V" => add_reads,
        "addExports0(Ljava/lang/Module;Ljava/lang/String;Ljava/lang/Module;)V" =>
            |thread: &mut Mutator, from, package, to| export(thread, from, package, target(thread, to)),
        "addExportsToAll0(Ljava/lang/Module;Ljava/lang/String;)V" =>
            |thread: &mut Mutator, from, package| export(thread, from, package, ExportTarget::Everyone),
        "addExportsToAllUnnamed0(Ljava/lang/Module;Ljava/lang/String;)V" =>
            |thread: &mut Mutator, from, package| export(thread, from, package, ExportTarget::AllUnnamed),
    }
    "jdk/internal/loader/BootLoader" {
        "setBootLoaderUnnamedModule0(Ljava/lang/Module;)V" => set_boot_unnamed_module,
    }
}

static NAME: KnownField<Reference> = MODULE.field("name");
static LOADER: KnownField<Reference> = MODULE.field("loader");

fn set_boot_unnamed_module(thread: &mut Mutator, object: Handle) {
    // SAFETY: the record is the bootstrap loader's, which outlives any object.
    unsafe { bind_with_mirrors(thread, vm().classes.boot_loader().unnamed_module(), object) };
}

/// Binds a module some of whose classes have their mirrors already.
///
/// # Safety
/// The object is a `Module` of the record's loader.
unsafe fn bind_with_mirrors(thread: &Mutator, module: ModuleRef, object: Handle) {
    let object = thread.get(object);
    // SAFETY: the object is a `Module` of the record's loader.
    unsafe { bind_module(module, object) };
    let classes = vm().classes.classes().into_iter().filter(|klass| klass.module() == module);
    let primitives = mirror::PRIMITIVES.iter().filter(|_| module == vm().classes.java_base());
    let mirrors = classes.filter_map(|klass| mirror::existing(thread, klass));
    for class in mirrors.chain(primitives.map(|&(primitive, _)| thread.get(mirror::primitive(primitive)))) {
        class.set_reference(&known::class::MODULE, Some(object));
    }
}

fn loader_handle<'s>(thread: &Mutator<'s>, module: Handle) -> Option<Handle<'s>> {
    thread.get(module).reference(&LOADER).map(|loader| thread.handle(loader))
}

fn module_of(thread: &Mutator, module: Handle) -> ModuleRef {
    module_record(thread.get(module))
        .unwrap_or_else(|| loader_of(thread, loader_handle(thread, module)).unnamed_module())
}

fn define(
    thread: &mut Mutator,
    object: Handle,
    is_open: bool,
    version: Option<Handle>,
    location: Option<Handle>,
    packages: Option<Handle>,
) -> Result<()> {
    let [version, location] = [version, location].map(|text| thread.get_nullable(text).map(strings::to_text));
    let packages = thread.get_nullable(packages).into_iter();
    let packages = packages.flat_map(|array| (0..array.length()).filter_map(move |index| array.element(index)));
    let packages: Vec<_> = packages.map(internal_name).collect();
    define_record(thread, object, ModuleDescriptor { is_open, version, location }, &packages).map(drop)
}

/// Makes the VM's record of a named `Module`. `packages` are in internal form.
pub(crate) fn define_record(
    thread: &mut Mutator,
    object: Handle,
    descriptor: ModuleDescriptor,
    packages: &[Vec<u8>],
) -> Result<ModuleRef> {
    let name = thread.get(object).reference(&NAME).map(strings::to_text);
    let name = name.ok_or_else(|| implicit::null_pointer(thread))?;
    let loader = loader_of(thread, loader_handle(thread, object));
    let module = loading(thread, |_| loader.define_module(&name, descriptor, packages))?;
    // SAFETY: the record has just been defined in the object's own loader.
    unsafe {
        if module == vm().classes.java_base() {
            bind_with_mirrors(thread, module, object)
        } else {
            bind_module(module, thread.get(object))
        }
    }
    Ok(module)
}

/// A module, or with null all unnamed ones.
fn target(thread: &Mutator, module: Option<Handle>) -> ExportTarget {
    module.map_or(ExportTarget::AllUnnamed, |module| ExportTarget::Module(module_of(thread, module)))
}

fn add_reads(thread: &mut Mutator, from: Handle, to: Option<Handle>) {
    module_of(thread, from).add_reads(target(thread, to));
}

fn export(thread: &mut Mutator, from: Handle, package: Handle, target: ExportTarget) -> Result<()> {
    let (module, package) = (module_of(thread, from), internal_name(thread.get(package)));
    loading(thread, |_| module.add_exports(Symbol(&package), target))
}
