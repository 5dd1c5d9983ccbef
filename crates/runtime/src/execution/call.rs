//! Calling Java from Rust.

use std::sync::atomic::Ordering::Acquire;

use davit_layout::Slot;
use davit_loader::{KlassRef, MethodRef};
use smallvec::SmallVec;

use super::exception::{throw, throw_error};
use super::initialization::initialize;
use super::loading::Loadable;
use super::{construction, implicit, seams};
use crate::object::throwables;
use crate::thread::{FrameKind, Handle, Mutator, Result, Value};

/// Calls any method in its best tier, with one word for each argument. It roots them before anything can collect.
///
/// # Safety
/// `words` must be current values of the method's argument types. A static method's class must be initialized, or be
/// in the middle of it on this thread.
#[inline]
pub unsafe fn invoke(thread: &mut Mutator, method: MethodRef, words: &[Slot]) -> Result<Slot> {
    // SAFETY: the caller vouches for the words and the class.
    thread.opaquely(|thread| unsafe { seams().interpreter.invoke(thread, method, words) })
}

/// Like [`invoke`], but goes straight to the method's compiled code if it has any.
///
/// # Safety
/// As for [`invoke`].
#[inline]
pub unsafe fn invoke_directly(thread: &mut Mutator, method: MethodRef, words: &[Slot]) -> Result<Slot> {
    // SAFETY: the caller vouches for the words and the class. The top frame is a live record of this thread.
    unsafe {
        let is_in_interpreter =
            thread.top_frame().as_ref().is_some_and(|top| !matches!(top.kind, FrameKind::Native | FrameKind::Compiled));
        let is_compiled = method.header.is_compiled.load(Acquire);
        if !is_compiled || is_in_interpreter || thread.may_be_traced() || thread.is_native_stack_full() {
            return invoke(thread, method, words);
        }
        thread.opaquely(|thread| seams().tiering.call_compiled(thread, method, words))
    }
}

/// Calls exactly this method, after initializing its class if it is static. The receiver is the first argument.
pub fn call<'s>(thread: &mut Mutator<'s>, method: impl Loadable<MethodRef>, arguments: &[Value]) -> Result<Value<'s>> {
    let method = method.load(thread)?;
    if method.access.is_static() {
        initialize(thread, method.holder)?;
    } else if matches!(arguments, [Value::Reference(None), ..]) {
        return Err(implicit::null_pointer(thread));
    }
    assert!(takes(thread, method, arguments), "{arguments:?} are not the arguments of {}", method.describe());
    let words: SmallVec<[Slot; 8]> = arguments.iter().map(|argument| argument.to_slot()).collect();
    // SAFETY: the arguments have been checked, and the result is of the method's type.
    unsafe { invoke(thread, method, &words).map(|result| Value::from_slot(thread, method.result_type, result)) }
}

fn takes(thread: &Mutator, method: MethodRef, arguments: &[Value]) -> bool {
    let types = method.argument_types();
    if types.len() != arguments.len() || !arguments.iter().zip(types).all(|(value, wanted)| value.fits(wanted)) {
        return false;
    }
    let object = |value: &Value| if let Value::Reference(handle) = *value { thread.get_nullable(handle) } else { None };
    let (receiver, rest) = arguments.split_at(usize::from(!method.access.is_static()));
    let mut parameters = rest.iter().zip(method.signature().parameters());
    receiver.iter().filter_map(object).all(|receiver| receiver.is_instance_of(method.holder))
        && (rest.iter().all(|value| object(value).is_none())
            || parameters.all(|(value, declared)| {
                object(value).is_none_or(|object| object.has_type(declared.0.0, method.holder.loader))
            }))
}

/// Like [`call`], for the method that the receiver's class selects.
pub fn call_virtual<'s>(
    thread: &mut Mutator<'s>,
    method: impl Loadable<MethodRef>,
    arguments: &[Value],
) -> Result<Value<'s>> {
    let method = method.load(thread)?;
    let receiver = arguments[0].reference().ok_or_else(|| implicit::null_pointer(thread))?;
    let target = method.select(thread.get(receiver).klass()).map_err(|error| throw_error(thread, error))?;
    call(thread, target, arguments)
}

/// Makes an object with the constructor that has this descriptor.
pub fn construct<'s>(
    thread: &mut Mutator<'s>,
    class: impl Loadable<KlassRef>,
    descriptor: &str,
    arguments: &[Value],
) -> Result<Handle<'s>> {
    let class = class.load(thread)?;
    let constructor = class.declared_method("<init>", descriptor);
    let constructor = constructor
        .ok_or_else(|| throw(thread, throwables::NO_SUCH_METHOD, format_args!("{class}.<init>{descriptor}")))?;
    let object = construction::instantiate(thread, class)?;
    let arguments: SmallVec<[Value; 8]> = [object.into()].into_iter().chain(arguments.iter().copied()).collect();
    call(thread, constructor, &arguments).map(|_| object)
}
