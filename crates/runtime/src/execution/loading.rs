//! Class loading on a thread's behalf: the loader's way into Java, and its errors as exceptions.

use davit_classfile::Symbol;
use davit_gc::Cause;
use davit_loader::{Definitions, Error, Failure, Host, KlassRef, LoaderRef, MethodRef, Pointer, Registry, Transformed};

use super::call::call_virtual;
use super::exception::{throw, throw_error, throw_new};
use super::{exception, implicit, initialization, package_access};
use crate::heap::{collection, out_of_memory};
use crate::java_lang::{mirror, strings};
use crate::object::known::{self, KnownClass, KnownField, KnownMethod, throwable};
use crate::object::{Obj, Reference, throwables};
use crate::recording;
use crate::sync::monitor;
use crate::thread::{Mutator, Result, Thrown};
use crate::tool_interface::{self, Event};
use crate::vm::vm;

static LOAD_CLASS: KnownMethod = known::loader::CLASS.method("loadClass", "(Ljava/lang/String;)Ljava/lang/Class;");
static LOCK_MAP: KnownField<Reference> = known::loader::CLASS.field("parallelLockMap");

/// Runs a function of the loader, and throws its error.
#[inline]
pub fn loading<T>(thread: &mut Mutator, action: impl FnOnce(&mut dyn Host) -> davit_loader::Result<T>) -> Result<T> {
    action(thread).map_err(|error| throw_error(thread, error))
}

pub fn load_boot_class(thread: &mut Mutator, name: &str) -> Result<KlassRef> {
    loading(thread, |host| davit_loader::load_class(host, vm().classes.boot_loader(), name))
}

/// A class or method, or the known name of one.
pub trait Loadable<T> {
    fn load(self, thread: &mut Mutator) -> Result<T>;
}

impl<T> Loadable<Pointer<T>> for Pointer<T> {
    #[inline]
    fn load(self, _: &mut Mutator) -> Result<Self> {
        Ok(self)
    }
}

impl Loadable<KlassRef> for &KnownClass {
    #[inline]
    fn load(self, thread: &mut Mutator) -> Result<KlassRef> {
        self.loaded().map_or_else(|| load_boot_class(thread, self.name()), Ok)
    }
}

impl Loadable<MethodRef> for &KnownMethod {
    fn load(self, thread: &mut Mutator) -> Result<MethodRef> {
        self.class().load(thread)?;
        Ok(self.get())
    }
}

/// The type of arrays of `component`.
pub fn array_of(thread: &mut Mutator, component: KlassRef) -> Result<KlassRef> {
    loading(thread, |host| host.registry().array_of(component))
}

fn call_load_class(thread: &mut Mutator, record: LoaderRef, name: Symbol) -> Result<Option<KlassRef>> {
    let loader = thread.root_handle(&record.object()).expect("a Java class loader has an object");
    let dotted: Vec<u8> = name.iter().map(|&byte| if byte == b'/' { b'.' } else { byte }).collect();
    let text = strings::from_symbol(thread, Symbol(&dotted))?;
    // A loader that has not declared itself parallel capable counts on being locked, and on not being asked for a
    // class that another thread has loaded meanwhile.
    let needs_lock = thread.get(loader).reference(&LOCK_MAP).is_none();
    if needs_lock {
        let request = (record, name.0.into());
        if thread.definitions().requests.contains(&request) && record.loaded_class(name).is_none() {
            return Err(throw(thread, throwables::CLASS_CIRCULARITY, name));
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
    Some(Failure { class: class.name().to_string().into(), message, cause: None })
}

impl Host for Mutator<'_> {
    fn registry(&self) -> &'static Registry {
        &vm().classes
    }

    fn definitions(&mut self) -> &mut Definitions {
        // SAFETY: only the stack's runner touches the cell, and only here, where it is borrowed for as long as the result.
        unsafe { &mut *self.definitions.get() }
    }

    fn call_load_class(&mut self, loader: LoaderRef, name: Symbol) -> davit_loader::Result<Option<KlassRef>> {
        self.scope(|thread| call_load_class(thread, loader, name)).map_err(|Thrown| Error::Pending)
    }

    fn transform_boot_class(&mut self, name: Symbol, bytes: &[u8]) -> Option<Transformed> {
        let agents = tool_interface::wanting(Event::ClassFileLoadHook)?;
        agents.class_file_loading(self, vm().classes.boot_loader(), Some(name), None, bytes)
    }

    fn extend_event_class(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        recording::recorder()?.extend_event_class(bytes)
    }

    fn boot_class_loaded(&self, klass: KlassRef, location: &dyn std::fmt::Display) {
        vm().log.class_loaded(klass, location);
    }

    fn class_published(&mut self, klass: KlassRef) {
        if let Some(agents) = tool_interface::wanting(Event::ClassLoad) {
            agents.class_loaded(self, klass);
        }
    }

    fn finish_linking(&mut self, klass: KlassRef) {
        match tool_interface::wanting(Event::ClassPrepare) {
            Some(agents) => initialization::link_and_announce(self, klass, agents),
            None => _ = klass.set_linked(),
        }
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
        if exception::is_pending(self, throwables::CLASS_NOT_FOUND) {
            let Thrown = self.scope(|thread| {
                let cause = thread.catch(Thrown);
                throw_new(thread, throwables::NO_CLASS_DEF_FOUND, Some(&name.to_text()), Some(cause))
            });
        }
    }

    fn pending_linkage_error(&mut self) -> Option<Failure> {
        let error = self.pending_exception().filter(|&error| exception::is_a(error, throwables::LINKAGE))?;
        let cause = error.reference(&throwable::CAUSE).filter(|&cause| cause != error).and_then(describe);
        Some(Failure { cause: cause.map(Box::new), ..describe(error)? })
    }

    fn pending_ordinary_exception(&mut self) -> Option<String> {
        let pending = self.pending_exception();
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
        if out_of_memory::is_prepared() {
            if last_ditch {
                collection::collect(self, Cause::LastDitch)
            } else {
                collection::collect_for_metadata(self)
            }
        }
    }
}
