//! The fields through which a method handle or a member name leads to its method.

use davit_loader::MethodRef;

use crate::object::known::{KnownClass, KnownField, VmField};
use crate::object::{Obj, Reference};

pub static METHOD_HANDLE: KnownClass = KnownClass::new("java/lang/invoke/MethodHandle");
pub static FORM: KnownField<Reference> = METHOD_HANDLE.field("form");
pub static LAMBDA_FORM: KnownClass = KnownClass::new("java/lang/invoke/LambdaForm");
pub static FORM_ENTRY: VmField<Reference> = LAMBDA_FORM.field("vmentry");
pub static MEMBER_NAME: KnownClass = KnownClass::new("java/lang/invoke/MemberName");
pub static MEMBER_METHOD: KnownField<Reference> = MEMBER_NAME.field("method");
/// A field's offset or a method's vtable index; -1 for a method that has none.
pub static MEMBER_INDEX: VmField<i64> = MEMBER_NAME.field("vmindex");
pub static RESOLVED_METHOD_NAME: KnownClass = KnownClass::new("java/lang/invoke/ResolvedMethodName");
pub static RESOLVED_TARGET: VmField<i64> = RESOLVED_METHOD_NAME.field("vmtarget");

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
