//! The calls through which the JDK's lambda forms reach their targets. With a constant handle they are direct calls.

use super::table::Linker;
use crate::build::Builder;
use crate::build::calls::{Call, Returns};
use crate::environment::{CallTarget, Dispatch, KnownField};
use crate::op::{Constant, Op, Type};
use crate::{MethodId, Value};

impl Builder<'_> {
    fn follow(&mut self, object: Value, fields: &[KnownField]) -> Value {
        fields.iter().fold(object, |object, &field| {
            let access = self.env.known_field(field).access();
            self.edit.append(Op::Load(access), access.element.into(), &[object])
        })
    }

    pub(super) fn invoke_basic(&mut self, call: &Call) -> Returns {
        use KnownField::*;
        let handle = call.arguments[0];
        let constant = self.edit.graph.as_object(handle).filter(|_| self.options.optimizes);
        if let Some(method) = constant.and_then(|handle| self.env.handle_target(handle)) {
            return self.call_method(method, call);
        }
        let method = self.follow(handle, &[HandleForm, FormEntry, MemberMethod, MethodTarget]);
        let step = self.call_out(method, call);
        self.returns_of(step)
    }

    /// The last argument is the `MemberName` to call with the others.
    pub(super) fn link_to(&mut self, linker: MethodId, kind: Linker, call: &Call) -> Returns {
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
                self.call_out(method, &inner)
            }
            _ if by_receiver => {
                // A selected method ignores the extra argument, which the linker needs in order to report an error.
                let linker = self.edit.graph.constant(Constant::Method(linker));
                let method = self.edit.append(Op::MemberTarget, Type::Long, &[member, inner.arguments[0], linker]);
                self.call_out(method, call)
            }
            _ => {
                let method = self.follow(member, &[KnownField::MemberMethod, KnownField::MethodTarget]);
                self.call_out(method, &inner)
            }
        };
        self.returns_of(step)
    }
}
