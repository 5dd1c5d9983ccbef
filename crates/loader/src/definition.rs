//! Defining a class from the bytes of a class file (JVMS 5.3.5): the checks, its supertypes, and making it visible.

use std::borrow::Cow;

use davit_cache::{Digest, store};
use davit_classfile::descriptor::is_binary_name;
use davit_classfile::{AccessFlags, Attribute, ClassFile, FormatError, Reader, Version};

use crate::access::{Obstacle, obstacle};
use crate::derivation::{Blueprint, block_size};
use crate::error::{failure, require};
use crate::lookup::MemberKey;
use crate::module::{describe_origins, is_in_java};
use crate::pointer::Storage;
use crate::{
    Error, Host, KlassRef, LoaderKind, LoaderRef, ModuleRef, Registry, Result, Symbol, load_class, verdict, vtable,
};

/// How deeply the loading of supertypes nests before the stack is checked.
const UNCHECKED_DEPTH: usize = 8;

/// A class file that a program hands to the VM.
pub struct Definition<'a> {
    pub loader: LoaderRef,
    /// The name that the class must have, or that a hidden class is given, in internal form.
    pub name: Option<Symbol<'a>>,
    pub bytes: Vec<u8>,
    /// As in [`Transformed`].
    pub initial: Option<Vec<u8>>,
    pub origin: Origin,
    pub hidden: Option<Hidden>,
}

/// A class file that has been through the agents.
pub struct Transformed {
    pub bytes: Vec<u8>,
    /// The file as it was before the agents that can retransform saw it, if they have changed it.
    pub initial: Option<Vec<u8>>,
}

/// Who made a class file, which decides how far it is checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// It was read from the JDK's image, or the JDK made it for one of its own classes.
    Jdk,
    /// An agent has transformed it.
    Agent,
    /// Its loader has said where it read it.
    Program,
    /// The program has supplied its bytes without saying where from, and may have computed them.
    Generated,
    /// The VM made it for a call site. Its static method is the site's adapter, which reflection does not show.
    CallSite,
}

#[derive(Clone, Copy)]
pub struct Hidden {
    /// The host of the nest that the class joins.
    pub nest_host: Option<KlassRef>,
    /// Whether the class lives as long as its loader.
    pub is_strong: bool,
}

pub(crate) struct Source {
    pub bytes: Cow<'static, [u8]>,
    pub initial: Option<Vec<u8>>,
    pub origin: Origin,
    /// The class's module, unless its package already has one.
    pub module: ModuleRef,
}

/// A class that no program can find yet. It stays loaded until this is dropped, by when a hidden class needs a mirror.
pub struct Unpublished {
    registry: &'static Registry,
    klass: KlassRef,
}

pub fn define_class(host: &mut dyn Host, definition: Definition) -> Result<KlassRef> {
    derive_class(host, definition)?.publish()
}

/// The first half of [`define_class`], after which the caller may fill in the class's mirror.
pub fn derive_class(host: &mut dyn Host, definition: Definition) -> Result<Unpublished> {
    let Definition { loader, name, bytes, initial, origin, hidden } = definition;
    let source = Source { bytes: bytes.into(), initial, origin, module: loader.unnamed_module() };
    let blueprint = plan(host, loader, name, source, hidden)?;
    // A class that is refused once it is built takes room until its loader dies, so only one that loses a race may be.
    if hidden.is_none() {
        loader.loaded_class(blueprint.file.name).map_or(Ok(()), |earlier| Err(duplicate_definition(earlier)))?;
        host.registry().constraints.check_free_to_define(loader, blueprint.file.name)?;
    }
    blueprint.derive(host)
}

/// Parses and checks a class file, and loads its supertypes.
pub(crate) fn plan(
    host: &mut dyn Host,
    loader: LoaderRef,
    name: Option<Symbol>,
    source: Source,
    hidden: Option<Hidden>,
) -> Result<Blueprint> {
    let (registry, origin) = (host.registry(), source.origin);
    let is_of_jdk = origin == Origin::Jdk && loader.kind.is_builtin()
        || origin == Origin::CallSite && loader.kind == LoaderKind::Boot;
    let is_trusted = is_of_jdk && !registry.config.verify_jdk || loader.kind == LoaderKind::Reflection;
    name.map_or(Ok(()), check_name_length)?;
    let mut storage = Storage::default();
    let mut bytes = match source.bytes {
        Cow::Borrowed(bytes) => bytes,
        Cow::Owned(bytes) => storage.keep(bytes),
    };
    let initial_bytes = source.initial.map_or(bytes, |initial| storage.keep(initial));
    let (mut file, mut file_digest) =
        registry.loading_time.on(|| parse(registry, bytes, name.unwrap_or("<Unknown>".into()), is_trusted))?;
    if let Some(name) = name.filter(|&name| name != file.name) {
        require!(hidden.is_some(), NO_CLASS_DEF_FOUND, "{name} (wrong name: {})", file.name);
        require!(is_binary_name(&name), CLASS_FORMAT, "Illegal class name \"{name}\" in class file {name}");
        file.name = Symbol(storage.keep(name.to_vec()));
    }
    let package_name = file.name.package();
    let may_use_package = loader.kind.is_privileged() || !is_in_java(package_name);
    require!(may_use_package, SECURITY, "Prohibited package name: {}", package_name.dotted());

    let (superclass, interfaces) = load_supertypes(host, loader, &file, hidden.is_some())?;
    if superclass.is_some_and(|superclass| superclass.is_event)
        && let Some(extended) = host.extend_event_class(bytes)
    {
        let name = file.name;
        bytes = storage.keep(extended);
        (file, file_digest) = parse(registry, bytes, name, is_trusted)?;
        file.name = name;
    }
    let package = loader.package_in(package_name, source.module);
    let blueprint = Blueprint {
        file,
        bytes,
        initial_bytes,
        file_digest,
        storage,
        loader,
        package,
        superclass,
        interfaces,
        hidden,
        origin,
        is_trusted,
    };
    if !is_trusted {
        blueprint.check_supertypes()?;
    }
    Ok(blueprint)
}

/// Refuses a name that no class file could hold.
pub fn check_name_length(name: Symbol) -> Result<()> {
    const MAX: usize = u16::MAX as usize;
    require!(name.len() <= MAX, NO_CLASS_DEF_FOUND, "Class name exceeds maximum length of {MAX}: {name}");
    Ok(())
}

fn parse(
    registry: &Registry,
    bytes: &'static [u8],
    name: Symbol,
    is_trusted: bool,
) -> Result<(ClassFile<'static>, Digest)> {
    let malformed = |error| match error {
        FormatError::Truncated => failure!(CLASS_FORMAT, "{error}"),
        FormatError::Malformed(_) => failure!(CLASS_FORMAT, "{error} in class file {name}"),
    };
    let version = Version::parse(&mut Reader::new(bytes)).map_err(malformed)?;
    if !is_trusted {
        check_version(registry, name, version)?;
    }
    let file = ClassFile::parse(bytes).map_err(malformed)?;
    let has_inner_module =
        || file.attributes.inner_classes(&file.pool).any(|entry| entry.access.contains(AccessFlags::MODULE));
    let is_module = file.access.contains(AccessFlags::MODULE) || !is_trusted && has_inner_module();
    require!(!is_module, NO_CLASS_DEF_FOUND, "{name} is not a class because access_flag ACC_MODULE is set");
    let digest = store().map_or_else(Digest::default, |_| Digest::of_bytes(bytes));
    if !is_trusted && !verdict::is_stored(digest) {
        file.check().map_err(malformed)?;
    }
    Ok((file, digest))
}

fn check_version(registry: &Registry, name: Symbol, Version { major, minor }: Version) -> Result<()> {
    /// From this version on, a minor version other than zero marks a preview.
    const JAVA_12: u16 = 56;
    let newest = registry.newest_class_version;
    let problem = if major < Version::OLDEST_MAJOR {
        format!("{name} (class file version {major}.{minor}) was compiled with an invalid major version")
    } else if major > newest {
        format!(
            "{name} has been compiled by a more recent version of the Java Runtime (class file version \
             {major}.{minor}), this version of the Java Runtime only recognizes class file versions up to {newest}.0"
        )
    } else if major < JAVA_12 || minor == 0 {
        return Ok(());
    } else if minor != Version::PREVIEW_MINOR {
        format!("{name} (class file version {major}.{minor}) was compiled with an invalid non-zero minor version")
    } else if major != newest {
        format!(
            "{name} (class file version {major}.{minor}) was compiled with preview features that are unsupported. \
             This version of the Java Runtime only recognizes preview features for class file version {newest}.{minor}"
        )
    } else if !registry.config.enable_preview {
        format!(
            "Preview features are not enabled for {name} (class file version {major}.{minor}). Try running with '--enable-preview'"
        )
    } else {
        return Ok(());
    };
    Err(failure!(UNSUPPORTED_VERSION, "{problem}"))
}

fn load_supertypes(
    host: &mut dyn Host,
    loader: LoaderRef,
    file: &ClassFile<'static>,
    is_hidden: bool,
) -> Result<(Option<KlassRef>, Box<[KlassRef]>)> {
    let depth = host.definitions().subtypes.len();
    // The bootstrap loader recurses through no Java frame. The first few levels are let through, since the classes
    // that report an overflow are themselves loaded on a full stack.
    if depth > UNCHECKED_DEPTH {
        host.check_stack()?;
    }
    if !is_hidden {
        host.definitions().subtypes.push((loader, file.name));
    }
    let mut load = |name: Symbol<'static>| {
        if let Some(loaded) = loader.loaded_class(name) {
            return Ok(loaded);
        }
        require!(!host.definitions().subtypes.contains(&(loader, name)), CLASS_CIRCULARITY, "{name}");
        if is_hidden {
            return load_class(host, loader, name);
        }
        let outcome = loader.awaited_supertypes.wait_for(file.name, name, || load_class(host, loader, name));
        outcome.unwrap_or_else(|| Err(failure!(CLASS_CIRCULARITY, "{name}")))
    };
    let interfaces: Result<_> = file.interface_names().map(&mut load).collect();
    let supertypes = interfaces.and_then(|interfaces| Ok((file.super_name.map(load).transpose()?, interfaces)));
    host.definitions().subtypes.truncate(depth);
    supertypes
}

impl Blueprint {
    pub(crate) fn derive(self, host: &mut dyn Host) -> Result<Unpublished> {
        let registry = host.registry();
        registry.make_room(host, self.footprint(), block_size(self.file.methods.len()))?;
        let klass = registry.loading_time.on(|| self.build(registry))?;
        registry.unpublished.lock().push(klass);
        Ok(Unpublished { registry, klass })
    }

    fn check_supertypes(&self) -> Result<()> {
        let name = || self.file.name.dotted();
        for &interface in &self.interfaces {
            require!(
                interface.is_interface(),
                INCOMPATIBLE_CHANGE,
                "class {} can not implement {interface}, because it is not an interface ({interface} is in {})",
                name(),
                interface.package.module.describe_with_loader()
            );
        }
        let Some(superclass) = self.superclass else { return Ok(()) };
        require!(
            !superclass.is_interface(),
            INCOMPATIBLE_CHANGE,
            "class {} has interface {superclass} as super class",
            name()
        );
        require!(
            !superclass.access.is_final(),
            INCOMPATIBLE_CHANGE,
            "class {} cannot inherit from final class {superclass}",
            name()
        );
        self.check_may_extend(
            superclass,
            if superclass.access.is_abstract() { "abstract superclass" } else { "superclass" },
        )?;
        require!(
            !superclass.is_reflection_accessor || self.loader.kind == LoaderKind::Boot,
            ILLEGAL_ACCESS,
            "class {} cannot extend reflection accessor {superclass}",
            name()
        );
        self.interfaces.iter().rev().try_for_each(|&interface| self.check_may_extend(interface, "superinterface"))?;

        let overriding = self.file.methods.iter().filter(|method| {
            !method.access.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) && method.name != "<init>"
        });
        overriding
            .map(|method| MemberKey::new(method.name, method.descriptor))
            .try_for_each(|key| vtable::check_not_final(self.file.name, superclass, self.package, key))
    }

    fn check_may_extend(&self, supertype: KlassRef, role: &str) -> Result<()> {
        let (name, module) = (self.file.name, self.package.module);
        if supertype.original.attributes.find(&supertype.original.pool, Attribute::PermittedSubclasses).is_some() {
            let is_permitted = supertype.module() == module
                && (self.file.access.is_public() || supertype.package == self.package)
                && self.hidden.is_none()
                && supertype.lists(Attribute::PermittedSubclasses, &name);
            let relation = match (self.file.access.is_interface(), supertype.is_interface()) {
                (_, false) => "inherit from sealed class",
                (false, true) => "implement sealed interface",
                (true, true) => "extend sealed interface",
            };
            require!(is_permitted, INCOMPATIBLE_CHANGE, "class {} cannot {relation} {supertype}", name.dotted());
        }
        match obstacle(self.package, &supertype) {
            None => Ok(()),
            Some(Obstacle::NotPublic) => Err(failure!(
                ILLEGAL_ACCESS,
                "class {} cannot access its {role} {supertype} ({})",
                name.dotted(),
                describe_origins((&name.dotted(), module), (&supertype, supertype.module()))
            )),
            Some(Obstacle::Module(reason)) => Err(failure!(
                ILLEGAL_ACCESS,
                "{} check failed: class {} (in {module}) cannot access class {supertype} (in {}) because {reason}",
                if supertype.is_interface() { "superinterface" } else { "superclass access" },
                name.dotted(),
                supertype.module()
            )),
        }
    }
}

impl Unpublished {
    pub fn klass(&self) -> KlassRef {
        self.klass
    }

    /// Makes the class visible. It is an error if its loader already has one of that name.
    pub fn publish(self) -> Result<KlassRef> {
        let klass = self.klass;
        if self.publish_or_yield()? == klass { Ok(klass) } else { Err(duplicate_definition(klass)) }
    }

    /// Makes the class visible, unless its loader already has one of that name. Returns the class that stands.
    pub(crate) fn publish_or_yield(self) -> Result<KlassRef> {
        let klass = self.klass;
        for supertype in klass.direct_supertypes() {
            supertype.subtypes.lock().push(klass);
        }
        let outcome = if klass.is_hidden { Ok(klass) } else { self.registry.constraints.record(klass.loader, klass) };
        if outcome.as_ref().is_ok_and(|&published| published == klass) {
            self.registry.count_loaded_class();
        } else {
            for supertype in klass.direct_supertypes() {
                supertype.subtypes.lock().retain(|&other| other != klass);
            }
        }
        outcome
    }
}

fn duplicate_definition(klass: KlassRef) -> Error {
    let (loader, kind) = (klass.loader, klass.external_kind());
    failure!(
        LINKAGE,
        "loader {loader} attempted duplicate {kind} definition for {klass}. ({})",
        klass.describe_origin_and_parent()
    )
}

impl Drop for Unpublished {
    fn drop(&mut self) {
        self.registry.unpublished.lock().retain(|&klass| klass != self.klass);
    }
}
