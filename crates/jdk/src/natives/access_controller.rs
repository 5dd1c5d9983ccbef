//! `AccessController` and `SecurityManager`, which judge code by the classes on its stack.

use std::ops::ControlFlow;

use davit_runtime::known::class::PROTECTION_DOMAIN;
use davit_runtime::known::{self, KnownClass, KnownField};
use davit_runtime::{
    Handle, Loadable, Mutator, Obj, Reference, Result, construction, is_privileged_call, is_transparent, mirror,
};

use super::nothing;

natives! {
    "java/security/AccessController" {
        "getProtectionDomain(Ljava/lang/Class;)Ljava/security/ProtectionDomain;" => protection_domain,
        "ensureMaterializedForStackWalk(Ljava/lang/Object;)V" => nothing,
        "getStackAccessControlContext()Ljava/security/AccessControlContext;" => stack_context,
        "getInheritedAccessControlContext()Ljava/security/AccessControlContext;" => inherited_context,
    }
    "java/lang/SecurityManager" {
        "getClassContext()[Ljava/lang/Class;" => class_context,
    }
}

static DOMAIN: KnownClass = KnownClass::new("java/security/ProtectionDomain");
static CONTEXT: KnownClass = KnownClass::new("java/security/AccessControlContext");
static DOMAINS: KnownField<Reference> = CONTEXT.field("context");
static PRIVILEGED_CONTEXT: KnownField<Reference> = CONTEXT.field("privilegedContext");
static IS_PRIVILEGED: KnownField<bool> = CONTEXT.field("isPrivileged");
static IS_AUTHORIZED: KnownField<bool> = CONTEXT.field("isAuthorized");
static INHERITED_CONTEXT: KnownField<Reference> = known::thread::CLASS.field("inheritedAccessControlContext");

pub(super) fn protection_domain<'s>(thread: &mut Mutator<'s>, class: Handle) -> Option<Handle<'s>> {
    thread.get(class).reference(&PROTECTION_DOMAIN).map(|domain| thread.handle(domain))
}

fn inherited_context<'s>(thread: &mut Mutator<'s>) -> Option<Handle<'s>> {
    thread.thread_object()?.reference(&INHERITED_CONTEXT).map(|context| thread.handle(context))
}

/// The domains on the stack, down to the nearest `doPrivileged`. Null stands for system code that is privileged.
fn stack_context<'s>(thread: &mut Mutator<'s>) -> Result<Option<Handle<'s>>> {
    let (mut domains, mut privilege) = (Vec::<Handle>::new(), None);
    thread.walk_frames(|frame| {
        let mut class = mirror::existing(thread, frame.method.holder);
        if is_privileged_call(frame.method)
            && let [_action, context, caller, ..] = (frame.locals)()[..]
        {
            // SAFETY: those arguments are references, which the method never overwrites.
            let [context, caller] = [context, caller].map(|slot| unsafe { Obj::from_slot(slot) });
            (privilege, class) = (Some(context.map(|context| thread.handle(context))), caller);
        }
        let domain = class.and_then(|class| class.reference(&PROTECTION_DOMAIN));
        let is_new = |domain: &Obj| domains.last().is_none_or(|last| last.raw() != domain.raw());
        domains.extend(domain.filter(is_new).map(|domain| thread.handle(domain)));
        if privilege.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    if domains.is_empty() && matches!(privilege, Some(None)) {
        return Ok(None);
    }
    let domains = (!domains.is_empty()).then(|| construction::new_array_holding(thread, DOMAIN.get(), &domains));
    let domains = domains.transpose()?;
    let handle = CONTEXT.load(thread).and_then(|class| construction::instantiate(thread, class))?;
    let context = thread.get(handle);
    context.set_reference(&DOMAINS, thread.get_nullable(domains));
    context.set_reference(&PRIVILEGED_CONTEXT, thread.get_nullable(privilege.flatten()));
    context.set(&IS_PRIVILEGED, privilege.is_some());
    context.set(&IS_AUTHORIZED, true);
    Ok(Some(handle))
}

fn class_context<'s>(thread: &mut Mutator<'s>) -> Result<Handle<'s>> {
    let mut classes = Vec::new();
    thread.walk_frames(|frame| {
        if !frame.method.access.is_native() && !is_transparent(frame.method) {
            classes.push(frame.method.holder);
        }
        ControlFlow::Continue(())
    });
    construction::new_array_from(thread, known::class::CLASS.get(), classes, mirror::of)
}
