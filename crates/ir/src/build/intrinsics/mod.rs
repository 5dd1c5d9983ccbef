//! Calls that become a few nodes, or a call to a native routine, instead of the method's own code.
//!
//! A new intrinsic is a function in the file of its family and a row in [`table`].
//!
//! Invariant: an intrinsic does just what its method does. Where it cannot, it declines before it has appended a node,
//! or it guards and leaves the case to the interpreter.
//!
//! It may use the builder and the editor.

mod classes;
mod copies;
mod handles;
mod leaves;
mod numbers;
mod objects;
mod raw_memory;
mod strings;
mod table;
mod threads;
mod vectors;

pub use self::vectors::VectorIntrinsic;
use super::calls::{Call, Returns};
use super::{Builder, Step};
use crate::environment::{FieldInfo, MethodInfo};
use crate::op::{Binary, Condition, Fence, Op, Reason, Type, Unary};
use crate::{MethodId, Value};

#[derive(Clone, Copy)]
pub enum Intrinsic {
    Jdk(JdkIntrinsic),
    Vector(VectorIntrinsic),
    /// An empty method that `-XX:CompileCommand=blackhole` names.
    Blackhole,
    /// `MethodHandle.linkToNative`, whose last argument has the address of its downcall in this field.
    Downcall(FieldInfo),
}

/// A row of the table of the JDK's methods.
#[derive(Clone, Copy)]
pub struct JdkIntrinsic(Rule);

impl Intrinsic {
    /// The intrinsic for a method of the bootstrap loader, if it has one.
    pub fn find(class: &str, name: &str, descriptor: &str) -> Option<Self> {
        table::find(class, name, descriptor).map(|rule| Self::Jdk(JdkIntrinsic(rule)))
    }
}

/// How a call is replaced.
#[derive(Clone, Copy)]
enum Rule {
    Unary(Unary),
    Binary(Binary),
    Fence(Fence),
    Unsafe(raw_memory::UnsafeAccess),
    /// A function that appends to the current path, or declines.
    Expand(fn(&mut Builder, &MethodInfo, &[Value]) -> Expansion),
    /// A function that may branch or make calls, and gives all the paths that return.
    Paths(fn(&mut Builder, MethodId, &Call) -> Returns),
}

/// The call's result, if it has one. The outer `None` means that the intrinsic declines these arguments.
type Expansion = Option<Step<Option<Value>>>;

/// The expansion that has this result.
fn gives(value: Value) -> Expansion {
    Some(Ok(Some(value)))
}

/// The type comes from the method, not from the call: a method handle's call has `int` for every smaller type.
fn result_type(method: &MethodInfo) -> Type {
    method.result.map_or(Type::Void, |declared| declared.element.into())
}

impl Builder<'_> {
    /// Builds the call by the method's intrinsic or leaf. `None` if it has neither, or the intrinsic declines.
    pub(super) fn call_intrinsic(&mut self, method: MethodId, call: &Call) -> Option<Returns> {
        let (info, args) = (self.env.method(method), &call.arguments[..]);
        let expansion = match info.intrinsic {
            None => None,
            Some(Intrinsic::Vector(intrinsic)) => return self.call_vector_support(intrinsic, method, call),
            Some(Intrinsic::Downcall(field)) => return Some(handles::link_to_native(self, method, field, call)),
            Some(Intrinsic::Blackhole) => {
                for &arg in args {
                    self.edit.append(Op::Blackhole, result_type(&info), &[arg]);
                }
                Some(Ok(None))
            }
            Some(Intrinsic::Jdk(JdkIntrinsic(rule))) => match rule {
                Rule::Unary(op) => gives(self.edit.unary(op, result_type(&info), args[0])),
                Rule::Binary(op) => gives(self.edit.binary(op, args[0], args[1])),
                Rule::Fence(fence) => {
                    self.fence(fence);
                    Some(Ok(None))
                }
                Rule::Unsafe(access) => Some(Ok(raw_memory::access(self, access, args))),
                Rule::Expand(expand) => expand(self, &info, args),
                Rule::Paths(build) => return Some(build(self, method, call)),
            },
        };
        if let Some(step) = expansion {
            return Some(self.returns_of(step));
        }
        let leaf = info.leaf?;
        Some(leaves::call(self, leaf, method, call))
    }

    /// The expansion that gives `result` if the condition holds, and otherwise leaves the call to the interpreter.
    fn gives_if(&mut self, condition: Condition, result: Value) -> Expansion {
        Some(self.guard(condition, Reason::Intrinsic).map(|()| Some(result)))
    }
}
