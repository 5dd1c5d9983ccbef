//! Resolution of symbolic references to classes, fields and methods (JVMS 5.4.3), and the linking checks of the
//! instructions that use them.

use davit_classfile::bytecode::{Instruction, InvokeKind};
use davit_classfile::{FieldType, MemberKind, MemberRef, MethodDescriptor};

use crate::access::{check_class_access, check_field_access, check_method_access};
use crate::dispatch::default_method;
use crate::error::{failure, require};
use crate::lookup::MemberKey;
use crate::{
    Call, Error, FieldRef, Host, InterfaceCall, KlassRef, LinkPoint, MethodRef, Result, Revision, RevisionRef, Symbol,
    load_class,
};

/// What an instruction does with a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldAccess {
    pub is_static: bool,
    pub is_write: bool,
}

impl FieldAccess {
    /// The constant that a field instruction names, and how it uses the field.
    pub fn of(instruction: Instruction) -> Option<(u16, Self)> {
        let (index, is_static, is_write) = match instruction {
            Instruction::GetStatic(index) => (index, true, false),
            Instruction::PutStatic(index) => (index, true, true),
            Instruction::GetField(index) => (index, false, false),
            Instruction::PutField(index) => (index, false, true),
            _ => return None,
        };
        Some((index, Self { is_static, is_write }))
    }
}

/// A reference to a field or method whose class is resolved.
#[derive(Clone, Copy)]
pub struct SymbolicMember<'a> {
    pub klass: KlassRef,
    pub name: Symbol<'a>,
    pub descriptor: Symbol<'a>,
    /// The class that makes the reference. Without one, neither access nor loader constraints are checked.
    pub referrer: Option<KlassRef>,
}

fn bad_index(revision: RevisionRef, index: u16) -> Error {
    failure!(CLASS_FORMAT, "Invalid constant pool index {index} in class file {}", revision.holder.name)
}

#[inline]
pub fn resolve_class(host: &mut dyn Host, referrer: RevisionRef, index: u16) -> Result<KlassRef> {
    referrer.resolved_class(index).map_or_else(|| resolve_class_anew(host, referrer, index), Ok)
}

fn resolve_class_anew(host: &mut dyn Host, referrer: RevisionRef, index: u16) -> Result<KlassRef> {
    let site = LinkPoint::Constant(index);
    referrer.repeat_failure(site)?;
    let name = referrer.pool.class_name(index).ok_or_else(|| bad_index(referrer, index))?;
    let holder = referrer.holder;
    let loaded = if index == referrer.this_index { Ok(holder) } else { load_class(host, holder.loader, name) };
    let checked = loaded.and_then(|klass| {
        host.check_package_access(holder, holder.loader, klass)?;
        check_class_access(holder, klass).map(|()| klass)
    });
    match checked {
        Ok(klass) => referrer.set_class(index, klass),
        Err(error) => referrer.settle_failure(host, site, error, || referrer.resolved_class(index)),
    }
}

fn resolve_member(
    host: &mut dyn Host,
    referrer: RevisionRef,
    index: u16,
) -> Result<(MemberKind, SymbolicMember<'static>)> {
    let MemberRef { kind, class_index, name, descriptor, .. } =
        referrer.pool.member(index).ok_or_else(|| bad_index(referrer, index))?;
    let klass = resolve_class(host, referrer, class_index)?;
    Ok((kind, SymbolicMember { klass, name, descriptor, referrer: Some(referrer.holder) }))
}

fn find_field(host: &dyn Host, member: SymbolicMember) -> Result<FieldRef> {
    /// From this version on, the message describes the field in full.
    const JAVA_21: u16 = 65;
    let SymbolicMember { klass, name, descriptor, .. } = member;
    klass.find_field(name, descriptor).ok_or_else(|| match host.registry().newest_class_version {
        ..JAVA_21 => failure!(NO_SUCH_FIELD, "{name}"),
        _ => failure!(NO_SUCH_FIELD, "Class {klass} does not have member field '{} {name}'", FieldType(descriptor)),
    })
}

/// Resolves the field of a method handle or variable handle. The class library checks access to it.
pub fn link_field(host: &mut dyn Host, member: SymbolicMember) -> Result<FieldRef> {
    let field = find_field(host, member)?;
    member.referrer.map_or(Ok(()), |referrer| constrain_field_use(host, referrer, field)).map(|()| field)
}

fn constrain_field_use(host: &dyn Host, referrer: KlassRef, field: FieldRef) -> Result<()> {
    let (holder, constraints) = (field.holder, &host.registry().constraints);
    let Some(name) = constraints.impose(FieldType(field.descriptor), [referrer.loader, holder.loader]) else {
        return Ok(());
    };
    let name = name.dotted();
    Err(failure!(
        LINKAGE,
        "loader constraint violation: when resolving field \"{}\" of type {name}, the class loader {} of the current \
         class, {referrer}, and the class loader {} for the field's defining {}, {holder}, have different Class \
         objects for type {name} ({}; {})",
        field.name,
        referrer.loader,
        holder.loader,
        holder.external_kind(),
        referrer.describe_origin_and_parent(),
        holder.describe_origin_and_parent()
    ))
}

fn constrain_call(host: &dyn Host, referrer: KlassRef, through: KlassRef, method: MethodRef) -> Result<()> {
    let (holder, constraints) = (method.holder, &host.registry().constraints);
    let Some(name) = constraints.impose_on_method(method, [referrer.loader, holder.loader]) else { return Ok(()) };
    Err(failure!(
        LINKAGE,
        "loader constraint violation: when resolving {}method '{}' the class loader {} of the current class, {}, and \
         the class loader {} for the method's defining class, {}, have different Class objects for the type {name} \
         used in the signature ({}; {})",
        if through.is_interface() { "interface " } else { "" },
        method.signature().describe(&through.external_name(), method.name),
        referrer.loader,
        referrer.name,
        holder.loader,
        holder.name,
        referrer.describe_origin_and_parent(),
        holder.describe_origin_and_parent()
    ))
}

/// Resolves the field of an instruction in `user` (JVMS 5.4.3.2). A static field's class is left for the caller to initialize.
pub fn resolve_field(host: &mut dyn Host, user: MethodRef, index: u16, access: FieldAccess) -> Result<FieldRef> {
    if let Some(field) = user.resolved_field(index, access) {
        return Ok(field);
    }
    let (_, member) = resolve_member(host, user.revision(), index)?;
    let field = find_field(host, member)?;
    check_field_access(host, user.holder, member.klass, field)?;
    check_field_use(user, member.klass, field, access)?;
    constrain_field_use(host, user.holder, field)?;
    user.revision().set_field(index, field);
    Ok(field)
}

fn check_field_use(user: MethodRef, through: KlassRef, field: FieldRef, access: FieldAccess) -> Result<()> {
    let name = field.name;
    let kind = if access.is_static { "static" } else { "non-static" };
    require!(
        field.access.is_static() == access.is_static,
        INCOMPATIBLE_CHANGE,
        "Expected {kind} field {through}.{name}"
    );
    if access.is_write && field.access.is_final() {
        require!(
            user.holder == field.holder,
            ILLEGAL_ACCESS,
            "Update to {kind} final field {through}.{name} attempted from a different class ({}) than the field's declaring class",
            user.holder
        );
        let initializer = if access.is_static { "<clinit>" } else { "<init>" };
        require!(
            user.name == initializer || user.pool().major_version() < 53,
            ILLEGAL_ACCESS,
            "Update to {kind} final field {through}.{name} attempted from a different method ({}) than the initializer method {initializer} ",
            user.name
        );
    }
    Ok(())
}

impl MethodRef {
    /// What [`resolve_field`] gives for an instruction of this method, if the field is resolved and the use is legal.
    pub fn resolved_field(self, index: u16, access: FieldAccess) -> Option<FieldRef> {
        self.revision().linked_field(index).filter(|&field| check_field_use(self, field.holder, field, access).is_ok())
    }
}

/// Resolves a method or an interface method (JVMS 5.4.3.3, 5.4.3.4).
fn link_method(host: &mut dyn Host, member: SymbolicMember) -> Result<MethodRef> {
    let SymbolicMember { klass, name, descriptor, referrer } = member;
    let polymorphic = klass.polymorphic_method(name);
    let found = polymorphic.or_else(|| klass.find_method(name, descriptor));
    let method = found.ok_or_else(|| {
        failure!(NO_SUCH_METHOD, "'{}'", MethodDescriptor(descriptor).describe(&klass.external_name(), name))
    })?;
    if let Some(referrer) = referrer {
        check_method_access(host, referrer, klass, method)?;
        constrain_call(host, referrer, klass, method)?;
    }
    require!(
        !method.is_constructor() || method.holder == klass,
        NO_SUCH_METHOD,
        "{klass}: method '{}' not found",
        method.signature().describe_without_class(name)
    );
    if polymorphic.is_some() { host.registry().specialize(method, descriptor) } else { Ok(method) }
}

/// Resolves a method, and decides how an instruction of the given kind calls it.
pub fn link_call(host: &mut dyn Host, member: SymbolicMember, kind: InvokeKind) -> Result<Call> {
    check_class_kind(member.klass, kind == InvokeKind::Interface, kind)?;
    let method = link_method(host, member)?;
    plan_and_constrain_call(host, member, method, kind)
}

/// An `invokespecial` may select a method of another loader than the one that it resolved to.
fn plan_and_constrain_call(
    host: &dyn Host,
    member: SymbolicMember,
    method: MethodRef,
    kind: InvokeKind,
) -> Result<Call> {
    let call = plan_call(member.referrer, member.klass, method, kind)?;
    if let Some(referrer) = member.referrer.filter(|_| call.method() != method) {
        constrain_call(host, referrer, member.klass, call.method())?;
    }
    Ok(call)
}

/// Refuses an interface where a class is needed, and the reverse. Static and special calls take either.
fn check_class_kind(klass: KlassRef, expects_interface: bool, kind: InvokeKind) -> Result<()> {
    let takes_either = matches!(kind, InvokeKind::Static | InvokeKind::Special);
    let (found, expected) = if expects_interface { ("class", "interface") } else { ("interface", "class") };
    require!(
        takes_either || klass.is_interface() == expects_interface,
        INCOMPATIBLE_CHANGE,
        "Found {found} {klass}, but {expected} was expected"
    );
    Ok(())
}

/// Resolves the method of an invoke instruction other than `invokedynamic`. A static method's class is left for the
/// caller to initialize.
pub fn resolve_call(host: &mut dyn Host, referrer: RevisionRef, index: u16, kind: InvokeKind) -> Result<Call> {
    let (member_kind, member) = resolve_member(host, referrer, index)?;
    if let Some(method) = referrer.linked_method(index) {
        return plan_and_constrain_call(host, member, method, kind);
    }
    let expects_interface = member_kind == MemberKind::InterfaceMethod;
    check_class_kind(member.klass, expects_interface, kind)?;
    require!(
        member.klass.is_interface() == expects_interface,
        INCOMPATIBLE_CHANGE,
        "Method '{}' must be {} constant",
        MethodDescriptor(member.descriptor).describe(&member.klass.external_name(), member.name),
        if expects_interface { "Methodref" } else { "InterfaceMethodref" }
    );
    let method = link_method(host, member)?;
    let call = plan_and_constrain_call(host, member, method, kind)?;
    referrer.set_method(index, method);
    Ok(call)
}

impl Revision {
    /// What [`resolve_call`] gives, if the method is resolved and the use is legal.
    pub fn resolved_call(&self, index: u16, kind: InvokeKind) -> Option<Call> {
        let method = self.linked_method(index)?;
        let klass = self.resolved_class(self.pool.member(index)?.class_index)?;
        plan_call(Some(self.holder), klass, method, kind).ok()
    }
}

fn plan_call(referrer: Option<KlassRef>, klass: KlassRef, method: MethodRef, kind: InvokeKind) -> Result<Call> {
    let expected = match kind {
        InvokeKind::Static => "Expected static",
        _ if klass.is_interface() => "Expected instance not static",
        _ => "Expecting non-static",
    };
    let fits = method.access.is_static() == (kind == InvokeKind::Static);
    require!(fits, INCOMPATIBLE_CHANGE, "{expected} method '{}'", method.describe());
    Ok(match kind {
        _ if method.is_signature_polymorphic() => Call::Polymorphic(method),
        InvokeKind::Static | InvokeKind::Dynamic => Call::Direct(method),
        InvokeKind::Special => Call::Direct(select_special(referrer, klass, method)?),
        InvokeKind::Virtual if !method.holder.is_interface() => method.virtual_call(),
        InvokeKind::Virtual | InvokeKind::Interface => Call::Interface(InterfaceCall::new(klass, method)),
    })
}

/// The target of an `invokespecial` (JVMS 6.5).
fn select_special(referrer: Option<KlassRef>, klass: KlassRef, method: MethodRef) -> Result<MethodRef> {
    if method.is_constructor() {
        return Ok(method);
    }
    let mut start = klass;
    if let Some(referrer) = referrer.filter(|&referrer| referrer != klass && !referrer.is_reflection_accessor) {
        require!(
            !klass.is_interface() || referrer.interfaces.contains(&klass),
            INCOMPATIBLE_CHANGE,
            "Interface method reference: '{}', is in an indirect superinterface of {referrer}",
            method.describe()
        );
        if !klass.is_interface() && referrer.is_subtype_of(klass) {
            start = referrer.superclass.unwrap_or(klass);
        }
    }
    let key = MemberKey::of(&method);
    let is_candidate = |found: &MethodRef| {
        !found.access.is_static() && (!start.is_interface() || found.holder == start || found.access.is_public())
    };
    let target = match start.ancestry().filter_map(|klass| klass.method_for(key)).find(is_candidate) {
        Some(target) => Some(target),
        None => default_method(start, key)?,
    };
    let target = target.filter(|target| !target.access.is_abstract());
    target.ok_or_else(|| {
        failure!(ABSTRACT_METHOD, "'{}'", method.signature().describe(&klass.external_name(), method.name))
    })
}
