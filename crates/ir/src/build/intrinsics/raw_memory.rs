//! `Unsafe`'s accessors, and the unchecked accesses of `StringUTF16`.

use davit_layout::object::ELEMENTS_OFFSET;

use super::{Expansion, gives};
use crate::build::Builder;
use crate::environment::MethodInfo;
use crate::op::{Access, Atomic, Binary, Condition, Fence, Location, Op, Relation, Type, Unary};
use crate::state::Resume;
use crate::{Element, Value};

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Plain,
    /// Acquire for a load, release for a store. Opaque accesses get this too.
    AcquireRelease,
    Volatile,
}

#[derive(Clone, Copy)]
enum Operation {
    Get(Order),
    Put(Order),
    Update(Atomic),
    CompareAndSet,
}

#[derive(Clone, Copy)]
pub(super) struct UnsafeAccess {
    element: Element,
    operation: Operation,
}

impl UnsafeAccess {
    /// `Unsafe`'s accessors are named by a verb, a type and an ordering, and take a base and an offset first.
    pub fn named(name: &str, descriptor: &str) -> Option<Self> {
        use Element::*;
        let rest = descriptor.strip_prefix("(Ljava/lang/Object;J")?;
        let types = [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference];
        let (element, (verb, suffix)) =
            types.into_iter().find_map(|element| Some((element, name.split_once(&format!("{element:?}"))?)))?;
        let order = match suffix {
            "" | "Plain" => Order::Plain,
            // The forms that also take a byte order are Java code that calls the forms without one.
            "Unaligned" if !rest.contains("Z)") => Order::Plain,
            "Acquire" | "Release" | "Opaque" => Order::AcquireRelease,
            "Volatile" => Order::Volatile,
            _ => return None,
        };
        // The updates of the other types are Java code that calls those of these.
        let is_native = matches!(element, Byte | Short | Int | Long | Reference);
        let operation = match verb {
            "get" => Operation::Get(order),
            "put" => Operation::Put(order),
            "getAndAdd" if is_native => Operation::Update(Atomic::Add),
            "getAndSet" if is_native => Operation::Update(Atomic::Exchange),
            "compareAndExchange" if is_native => Operation::Update(Atomic::CompareExchange),
            "compareAndSet" | "weakCompareAndSet" if is_native => Operation::CompareAndSet,
            _ => return None,
        };
        Some(Self { element, operation })
    }
}

/// Builds the access, and gives its result. `args` are the `Unsafe`, the base, the offset and then any values.
pub(super) fn access(
    builder: &mut Builder,
    UnsafeAccess { element, operation }: UnsafeAccess,
    args: &[Value],
) -> Option<Value> {
    let (base, operands) = (args[1], &args[1..]);
    let result = match operation {
        Operation::Get(order) => Some(get(builder, element, order, operands)),
        Operation::Put(order) => {
            if order == Order::AcquireRelease {
                builder.fence(Fence::Release);
            }
            builder.store(raw_access(builder, base, element), operands, order == Order::Volatile);
            None
        }
        Operation::Update(op) => Some(update(builder, op, element, operands)),
        Operation::CompareAndSet => {
            let old = update(builder, Atomic::CompareExchange, element, operands);
            Some(builder.edit.as_boolean(Condition::new(Relation::Equal, old, args[3])))
        }
    };
    // An access to a mapped file that has been cut short is skipped, and the next poll throws. Baseline code can afford
    // to poll at once, so that the error comes where a handler expects it.
    if !builder.options.optimizes && element != Element::Reference && !builder.edit.known(base).non_null {
        builder.safepoint(Op::Poll { counts: false }, Type::Void, &[], Resume::At);
    }
    result
}

fn get(builder: &mut Builder, element: Element, order: Order, address: &[Value]) -> Value {
    let value = builder.load(raw_access(builder, address[0], element), address, None);
    if order != Order::Plain {
        builder.fence(Fence::Acquire);
    }
    if element != Element::Boolean {
        return value;
    }
    let is_zero = builder.edit.compared_with(Relation::Equal, value, 0);
    builder.edit.as_boolean(!is_zero)
}

fn update(builder: &mut Builder, op: Atomic, element: Element, operands: &[Value]) -> Value {
    builder.edit.append(Op::Atomic(op, Access { location: Location::Raw, element }), element.into(), operands)
}

fn raw_access(builder: &Builder, base: Value, element: Element) -> Access {
    let elements = builder.edit.known(base).class.and_then(|class| builder.env.class(class).element);
    let is_data = builder.edit.graph.is_null(base) || elements.is_some_and(|elements| elements != Element::Reference);
    Access { location: if is_data { Location::RawData } else { Location::Raw }, element }
}

/// A `char` in an array of bytes.
const UTF16_UNIT: Access = Access { location: Location::RawData, element: Element::Char };

fn offset_of_char(builder: &mut Builder, index: Value) -> Value {
    let index = builder.edit.unary(Unary::ZeroExtend, Type::Long, index);
    let bytes = builder.edit.binary_with(Binary::Shl, index, 1);
    builder.edit.binary_with(Binary::Add, bytes, ELEMENTS_OFFSET.into())
}

pub(super) fn get_char(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let offset = offset_of_char(builder, args[1]);
    gives(builder.load(UTF16_UNIT, &[args[0], offset], None))
}

pub(super) fn put_char(builder: &mut Builder, _: &MethodInfo, args: &[Value]) -> Expansion {
    let offset = offset_of_char(builder, args[1]);
    builder.store(UTF16_UNIT, &[args[0], offset, args[2]], false);
    Some(Ok(None))
}
