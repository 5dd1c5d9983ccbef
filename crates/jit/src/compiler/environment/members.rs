//! Methods, fields and call sites, as the compiler sees them.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use davit_classfile::FieldType;
use davit_classfile::bytecode::{Instruction, InvokeKind};
use davit_intrinsics as intrinsics;
use davit_ir::build::{Intrinsic, VectorIntrinsic};
use davit_ir::environment::{
    Body, CallTarget, Declared, Dispatch, FieldInfo, Handler, InlineHint, Leaf, MethodInfo, Writes,
};
use davit_ir::op::basic_type;
use davit_ir::{Element, LeafId};
use davit_loader::{Adapter, Annotations, Call, FieldRef, KlassRef, LinkPoint, MethodRef};
use davit_runtime::debugging::breakpoints;
use davit_runtime::release::MASKED_VECTOR_OPERATIONS;
use davit_runtime::{known, profile, slow_paths, vm};

use super::Compilation;
use crate::code::assumptions::Assumption;
use crate::code::sites::instruction_at;
use crate::options::settings;

/// The class that `user` means by a type, if it is loaded and the verifier vouches for it.
fn trusted_class(user: KlassRef, field_type: FieldType) -> Option<KlassRef> {
    match field_type.component() {
        Some(component) if component.element() == Element::Reference => trusted_class(user, component)?.array_type(),
        Some(component) => Some(vm().classes.primitive_array(basic_type(component.element()))),
        None => {
            let name = field_type.class_name()?;
            // No other loader may define a class in these packages.
            let of_jdk = || vm().classes.boot_loader().loaded_class(name).filter(|_| name.starts_with(b"java/"));
            user.loader.loaded_class(name).or_else(of_jdk).filter(|class| !class.is_interface())
        }
    }
}

fn describe_leaf(number: u16) -> Leaf {
    let leaf = intrinsics::get(number);
    let writes = match leaf.writes {
        intrinsics::Writes::Nothing => Writes::Nothing,
        intrinsics::Writes::Arrays => Writes::Arrays,
        intrinsics::Writes::Anything => Writes::Anything,
    };
    Leaf {
        id: LeafId::from_u32(number.into()),
        writes,
        may_decline: leaf.may_decline,
        declines_regularly: leaf.allocates,
    }
}

fn inline_hint(method: MethodRef) -> InlineHint {
    let (settings, annotations) = (settings(), method.annotations);
    if !vm().flags().inline
        || method.is_deleted()
        || settings.objection(method).is_some()
        || settings.directives.not_inlined.match_method(method)
    {
        InlineHint::Never
    } else if settings.directives.inlined.match_method(method) {
        InlineHint::Always
    } else if annotations.contains(Annotations::DONT_INLINE) {
        InlineHint::Never
    } else if annotations.intersects(Annotations::FORCE_INLINE | Annotations::COMPILED_LAMBDA_FORM) {
        InlineHint::Always
    } else {
        InlineHint::None
    }
}

/// Only a call that does nothing can be left out: one of a static method that just returns, in an initialized class.
fn is_blackhole(method: MethodRef) -> bool {
    settings().directives.blackholes.match_method(method)
        && method.access.is_static()
        && !method.access.is_synchronized()
        && method.bytecode().len() == 1
        && method.result_type.is_none()
        && matches!(instruction_at(&method, 0), Instruction::Return(..))
        && method.holder.is_initialized()
}

fn vector_intrinsic([class, name, _]: [&str; 3]) -> Option<Intrinsic> {
    if class != "jdk/internal/vm/vector/VectorSupport" {
        return None;
    }
    VectorIntrinsic::find(name, !MASKED_VECTOR_OPERATIONS.holds()).map(Intrinsic::Vector)
}

/// Whether an agent is to be told of what a native makes, which it would not be if an intrinsic stood in.
fn must_allocate_itself(method: MethodRef) -> bool {
    davit_runtime::tool_interface::SHOWS_NATIVE_ALLOCATIONS.load(Relaxed)
        && matches!(method.name().0, b"clone" | b"newArray" | b"allocateInstance")
}

impl Compilation<'_, '_> {
    fn declared(&self, user: KlassRef, field_type: FieldType) -> Declared {
        Declared {
            element: field_type.element(),
            class: trusted_class(user, field_type).map(|class| self.classes.id(class)),
        }
    }

    /// Where `linkToNative` finds its downcall, if this is that method and the JDK has the foreign function API.
    fn downcall_address(&self, [class, name, _]: [&str; 3]) -> Option<FieldInfo> {
        if (class, name) != ("java/lang/invoke/MethodHandle", "linkToNative") {
            return None;
        }
        let entry_point = vm().classes.boot_loader().loaded_class("jdk/internal/foreign/abi/NativeEntryPoint")?;
        Some(self.describe_field(entry_point.fields().find(|field| field.name() == "downcallStubAddress")?))
    }

    pub(super) fn describe_method(&self, method: MethodRef) -> MethodInfo {
        let holder = method.holder;
        let receiver =
            Declared { element: Element::Reference, class: (!holder.is_interface()).then(|| self.classes.id(holder)) };
        let parameters = method.signature().parameters().map(|parameter| self.declared(holder, parameter));
        let must_run = method.is_altered() || breakpoints::are_in(method);
        let name =
            (holder.loader == vm().classes.boot_loader() && !must_run && !must_allocate_itself(method)).then(|| {
                [holder.name(), method.name(), method.descriptor()]
                    .map(|part| str::from_utf8(part.0).unwrap_or_default())
            });
        MethodInfo {
            holder: self.classes.id(holder),
            is_static: method.access.is_static(),
            is_synchronized: method.access.is_synchronized(),
            is_constructor: method.is_constructor(),
            is_caller_sensitive: method.annotations.contains(Annotations::CALLER_SENSITIVE),
            shows_locals: davit_runtime::shows_locals(method),
            is_transparent: davit_runtime::is_transparent(method),
            inline_hint: inline_hint(method),
            parameters: (!method.access.is_static()).then_some(receiver).into_iter().chain(parameters).collect(),
            result: method.signature().result().map(|result| self.declared(holder, result)),
            code_size: method.bytecode().len() as u32,
            intrinsic: name
                .and_then(|[class, name, descriptor]| Intrinsic::find(class, name, descriptor))
                .or_else(|| self.downcall_address(name?).map(Intrinsic::Downcall))
                .or_else(|| vector_intrinsic(name?))
                .or_else(|| is_blackhole(method).then_some(Intrinsic::Blackhole)),
            leaf: intrinsics::find(method).filter(|_| !must_run).map(describe_leaf),
        }
    }

    pub(super) fn copy_body(&self, method: MethodRef) -> Body {
        self.note_operands(method);
        // Under -Xcomp the baseline tier is the first to run a method, and its profile says nothing yet.
        let is_first = method == self.request.method && !self.optimizes() && !vm().flags().use_interpreter;
        let has_run = !is_first && !method.header.profile.load(Acquire).is_null();
        let handlers = method.code().handlers();
        let mut body = Body {
            code: method.bytecode().to_vec(),
            max_locals: method.max_locals,
            handlers: handlers
                .map(|it| Handler { start: it.start, end: it.end, target: it.target, class: it.catch_type })
                .collect(),
            profile: if has_run {
                profile::of(&method).iter().map(|cell| cell.load(Relaxed)).collect()
            } else {
                Vec::new()
            },
            invocations: method.header.invocations.load(Relaxed),
        };
        self.add_stored_profile(method, &mut body);
        body
    }

    pub(super) fn describe_field(&self, field: FieldRef) -> FieldInfo {
        // The collector changes these at any time, so no load of one stands for a later one.
        let is_collectors = Some(field.holder) == known::reference::CLASS.loaded()
            && (field.name() == "referent" || field.name() == "discovered");
        // Closing a shared arena waits only for the accesses under way. So code either looks at its state for each
        // one, or is invalidated by the closing.
        let is_scope_state = field.name() == "state" && field.holder.name().starts_with(b"jdk/internal/foreign/");
        let is_polled = is_scope_state && (!self.optimizes() || self.is_often_invalidated());
        if is_scope_state && !is_polled {
            self.assume(Assumption::ScopesStayOpen(field.holder));
        }
        FieldInfo {
            is_polled: is_polled || is_collectors,
            loaded_by: davit_runtime::references::is_referent(field)
                .then(|| describe_leaf(intrinsics::referent_leaf())),
            id: self.fields.id(field),
            holder: self.classes.id(field.holder),
            offset: field.offset,
            declared: self.declared(field.holder, FieldType(field.descriptor())),
            is_volatile: field.access.is_volatile(),
            is_final: field.access.is_final(),
        }
    }

    /// `class` is the one through which the method is called.
    pub(super) fn plan(&self, call: Call, class: KlassRef) -> CallTarget {
        let (dispatch, checks_receiver) = match call {
            Call::Virtual { index, .. } => (Dispatch::Virtual { index }, false),
            Call::Interface(call) if call.method.access.is_private() => (Dispatch::Direct, true),
            Call::Interface(_) => (Dispatch::Interface, false),
            Call::Direct(_) | Call::Polymorphic(_) => (Dispatch::Direct, false),
        };
        CallTarget {
            method: self.callee_id(call.method()),
            dispatch,
            class: self.classes.id(class),
            checks_receiver,
            appendix: None,
        }
    }

    pub(super) fn linked_call(&self, method: MethodRef, bci: u32) -> Option<CallTarget> {
        let (Instruction::Invoke(kind, index), holder) = (instruction_at(&method, bci), method.holder) else {
            return None;
        };
        let revision = method.revision();
        let through = |adapter: Adapter, checks_receiver| CallTarget {
            checks_receiver,
            appendix: adapter.appendix.map(|root| self.rooted_constant(root, holder)),
            ..self.plan(Call::Direct(adapter.method), adapter.method.holder)
        };
        if kind == InvokeKind::Dynamic {
            return Some(through(revision.adapter(LinkPoint::Dynamic { method, bci })?, false));
        }
        Some(match revision.resolved_call(index, kind)? {
            Call::Polymorphic(_) => through(revision.adapter(LinkPoint::Constant(index))?, true),
            call @ Call::Interface(interface) => self.plan(call, interface.interface),
            call if slow_paths::must_check_receiver(holder, kind, call.method()) => {
                CallTarget { checks_receiver: true, ..self.plan(call, holder) }
            }
            call => self.plan(call, revision.resolved_class(revision.pool().member(index)?.class_index)?),
        })
    }
}
