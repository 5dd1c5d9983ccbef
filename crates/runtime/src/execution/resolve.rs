//! Resolving what an instruction refers to. The results stay with its revision, where compilers can read them.

use davit_classfile::bytecode::InvokeKind;
use davit_classfile::{Constant, FieldType};
use davit_layout::Slot;
use davit_loader::{Adapter, Call, Error, FieldAccess, FieldRef, KlassRef, LinkPoint, MethodRef, RevisionRef, RootRef};

use super::debugging::Location;
use super::exception::throw_error;
use super::initialization::initialize;
use super::loading::loading;
use super::seams;
use super::seams::Invoker;
use crate::java_lang::{mirror, strings};
use crate::object::Obj;
use crate::thread::{Handle, Mutator, Result, Thrown};

#[inline]
pub fn class(thread: &mut Mutator, referrer: RevisionRef, index: u16) -> Result<KlassRef> {
    loading(thread, |host| davit_loader::resolve_class(host, referrer, index))
}

/// Resolves a field, and initializes a static one's class.
pub fn field(thread: &mut Mutator, user: MethodRef, index: u16, access: FieldAccess) -> Result<FieldRef> {
    let field = loading(thread, |host| davit_loader::resolve_field(host, user, index, access))?;
    if access.is_static {
        initialize(thread, field.holder)?;
    }
    Ok(field)
}

/// Resolves any call but `invokedynamic`, and initializes a static method's class.
pub fn call(thread: &mut Mutator, referrer: RevisionRef, index: u16, kind: InvokeKind) -> Result<Call> {
    let call = loading(thread, |host| davit_loader::resolve_call(host, referrer, index, kind))?;
    if kind == InvokeKind::Static {
        initialize(thread, call.method().holder)?;
    }
    Ok(call)
}

/// Links a [`Call::Polymorphic`].
pub fn polymorphic_call(thread: &mut Mutator, referrer: RevisionRef, index: u16) -> Result<Adapter> {
    link(thread, referrer, LinkPoint::Constant(index), |thread| {
        seams().linkage.link_polymorphic_call(thread, referrer, index)
    })
}

/// Links the `invokedynamic` at `bci`, whose constant is at `index`.
pub fn call_site(thread: &mut Mutator, method: MethodRef, bci: u32, index: u16) -> Result<Adapter> {
    let referrer = method.revision();
    link(thread, referrer, LinkPoint::Dynamic { method, bci }, |thread| {
        seams().linkage.link_call_site(thread, Location { method, bci }, index)
    })
}

fn link(
    thread: &mut Mutator,
    referrer: RevisionRef,
    site: LinkPoint,
    find_invoker: impl for<'i> FnOnce(&mut Mutator<'i>) -> Result<Invoker<'i>>,
) -> Result<Adapter> {
    if let Some(adapter) = referrer.adapter(site) {
        return Ok(adapter);
    }
    thread.scope(|thread| {
        let attempt = |thread: &mut Mutator| {
            let invoker = find_invoker(thread)?;
            initialize(thread, invoker.adapter.holder)?;
            let appendix = thread.get_nullable(invoker.appendix).map(Obj::live);
            referrer.set_adapter(site, invoker.adapter, appendix).map_err(|error| throw_error(thread, error))
        };
        remembering_failure(thread, referrer, site, attempt, || referrer.adapter(site))
    })
}

/// Runs `attempt` unless an earlier one failed with a `LinkageError`, which is then thrown again (JVMS 5.4.3). If it
/// fails after another one has succeeded, `resolved` gives the result.
fn remembering_failure<T>(
    thread: &mut Mutator,
    referrer: RevisionRef,
    site: LinkPoint,
    attempt: impl FnOnce(&mut Mutator) -> Result<T>,
    resolved: impl Fn() -> Option<T>,
) -> Result<T> {
    loading(thread, |_| referrer.repeat_failure(site))?;
    attempt(thread)
        .or_else(|Thrown| loading(thread, |host| referrer.settle_failure(host, site, Error::Pending, resolved)))
}

/// What `ldc` pushes.
#[derive(Clone, Copy)]
pub enum Loaded {
    /// The bits of a number.
    Primitive(Slot),
    /// The root that holds an object or null.
    Object(RootRef),
}

pub fn constant(thread: &mut Mutator, referrer: RevisionRef, index: u16) -> Result<Loaded> {
    let constant = referrer.pool().get(index).expect("the code is verified");
    let root = match (constant, referrer.resolved_constant(index)) {
        (Constant::Integer(value), _) => return Ok(Loaded::Primitive(value as Slot)),
        (Constant::Long(value), _) => return Ok(Loaded::Primitive(value as Slot)),
        (Constant::Float(value), _) => return Ok(Loaded::Primitive(value.to_bits().into())),
        (Constant::Double(value), _) => return Ok(Loaded::Primitive(value.to_bits())),
        (_, Some(root)) => root,
        (Constant::Class(_), None) => {
            let class = class(thread, referrer, index)?;
            thread.scope(|thread| mirror::of(thread, class).map(|_| class.mirror))?
        }
        (Constant::String(text), None) => thread.scope(|thread| {
            let text = strings::intern_symbol(thread, text)?;
            set_constant(thread, referrer, index, Some(text))
        })?,
        (_, None) => thread.scope(|thread| {
            let attempt = |thread: &mut Mutator| {
                let value = seams().linkage.link_constant(thread, referrer, index)?;
                set_constant(thread, referrer, index, value)
            };
            remembering_failure(thread, referrer, LinkPoint::Constant(index), attempt, || {
                referrer.resolved_constant(index)
            })
        })?,
    };
    let is_boxed =
        referrer.pool().descriptor(index).is_some_and(|descriptor| FieldType(descriptor).class_name().is_none());
    Ok(thread.load_root(&root).filter(|_| is_boxed).and_then(unbox).map_or(Loaded::Object(root), Loaded::Primitive))
}

fn set_constant(thread: &mut Mutator, referrer: RevisionRef, index: u16, value: Option<Handle>) -> Result<RootRef> {
    referrer.set_constant(index, thread.get_nullable(value).map(Obj::live)).map_err(|error| throw_error(thread, error))
}

/// The value in an `Integer` or the like.
fn unbox(boxed: Obj<'_>) -> Option<Slot> {
    let field = boxed.klass().fields().find(|field| field.name() == "value")?;
    // SAFETY: the object's own class declares the field.
    Some(unsafe { boxed.read_slot(field.offset as usize, field.basic_type) })
}
