//! `java.lang.Class`: finding a class, and what it says of itself.

use davit_classfile::descriptor::is_class_name;
use davit_classfile::{Attribute, Symbol};
use davit_intrinsics::classes;
use davit_loader::{LoaderKind, find_class};
use davit_runtime::known::KnownField;
use davit_runtime::known::class::CLASS;
use davit_runtime::{
    Handle, Mutator, Obj, Reference, Result, construction, initialize, loading, mirror, strings, throw, throwables, vm,
};

use super::nothing;
use crate::classes::loaders::loader_of;
use crate::classes::reflection::{attribute_bytes, generic_signature};
use crate::types::{Class, class_array, internal_name};

natives! {
    "java/lang/Class" {
        "registerNatives()V" => nothing,
        "forName0(Ljava/lang/String;ZLjava/lang/ClassLoader;Ljava/lang/Class;)Ljava/lang/Class;" => for_name,
        "getPrimitiveClass(Ljava/lang/String;)Ljava/lang/Class;" => primitive_class,
        "initClassName()Ljava/lang/String;" => mirror::name,
        "isInstance(Ljava/lang/Object;)Z" => |thread: &mut Mutator, class, object|
            run_intrinsic(thread, class, |class| classes::is_instance(class, thread.get_nullable(object))),
        "isAssignableFrom(Ljava/lang/Class;)Z" => |thread: &mut Mutator, class, other|
            run_intrinsic(thread, class, |class| classes::is_assignable_from(class, thread.get(other))),
        "isPrimitive()Z" => |thread: &mut Mutator, class| run_intrinsic(thread, class, classes::is_primitive),
        "isArray()Z" => |thread: &mut Mutator, class| run_intrinsic(thread, class, classes::is_array),
        "isInterface()Z" => |thread: &mut Mutator, class| run_intrinsic(thread, class, classes::is_interface),
        "isHidden()Z" => |thread: &mut Mutator, class| run_intrinsic(thread, class, classes::is_hidden),
        "isRecord0()Z" => |_: &mut Mutator, Class(klass)| klass.is_some_and(|klass| klass.is_record()),
        "getSuperclass()Ljava/lang/Class;" => superclass,
        "getInterfaces0()[Ljava/lang/Class;" => interfaces,
        "getModifiers()I" => |thread: &mut Mutator, class| run_intrinsic(thread, class, classes::modifiers),
        "getClassAccessFlagsRaw0()I" => access_flags,
        "getClassFileVersion0()I" => class_file_version,
        "getSigners()[Ljava/lang/Object;" => signers,
        "setSigners([Ljava/lang/Object;)V" => set_signers,
        "getProtectionDomain0()Ljava/security/ProtectionDomain;" => super::access_controller::protection_domain,
        "getGenericSignature0()Ljava/lang/String;" => signature,
        "getRawAnnotations()[B" =>
            |thread: &mut Mutator<'s>, class| annotations(thread, class, Attribute::RuntimeVisibleAnnotations),
        "getRawTypeAnnotations()[B" =>
            |thread: &mut Mutator<'s>, class| annotations(thread, class, Attribute::RuntimeVisibleTypeAnnotations),
        "desiredAssertionStatus0(Ljava/lang/Class;)Z" => desired_assertion_status,
    }
    "jdk/internal/reflect/Reflection" {
        "getClassAccessFlags(Ljava/lang/Class;)I" => access_flags,
    }
}

static SIGNERS: KnownField<Reference> = CLASS.field("signers");

fn for_name<'s>(
    thread: &mut Mutator<'s>,
    name: Handle,
    should_initialize: bool,
    loader: Option<Handle>,
    caller: Option<Handle>,
) -> Result<Handle<'s>> {
    if strings::contents(thread.get(name)).1.contains(&b'/')
        && strings::units(thread.get(name)).any(|unit| unit == b'/'.into())
    {
        let name = strings::to_text(thread.get(name));
        return Err(throw(thread, throwables::CLASS_NOT_FOUND, name));
    }
    let (name, loader) = (internal_name(thread.get(name)), loader_of(thread, loader));
    let found = if is_class_name(&name) { loading(thread, |host| find_class(host, loader, &name))? } else { None };
    let klass = found.ok_or_else(|| throw(thread, throwables::CLASS_NOT_FOUND, Symbol(&name)))?;
    if let Some(caller) = thread.get_nullable(caller).and_then(mirror::klass) {
        loading(thread, |host| host.check_package_access(caller, loader, klass))?;
    }
    if should_initialize {
        initialize(thread, klass)?;
    }
    mirror::of(thread, klass)
}

fn primitive_class<'s>(thread: &mut Mutator<'s>, name: Handle) -> Result<Handle<'s>> {
    let name = strings::to_text(thread.get(name));
    let entry = mirror::PRIMITIVES.into_iter().find(|&(_, keyword)| keyword == name);
    entry
        .map(|(primitive, _)| mirror::primitive(primitive))
        .ok_or_else(|| throw(thread, throwables::CLASS_NOT_FOUND, name))
}

/// Runs the intrinsic that usually replaces a call of the native.
fn run_intrinsic<T>(thread: &Mutator, class: Handle, intrinsic: impl FnOnce(Obj) -> Option<T>) -> T {
    intrinsic(thread.get(class)).expect("the intrinsic declines only for null")
}

fn superclass<'s>(thread: &mut Mutator<'s>, Class(klass): Class) -> Result<Option<Handle<'s>>> {
    let superclass = klass.filter(|klass| !klass.is_interface()).and_then(|klass| klass.superclass);
    superclass.map(|superclass| mirror::of(thread, superclass)).transpose()
}

fn interfaces<'s>(thread: &mut Mutator<'s>, Class(klass): Class) -> Result<Handle<'s>> {
    class_array(thread, klass.as_ref().map_or(&[], |klass| &klass.interfaces))
}

fn access_flags(thread: &mut Mutator, class: Handle) -> i32 {
    run_intrinsic(thread, class, classes::access_flags)
}

fn class_file_version(_: &mut Mutator, class: Class) -> i32 {
    class.declared().map_or(vm().classes.newest_class_version.into(), |klass| {
        i32::from(klass.version.minor) << 16 | i32::from(klass.version.major)
    })
}

/// An array class has the signers of its element type.
fn signers<'s>(thread: &mut Mutator<'s>, Class(klass): Class) -> Result<Option<Handle<'s>>> {
    let signers = klass.and_then(|klass| mirror::existing(thread, klass.innermost())?.reference(&SIGNERS));
    signers.map(|signers| thread.handle(signers)).map(|signers| construction::clone(thread, signers)).transpose()
}

fn set_signers(thread: &mut Mutator, class: Class, signers: Option<Handle>) {
    if let Some(class) = class.declared().and_then(|klass| mirror::existing(thread, klass)) {
        class.set_reference(&SIGNERS, thread.get_nullable(signers));
    }
}

fn signature<'s>(thread: &mut Mutator<'s>, Class(klass): Class) -> Result<Option<Handle<'s>>> {
    let revision = klass.map(|klass| thread.keep_revision(klass.revision()));
    revision.map_or(Ok(None), |revision| generic_signature(thread, revision, revision.attributes()))
}

fn annotations<'s>(thread: &mut Mutator<'s>, Class(klass): Class, attribute: Attribute) -> Result<Option<Handle<'s>>> {
    let revision = klass.map(|klass| thread.keep_revision(klass.revision()));
    revision.map_or(Ok(None), |revision| attribute_bytes(thread, revision, revision.attributes(), attribute))
}

fn desired_assertion_status(_: &mut Mutator, class: Class) -> bool {
    class.declared().is_some_and(|klass| {
        vm().options.assertions_enabled(&klass.external_name(), klass.loader.kind == LoaderKind::Boot)
    })
}
