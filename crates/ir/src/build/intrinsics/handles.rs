//! The calls through which the JDK's lambda forms reach their targets. With a constant handle they are direct calls.

use davit_layout::method::ENTRY_OFFSET;

use super::{Expansion, gives};
use crate::build::Builder;
use crate::build::calls::{Call, Returns};
use crate::environment::{CallTarget, Dispatch, FieldInfo, KnownField, MethodInfo};
use crate::op::{Access, Binary, Constant, Location, Op, Relation, Type};
use crate::{Element, MethodId, Value};

/// How one of `MethodHandle`'s `linkTo` methods finds its callee.
#[derive(Clone, Copy, PartialEq)]
enum Linker {
    Static,
    Special,
    /// `linkToVirtual` or `linkToInterface`.
    ByReceiver,
}

pub(super) fn is_compile_constant(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let is_constant = builder.edit.graph[args[0]].op.is_floating();
    gives(builder.edit.graph.int(is_constant.into()))
}

pub(super) fn invoke_basic(builder: &mut Builder, _: MethodId, call: &Call) -> Returns {
    use KnownField::*;
    let handle = call.arguments[0];
    if builder.options.optimizes
        && let Some(constant) = builder.edit.graph.as_object(handle)
        && let Some(method) = builder.env.handle_target(constant)
    {
        return builder.call_method(method, call);
    }
    let method = builder.load_field_chain(handle, &[HandleForm, FormEntry, MemberMethod, MethodTarget]);
    let step = builder.emit_call(method, call);
    builder.returns_of(step)
}

pub(super) fn link_to_static(builder: &mut Builder, linker: MethodId, call: &Call) -> Returns {
    builder.link_to(linker, Linker::Static, call)
}

pub(super) fn link_to_special(builder: &mut Builder, linker: MethodId, call: &Call) -> Returns {
    builder.link_to(linker, Linker::Special, call)
}

pub(super) fn link_by_receiver(builder: &mut Builder, linker: MethodId, call: &Call) -> Returns {
    builder.link_to(linker, Linker::ByReceiver, call)
}

/// A downcall that has a stub is called as a method is. Until then its entry is zero, and the runtime makes the call.
pub(super) fn link_to_native(builder: &mut Builder, linker: MethodId, address: FieldInfo, call: &Call) -> Returns {
    let downcall = builder.load_field(*call.arguments.last().expect("the linker takes an entry point"), address);
    let (null, place) = (
        builder.edit.graph.constant(Constant::Null),
        builder.edit.binary_with(Binary::Add, downcall, ENTRY_OFFSET.into()),
    );
    let entry = builder.load(Access { location: Location::RawData, element: Element::Long }, &[null, place], None);
    let has_no_stub = builder.edit.compared_with(Relation::Equal, entry, 0);
    let ([general, direct], mut returns) = (builder.fork(has_no_stub, 0.001), Returns::new());
    builder.build_side_path(general, |builder| returns = builder.call_without_inlining(linker, call));
    let step = builder.continue_in(direct).and_then(|()| builder.emit_call(downcall, call));
    returns.extend(builder.returns_of(step));
    returns
}

impl Builder<'_> {
    /// Loads the first field from `object`, the second from that, and so on.
    fn load_field_chain(&mut self, object: Value, fields: &[KnownField]) -> Value {
        let mut value = object;
        for &field in fields {
            let access = self.env.known_field(field).access();
            value = self.edit.append(Op::Load(access), access.element.into(), &[value]);
        }
        value
    }

    /// The last argument is the `MemberName` to call with the others.
    fn link_to(&mut self, linker: MethodId, kind: Linker, call: &Call) -> Returns {
        let by_receiver = kind == Linker::ByReceiver;
        let mut inner = call.clone();
        let member = inner.arguments.pop().expect("a linker takes a member");
        let target = self.edit.graph.as_object(member).and_then(|member| self.env.member_target(member));
        let target =
            target.map(|target| if by_receiver { target } else { CallTarget { dispatch: Dispatch::Direct, ..target } });
        if kind != Linker::Static && self.check_not_null(inner.arguments[0]).is_err() {
            return Returns::new();
        }
        let bound = target.and_then(|target| match target.dispatch {
            Dispatch::Direct => Some(target.method),
            _ => self.bind(&target, inner.arguments[0]),
        });
        if let Some(method) = bound {
            return self.call_method(method, &inner);
        }
        let step = match target.map(|target| target.dispatch) {
            Some(Dispatch::Virtual { index }) => {
                let class = self.edit.class_of(inner.arguments[0]);
                let method = self.edit.pure(Op::VirtualTarget(index), Type::Long, &[class]);
                self.emit_call(method, &inner)
            }
            _ if by_receiver => {
                // A selected method ignores the extra argument, which the linker needs in order to report an error.
                let linker = self.edit.graph.constant(Constant::Method(linker));
                let method = self.edit.append(Op::MemberTarget, Type::Long, &[member, inner.arguments[0], linker]);
                self.emit_call(method, call)
            }
            _ => {
                let method = self.load_field_chain(member, &[KnownField::MemberMethod, KnownField::MethodTarget]);
                self.emit_call(method, &inner)
            }
        };
        self.returns_of(step)
    }
}
