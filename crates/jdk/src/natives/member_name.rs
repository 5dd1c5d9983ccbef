//! `MethodHandleNatives`: resolving the `MemberName`s behind method handles, and retargeting call sites.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use davit_classfile::{AccessFlags, ReferenceKind, Symbol};
use davit_layout::BasicType;
use davit_loader::{
    Annotations, Call, FieldRef, KlassRef, MethodRef, SymbolicMember, link_call, link_class, link_field,
};
use davit_runtime::known::{self, KnownClass, KnownField, VmField};
use davit_runtime::method_handles::{
    MEMBER_INDEX, MEMBER_METHOD, MEMBER_NAME, RESOLVED_METHOD_NAME, RESOLVED_TARGET, method_of,
};
use davit_runtime::{
    Handle, Loadable, Mutator, Obj, Reference, Result, Thrown, construction, loading, mirror, seams, strings, throw,
    throw_error, throwables,
};

use super::nothing;
use crate::classes::reflection;
use crate::types::Typed;
use crate::types::push_descriptor;

natives! {
    "java/lang/invoke/MethodHandleNatives" {
        "registerNatives()V" => nothing,
        "init(Ljava/lang/invoke/MemberName;Ljava/lang/Object;)V" => init,
        "expand(Ljava/lang/invoke/MemberName;)V" => expand,
        "resolve(Ljava/lang/invoke/MemberName;Ljava/lang/Class;IZ)Ljava/lang/invoke/MemberName;" => resolve,
        "objectFieldOffset(Ljava/lang/invoke/MemberName;)J" => field_offset,
        "staticFieldOffset(Ljava/lang/invoke/MemberName;)J" => field_offset,
        "staticFieldBase(Ljava/lang/invoke/MemberName;)Ljava/lang/Object;" => holder_mirror,
        "getMemberVMInfo(Ljava/lang/invoke/MemberName;)Ljava/lang/Object;" => vm_info,
        // The VM lists no constants for the JDK's assertions to compare.
        "getNamedCon(I[Ljava/lang/Object;)I" => |_: &mut Mutator| 0,
        "setCallSiteTargetNormal(Ljava/lang/invoke/CallSite;Ljava/lang/invoke/MethodHandle;)V" => set_target,
        "setCallSiteTargetVolatile(Ljava/lang/invoke/CallSite;Ljava/lang/invoke/MethodHandle;)V" => set_target,
        "clearCallSiteContext(Ljava/lang/invoke/MethodHandleNatives$CallSiteContext;)V" => nothing,
    }
}

static HOLDER: KnownField<Reference> = MEMBER_NAME.field("clazz");
static NAME: KnownField<Reference> = MEMBER_NAME.field("name");
/// A `Class`, a `MethodType` or a descriptor.
static TYPE: KnownField<Reference> = MEMBER_NAME.field("type");
/// The access flags, the `IS_` bits, and the reference kind.
static FLAGS: KnownField<i32> = MEMBER_NAME.field("flags");
static RESOLVED_HOLDER: VmField<Reference> = RESOLVED_METHOD_NAME.field("vmholder");
static RESOLVED_ANCHOR: VmField<Reference> = RESOLVED_METHOD_NAME.field("vm_anchor");

static METHOD_TYPE: KnownClass = KnownClass::new("java/lang/invoke/MethodType");
static RESULT_TYPE: KnownField<Reference> = METHOD_TYPE.field("rtype");
pub(super) static PARAMETER_TYPES: KnownField<Reference> = METHOD_TYPE.field("ptypes");

static CALL_SITE: KnownClass = KnownClass::new("java/lang/invoke/CallSite");
static TARGET: KnownField<Reference> = CALL_SITE.field("target");

const IS_METHOD: i32 = 1 << 16;
const IS_CONSTRUCTOR: i32 = 1 << 17;
const IS_FIELD: i32 = 1 << 18;
const IS_CALLER_SENSITIVE: i32 = 1 << 20;
const IS_TRUSTED_FINAL: i32 = 1 << 21;
const KIND_SHIFT: i32 = 24;

/// The mode of `MethodHandles.publicLookup`, whose lookup class means nothing.
const UNCONDITIONAL: i32 = 0x20;

fn reference_kind(member: Obj<'_>) -> Option<ReferenceKind> {
    ReferenceKind::from_number((member.get(&FLAGS) >> KIND_SHIFT) as u8 & 0xf)
}

fn set_resolved(thread: &mut Mutator, member: Handle, holder: KlassRef, flags: i32, index: i64) -> Result<()> {
    let holder = mirror::of(thread, holder)?;
    let member = thread.get(member);
    member.set_reference(&HOLDER, Some(thread.get(holder)));
    member.set(&FLAGS, flags);
    // SAFETY: the index is only handed back to the JDK, or compared with the offsets of fields.
    unsafe { member.set_vm_field(&MEMBER_INDEX, index) };
    Ok(())
}

fn set_resolved_field(thread: &mut Mutator, member: Handle, field: FieldRef, is_setter: bool) -> Result<()> {
    let kind = match (is_setter, field.access.is_static()) {
        (false, false) => ReferenceKind::GetField,
        (false, true) => ReferenceKind::GetStatic,
        (true, false) => ReferenceKind::PutField,
        (true, true) => ReferenceKind::PutStatic,
    };
    let trust = if field.is_trusted_final() { IS_TRUSTED_FINAL } else { 0 };
    let flags = i32::from(field.access.bits()) | IS_FIELD | trust | (kind as i32) << KIND_SHIFT;
    set_resolved(thread, member, field.holder, flags, field.offset.into())
}

/// A `ResolvedMethodName`, which keeps this version of its method loaded.
pub(super) fn resolved_name<'s>(thread: &mut Mutator<'s>, method: MethodRef) -> Result<Handle<'s>> {
    let revision = method.revision();
    let anchor = revision.anchor().and_then(|anchor| thread.root_handle(anchor));
    let (holder, class) = (mirror::of(thread, method.holder)?, RESOLVED_METHOD_NAME.load(thread)?);
    let resolved = construction::instantiate(thread, class)?;
    // SAFETY: the target is a method, and the anchor keeps it loaded.
    unsafe {
        thread.get(resolved).set_vm_field(&RESOLVED_TARGET, method.address() as i64);
        thread.get(resolved).set_vm_reference(&RESOLVED_HOLDER, Some(thread.get(holder)));
        thread.get(resolved).set_vm_reference(&RESOLVED_ANCHOR, thread.get_nullable(anchor));
    }
    Ok(resolved)
}

/// A method's modifiers, and whether it is caller sensitive.
pub(super) fn method_flags(method: MethodRef) -> i32 {
    let sensitivity = if method.annotations.contains(Annotations::CALLER_SENSITIVE) { IS_CALLER_SENSITIVE } else { 0 };
    i32::from(method.access.bits()) | sensitivity
}

/// Makes `member` stand for a call of a method that was found through the class `through`.
fn set_resolved_call(thread: &mut Mutator, member: Handle, call: Call, through: KlassRef) -> Result<()> {
    let method = call.method();
    // An interface call of a private method, or of one of `Object`'s, needs no search of the receiver's interfaces.
    let call = if matches!(call, Call::Interface(_)) { method.virtual_call() } else { call };
    let (kind, holder) = match call {
        _ if method.access.is_static() => (ReferenceKind::InvokeStatic, method.holder),
        Call::Direct(_) | Call::Polymorphic(_) => (ReferenceKind::InvokeSpecial, method.holder),
        Call::Virtual { .. } => (ReferenceKind::InvokeVirtual, method.holder),
        Call::Interface(_) if through.is_interface() => (ReferenceKind::InvokeInterface, method.holder),
        Call::Interface(_) => (ReferenceKind::InvokeVirtual, through),
    };
    let resolved = resolved_name(thread, method)?;
    thread.get(member).set_reference(&MEMBER_METHOD, Some(thread.get(resolved)));

    let category = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    let flags = method_flags(method) | category | (kind as i32) << KIND_SHIFT;
    set_resolved(thread, member, holder, flags, if let Call::Virtual { index, .. } = call { index.into() } else { -1 })
}

fn set_resolved_method(thread: &mut Mutator, member: Handle, method: MethodRef) -> Result<()> {
    set_resolved_call(thread, member, method.virtual_call(), method.holder)
}

/// Makes `member` stand for the version of a method that a frame runs.
pub(super) fn set_running_method(thread: &mut Mutator, member: Handle, method: MethodRef) -> Result<()> {
    set_resolved_method(thread, member, method.identity())?;
    if method != method.identity() {
        let resolved = resolved_name(thread, method)?;
        thread.get(member).set_reference(&MEMBER_METHOD, Some(thread.get(resolved)));
    }
    Ok(())
}

/// Makes `member` stand for a `Field`, `Method` or `Constructor`. It is left empty for a polymorphic method.
fn init(thread: &mut Mutator, member: Handle, reflected: Handle) -> Result<()> {
    let reflected = thread.get(reflected);
    if reflection::FIELD.is_instance(reflected) {
        let field = reflection::field_of(reflected);
        return set_resolved_field(thread, member, field, false);
    }
    match reflection::method_of(reflected) {
        method if method.is_signature_polymorphic() => Ok(()),
        method => set_resolved_method(thread, member, method),
    }
}

fn descriptor_of(member_type: Obj<'_>) -> Option<Vec<u8>> {
    let mut descriptor = Vec::new();
    if known::string::CLASS.is_instance(member_type) {
        return Some(strings::to_symbol(member_type));
    } else if METHOD_TYPE.is_instance(member_type) {
        let parameters = member_type.reference(&PARAMETER_TYPES)?;
        descriptor.push(b'(');
        for index in 0..parameters.length() {
            push_descriptor(&mut descriptor, parameters.element(index)?);
        }
        descriptor.push(b')');
        push_descriptor(&mut descriptor, member_type.reference(&RESULT_TYPE)?);
    } else {
        push_descriptor(&mut descriptor, Some(member_type).filter(|&class| known::class::CLASS.is_instance(class))?);
    }
    Some(descriptor)
}

fn resolve<'s>(
    thread: &mut Mutator<'s>,
    member: Handle<'s>,
    caller: Option<Handle>,
    mode: i32,
    is_speculative: bool,
) -> Result<Option<Handle<'s>>> {
    let caller = thread.get_nullable(caller).and_then(mirror::klass).filter(|_| mode & UNCONDITIONAL == 0);
    match link(thread, member, caller, is_speculative) {
        Ok(true) => Ok(Some(member)),
        Ok(false) | Err(Thrown) if is_speculative => {
            thread.take_exception();
            Ok(None)
        }
        Ok(false) if thread.get(member).get(&FLAGS) & IS_FIELD != 0 => {
            Err(throw(thread, throwables::NO_SUCH_FIELD, "field resolution failed"))
        }
        Ok(false) => Err(throw(thread, throwables::NO_SUCH_METHOD, "method resolution failed")),
        Err(thrown) => Err(thrown),
    }
}

/// Resolves `member`, and says whether it names anything that a handle can refer to.
fn link(thread: &mut Mutator, member: Handle, referrer: Option<KlassRef>, is_speculative: bool) -> Result<bool> {
    let object = thread.get(member);
    if object.reference(&MEMBER_METHOD).is_some() {
        return Ok(true);
    }
    let klass = object.reference(&HOLDER).and_then(mirror::klass);
    let name = object.reference(&NAME).map(strings::to_symbol).filter(|name| name != b"<clinit>");
    let descriptor = object.reference(&TYPE).and_then(descriptor_of);
    let (Some(klass), Some(name), Some(descriptor), Some(kind)) = (klass, name, descriptor, reference_kind(object))
    else {
        return Ok(false);
    };
    let klass = if klass.is_array() { known::object::CLASS.get() } else { klass };
    loading(thread, |host| link_class(host, klass))?;
    let symbolic = SymbolicMember { klass, name: Symbol(&name), descriptor: Symbol(&descriptor), referrer };
    let Some(invoke_kind) = kind.invoke_kind() else {
        let field = loading(thread, |host| link_field(host, symbolic))?;
        let is_setter = matches!(kind, ReferenceKind::PutField | ReferenceKind::PutStatic);
        return set_resolved_field(thread, member, field, is_setter).map(|()| true);
    };
    match loading(thread, |host| Ok(link_call(host, symbolic, invoke_kind)))? {
        Ok(Call::Polymorphic(_)) => Ok(false),
        Ok(call) => set_resolved_call(thread, member, call, klass).map(|()| true),
        // Most lambda forms are first sought among those that the JDK comes with, so a miss should be cheap.
        Err(_) if is_speculative => Ok(false),
        Err(error) => Err(throw_error(thread, error)),
    }
}

/// Fills in the class, name and type that a resolved member lacks.
fn expand(thread: &mut Mutator, member: Handle) -> Result<()> {
    let object = thread.get(member);
    let field = || {
        let (offset, flags) = (object.get(&MEMBER_INDEX), AccessFlags::from_bits_retain(object.get(&FLAGS) as u16));
        let mut fields = mirror::klass(object.reference(&HOLDER)?)?.fields();
        fields.find(|field| i64::from(field.offset) == offset && field.access.is_static() == flags.is_static())
    };
    let method = method_of(object);
    let field = if method.is_some() { None } else { field() };
    let (holder, name, descriptor) = match (&method, &field) {
        (Some(method), _) => (method.holder, method.name(), method.descriptor()),
        (_, Some(field)) => (field.holder, field.name(), field.descriptor()),
        _ => return Err(throw(thread, throwables::INTERNAL, "nothing to expand")),
    };
    let values = [
        (&HOLDER, mirror::of(thread, holder)?),
        (&NAME, strings::intern_symbol(thread, name)?),
        (&TYPE, strings::from_symbol(thread, descriptor)?),
    ];
    let member = thread.get(member);
    for (field, value) in values.into_iter().filter(|(field, _)| member.reference(field).is_none()) {
        member.set_reference(field, Some(thread.get(value)));
    }
    Ok(())
}

fn field_offset(thread: &mut Mutator, member: Handle) -> i64 {
    thread.get(member).get(&MEMBER_INDEX)
}

fn holder_mirror<'s>(thread: &mut Mutator<'s>, member: Handle) -> Option<Handle<'s>> {
    thread.get(member).reference(&HOLDER).map(|holder| thread.handle(holder))
}

/// An index and a target for the JDK's assertions, which expect an index of any method that is selected by receiver.
fn vm_info<'s>(thread: &mut Mutator<'s>, member: Handle) -> Result<Handle<'s>> {
    let (index, target) = match (reference_kind(thread.get(member)), field_offset(thread, member)) {
        (Some(ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface), index) => (index.max(0), Some(member)),
        (_, index) if thread.get(member).get(&FLAGS) & IS_FIELD != 0 => (index, holder_mirror(thread, member)),
        _ => (-1, Some(member)),
    };
    let index = Typed(BasicType::Long, index.into()).boxed(thread)?;
    let parts: Vec<_> = index.into_iter().chain(target).collect();
    construction::new_array_holding(thread, known::object::CLASS.get(), &parts)
}

fn set_target(thread: &mut Mutator, site: Handle, target: Option<Handle>) {
    thread.get(site).set_reference(&TARGET, thread.get_nullable(target));
    fence(SeqCst);
    seams().tiering.call_site_changed(thread, site);
}
