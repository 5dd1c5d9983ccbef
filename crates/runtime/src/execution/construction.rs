//! Making objects where that may load or initialize a class, run Java code, or throw.

use davit_loader::KlassRef;

use super::call::call;
use super::exception::throw;
use super::initialization::initialize;
use super::loading::array_of;
use crate::heap::allocation;
use crate::object::known::{self, KnownClass, KnownMethod};
use crate::object::throwables;
use crate::thread::{Handle, Mutator, Result};
use crate::vm::vm;

static FINALIZER: KnownClass = KnownClass::new("java/lang/ref/Finalizer");
static REGISTER_FINALIZER: KnownMethod = FINALIZER.method("register", "(Ljava/lang/Object;)V");

/// Has the object finalized once it is unreachable, if its class has a finalizer. That is due when `Object`'s
/// constructor completes (JLS 12.6.1), and for a clone.
pub fn register_finalizer(thread: &mut Mutator, object: Handle) -> Result<()> {
    if thread.get(object).klass().header.has_finalizer && !vm().options.finalization_disabled {
        call(thread, &REGISTER_FINALIZER, &[object.into()])?;
    }
    Ok(())
}

/// What `new` does once its class is resolved: checks the class, initializes it and allocates.
pub fn instantiate<'s>(thread: &mut Mutator<'s>, klass: KlassRef) -> Result<Handle<'s>> {
    prepare_instantiation(thread, klass, throwables::INSTANTIATION_ERROR)?;
    allocation::new_instance(thread, klass)
}

/// Initializes a class that can have instances, and throws `failure` for one that cannot.
pub fn prepare_instantiation(thread: &mut Mutator, klass: KlassRef, failure: &str) -> Result<()> {
    if klass.access.is_abstract() || klass.is_interface() || klass.is_array() {
        return Err(throw(thread, failure, klass));
    }
    if klass == known::class::CLASS.get() {
        return Err(throw(thread, throwables::ILLEGAL_ACCESS, klass));
    }
    initialize(thread, klass)
}

/// What `Object.clone` makes of anything that is `Cloneable`.
pub fn clone<'s>(thread: &mut Mutator<'s>, original: Handle) -> Result<Handle<'s>> {
    let copy = allocation::copy(thread, original)?;
    register_finalizer(thread, copy)?;
    Ok(copy)
}

/// An array of `component` with one element for each item. Each call of `element` has a handle scope of its own.
pub fn new_array_from<'s, T>(
    thread: &mut Mutator<'s>,
    component: KlassRef,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut element: impl for<'i> FnMut(&mut Mutator<'i>, T) -> Result<Handle<'i>>,
) -> Result<Handle<'s>> {
    new_sparse_array_from(thread, component, items, |thread, item| element(thread, item).map(Some))
}

/// Like [`new_array_from`], for elements that may be null.
pub fn new_sparse_array_from<'s, T>(
    thread: &mut Mutator<'s>,
    component: KlassRef,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut element: impl for<'i> FnMut(&mut Mutator<'i>, T) -> Result<Option<Handle<'i>>>,
) -> Result<Handle<'s>> {
    let items = items.into_iter();
    let array_klass = array_of(thread, component)?;
    let array = allocation::new_array(thread, array_klass, items.len())?;
    for (index, item) in items.enumerate() {
        thread.scope(|thread| {
            let value = element(thread, item)?;
            thread.get(array).set_element(index, thread.get_nullable(value));
            Ok(())
        })?;
    }
    Ok(array)
}

/// An array of `component` that holds these objects.
pub fn new_array_holding<'s>(thread: &mut Mutator<'s>, component: KlassRef, objects: &[Handle]) -> Result<Handle<'s>> {
    new_array_from(thread, component, objects, |thread, &object| Ok(thread.handle(thread.get(object))))
}
