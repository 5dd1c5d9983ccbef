//! Class loading on a thread's behalf: the loader's way into Java, and its errors as exceptions.

use davit_classfile::Symbol;
use davit_gc::Cause;
use davit_loader::{Definitions, Error, Failure, Host, KlassRef, LoaderRef, Registry};

use crate::implicit::{self, Shortage};
use crate::known::{self, KnownField, KnownMethod, throwable};
use crate::{
    Handle, Obj, Reference, Result, Thread, Thrown, call_virtual, collection, exception, mirror, monitor,
    package_access, strings, throwables, vm,
};

static LOAD_CLASS: KnownMethod = known::loader::CLASS.method("loadClass", "(Ljava/lang/String;)Ljava/lang/Class;");
static LOCK_MAP: KnownField<Reference> = known::loader::CLASS.field("parallelLockMap");

impl Thread {
    /// Runs a function of the loader, and throws its error.
    #[inline]
    pub fn loading<T>(&mut self, action: impl FnOnce(&mut dyn Host) -> davit_loader::Result<T>) -> Result<T> {
        action(self).map_err(|error| self.throw_error(error))
    }

    #[cold]
    pub fn throw_error(&mut self, error: Error) -> Thrown {
        match error {
            Error::Pending => Thrown,
            Error::Failure(failure) => self.scope(|thread| throw_failure(thread, &failure)),
        }
    }
}

fn throw_failure(thread: &mut Thread, failure: &Failure) -> Thrown {
    if failure.class == throwables::OUT_OF_MEMORY {
        return implicit::out_of_memory(thread, Shortage::Metaspace);
    }
    let cause = failure.cause.as_ref().map(|cause| {
        let thrown = throw_failure(thread, cause);
        thread.catch(thrown)
    });
    thread.throw_new(&failure.class, failure.message.as_deref(), cause)
}

/// The type of arrays of `component`.
pub fn array_of(thread: &mut Thread, component: KlassRef) -> Result<KlassRef> {
    thread.loading(|host| host.registry().array_of(component))
}

fn call_load_class(thread: &mut Thread, record: LoaderRef, name: Symbol) -> Result<Option<KlassRef>> {
    let loader = Handle::from_root(record.object()).expect("a Java class loader has an object");
    let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    let text = strings::from_symbol(thread, Symbol(&dotted))?;
    // A loader that has not declared itself parallel capable counts on being locked, and on not being asked for a
    // class that another thread has loaded meanwhile.
    let needs_lock = thread.get(loader).reference(&LOCK_MAP).is_none();
    if needs_lock {
        let request = (record, name.0.into());
        if thread.definitions().requests.contains(&request) && record.loaded_class(name).is_none() {
            return Err(thread.throw(throwables::CLASS_CIRCULARITY, name));
        }
        thread.definitions().requests.push(request);
        monitor::enter(thread, loader);
    }
    let class = match record.loaded_class(name) {
        Some(klass) => Ok(Some(klass)),
        None => call_virtual(thread, &LOAD_CLASS, &[loader.into(), text.into()])
            .map(|class| thread.get_nullable(class.reference()).and_then(mirror::klass)),
    };
    if needs_lock {
        monitor::try_exit(thread, thread.get(loader));
        thread.definitions().requests.pop();
    }
    class
}

/// An exception as a failure that can be thrown again, if the bootstrap loader knows its class.
fn describe(exception: Obj<'_>) -> Option<Failure> {
    let class = exception.klass().ancestry().find(|class| class.loader == vm().classes.boot_loader())?;
    let message = exception.reference(&throwable::MESSAGE).map(strings::to_text);
    Some(Failure { class: class.name.to_string().into(), message, cause: None })
}

impl Host for Thread {
    fn registry(&self) -> &'static Registry {
        &vm().classes
    }

    fn definitions(&mut self) -> &mut Definitions {
        self.definitions.get_mut()
    }

    fn call_load_class(&mut self, loader: LoaderRef, name: Symbol) -> davit_loader::Result<Option<KlassRef>> {
        self.scope(|thread| call_load_class(thread, loader, name)).map_err(|Thrown| Error::Pending)
    }

    fn transform_boot_class(&mut self, name: Symbol, bytes: &[u8]) -> Option<Vec<u8>> {
        vm().linkage.transform_boot_class(self, name, bytes)
    }

    fn boot_class_loaded(&self, klass: KlassRef, location: &dyn std::fmt::Display) {
        vm().log.class_loaded(klass, location);
    }

    fn check_package_access(
        &mut self,
        referrer: KlassRef,
        loader: LoaderRef,
        klass: KlassRef,
    ) -> davit_loader::Result<()> {
        package_access::check(self, referrer, loader, klass).map_err(|Thrown| Error::Pending)
    }

    fn wrap_class_not_found(&mut self, name: Symbol) {
        if self.is_throwing(throwables::CLASS_NOT_FOUND) {
            let Thrown = self.scope(|thread| {
                let cause = thread.catch(Thrown);
                thread.throw_new(throwables::NO_CLASS_DEF_FOUND, Some(&name.to_text()), Some(cause))
            });
        }
    }

    fn pending_linkage_error(&mut self) -> Option<Failure> {
        let error = self.load(&self.pending_exception).filter(|&error| exception::is_a(error, throwables::LINKAGE))?;
        let cause = error.reference(&throwable::CAUSE).filter(|&cause| cause != error).and_then(describe);
        Some(Failure { cause: cause.map(Box::new), ..describe(error)? })
    }

    fn pending_ordinary_exception(&mut self) -> Option<String> {
        let pending = self.load(&self.pending_exception);
        pending.filter(|&pending| !exception::is_a(pending, "java/lang/VirtualMachineError")).map(exception::summary)
    }

    fn check_stack(&mut self) -> davit_loader::Result<()> {
        if self.is_native_stack_full() {
            let Thrown = implicit::stack_overflow(self);
            return Err(Error::Pending);
        }
        Ok(())
    }

    fn clear_pending(&mut self) {
        self.take_exception();
    }

    fn reclaim_metadata(&mut self, last_ditch: bool) {
        // Early in booting no class can die, and the collector may not yet know the classes that it reads.
        if crate::implicit::has_prepared_errors() {
            collection::collect(self, if last_ditch { Cause::LastDitch } else { Cause::Metadata });
        }
    }
}
