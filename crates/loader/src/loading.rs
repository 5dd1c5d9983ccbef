//! Finding a class by name, through the bootstrap loader or a Java class loader (JVMS 5.3.1 to 5.3.3).

use davit_classfile::FieldType;
use davit_classfile::descriptor::{is_binary_name, is_class_name};

use crate::definition::{self, Source, Transformed};
use crate::error::failure;
use crate::method::basic_type;
use crate::redefinition::mark_altered_methods;
use crate::{Error, Host, KlassRef, LoaderKind, LoaderRef, Origin, Registry, Result, Symbol};

/// Loads a class, interface or array type that the VM needs. One that is missing is a `NoClassDefFoundError`.
pub fn load_class(host: &mut dyn Host, loader: LoaderRef, name: impl AsRef<[u8]>) -> Result<KlassRef> {
    let name = Symbol(name.as_ref());
    match find_class(host, loader, name) {
        Ok(found) => found.ok_or_else(|| failure!(NO_CLASS_DEF_FOUND, "{name}")),
        Err(Error::Pending) => {
            host.wrap_class_not_found(name);
            Err(Error::Pending)
        }
        Err(error) => Err(error),
    }
}

/// Loads a class, interface or array type as `Class.forName` does. A Java loader's `ClassNotFoundException` is left
/// pending; the bootstrap loader gives `None`.
pub fn find_class(host: &mut dyn Host, loader: LoaderRef, name: impl AsRef<[u8]>) -> Result<Option<KlassRef>> {
    let name = Symbol(name.as_ref());
    let registry = host.registry();
    if name.starts_with(b"[") {
        return registry.array_named(name, |element| find_class(host, loader, element));
    } else if let Some(klass) = loader.loaded_class(name) {
        return Ok(Some(klass));
    } else if !is_binary_name(&name) {
        return Ok(None);
    } else if loader.kind == LoaderKind::Boot {
        return load_boot_class(host, name);
    }
    // The built-in loaders leave `java.base`'s own packages to the bootstrap loader, so they need not be asked.
    let is_base =
        || registry.boot_loader().package(name.package()).is_some_and(|package| package.module == registry.java_base());
    let from_base =
        if loader.kind.is_builtin() && is_base() { find_class(host, registry.boot_loader(), name)? } else { None };
    let found = match from_base {
        Some(klass) => Some(klass),
        None => host.call_load_class(loader, name)?.filter(|klass| klass.name == name && !klass.is_hidden),
    };
    found.map(|klass| registry.constraints.record(loader, klass)).transpose()
}

fn load_boot_class(host: &mut dyn Host, name: Symbol) -> Result<Option<KlassRef>> {
    let registry = host.registry();
    let (loader, java_base) = (registry.boot_loader(), registry.java_base());
    let module = match loader.package(name.package()) {
        Some(package) => package.module,
        None if java_base.descriptor().is_none() => java_base,
        None => loader.unnamed_module(),
    };
    let Some(found) = registry.boot_path.find(module.name.as_deref(), name)? else { return Ok(None) };
    let origin = if found.path.is_some() { Origin::Program } else { Origin::Jdk };
    let (source, own_bytes) = match host.transform_boot_class(name, &found.bytes) {
        Some(Transformed { bytes, initial }) => {
            (Source { bytes: bytes.into(), initial, origin: Origin::Agent, module }, Some(found.bytes))
        }
        None => (Source { bytes: found.bytes, initial: None, origin, module }, None),
    };
    let unpublished = definition::plan(host, loader, Some(name), source, None)?.derive(host)?;
    if let Some(own_bytes) = own_bytes {
        mark_altered_methods(unpublished.klass(), &own_bytes);
    }
    let (own, klass) = (unpublished.klass(), unpublished.publish_or_yield()?);
    let location = std::fmt::from_fn(|formatter| match (&found.path, &module.name) {
        (Some(path), None) => write!(formatter, "{}", path.display()),
        (_, name) => write!(formatter, "jrt:/{}", name.as_deref().unwrap_or_default()),
    });
    klass.package.boot_location.get_or_init(|| location.to_string());
    host.boot_class_loaded(klass, &location);
    if klass == own {
        host.class_published(klass);
    }
    Ok(Some(klass))
}

impl Registry {
    /// The type that `loader` has already defined or found by this name, or an array of such a type.
    pub fn loaded_type(&self, loader: LoaderRef, name: Symbol) -> Result<Option<KlassRef>> {
        if name.starts_with(b"[") {
            self.array_named(name, |element| Ok(loader.loaded_class(element)))
        } else {
            Ok(loader.loaded_class(name))
        }
    }

    fn array_named(
        &self,
        name: Symbol,
        find_element: impl FnOnce(Symbol) -> Result<Option<KlassRef>>,
    ) -> Result<Option<KlassRef>> {
        if !is_class_name(&name) {
            return Ok(None);
        }
        let (element, dimensions) = (FieldType(name).innermost(), FieldType(name).dimensions());
        let innermost_array = match element.class_name() {
            Some(element) => find_element(element)?.map(|element| self.array_of(element)).transpose()?,
            None => Some(self.primitive_array(basic_type(element))),
        };
        innermost_array.map(|array| (1..dimensions).try_fold(array, |array, _| self.array_of(array))).transpose()
    }
}
