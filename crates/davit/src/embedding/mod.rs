//! Calls between Rust and Java.
//!
//! The embedder's code always runs while its thread is safe, as native code does, and holds objects only through
//! global roots. Each call enters the VM for its own duration, and checks every type before Java code sees a value.

mod conversion;
mod natives;
mod overloads;
mod value;

use std::marker::PhantomData;

use davit_jdk::load_system_class;
use davit_runtime::{
    Handle, InNative, Mutator, OsThread, Thrown, call, call_virtual, construction, exception, has_ended, throw,
    throwables,
};

pub use self::conversion::{FromArguments, FromJava, ToJava};
use self::overloads::Kind;
pub use self::value::{Object, Value};
use crate::Error;

/// The way into the VM from one thread. [`Jvm`](crate::Jvm) dereferences to it, and native methods are given it.
///
/// Classes are named with dots, and found through the system class loader. Among the public methods of a name, the
/// most specific one that takes the arguments is called, as in Java; numbers are widened and boxed as needed. Java
/// code is trusted: through `Unsafe` or JNI it can do whatever native code can.
pub struct Java(PhantomData<*const ()>);

impl Java {
    /// The calling thread must be attached, and safe for as long as the result is within the embedder's reach.
    pub(crate) fn of_this_thread() -> Self {
        Self(PhantomData)
    }

    /// Runs `action` on any thread once the VM has started. The thread is a Java thread meanwhile.
    pub fn attach<R>(action: impl FnOnce(&Java) -> R) -> Result<R, Error> {
        struct Attachment;

        impl Drop for Attachment {
            fn drop(&mut self) {
                davit_jdk::detach_native_thread();
            }
        }

        let is_new = !OsThread::is_attached();
        if has_ended() || is_new && !davit_jdk::attach_native_thread() {
            return Err(Error::new("the VM has not started, has ended, or has no room for another thread"));
        }
        let _attachment = is_new.then(|| Attachment);
        Ok(action(&Self::of_this_thread()))
    }

    /// Calls a static method.
    pub fn call_static<R: FromJava>(&self, class: &str, method: &str, arguments: &[&dyn ToJava]) -> Result<R, Error> {
        let arguments = self.convert(arguments)?;
        let result = self.enter(|thread| {
            let class = load_system_class(thread, class)?;
            let (method, arguments) = overloads::choose(thread, class, method, Kind::Static, &arguments)?;
            call(thread, method, &arguments).map(|result| Value::from_vm(thread, method.result_type, result))
        })?;
        R::from_java(self, result)
    }

    /// Calls a method of an object.
    pub fn call<R: FromJava>(&self, object: &Object, method: &str, arguments: &[&dyn ToJava]) -> Result<R, Error> {
        let arguments = self.convert(arguments)?;
        let result = self.enter(|thread| {
            let object = object.handle(thread);
            let class = thread.get(object).klass();
            let (method, mut arguments) = overloads::choose(thread, class, method, Kind::Instance, &arguments)?;
            arguments.insert(0, object.into());
            call_virtual(thread, method, &arguments).map(|result| Value::from_vm(thread, method.result_type, result))
        })?;
        R::from_java(self, result)
    }

    /// Makes an object.
    pub fn new_object(&self, class: &str, arguments: &[&dyn ToJava]) -> Result<Object, Error> {
        let arguments = self.convert(arguments)?;
        self.enter(|thread| {
            let class = load_system_class(thread, class)?;
            let (method, mut arguments) = overloads::choose(thread, class, "<init>", Kind::Constructor, &arguments)?;
            let object = construction::instantiate(thread, class)?;
            arguments.insert(0, object.into());
            call(thread, method, &arguments).map(|_| Object::new(thread.get(object)))
        })
    }

    fn convert(&self, arguments: &[&dyn ToJava]) -> Result<Vec<Value>, Error> {
        arguments.iter().map(|argument| argument.to_java(self)).collect()
    }

    /// Runs `action`, which must call none of the embedder's code, in the VM.
    pub(crate) fn in_vm<R>(&self, action: impl FnOnce(&mut Mutator) -> R) -> R {
        // SAFETY: the embedder's code runs while its thread is safe, and no handle can leave `action`.
        let thread = unsafe { InNative::current() }.expect("a `Java` stays on its thread");
        thread.in_vm(|thread| thread.scope(action))
    }

    /// Like [`Self::in_vm`], and turns an exception into an error.
    pub(crate) fn enter<R>(&self, action: impl FnOnce(&mut Mutator) -> Result<R, Thrown>) -> Result<R, Error> {
        self.in_vm(|thread| {
            action(thread).map_err(|thrown| {
                let exception = thread.catch(thrown);
                Error::thrown(exception::summary(thread.get(exception)), Object::new(thread.get(exception)))
            })
        })
    }
}

/// Throws for an object that is not what the Rust side wants.
fn wrong_class(thread: &mut Mutator, object: Handle, wanted: &str) -> Thrown {
    let class = thread.get(object).klass();
    throw(thread, throwables::CLASS_CAST, format_args!("{class} cannot be converted to {wanted}"))
}
