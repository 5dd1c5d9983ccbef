//! A registry with no VM around it, in which the bootstrap loader has every module of the installed JDK.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{env, fs};

use davit_layout::ObjRef;
use davit_loader::{
    Config, Definitions, ExportTarget, Failure, Host, Image, KlassRef, LoaderKind, LoaderRef, ModuleDescriptor,
    Registry, Result, Symbol, find_class,
};

pub struct Jdk {
    pub registry: Registry,
    pub image: Image,
    /// The module and the name of every class.
    pub classes: Vec<(String, Vec<u8>)>,
}

fn java_home() -> PathBuf {
    let on_path = || {
        let java =
            env::split_paths(&env::var_os("PATH")?).find_map(|folder| fs::canonicalize(folder.join("java")).ok());
        Some(java?.parent()?.parent()?.to_owned())
    };
    env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from).or_else(on_path).expect("a JDK")
}

impl Jdk {
    pub fn open() -> &'static Self {
        let config = Config { java_home: java_home(), verify_jdk: true, ..Config::default() };
        let image = Image::open(&config.java_home.join("lib/modules")).unwrap();
        let mut classes: Vec<_> = image.classes().collect();
        classes.sort();
        // SAFETY: these tests have no heap, and so no objects.
        let registry = Registry::new(config, unsafe { davit_gc::Roots::new() }).unwrap();

        let mut modules = BTreeMap::<_, BTreeSet<_>>::new();
        for (module, name) in &classes {
            modules.entry(module).or_default().insert(Symbol(name).package().to_vec());
        }
        for (name, packages) in modules {
            let descriptor = ModuleDescriptor { is_open: true, ..ModuleDescriptor::default() };
            let module = registry.boot_loader().define_module(name, descriptor, &Vec::from_iter(packages)).unwrap();
            module.add_reads(ExportTarget::Everyone);
        }
        Box::leak(Box::new(Self { registry, image, classes }))
    }

    pub fn host(&'static self) -> impl Host {
        DelegatingHost { registry: &self.registry, definitions: Definitions::default() }
    }

    pub fn new_loader(&self) -> LoaderRef {
        // Nothing collects, so the loader's object is never read.
        self.registry.add_loader(
            LoaderKind::Custom,
            // SAFETY: there is no heap here, so nothing reads the object.
            unsafe { davit_gc::LiveRef::new(ObjRef::from_address(8).unwrap()) },
            ["'test'", "'bootstrap'"].map(Into::into),
        )
    }
}

/// Stands in for Java class loaders that leave everything to the bootstrap loader.
struct DelegatingHost {
    registry: &'static Registry,
    definitions: Definitions,
}

impl Host for DelegatingHost {
    fn registry(&self) -> &'static Registry {
        self.registry
    }

    fn definitions(&mut self) -> &mut Definitions {
        &mut self.definitions
    }

    fn call_load_class(&mut self, _: LoaderRef, name: Symbol) -> Result<Option<KlassRef>> {
        let parent = self.registry.boot_loader();
        find_class(self, parent, name)
    }

    fn wrap_class_not_found(&mut self, _: Symbol) {}

    fn pending_linkage_error(&mut self) -> Option<Failure> {
        None
    }

    fn clear_pending(&mut self) {}

    fn reclaim_metadata(&mut self, _: bool) {}
}
