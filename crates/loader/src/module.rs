//! Run-time modules and packages (JVMS 5.3.6), which the class library defines and access checks consult.

use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::error::{failure, require};
use crate::pointer::Pointer;
use crate::{Loader, LoaderRef, Result, RootRef, Symbol};

pub type ModuleRef = Pointer<Module>;

pub(crate) const JAVA_BASE: &str = "java.base";

/// What the class library says of a named module.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModuleDescriptor {
    pub is_open: bool,
    pub version: Option<String>,
    pub location: Option<String>,
}

pub struct Module {
    /// `None` for a loader's unnamed module.
    pub name: Option<String>,
    pub loader: LoaderRef,
    /// Holds the `java.lang.Module`, once there is one.
    pub object: RootRef,
    descriptor: OnceLock<ModuleDescriptor>,
    reads: Mutex<ModuleSet>,
    /// Whether it has been made to read the modules in which agents have their classes.
    pub reads_agents: AtomicBool,
}

/// Whom a package is exported to, or what a module reads.
#[derive(Clone, Copy)]
pub enum ExportTarget {
    Everyone,
    AllUnnamed,
    Module(ModuleRef),
}

#[derive(Default)]
struct ModuleSet {
    everyone: bool,
    all_unnamed: bool,
    modules: FxHashSet<ModuleRef>,
}

impl ModuleSet {
    fn add(&mut self, target: ExportTarget) {
        match target {
            ExportTarget::Everyone => self.everyone = true,
            ExportTarget::AllUnnamed => self.all_unnamed = true,
            ExportTarget::Module(module) => _ = self.modules.insert(module),
        }
    }

    fn contains(&self, module: &Module) -> bool {
        self.everyone || self.all_unnamed && module.name.is_none() || self.modules.contains(&Pointer::to(module))
    }

    fn targets(&self) -> Vec<ExportTarget> {
        let groups = [(self.everyone, ExportTarget::Everyone), (self.all_unnamed, ExportTarget::AllUnnamed)];
        let groups = groups.into_iter().filter_map(|(is_in, target)| is_in.then_some(target));
        groups.chain(self.modules.iter().copied().map(ExportTarget::Module)).collect()
    }

    fn forget_dead(&mut self) {
        self.modules.retain(|module| !module.loader.group.is_dead());
    }
}

impl Module {
    pub(crate) fn new(loader: LoaderRef, name: Option<String>) -> Self {
        let object = Pointer::to(loader.group.roots().add(None));
        Self { name, loader, object, descriptor: OnceLock::new(), reads: Mutex::default(), reads_agents: false.into() }
    }

    /// `None` for an unnamed module, and for `java.base` until the class library defines it.
    pub fn descriptor(&self) -> Option<&ModuleDescriptor> {
        self.descriptor.get()
    }

    pub(crate) fn describe_with_loader(&self) -> String {
        format!("{self} of loader {}", self.loader)
    }

    pub fn add_reads(&self, target: ExportTarget) {
        if self.name.is_some() {
            self.reads.lock().add(target);
        }
    }

    pub fn read_targets(&self) -> Vec<ExportTarget> {
        self.reads.lock().targets()
    }

    pub fn reads(&self, other: &Module) -> bool {
        self.name.is_none() || other.name.as_deref() == Some(JAVA_BASE) || self.reads.lock().contains(other)
    }

    /// `package` is in internal form.
    pub fn add_exports(&self, package: Symbol, target: ExportTarget) -> Result<()> {
        if self.name.is_some() {
            let found = self.loader.package(package).filter(|found| found.module == Pointer::to(self));
            let found = found.ok_or_else(|| failure!(ILLEGAL_ARGUMENT, "Package {package} not found in {self}"))?;
            found.exports.lock().add(target);
        }
        Ok(())
    }
}

impl fmt::Display for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.name {
            Some(name) => write!(formatter, "module {name}"),
            None => formatter.write_str("unnamed module"),
        }
    }
}

/// Says which module and loader each of two classes is from.
pub(crate) fn describe_origins(
    (first, first_module): (&dyn fmt::Display, ModuleRef),
    (second, second_module): (&dyn fmt::Display, ModuleRef),
) -> String {
    let place = first_module.describe_with_loader();
    if first_module == second_module {
        format!("{first} and {second} are in {place}")
    } else {
        format!("{first} is in {place}; {second} is in {}", second_module.describe_with_loader())
    }
}

/// A run-time package. Two classes are in the same one exactly if their pointers to it are equal.
pub struct Package {
    name: Box<[u8]>,
    pub module: ModuleRef,
    /// Where the bootstrap loader found the package's first class.
    pub boot_location: OnceLock<String>,
    exports: Mutex<ModuleSet>,
}

impl Package {
    /// The name in internal form.
    pub fn name(&self) -> Symbol<'_> {
        Symbol(&self.name)
    }

    pub fn export_targets(&self) -> Vec<ExportTarget> {
        self.exports.lock().targets()
    }

    pub fn is_exported_to(&self, module: &Module) -> bool {
        self.module.descriptor().is_none_or(|descriptor| descriptor.is_open) || self.exports.lock().contains(module)
    }
}

/// One loader's named modules and packages.
#[derive(Default)]
pub(crate) struct Modules {
    named: FxHashMap<String, Box<Module>>,
    packages: FxHashMap<Box<[u8]>, Box<Package>>,
}

impl Modules {
    fn package_in(&mut self, name: &[u8], module: ModuleRef) -> Pointer<Package> {
        if let Some(package) = self.packages.get(name) {
            return Pointer::to(package);
        }
        let package = Package { name: name.into(), module, boot_location: OnceLock::new(), exports: Mutex::default() };
        Pointer::to(self.packages.entry(name.into()).or_insert(package.into()))
    }

    pub fn named(&mut self, loader: LoaderRef, name: &str) -> ModuleRef {
        Pointer::to(self.named.entry(name.into()).or_insert_with(|| Module::new(loader, Some(name.into())).into()))
    }
}

impl Loader {
    pub fn package(&self, name: Symbol) -> Option<Pointer<Package>> {
        self.modules.lock().packages.get(name.0).map(|package| Pointer::to(&**package))
    }

    pub fn packages(&self) -> Vec<Pointer<Package>> {
        self.modules.lock().packages.values().map(|package| Pointer::to(&**package)).collect()
    }

    /// Its named modules, and then its unnamed one.
    pub fn modules(&self) -> Vec<ModuleRef> {
        self.modules.lock().named.values().map(|module| Pointer::to(&**module)).chain([self.unnamed_module()]).collect()
    }

    /// Drops the reads and exports that lead to modules of dead loaders.
    pub(crate) fn forget_dead_modules(&self) {
        let Modules { named, packages } = &*self.modules.lock();
        for module in named.values() {
            module.reads.lock().forget_dead();
        }
        for package in packages.values() {
            package.exports.lock().forget_dead();
        }
    }

    /// The package of this name, which goes into `module` if it is new.
    pub(crate) fn package_in(&self, name: Symbol, module: ModuleRef) -> Pointer<Package> {
        self.modules.lock().package_in(name.0, module)
    }

    /// `packages` are in internal form.
    pub fn define_module(&self, name: &str, descriptor: ModuleDescriptor, packages: &[Vec<u8>]) -> Result<ModuleRef> {
        let modules = &mut *self.modules.lock();
        modules.packages.reserve(packages.len());
        let is_new = modules.named.get(name).is_none_or(|module| module.descriptor().is_none());
        require!(is_new, ILLEGAL_STATE, "Module {name} is already defined");
        for package in packages.iter().map(|package| Symbol(package)) {
            let is_reserved = !self.kind.is_privileged() && is_in_java(package);
            require!(
                !is_reserved,
                ILLEGAL_ARGUMENT,
                "Class loader {self} tried to define prohibited package name: {}",
                package.dotted()
            );
            let owner = modules.packages.get(package.0).map(|package| package.module);
            if let Some(owner) = owner.filter(|owner| owner.name.as_deref() != Some(name)) {
                return Err(failure!(
                    ILLEGAL_STATE,
                    "Package {} for module {name} is already in {owner}, defined to the class loader",
                    package.dotted()
                ));
            }
        }
        let module = modules.named(Pointer::to(self), name);
        module.descriptor.get_or_init(|| descriptor);
        for package in packages.iter() {
            _ = modules.package_in(package, module);
        }
        Ok(module)
    }
}

/// Whether a package is `java` or below it.
pub(crate) fn is_in_java(package: Symbol) -> bool {
    package == "java" || package.starts_with(b"java/")
}
