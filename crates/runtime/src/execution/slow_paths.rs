//! What an instruction does when a tier's own fast path will not serve.
//!
//! All tiers share these. Each also has fast paths that repeat the common cases, as the interpreter does for fields and
//! `instanceof`, and those must agree with what is here.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use davit_classfile::bytecode::InvokeKind;
use davit_layout::Slot;
use davit_loader::{Call, FieldRef, Intrinsic, KlassRef, MethodRef, RevisionRef};

use super::construction::new_array_from;
use super::exception::{throw, throw_error};
use super::{implicit, mapped_memory, resolve};
use crate::heap::allocation;
use crate::java_lang::method_handles::{FORM, FORM_ENTRY, method_of};
use crate::java_lang::mirror;
use crate::object::{Obj, throwables};
use crate::thread::{Handle, Mutator, Result, Value};

/// Serves every request of the thread. Java code calls this where it may be interrupted by `Thread.stop`.
#[cold]
pub fn poll(thread: &mut Mutator) -> Result<()> {
    if thread.take_deoptimization_request() {
        super::seams().tiering.deoptimize_frames(thread);
    }
    thread.serve_requests()?;
    mapped_memory::check_fault(thread)
}

/// `newarray` and `anewarray`.
#[inline]
pub fn new_array<'s>(thread: &mut Mutator<'s>, array_klass: KlassRef, length: i32) -> Result<Handle<'s>> {
    match usize::try_from(length) {
        Ok(length) => allocation::new_array(thread, array_klass, length),
        Err(_) => Err(implicit::negative_array_size(thread, length)),
    }
}

/// `multianewarray`. There must be at least one length, and no more than the class has dimensions.
pub fn new_multi_array<'s>(thread: &mut Mutator<'s>, array_klass: KlassRef, lengths: &[i32]) -> Result<Handle<'s>> {
    if let Some(&negative) = lengths.iter().find(|&&length| length < 0) {
        return Err(implicit::negative_array_size(thread, negative));
    }
    match array_klass.component {
        Some(component) if lengths.len() > 1 => new_array_from(thread, component, 0..lengths[0], |thread, _| {
            new_multi_array(thread, component, &lengths[1..])
        }),
        _ => new_array(thread, array_klass, lengths[0]),
    }
}

/// `instanceof`, for the constant at `index`. Null is no instance, and leaves the class unresolved (JVMS 6.5).
pub fn is_instance(thread: &mut Mutator, referrer: RevisionRef, index: u16, object: Option<Handle>) -> Result<bool> {
    let Some(object) = object else { return Ok(false) };
    let wanted = resolve::class(thread, referrer, index)?;
    Ok(thread.get(object).is_instance_of(wanted))
}

/// `checkcast`, for the constant at `index`. Null passes, and leaves the class unresolved (JVMS 6.5).
pub fn check_cast(thread: &mut Mutator, referrer: RevisionRef, index: u16, object: Option<Handle>) -> Result<()> {
    let Some(object) = object else { return Ok(()) };
    let (wanted, actual) = (resolve::class(thread, referrer, index)?, thread.get(object).klass());
    if actual.is_subtype_of(wanted) { Ok(()) } else { Err(implicit::class_cast(thread, actual, wanted)) }
}

/// The four field instructions: stores `value` if there is one, and returns what the field then holds.
///
/// # Safety
/// Unless the field is static, `object` is null or has it. `value` has its type.
pub unsafe fn access_field(
    thread: &mut Mutator,
    field: FieldRef,
    object: Option<Handle>,
    value: Option<Value>,
) -> Result<Slot> {
    let holder = match object {
        _ if field.access.is_static() => mirror::of(thread, field.holder)?,
        Some(object) => object,
        None => return Err(implicit::null_pointer(thread)),
    };
    let (holder, offset) = (thread.get(holder), field.offset as usize);
    // The field may be volatile.
    fence(SeqCst);
    // SAFETY: the holder has the field, and the caller vouches for the value.
    let result = unsafe {
        if let Some(value) = value {
            holder.write_slot(offset, field.basic_type, value.to_slot());
        }
        holder.read_slot(offset, field.basic_type)
    };
    fence(SeqCst);
    Ok(result)
}

/// The method that a resolved instance call in `caller` runs for this receiver.
pub fn select_callee(
    thread: &mut Mutator,
    caller: KlassRef,
    kind: InvokeKind,
    call: Call,
    receiver: Option<Handle>,
) -> Result<MethodRef> {
    let receiver = receiver.ok_or_else(|| implicit::null_pointer(thread))?;
    let class = thread.get(receiver).klass();
    match call {
        Call::Virtual { index, .. } => Ok(class.vtable()[index as usize]),
        Call::Interface(call) => call.select(class).map_err(|error| throw_error(thread, error)),
        Call::Direct(callee) if must_check_receiver(caller, kind, callee) && !class.is_subtype_of(caller) => {
            let message =
                format_args!("Receiver class {class} must be the current class or a subtype of interface {caller}");
            Err(throw(thread, throwables::ILLEGAL_ACCESS_ERROR, message))
        }
        Call::Direct(callee) | Call::Polymorphic(callee) => Ok(callee),
    }
}

/// Whether a direct call must check that its receiver implements `caller`, which the verifier does not.
pub fn must_check_receiver(caller: KlassRef, kind: InvokeKind, callee: MethodRef) -> bool {
    kind == InvokeKind::Special && caller.is_interface() && !callee.is_constructor()
}

/// The method to which an intrinsic of method handles passes its arguments, given the first and the last of them.
///
/// # Safety
/// They must be current values of the types that the intrinsic's lambda form passes.
#[inline]
pub unsafe fn select_handle_target(
    thread: &mut Mutator,
    intrinsic: Intrinsic,
    first: Slot,
    last: Slot,
) -> Result<MethodRef> {
    // SAFETY: only the intrinsics that are passed a reference there use the slot as one.
    let reference = |slot| unsafe { Obj::from_slot(slot) };
    let member = || reference(last).and_then(method_of);
    let target = match intrinsic {
        Intrinsic::InvokeBasic => {
            reference(first).and_then(|handle| method_of(handle.reference(&FORM)?.reference(&FORM_ENTRY)?)).map(Ok)
        }
        Intrinsic::LinkToStatic => member().map(Ok),
        Intrinsic::LinkToSpecial => reference(first).and(member()).map(Ok),
        Intrinsic::LinkToVirtual | Intrinsic::LinkToInterface => {
            reference(first).zip(member()).map(|(receiver, method)| method.select(receiver.klass()))
        }
    };
    target.ok_or_else(|| implicit::null_pointer(thread))?.map_err(|error| throw_error(thread, error))
}
