//! Resolving what an instruction refers to. The results stay with the class, where compilers can read them.

use davit_classfile::bytecode::InvokeKind;
use davit_classfile::{Constant, FieldType};
use davit_gc::Root;
use davit_layout::Slot;
use davit_loader::{Adapter, Call, Error, FieldAccess, FieldRef, KlassRef, MethodRef, Site};

use crate::{Handle, Invoker, Obj, Result, Thread, Thrown, initialize, mirror, strings, vm};

#[inline]
pub fn class(thread: &mut Thread, referrer: KlassRef, index: u16) -> Result<KlassRef> {
    thread.loading(|host| davit_loader::resolve_class(host, referrer, index))
}

/// Resolves a field, and initializes a static one's class.
pub fn field(thread: &mut Thread, user: MethodRef, index: u16, access: FieldAccess) -> Result<FieldRef> {
    let field = thread.loading(|host| davit_loader::resolve_field(host, user, index, access))?;
    if access.is_static {
        initialize(thread, field.holder)?;
    }
    Ok(field)
}

/// Resolves any call but `invokedynamic`, and initializes a static method's class.
pub fn call(thread: &mut Thread, referrer: KlassRef, index: u16, kind: InvokeKind) -> Result<Call> {
    let call = thread.loading(|host| davit_loader::resolve_call(host, referrer, index, kind))?;
    if kind == InvokeKind::Static {
        initialize(thread, call.method().holder)?;
    }
    Ok(call)
}

/// Links a [`Call::Polymorphic`].
pub fn polymorphic_call(thread: &mut Thread, referrer: KlassRef, index: u16) -> Result<Adapter> {
    link(thread, referrer, Site::Constant(index), |thread| vm().linkage.link_polymorphic_call(thread, referrer, index))
}

/// Links the `invokedynamic` at `bci`, whose constant is at `index`.
pub fn call_site(thread: &mut Thread, method: MethodRef, bci: u32, index: u16) -> Result<Adapter> {
    let holder = method.holder;
    link(thread, holder, Site::Dynamic { method, bci }, |thread| vm().linkage.link_call_site(thread, holder, index))
}

fn link(
    thread: &mut Thread,
    referrer: KlassRef,
    site: Site,
    find_invoker: impl FnOnce(&mut Thread) -> Result<Invoker>,
) -> Result<Adapter> {
    if let Some(adapter) = referrer.adapter(site) {
        return Ok(adapter);
    }
    thread.scope(|thread| {
        let attempt = |thread: &mut Thread| {
            let invoker = find_invoker(thread)?;
            initialize(thread, invoker.adapter.holder)?;
            thread.loading(|_| referrer.set_adapter(site, invoker.adapter, invoker.appendix.map(Handle::raw)))
        };
        remembering_failure(thread, referrer, site, attempt, || referrer.adapter(site))
    })
}

/// Runs `attempt` unless an earlier one failed with a `LinkageError`, which is then thrown again (JVMS 5.4.3). If it
/// fails after another one has succeeded, `resolved` gives the result.
fn remembering_failure<T>(
    thread: &mut Thread,
    referrer: KlassRef,
    site: Site,
    attempt: impl FnOnce(&mut Thread) -> Result<T>,
    resolved: impl Fn() -> Option<T>,
) -> Result<T> {
    thread.loading(|_| referrer.repeat_failure(site))?;
    attempt(thread)
        .or_else(|Thrown| thread.loading(|host| referrer.settle_failure(host, site, Error::Pending, resolved)))
}

/// What `ldc` pushes.
#[derive(Clone, Copy, Debug)]
pub enum Loaded {
    /// The bits of a number.
    Primitive(Slot),
    /// The root that holds an object or null.
    Object(Root),
}

pub fn constant(thread: &mut Thread, referrer: KlassRef, index: u16) -> Result<Loaded> {
    let constant = referrer.pool.get(index).expect("the code is verified");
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
            thread.loading(|_| referrer.set_constant(index, Some(text.raw())))
        })?,
        (_, None) => thread.scope(|thread| {
            let attempt = |thread: &mut Thread| {
                let value = vm().linkage.link_constant(thread, referrer, index)?;
                thread.loading(|_| referrer.set_constant(index, value.map(Handle::raw)))
            };
            remembering_failure(thread, referrer, Site::Constant(index), attempt, || referrer.resolved_constant(index))
        })?,
    };
    let is_boxed =
        referrer.pool.descriptor(index).is_some_and(|descriptor| FieldType(descriptor).class_name().is_none());
    Ok(thread.load_root(root).filter(|_| is_boxed).and_then(unbox).map_or(Loaded::Object(root), Loaded::Primitive))
}

/// The value in an `Integer` or the like.
fn unbox(boxed: Obj<'_>) -> Option<Slot> {
    let field = boxed.klass().fields().find(|field| field.name == "value")?;
    // SAFETY: the object's own class declares the field.
    Some(unsafe { boxed.read_slot(field.offset as usize, field.basic_type) })
}
