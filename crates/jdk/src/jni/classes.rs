//! Finding and defining classes, and naming their members.

use davit_classfile::MethodDescriptor;
use davit_loader::{KlassRef, LoaderRef, MethodRef, Symbol};
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::{Mutator, Result, call, initialize, loading, mirror, native, seams, throw, throwables, vm};
use jni_sys::JNINativeMethod;

use super::env::{Success, Text};
use super::{Env, MethodId, Ref, native_call};
use crate::classes::definition::define_class;
use crate::classes::loaders::{loader_of, system_loader};

static LIBRARIES: KnownClass = KnownClass::new("jdk/internal/loader/NativeLibraries");
static LOADING_CLASS: KnownMethod = LIBRARIES.method("getFromClass", "()Ljava/lang/Class;");

/// The loader of the running native method, or of the class that is loading a library, or else the system loader.
fn context_loader(thread: &mut Mutator) -> Result<LoaderRef> {
    match thread.find_frame(|frame| Some(frame.method.holder)) {
        Some(caller) if Some(caller) == LIBRARIES.loaded() => {
            let class = call(thread, &LOADING_CLASS, &[])?.reference();
            Ok(thread.get_nullable(class).and_then(mirror::klass).unwrap_or(caller).loader)
        }
        Some(caller) => Ok(caller.loader),
        None => Ok(loader_of(thread, system_loader())),
    }
}

pub extern "C" fn define(env: Env, name: Text, loader: Ref, bytes: *const u8, length: i32) -> Ref {
    // SAFETY: C code passes that many bytes.
    let bytes = if length > 0 { unsafe { std::slice::from_raw_parts(bytes, length as usize) } } else { &[] };
    env.enter_for_object(|thread| define_class(thread, loader.handle(thread), name.get(), bytes.to_vec()))
}

pub extern "C" fn find(env: Env, name: Text) -> Ref {
    env.enter_for_object(|thread| {
        let (loader, name) = (context_loader(thread)?, name.or_empty());
        loading(thread, |_| davit_loader::check_name_length(name))?;
        // HotSpot also takes a class's descriptor, and libraries have come to rely on that.
        let name = name.strip_prefix(b"L").and_then(|name| name.strip_suffix(b";")).unwrap_or(name.0);
        let klass = loading(thread, |host| davit_loader::load_class(host, loader, name))?;
        initialize(thread, klass)?;
        mirror::of(thread, klass)
    })
}

/// How the JDK's own launcher finds its helper. A missing class is null, with nothing thrown.
#[unsafe(no_mangle)]
extern "C" fn JVM_FindClassFromBootLoader(env: Env, name: Text) -> Ref {
    env.enter_for_nullable(|thread| {
        let found =
            loading(thread, |host| davit_loader::find_class(host, vm().classes.boot_loader(), name.or_empty()))?;
        found.map(|klass| mirror::of(thread, klass)).transpose()
    })
}

pub extern "C" fn of_object(env: Env, object: Ref) -> Ref {
    env.enter_for_object(|thread| {
        object.required(thread).and_then(|object| mirror::of(thread, thread.get(object).klass()))
    })
}

fn klass_of(thread: &Mutator, class: Ref) -> Option<KlassRef> {
    class.get(thread).and_then(mirror::klass)
}

pub extern "C" fn superclass(env: Env, class: Ref) -> Ref {
    env.enter_for_nullable(|thread| {
        let superclass =
            klass_of(thread, class).filter(|klass| !klass.is_interface()).and_then(|klass| klass.superclass);
        superclass.map(|superclass| mirror::of(thread, superclass)).transpose()
    })
}

pub extern "C" fn is_assignable(env: Env, from: Ref, to: Ref) -> bool {
    env.peek(|thread| match klass_of(thread, from).zip(klass_of(thread, to)) {
        Some((from, to)) => from.is_subtype_of(to),
        None => from.get(thread) == to.get(thread),
    })
}

pub extern "C" fn is_instance(env: Env, object: Ref, class: Ref) -> bool {
    env.peek(|thread| {
        object
            .get(thread)
            .is_none_or(|object| klass_of(thread, class).is_some_and(|klass| object.is_instance_of(klass)))
    })
}

pub extern "C" fn module(env: Env, class: Ref) -> Ref {
    env.enter_for_nullable(|thread| {
        let module = class.required(thread).map(|class| mirror::klass(thread.get(class)))?;
        let module = module.map_or(vm().classes.java_base(), |klass| klass.module());
        Ok(thread.root_handle(&module.object))
    })
}

fn initialized(thread: &mut Mutator, class: Ref) -> Result<KlassRef> {
    let klass = class.klass(thread)?;
    initialize(thread, klass).map(|()| klass)
}

pub extern "C" fn method_id<const IS_STATIC: bool>(env: Env, class: Ref, name: Text, descriptor: Text) -> usize {
    env.enter(|thread| {
        let (klass, name, descriptor) =
            (initialized(thread, class)?, name.get().unwrap_or("<init>".into()), descriptor.or_empty());
        let is_inherited = !name.starts_with(b"<");
        let method =
            if is_inherited { klass.find_method(name, descriptor) } else { klass.declared_method(name, descriptor) };
        let method = method.filter(|method| method.access.is_static() == IS_STATIC);
        method.map(|method| MethodId::of(method).bits()).ok_or_else(|| throw(thread, throwables::NO_SUCH_METHOD, name))
    })
}

pub extern "C" fn field_id<const IS_STATIC: bool>(env: Env, class: Ref, name: Text, descriptor: Text) -> usize {
    env.enter(|thread| {
        let (klass, name, descriptor) = (initialized(thread, class)?, name.or_empty(), descriptor.or_empty());
        let field = klass.find_field_where(name, descriptor, |field| field.access.is_static() == IS_STATIC);
        let field = field.ok_or_else(|| {
            let message = if IS_STATIC { name.to_string() } else { format!("{klass}.{name} {descriptor}") };
            throw(thread, throwables::NO_SUCH_FIELD, message)
        })?;
        // An interface that declares the field has not been initialized along with the class.
        initialize(thread, field.holder).map(|()| field.address())
    })
}

pub extern "C" fn register_natives(env: Env, class: Ref, entries: *const JNINativeMethod, count: i32) -> i32 {
    env.enter(|thread| {
        let klass = class.klass(thread)?;
        // SAFETY: C code passes that many entries.
        for entry in (0..count.max(0) as usize).map(|index| unsafe { &*entries.add(index) }) {
            // SAFETY: an entry has two terminated strings, which last for the call.
            let [name, descriptor] =
                [entry.name, entry.signature].map(|text| unsafe { Text::from_ptr(text) }.or_empty());
            let method = native_method(thread, klass, name, descriptor)?;
            // The VM's own natives stay, since the JDK's would only call back into the VM.
            if !seams().linkage.is_built_in(method) {
                let address = super::lookup::announce_binding(thread, method, entry.fnPtr as usize);
                // SAFETY: C code vouches that its function has the method's signature.
                unsafe {
                    method.set_jni_address(address);
                    native::bind(method, (!entry.fnPtr.is_null()).then_some(native_call::call));
                }
            }
        }
        Ok(Success)
    })
}

fn native_method(thread: &mut Mutator, klass: KlassRef, name: Symbol, descriptor: Symbol) -> Result<MethodRef> {
    let problem = match klass.ancestry().find_map(|klass| klass.declared_method(name, descriptor)) {
        Some(method) if method.current().access.is_native() => return Ok(thread.keep_method(method.runnable())),
        Some(method) => match super::prefixes::wrapped_by(method) {
            Some(wrapped) => return Ok(thread.keep_method(wrapped)),
            None => "is not declared as native",
        },
        None => "name or signature does not match",
    };
    let method = MethodDescriptor(descriptor).describe(&klass.external_name(), name);
    Err(throw(thread, throwables::NO_SUCH_METHOD, format_args!("Method '{method}' {problem}")))
}

pub extern "C" fn unregister_natives(env: Env, class: Ref) -> i32 {
    env.enter(|thread| {
        for method in class.klass(thread)?.methods().map(MethodRef::runnable).filter(|method| method.access.is_native())
        {
            // SAFETY: no function is bound.
            unsafe { native::bind(method, None) };
        }
        Ok(Success)
    })
}
