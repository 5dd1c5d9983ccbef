//! Integer division. By a constant it is a multiplication, after Granlund and Montgomery.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use davit_ir::Value;

use super::{Lowering, WORD, clif_type};

impl Lowering<'_> {
    pub(super) fn divide(&mut self, gives_remainder: bool, left: Value, right: Value) -> clif::Value {
        let (ty, dividend, divisor) = (clif_type(self.graph[left].ty), self.get(left), self.get(right));
        if let Some(constant) = self.graph.as_integer(right).filter(|constant| constant.unsigned_abs() > 1) {
            let magnitude = self.quotient(ty, dividend, constant.unsigned_abs());
            let quotient = if constant < 0 { self.ins().ineg(magnitude) } else { magnitude };
            if !gives_remainder {
                return quotient;
            }
            let product = self.ins().imul(quotient, divisor);
            return self.ins().isub(dividend, product);
        }
        if gives_remainder {
            return self.ins().srem(dividend, divisor);
        }
        // The least integer divided by -1 traps, where Java wraps.
        let (negation, join) = (self.new_block(true), self.new_block(false));
        let is_minus_one = self.ins().icmp_imm_s(IntCC::Equal, divisor, -1);
        self.leave_if(is_minus_one, negation);
        let quotient = self.ins().sdiv(dividend, divisor);
        self.jump(join, &[quotient]);
        self.switch_to(negation);
        let negated = self.ins().ineg(dividend);
        self.jump(join, &[negated]);
        self.switch_to(join);
        self.add_param(join, ty)
    }

    fn quotient(&mut self, ty: clif::Type, dividend: clif::Value, divisor: u64) -> clif::Value {
        let (bits, log) = (i64::from(ty.bits()), i64::from(u64::BITS - (divisor - 1).leading_zeros()));
        let sign = self.ins().sshr_imm_u(dividend, bits - 1);
        if divisor.is_power_of_two() {
            let bias = self.ins().ushr_imm_u(if log == 1 { dividend } else { sign }, bits - log);
            let biased = self.ins().iadd(dividend, bias);
            return self.ins().sshr_imm_u(biased, log);
        }
        // At least half of 2^bits and less than all of it, so it does not fit as a signed number.
        let multiplier = ((1u128 << (bits + log - 1)) / u128::from(divisor) + 1) as i64;
        let multiplier = self.integer(WORD, multiplier);
        let floor = if ty == types::I32 {
            let wide = self.ins().sextend(WORD, dividend);
            let product = self.ins().imul(wide, multiplier);
            let high = self.ins().sshr_imm_u(product, bits + log - 1);
            self.ins().ireduce(ty, high)
        } else {
            let high = self.ins().smulhi(dividend, multiplier);
            let corrected = self.ins().iadd(high, dividend);
            self.ins().sshr_imm_u(corrected, log - 1)
        };
        self.ins().isub(floor, sign)
    }
}
