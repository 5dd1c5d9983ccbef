//! Calling Java from Rust.

use davit_layout::Slot;
use davit_loader::{KlassRef, MethodRef};
use smallvec::SmallVec;

use crate::known::Loadable;
use crate::{Handle, Result, Thread, Value, allocation, implicit, initialize, throwables, vm};

/// Calls any method in its best tier, with one word for each argument. It roots them before anything can collect.
///
/// # Safety
/// `words` must be current values of the method's argument types. A static method's class must be initialized, or be
/// in the middle of it on this thread.
#[inline]
pub unsafe fn invoke(thread: &mut Thread, method: MethodRef, words: &[Slot]) -> Result<Slot> {
    // SAFETY: by the caller's promise.
    unsafe { vm().interpreter.invoke(thread, method, words) }
}

/// Calls exactly this method, after initializing its class if it is static. The receiver is the first argument.
///
/// The caller answers for the classes of the references that it passes.
pub fn call(thread: &mut Thread, method: impl Loadable<MethodRef>, arguments: &[Value]) -> Result<Value> {
    let method = method.load(thread)?;
    if method.access.is_static() {
        initialize(thread, method.holder)?;
    } else if matches!(arguments, [Value::Reference(None), ..]) {
        return Err(implicit::null_pointer(thread));
    }
    let types = method.argument_types();
    let fit = types.len() == arguments.len() && arguments.iter().zip(types).all(|(value, wanted)| value.fits(wanted));
    assert!(fit, "{arguments:?} are not the arguments of {}", method.describe());
    let words: SmallVec<[Slot; 8]> = arguments.iter().map(|argument| argument.to_slot()).collect();
    // SAFETY: the arguments have been checked, and the result is of the method's type.
    unsafe { invoke(thread, method, &words).map(|result| Value::from_slot(thread, method.result_type, result)) }
}

/// Like [`call`], for the method that the receiver's class selects.
pub fn call_virtual(thread: &mut Thread, method: impl Loadable<MethodRef>, arguments: &[Value]) -> Result<Value> {
    let method = method.load(thread)?;
    let receiver = arguments[0].reference().ok_or_else(|| implicit::null_pointer(thread))?;
    let target = method.select(thread.get(receiver).klass()).map_err(|error| thread.throw_error(error))?;
    call(thread, target, arguments)
}

/// Makes an object with the constructor that has this descriptor.
pub fn construct(
    thread: &mut Thread,
    class: impl Loadable<KlassRef>,
    descriptor: &str,
    arguments: &[Value],
) -> Result<Handle> {
    let class = class.load(thread)?;
    let constructor = class.declared_method("<init>", descriptor);
    let constructor = constructor
        .ok_or_else(|| thread.throw(throwables::NO_SUCH_METHOD, format_args!("{class}.<init>{descriptor}")))?;
    let object = allocation::instantiate(thread, class)?;
    let arguments: SmallVec<[Value; 8]> = [object.into()].into_iter().chain(arguments.iter().copied()).collect();
    call(thread, constructor, &arguments).map(|_| object)
}
