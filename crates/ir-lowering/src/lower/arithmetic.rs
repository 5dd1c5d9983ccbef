//! Arithmetic on scalars and vectors.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use davit_ir::op::{Binary, Type, Unary};
use davit_ir::{Element, Value};

use super::{Lowering, clif_type, storage_type};
use crate::code::{Routine, Symbol};

impl Lowering<'_> {
    pub(super) fn binary(&mut self, op: Binary, ty: Type, left: Value, right: Value) -> clif::Value {
        match op {
            Binary::Div | Binary::Rem if ty.is_integer() => self.divide(op == Binary::Rem, left, right),
            Binary::Mul if ty == Type::Vector(Element::Byte) => {
                let (left, right) = (self.get(left), self.get(right));
                self.multiply_bytes(left, right)
            }
            Binary::Rem => {
                let routine = if ty == Type::Float { Routine::FloatRemainder } else { Routine::DoubleRemainder };
                let word = self.call_native(Symbol::Routine(routine), &[left, right]);
                self.value_in_word(ty, word)
            }
            _ => {
                let (left, right) = (self.get(left), self.get(right));
                self.combine(op, ty.is_float(), left, right)
            }
        }
    }

    fn combine(&mut self, op: Binary, is_float: bool, left: clif::Value, right: clif::Value) -> clif::Value {
        let ins = self.ins();
        match op {
            Binary::Add if is_float => ins.fadd(left, right),
            Binary::Sub if is_float => ins.fsub(left, right),
            Binary::Mul if is_float => ins.fmul(left, right),
            Binary::Min if is_float => ins.fmin(left, right),
            Binary::Max if is_float => ins.fmax(left, right),
            Binary::Div => ins.fdiv(left, right),
            Binary::Add => ins.iadd(left, right),
            Binary::Sub => ins.isub(left, right),
            Binary::Mul => ins.imul(left, right),
            Binary::Shl => ins.ishl(left, right),
            Binary::Shr => ins.sshr(left, right),
            Binary::Ushr => ins.ushr(left, right),
            Binary::And => ins.band(left, right),
            Binary::Or => ins.bor(left, right),
            Binary::Xor => ins.bxor(left, right),
            Binary::RotateLeft => ins.rotl(left, right),
            Binary::Min => ins.smin(left, right),
            Binary::Max => ins.smax(left, right),
            Binary::MulHigh => ins.smulhi(left, right),
            Binary::Rem => unreachable!("remainders are not one instruction"),
        }
    }

    pub(super) fn unary(&mut self, op: Unary, ty: Type, value: Value) -> clif::Value {
        let (from, to, arg) = (self.graph[value].ty, clif_type(ty), self.get(value));
        match op {
            Unary::Negate if ty.is_float() => self.ins().fneg(arg),
            Unary::Negate => self.ins().ineg(arg),
            Unary::Abs if ty.is_float() => self.ins().fabs(arg),
            Unary::Abs => self.ins().iabs(arg),
            Unary::Sqrt => self.ins().sqrt(arg),
            Unary::Floor => self.ins().floor(arg),
            Unary::Ceil => self.ins().ceil(arg),
            Unary::Rint => self.ins().nearest(arg),
            Unary::LeadingZeros | Unary::TrailingZeros | Unary::BitCount => {
                let count = match op {
                    Unary::LeadingZeros => self.ins().clz(arg),
                    Unary::TrailingZeros => self.ins().ctz(arg),
                    _ => self.ins().popcnt(arg),
                };
                if from == Type::Long { self.ins().ireduce(to, count) } else { count }
            }
            Unary::ReverseBytes => self.ins().bswap(arg),
            Unary::Convert => match (from, ty) {
                (Type::Int, Type::Long) => self.ins().sextend(to, arg),
                (Type::Long, Type::Int) => self.ins().ireduce(to, arg),
                (Type::Float, Type::Double) => self.ins().fpromote(to, arg),
                (Type::Double, Type::Float) => self.ins().fdemote(to, arg),
                _ if ty.is_float() => self.ins().fcvt_from_sint(to, arg),
                _ => self.ins().fcvt_to_sint_sat(to, arg),
            },
            Unary::Reinterpret if from == Type::Long => self.value_in_word(ty, arg),
            Unary::Reinterpret => self.ins().bitcast(to, clif::MemFlagsData::new(), arg),
            Unary::ZeroExtend => self.ins().uextend(to, arg),
            Unary::Narrow(Element::Boolean) => self.ins().band_imm_u(arg, 1),
            Unary::Narrow(element) => {
                let low = self.ins().ireduce(storage_type(element), arg);
                if element == Element::Char { self.ins().uextend(to, low) } else { self.ins().sextend(to, low) }
            }
            Unary::Alignment => self.ins().ireduce(to, arg),
            Unary::Splat => {
                let lane =
                    if to.lane_type() == clif_type(from) { arg } else { self.ins().ireduce(to.lane_type(), arg) };
                self.ins().splat(to, lane)
            }
        }
    }

    pub(super) fn compare(&mut self, left: Value, right: Value, unordered: i8) -> clif::Value {
        let (is_float, left, right) = (self.graph[left].ty.is_float(), self.get(left), self.get(right));
        let [above, below] = [(left, right, 1), (right, left, -1)].map(|(high, low, outcome)| {
            if !is_float {
                return self.ins().icmp(IntCC::SignedGreaterThan, high, low);
            }
            if unordered != outcome {
                return self.ins().fcmp(FloatCC::GreaterThan, high, low);
            }
            let is_not = self.ins().fcmp(FloatCC::LessThanOrEqual, high, low);
            self.ins().bxor_imm_u(is_not, 1)
        });
        let order = self.ins().isub(above, below);
        self.ins().sextend(types::I32, order)
    }
}
