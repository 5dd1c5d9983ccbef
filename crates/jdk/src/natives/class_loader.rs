//! `ClassLoader` and `BootLoader`: defining classes, and finding those that are defined.

use std::fmt::Display;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::fence;

use davit_loader::{
    Definition, Hidden, LoaderKind, LoaderRef, Origin, Symbol, derive_class, find_class, link_class, nest_host,
};
use davit_runtime::known::loader::{CLASS, ROOT_SET};
use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::native::Unused;
use davit_runtime::{
    Handle, Obj, Reference, Result, Thread, allocation, implicit, initialize, mirror, strings, throwables, vm,
};
use parking_lot::Mutex;

use super::{module, nothing};
use crate::agents;
use crate::types::{Class, internal_name};

natives! {
    "java/lang/ClassLoader" {
        "registerNatives()V" => nothing,
        "defineClass0(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;[BII\
         Ljava/security/ProtectionDomain;ZILjava/lang/Object;)Ljava/lang/Class;" => define_for_lookup,
        "defineClass1(Ljava/lang/ClassLoader;Ljava/lang/String;[BII\
         Ljava/security/ProtectionDomain;Ljava/lang/String;)Ljava/lang/Class;" => define_from_array,
        "defineClass2(Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/nio/ByteBuffer;II\
         Ljava/security/ProtectionDomain;Ljava/lang/String;)Ljava/lang/Class;" => define_from_buffer,
        "findBootstrapClass(Ljava/lang/String;)Ljava/lang/Class;" => find_bootstrap_class,
        "findLoadedClass0(Ljava/lang/String;)Ljava/lang/Class;" => find_loaded_class,
        "retrieveDirectives()Ljava/lang/AssertionStatusDirectives;" => assertion_directives,
    }
    "jdk/internal/misc/Unsafe" {
        "defineClass0(Ljava/lang/String;[BIILjava/lang/ClassLoader;Ljava/security/ProtectionDomain;)Ljava/lang/Class;" =>
            |thread: &mut Thread, _: Unused, name, array, offset, length, loader, domain| {
                define_from_array(thread, loader, name, array, offset, length, domain, None)
            },
    }
    "jdk/internal/loader/BootLoader" {
        "getSystemPackageLocation(Ljava/lang/String;)Ljava/lang/String;" => system_package_location,
        "getSystemPackageNames()[Ljava/lang/String;" => system_package_names,
    }
}

static RECORD: KnownField<i64> = CLASS.field("vm_loader");
static DESCRIPTION: KnownField<Reference> = CLASS.field("nameAndId");
static PARENT: KnownField<Reference> = CLASS.field("parent");
static UNNAMED_MODULE: KnownField<Reference> = CLASS.field("unnamedModule");
static CLASS_DATA: KnownField<Reference> = known::class::CLASS.field("classData");

static BUFFER: KnownClass = KnownClass::new("java/nio/Buffer");
static BUFFER_ADDRESS: KnownField<i64> = BUFFER.field("address");

static DIRECTIVES: KnownClass = KnownClass::new("java/lang/AssertionStatusDirectives");
static CLASS_RULES: [KnownField<Reference>; 2] = [DIRECTIVES.field("classes"), DIRECTIVES.field("classEnabled")];
static PACKAGE_RULES: [KnownField<Reference>; 2] = [DIRECTIVES.field("packages"), DIRECTIVES.field("packageEnabled")];
static DEFAULT_RULE: KnownField<bool> = DIRECTIVES.field("deflt");

/// The options of `Lookup.defineHiddenClass`.
const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG: i32 = 4;

/// The VM's record of a class loader, where null is the bootstrap loader. It is made when first asked for.
pub(crate) fn loader_of(thread: &Thread, loader: Option<Handle>) -> LoaderRef {
    thread
        .get_nullable(loader)
        .map_or(vm().classes.boot_loader(), |loader| record_of(loader).unwrap_or_else(|| enrol(loader)))
}

fn record_of(loader: Obj<'_>) -> Option<LoaderRef> {
    // SAFETY: the field is zero or the address of the record, which lives as long as the object.
    unsafe { LoaderRef::from_address(loader.get(&RECORD) as usize) }
}

#[cold]
fn enrol(loader: Obj<'_>) -> LoaderRef {
    static ENROLLING: Mutex<()> = Mutex::new(());
    let _only_one = ENROLLING.lock();
    record_of(loader).unwrap_or_else(|| {
        let describe = |loader: Obj| {
            loader.reference(&DESCRIPTION).map_or_else(|| loader.klass().external_name(), strings::to_text)
        };
        let parent = loader.reference(&PARENT).map_or_else(|| vm().classes.boot_loader().to_string(), describe);
        let kind = LoaderKind::of_instance(loader.klass());
        let record = vm().classes.add_loader(kind, loader.raw(), [describe(loader), parent]);
        loader.set(&ROOT_SET, record.unloadable_roots().map_or(0, |roots| std::ptr::from_ref(roots) as i64));
        if let Some(object) = loader.reference(&UNNAMED_MODULE) {
            module::bind(record.unnamed_module(), object);
        }
        fence(Release);
        loader.set(&RECORD, record.address() as i64);
        record
    })
}

/// Defines a class, as JNI's `DefineClass` does.
pub(crate) fn define_class(
    thread: &mut Thread,
    loader: Option<Handle>,
    name: Option<Symbol>,
    bytes: Vec<u8>,
) -> Result<Handle> {
    let definition =
        Definition { loader: loader_of(thread, loader), name, bytes, origin: Origin::Program, hidden: None };
    define(thread, definition, None, None, "__JVM_DefineClass__")
}

/// Defines a class as agents leave it. `source` says for the log where it came from.
fn define(
    thread: &mut Thread,
    mut definition: Definition,
    domain: Option<Handle>,
    data: Option<Handle>,
    source: impl Display,
) -> Result<Handle> {
    if definition.hidden.is_none()
        && let Some(bytes) = agents::transform(thread, definition.loader, definition.name, domain, &definition.bytes)
    {
        definition = Definition { bytes, origin: Origin::Agent, ..definition };
    }
    let unpublished = thread.loading(|host| derive_class(host, definition))?;
    let klass = unpublished.klass();
    let class = mirror::of(thread, klass)?;
    thread.get(class).set_reference(&known::class::PROTECTION_DOMAIN, thread.get_nullable(domain));
    thread.get(class).set_reference(&CLASS_DATA, thread.get_nullable(data));
    for &supertype in klass.interfaces.iter().chain(&klass.superclass) {
        thread.loading(|host| host.check_package_access(klass, klass.loader, supertype))?;
    }
    vm().log.class_loaded(thread.loading(|_| unpublished.publish())?, source);
    Ok(class)
}

fn copy_range(thread: &mut Thread, array: Handle, offset: i32, length: i32) -> Result<Vec<u8>> {
    let range = usize::try_from(offset).ok().zip(usize::try_from(length).ok());
    let bytes = range.and_then(|(offset, length)| thread.get(array).elements().get(offset..offset + length));
    bytes.map(<[u8]>::to_vec).ok_or_else(|| thread.throw_without_message(throwables::ARRAY_INDEX_OUT_OF_BOUNDS))
}

fn define_from_source(
    thread: &mut Thread,
    [loader, name, domain, source]: [Option<Handle>; 4],
    bytes: Vec<u8>,
) -> Result<Handle> {
    let name = thread.get_nullable(name).map(internal_name);
    let source = thread.get_nullable(source).map_or_else(|| "__JVM_DefineClass__".into(), strings::to_text);
    let origin = if source.starts_with("jrt:") { Origin::Jdk } else { Origin::Program };
    let (loader, name) = (loader_of(thread, loader), name.as_deref().map(Symbol));
    define(thread, Definition { loader, name, bytes, origin, hidden: None }, domain, None, source)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_from_array(
    thread: &mut Thread,
    loader: Option<Handle>,
    name: Option<Handle>,
    array: Handle,
    offset: i32,
    length: i32,
    domain: Option<Handle>,
    source: Option<Handle>,
) -> Result<Handle> {
    let bytes = copy_range(thread, array, offset, length)?;
    define_from_source(thread, [loader, name, domain, source], bytes)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_from_buffer(
    thread: &mut Thread,
    loader: Option<Handle>,
    name: Option<Handle>,
    buffer: Handle,
    position: i32,
    length: i32,
    domain: Option<Handle>,
    source: Option<Handle>,
) -> Result<Handle> {
    let start = (thread.get(buffer).get(&BUFFER_ADDRESS) + i64::from(position)) as *const u8;
    // SAFETY: the JDK passes the remaining part of a direct buffer, which the handle keeps allocated.
    let bytes = unsafe { std::slice::from_raw_parts(start, length as usize) }.to_vec();
    define_from_source(thread, [loader, name, domain, source], bytes)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_for_lookup(
    thread: &mut Thread,
    _: Unused,
    Class(lookup): Class,
    name: Option<Handle>,
    array: Handle,
    offset: i32,
    length: i32,
    domain: Option<Handle>,
    should_initialize: bool,
    options: i32,
    data: Option<Handle>,
) -> Result<Handle> {
    let lookup = lookup.ok_or_else(|| implicit::null_pointer(thread))?;
    let bytes = copy_range(thread, array, offset, length)?;
    let nest_host = (options & NESTMATE != 0).then(|| thread.loading(|host| nest_host(host, lookup))).transpose()?;
    let hidden = (options & HIDDEN != 0).then_some(Hidden { nest_host, is_strong: options & STRONG != 0 });
    let (loader, name) = (lookup.loader, thread.get_nullable(name).map(internal_name));
    let name = name.as_deref().map(Symbol);
    let origin = if loader.kind == LoaderKind::Boot { Origin::Jdk } else { Origin::Program };
    let class = define(thread, Definition { loader, name, bytes, origin, hidden }, domain, data, lookup)?;
    let klass = mirror::klass(thread.get(class)).expect("a class was defined");
    if should_initialize { initialize(thread, klass) } else { thread.loading(|host| link_class(host, klass)) }?;
    Ok(class)
}

fn find_bootstrap_class(thread: &mut Thread, name: Option<Handle>) -> Result<Option<Handle>> {
    let Some(name) = thread.get_nullable(name).map(internal_name) else { return Ok(None) };
    let found = thread.loading(|host| find_class(host, vm().classes.boot_loader(), name))?;
    found.map(|klass| mirror::of(thread, klass)).transpose()
}

fn find_loaded_class(thread: &mut Thread, this: Handle, name: Option<Handle>) -> Result<Option<Handle>> {
    let Some((loader, name)) = record_of(thread.get(this)).zip(thread.get_nullable(name).map(internal_name)) else {
        return Ok(None);
    };
    let found = thread.loading(|host| host.registry().loaded_type(loader, Symbol(&name)))?;
    found.map(|klass| mirror::of(thread, klass)).transpose()
}

fn assertion_directives(thread: &mut Thread) -> Result<Handle> {
    let (class, options) = (DIRECTIVES.load(thread)?, &vm().options);
    let directives = allocation::instantiate(thread, class)?;
    thread.get(directives).set(&DEFAULT_RULE, options.user_assertions);
    for (is_package, [names_field, enabled_field]) in [(false, &CLASS_RULES), (true, &PACKAGE_RULES)] {
        let rules = options.assertion_rules.iter().filter(|rule| rule.is_package == is_package);
        let (names, enabled): (Vec<_>, Vec<_>) = rules.map(|rule| (rule.name.as_str(), rule.enabled)).unzip();
        let names = allocation::new_array_from(thread, known::string::CLASS.get(), names, strings::new)?;
        let enabled = allocation::new_array_of(thread, &enabled)?;
        thread.get(directives).set_reference(names_field, Some(thread.get(names)));
        thread.get(directives).set_reference(enabled_field, Some(thread.get(enabled)));
    }
    Ok(directives)
}

fn system_package_location(thread: &mut Thread, name: Handle) -> Result<Option<Handle>> {
    let package = vm().classes.boot_loader().package(Symbol(&internal_name(thread.get(name))));
    let location = package.and_then(|package| package.get().boot_location.get());
    location.map(|location| strings::new(thread, location)).transpose()
}

/// The packages from which the bootstrap loader has loaded a class.
fn system_package_names(thread: &mut Thread) -> Result<Handle> {
    let mut packages = vm().classes.boot_loader().packages();
    packages.retain(|package| package.boot_location.get().is_some() && !package.name().is_empty());
    allocation::new_array_from(thread, known::string::CLASS.get(), packages, |thread, package| {
        strings::from_symbol(thread, package.name())
    })
}
