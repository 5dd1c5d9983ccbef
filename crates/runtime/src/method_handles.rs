//! Where the intrinsics of method handles lead.

use davit_layout::Slot;
use davit_loader::{Intrinsic, MethodRef};

use crate::known::{KnownClass, KnownField};
use crate::{Obj, Reference, Result, Thread, implicit};

pub static METHOD_HANDLE: KnownClass = KnownClass::new("java/lang/invoke/MethodHandle");
pub static FORM: KnownField<Reference> = METHOD_HANDLE.field("form");
pub static LAMBDA_FORM: KnownClass = KnownClass::new("java/lang/invoke/LambdaForm");
pub static FORM_ENTRY: KnownField<Reference> = LAMBDA_FORM.field("vmentry");
pub static MEMBER_NAME: KnownClass = KnownClass::new("java/lang/invoke/MemberName");
pub static MEMBER_METHOD: KnownField<Reference> = MEMBER_NAME.field("method");
/// A field's offset or a method's vtable index; -1 for a method that has none.
pub static MEMBER_INDEX: KnownField<i64> = MEMBER_NAME.field("vmindex");
pub static RESOLVED_METHOD_NAME: KnownClass = KnownClass::new("java/lang/invoke/ResolvedMethodName");
pub static RESOLVED_TARGET: KnownField<i64> = RESOLVED_METHOD_NAME.field("vmtarget");

/// The method that a resolved `MemberName` stands for.
#[inline]
pub fn method_of(member: Obj<'_>) -> Option<MethodRef> {
    resolved_method(member.reference(&MEMBER_METHOD)?)
}

/// The method that a `ResolvedMethodName` stands for.
#[inline]
pub fn resolved_method(name: Obj<'_>) -> Option<MethodRef> {
    // SAFETY: the field is the address of a method, whose class the same object keeps loaded.
    unsafe { MethodRef::from_address(name.get(&RESOLVED_TARGET) as usize) }
}

/// The method that an intrinsic passes its arguments to, given the first and the last of them.
///
/// # Safety
/// They must be current values of the types that the intrinsic's lambda form passes.
#[inline]
pub unsafe fn select_target(thread: &mut Thread, intrinsic: Intrinsic, first: Slot, last: Slot) -> Result<MethodRef> {
    // SAFETY: by the caller's promise, for the intrinsics that use it as a reference.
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
    target.ok_or_else(|| implicit::null_pointer(thread))?.map_err(|error| thread.throw_error(error))
}
