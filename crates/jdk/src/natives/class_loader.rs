//! `ClassLoader` and `BootLoader`: defining classes, and finding those that are defined.

use davit_loader::{Definition, Hidden, LoaderKind, Origin, Symbol, find_class, link_class, nest_host};
use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::native::Unused;
use davit_runtime::{
    Handle, Loadable, Mutator, Reference, Result, allocation, construction, implicit, initialize, loading, mirror,
    strings, throw_without_message, throwables, vm,
};

use super::nothing;
use crate::classes::definition::{UNKNOWN_SOURCE, define};
use crate::classes::loaders::{loader_of, record_of};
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
            |thread: &mut Mutator<'s>, _: Unused, name, array, offset, length, loader, domain| {
                define_from_array(thread, loader, name, array, offset, length, domain, None)
            },
    }
    "jdk/internal/loader/BootLoader" {
        "getSystemPackageLocation(Ljava/lang/String;)Ljava/lang/String;" => system_package_location,
        "getSystemPackageNames()[Ljava/lang/String;" => system_package_names,
    }
}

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

fn copy_range(thread: &mut Mutator, array: Handle, offset: i32, length: i32) -> Result<Vec<u8>> {
    let range = usize::try_from(offset).ok().zip(usize::try_from(length).ok());
    let bytes = range.and_then(|(offset, length)| thread.get(array).elements().get(offset..offset + length));
    bytes.map(<[u8]>::to_vec).ok_or_else(|| throw_without_message(thread, throwables::ARRAY_INDEX_OUT_OF_BOUNDS))
}

fn define_from_source<'s>(
    thread: &mut Mutator<'s>,
    [loader, name, domain, source]: [Option<Handle>; 4],
    bytes: Vec<u8>,
) -> Result<Handle<'s>> {
    let name = thread.get_nullable(name).map(internal_name);
    let source = thread.get_nullable(source).map_or_else(|| UNKNOWN_SOURCE.into(), strings::to_text);
    let origin = match source.split_once(':') {
        Some(("jrt", _)) => Origin::Jdk,
        Some(_) => Origin::Program,
        None => Origin::Generated,
    };
    let (loader, name) = (loader_of(thread, loader), name.as_deref().map(Symbol));
    define(thread, Definition { loader, name, bytes, initial: None, origin, hidden: None }, domain, None, source)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_from_array<'s>(
    thread: &mut Mutator<'s>,
    loader: Option<Handle>,
    name: Option<Handle>,
    array: Handle,
    offset: i32,
    length: i32,
    domain: Option<Handle>,
    source: Option<Handle>,
) -> Result<Handle<'s>> {
    let bytes = copy_range(thread, array, offset, length)?;
    define_from_source(thread, [loader, name, domain, source], bytes)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_from_buffer<'s>(
    thread: &mut Mutator<'s>,
    loader: Option<Handle>,
    name: Option<Handle>,
    buffer: Handle,
    position: i32,
    length: i32,
    domain: Option<Handle>,
    source: Option<Handle>,
) -> Result<Handle<'s>> {
    let start = (thread.get(buffer).get(&BUFFER_ADDRESS) + i64::from(position)) as *const u8;
    // SAFETY: the JDK passes the remaining part of a direct buffer, which the handle keeps allocated.
    let bytes = unsafe { std::slice::from_raw_parts(start, length as usize) }.to_vec();
    define_from_source(thread, [loader, name, domain, source], bytes)
}

#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn define_for_lookup<'s>(
    thread: &mut Mutator<'s>,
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
) -> Result<Handle<'s>> {
    let lookup = lookup.ok_or_else(|| implicit::null_pointer(thread))?;
    let bytes = copy_range(thread, array, offset, length)?;
    let nest_host = (options & NESTMATE != 0).then(|| loading(thread, |host| nest_host(host, lookup))).transpose()?;
    let hidden = (options & HIDDEN != 0).then_some(Hidden { nest_host, is_strong: options & STRONG != 0 });
    let (loader, name) = (lookup.loader, thread.get_nullable(name).map(internal_name));
    let name = name.as_deref().map(Symbol);
    let origin = if loader.kind == LoaderKind::Boot { Origin::Jdk } else { Origin::Generated };
    let class =
        define(thread, Definition { loader, name, bytes, initial: None, origin, hidden }, domain, data, lookup)?;
    let klass = mirror::klass(thread.get(class)).expect("a class was defined");
    if should_initialize {
        initialize(thread, klass)?;
    } else {
        loading(thread, |host| link_class(host, klass))?;
    }
    Ok(class)
}

fn find_bootstrap_class<'s>(thread: &mut Mutator<'s>, name: Option<Handle>) -> Result<Option<Handle<'s>>> {
    let Some(name) = thread.get_nullable(name).map(internal_name) else { return Ok(None) };
    let found = loading(thread, |host| find_class(host, vm().classes.boot_loader(), name))?;
    found.map(|klass| mirror::of(thread, klass)).transpose()
}

fn find_loaded_class<'s>(thread: &mut Mutator<'s>, this: Handle, name: Option<Handle>) -> Result<Option<Handle<'s>>> {
    let Some((loader, name)) = record_of(thread.get(this)).zip(thread.get_nullable(name).map(internal_name)) else {
        return Ok(None);
    };
    let found = loading(thread, |host| host.registry().loaded_type(loader, Symbol(&name)))?;
    found.map(|klass| mirror::of(thread, klass)).transpose()
}

fn assertion_directives<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let (class, options) = (DIRECTIVES.load(thread)?, &vm().options);
    let directives = construction::instantiate(thread, class)?;
    thread.get(directives).set(&DEFAULT_RULE, options.user_assertions);
    for (is_package, [names_field, enabled_field]) in [(false, &CLASS_RULES), (true, &PACKAGE_RULES)] {
        let rules = options.assertion_rules.iter().filter(|rule| rule.is_package == is_package);
        let (names, enabled): (Vec<_>, Vec<_>) = rules.map(|rule| (rule.name.as_str(), rule.enabled)).unzip();
        let names = construction::new_array_from(thread, known::string::CLASS.get(), names, strings::new)?;
        let enabled = allocation::new_array_of(thread, &enabled)?;
        thread.get(directives).set_reference(names_field, Some(thread.get(names)));
        thread.get(directives).set_reference(enabled_field, Some(thread.get(enabled)));
    }
    Ok(directives)
}

fn system_package_location<'s>(thread: &mut Mutator<'s>, name: Handle) -> Result<Option<Handle<'s>>> {
    let package = vm().classes.boot_loader().package(Symbol(&internal_name(thread.get(name))));
    let location = package.as_ref().and_then(|package| package.boot_location.get());
    location.map(|location| strings::new(thread, location)).transpose()
}

/// The packages from which the bootstrap loader has loaded a class.
fn system_package_names<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let mut packages = vm().classes.boot_loader().packages();
    packages.retain(|package| package.boot_location.get().is_some() && !package.name().is_empty());
    construction::new_array_from(thread, known::string::CLASS.get(), packages, |thread, package| {
        strings::from_symbol(thread, package.name())
    })
}
