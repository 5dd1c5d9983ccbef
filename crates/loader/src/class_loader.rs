//! The VM's record of a class loader: its classes, packages and modules.

use std::fmt;
use std::sync::{Arc, OnceLock};

use davit_gc::LiveRef;
use davit_gc::{RootSet, Roots};
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::circularity::AwaitedSupertypes;
use crate::group::Group;
use crate::module::Modules;
use crate::pointer::Pointer;
use crate::{KlassRef, Module, ModuleRef, RootRef, Symbol};

pub type LoaderRef = Pointer<Loader>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoaderKind {
    Boot,
    Platform,
    Application,
    /// The loader of one generated reflection accessor, which is exempt from access checks.
    Reflection,
    Custom,
}

impl LoaderKind {
    /// The kind of a loader that is an instance of `klass`.
    pub fn of_instance(klass: KlassRef) -> Self {
        match klass.name.0 {
            _ if klass.loader.kind != Self::Boot => Self::Custom,
            b"jdk/internal/loader/ClassLoaders$PlatformClassLoader" => Self::Platform,
            b"jdk/internal/loader/ClassLoaders$AppClassLoader" => Self::Application,
            b"jdk/internal/reflect/DelegatingClassLoader" => Self::Reflection,
            _ => Self::Custom,
        }
    }

    /// Whether this is one of the three loaders that every VM has and never unloads.
    pub fn is_builtin(self) -> bool {
        matches!(self, Self::Boot | Self::Platform | Self::Application)
    }

    /// Whether it may define `java.*` classes, and the VM heeds their annotations.
    pub fn is_privileged(self) -> bool {
        matches!(self, Self::Boot | Self::Platform)
    }
}

pub struct Loader {
    pub kind: LoaderKind,
    /// How messages name the loader: `'app'`, or `a.Loader @1b6d3586`.
    description: String,
    /// How messages name its parent.
    pub(crate) parent_description: String,
    pub(crate) group: Group,
    /// The classes of which this is an initiating loader. Arrays and hidden classes are not among them.
    pub(crate) dictionary: RwLock<FxHashMap<Symbol<'static>, KlassRef>>,
    pub(crate) awaited_supertypes: AwaitedSupertypes,
    pub(crate) modules: Mutex<Modules>,
    /// The classes that each protection domain of this loader, by its number, has been allowed to use.
    pub package_grants: Mutex<FxHashSet<(i64, KlassRef)>>,
    unnamed_module: OnceLock<Module>,
}

impl Loader {
    pub(crate) fn new(
        roots: &Arc<Roots>,
        kind: LoaderKind,
        object: Option<LiveRef<'_>>,
        [description, parent_description]: [String; 2],
    ) -> Box<Self> {
        let loader = Box::new(Self {
            kind,
            description,
            parent_description,
            group: Group::new(roots, kind.is_builtin(), object),
            dictionary: RwLock::default(),
            awaited_supertypes: AwaitedSupertypes::default(),
            modules: Mutex::default(),
            package_grants: Mutex::default(),
            unnamed_module: OnceLock::new(),
        });
        loader.unnamed_module.get_or_init(|| Module::new(Pointer::to(&loader), None));
        loader
    }

    /// Holds the `java.lang.ClassLoader`; empty for the bootstrap loader.
    pub fn object(&self) -> RootRef {
        self.group.anchor
    }

    /// The set that the loader's object must point to, unless the loader is permanent.
    pub fn unloadable_roots(&self) -> Option<&RootSet> {
        self.group.unloadable_roots()
    }

    pub fn unnamed_module(&self) -> ModuleRef {
        Pointer::to(self.unnamed_module.get().expect("set when the loader is made"))
    }

    /// The class or interface of this name that the loader has already defined or found.
    #[inline]
    pub fn loaded_class(&self, name: impl AsRef<[u8]>) -> Option<KlassRef> {
        self.dictionary.read().get(name.as_ref()).copied()
    }
}

impl fmt::Display for Loader {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.description)
    }
}
