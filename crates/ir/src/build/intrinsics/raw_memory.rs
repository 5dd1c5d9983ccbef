//! `Unsafe`'s accessors, and the like.

use super::table::{Intrinsic, Order};
use crate::build::Builder;
use crate::op::{Access, Atomic, Binary, Condition, Fence, Location, Op, Relation, Type, Unary};
use crate::state::Resume;
use crate::{Element, Value};

impl Builder<'_> {
    /// Gives the result, or for a store any value.
    pub(super) fn access_raw_memory(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        Some(match intrinsic {
            Intrinsic::GetChar | Intrinsic::PutChar => {
                let index = self.edit.unary(Unary::ZeroExtend, Type::Long, args[1]);
                let bytes = self.edit.binary_with(Binary::Shl, index, 1);
                let offset = self.edit.binary_with(Binary::Add, bytes, davit_layout::object::ELEMENTS_OFFSET.into());
                let access = Access { location: Location::RawData, element: Element::Char };
                if intrinsic == Intrinsic::GetChar {
                    return Some(self.load(access, &[args[0], offset], None));
                }
                self.store(access, &[args[0], offset, args[2]], false);
                args[2]
            }
            Intrinsic::UnsafeGet(element, order) => {
                let value = self.load(self.raw_access(args[1], element), &args[1..], None);
                if order != Order::Plain {
                    self.fence(Fence::Acquire);
                }
                if element == Element::Boolean {
                    let is_zero = self.edit.compared_with(Relation::Equal, value, 0);
                    return Some(self.edit.truth(!is_zero));
                }
                value
            }
            Intrinsic::UnsafePut(element, order) => {
                if order == Order::OneWay {
                    self.fence(Fence::Release);
                }
                self.store(self.raw_access(args[1], element), &args[1..], order == Order::Volatile);
                args[3]
            }
            Intrinsic::UnsafeUpdate(element, op) => self.update(op, element, &args[1..]),
            Intrinsic::UnsafeCompareAndSet(element) => {
                let old = self.update(Atomic::CompareExchange, element, &args[1..]);
                self.edit.truth(Condition::new(Relation::Equal, old, args[3]))
            }
            _ => return None,
        })
    }

    /// An access to a mapped file that has been cut short is skipped, and the next poll throws. Baseline code can afford
    /// to poll at once, so that the error comes where a handler expects it.
    pub(super) fn poll_for_mapping_fault(&mut self, intrinsic: Intrinsic, args: &[Value]) {
        let (Intrinsic::UnsafeGet(element, _)
        | Intrinsic::UnsafePut(element, _)
        | Intrinsic::UnsafeUpdate(element, _)
        | Intrinsic::UnsafeCompareAndSet(element)) = intrinsic
        else {
            return;
        };
        if !self.options.optimizes && element != Element::Reference && !self.edit.known(args[1]).non_null {
            self.safepoint(Op::Poll { counts: false }, Type::Void, &[], Resume::At);
        }
    }

    fn update(&mut self, op: Atomic, element: Element, args: &[Value]) -> Value {
        self.edit.append(Op::Atomic(op, Access { location: Location::Raw, element }), element.into(), args)
    }

    fn raw_access(&self, base: Value, element: Element) -> Access {
        let elements = self.edit.known(base).class.and_then(|class| self.env.class(class).element);
        let is_data = self.edit.graph.is_null(base) || elements.is_some_and(|elements| elements != Element::Reference);
        Access { location: if is_data { Location::RawData } else { Location::Raw }, element }
    }
}
