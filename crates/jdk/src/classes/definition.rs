//! Defining a class from bytes that Java or C code supplies.

use std::fmt::Display;

use davit_loader::{Definition, Host, Origin, Symbol, Transformed, derive_class};
use davit_runtime::known::{self, KnownField};
use davit_runtime::tool_interface::{self, Event};
use davit_runtime::{Handle, Mutator, Reference, Result, loading, mirror, vm};

use super::loaders::loader_of;

static CLASS_DATA: KnownField<Reference> = known::class::CLASS.field("classData");

/// What the log names as the source of a class whose definer gives none, as on HotSpot.
pub(crate) const UNKNOWN_SOURCE: &str = "__JVM_DefineClass__";

/// Defines a class, as JNI's `DefineClass` does.
pub(crate) fn define_class<'s>(
    thread: &mut Mutator<'s>,
    loader: Option<Handle>,
    name: Option<Symbol>,
    bytes: Vec<u8>,
) -> Result<Handle<'s>> {
    let definition = Definition {
        loader: loader_of(thread, loader),
        name,
        bytes,
        initial: None,
        origin: Origin::Generated,
        hidden: None,
    };
    define(thread, definition, None, None, UNKNOWN_SOURCE)
}

/// Defines a class, after agents have transformed it. `source` says for the log where it came from.
pub(crate) fn define<'s>(
    thread: &mut Mutator<'s>,
    mut definition: Definition,
    domain: Option<Handle>,
    data: Option<Handle>,
    source: impl Display,
) -> Result<Handle<'s>> {
    if definition.hidden.is_none()
        && let Some(agents) = tool_interface::wanting(Event::ClassFileLoadHook)
        && let Some(Transformed { bytes, initial }) =
            agents.class_file_loading(thread, definition.loader, definition.name, domain, &definition.bytes)
    {
        definition = Definition { bytes, initial, origin: Origin::Agent, ..definition };
    }
    let unpublished = loading(thread, |host| derive_class(host, definition))?;
    let klass = unpublished.klass();
    let class = mirror::of(thread, klass)?;
    thread.get(class).set_reference(&known::class::PROTECTION_DOMAIN, thread.get_nullable(domain));
    thread.get(class).set_reference(&CLASS_DATA, thread.get_nullable(data));
    for &supertype in klass.interfaces.iter().chain(&klass.superclass) {
        loading(thread, |host| host.check_package_access(klass, klass.loader, supertype))?;
    }
    vm().log.class_loaded(loading(thread, |_| unpublished.publish())?, source);
    thread.class_published(klass);
    Ok(class)
}
