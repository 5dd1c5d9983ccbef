//! What loading needs from the rest of the VM.

use crate::{Failure, KlassRef, LoaderRef, Registry, Result, Symbol, Transformed};

/// The thread on whose behalf classes are loaded. Any method that takes `&mut self` may run Java code or collect.
pub trait Host {
    fn registry(&self) -> &'static Registry;

    fn definitions(&mut self) -> &mut Definitions;

    /// Calls `loadClass` on a Java class loader. `name` is in internal form. `None` stands for a null or primitive
    /// result.
    fn call_load_class(&mut self, loader: LoaderRef, name: Symbol) -> Result<Option<KlassRef>>;

    /// What agents make of a class file of the bootstrap loader, if they change it.
    fn transform_boot_class(&mut self, _name: Symbol, _bytes: &[u8]) -> Option<Transformed> {
        None
    }

    /// The class file of an [event class](crate::Klass::is_event) with what Flight Recorder adds, if it adds anything.
    fn extend_event_class(&self, _bytes: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// Tells of a new class of the bootstrap loader, and of the module, folder or jar that it came from.
    fn boot_class_loaded(&self, _klass: KlassRef, _location: &dyn std::fmt::Display) {}

    /// A class of the bootstrap loader can be found from now on. Of threads that race to load it, one is told.
    fn class_published(&mut self, _klass: KlassRef) {}

    /// Takes the last step of linking a class, in which another thread may be first.
    fn finish_linking(&mut self, klass: KlassRef) {
        klass.set_linked();
    }

    /// Lets a security manager refuse `referrer` the package of a class that it has found through `loader`.
    fn check_package_access(&mut self, _referrer: KlassRef, _loader: LoaderRef, _klass: KlassRef) -> Result<()> {
        Ok(())
    }

    /// If the pending exception is a `ClassNotFoundException`, replaces it by a `NoClassDefFoundError` that has
    /// `name` for its message and it for its cause.
    fn wrap_class_not_found(&mut self, name: Symbol);

    /// Describes the pending exception if it is a `LinkageError`, and leaves it pending.
    fn pending_linkage_error(&mut self) -> Option<Failure>;

    /// Describes the pending exception as `Throwable.toString` does, unless it is a `VirtualMachineError`.
    fn pending_ordinary_exception(&mut self) -> Option<String> {
        None
    }

    fn clear_pending(&mut self);

    /// Throws `StackOverflowError` if there is no room for deeper recursion.
    fn check_stack(&mut self) -> Result<()> {
        Ok(())
    }

    /// Has dead classes unloaded soon. The last ditch does it at once, and also clears soft references.
    fn reclaim_metadata(&mut self, last_ditch: bool);
}

/// What one thread is in the middle of loading, by which it notices a class that needs itself.
#[derive(Default)]
pub struct Definitions {
    /// The classes whose supertypes are being loaded.
    pub(crate) subtypes: Vec<(LoaderRef, Symbol<'static>)>,
    /// The names that loaders which are not parallel capable are being asked for.
    pub requests: Vec<(LoaderRef, Box<[u8]>)>,
}
