//! The operations that only vectors have, and those that Cranelift lacks for some lanes on some CPU.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, types};
use davit_ir::Node;
use davit_ir::op::{Lanes, Relation, Type};
use smallvec::SmallVec;

use super::{Lowering, clif_type};

impl Lowering<'_> {
    fn cast_lanes(&mut self, ty: clif::Type, vector: clif::Value) -> clif::Value {
        if self.cursor.func.dfg.value_type(vector) == ty {
            return vector;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), vector)
    }

    pub(super) fn vector_constant(&mut self, ty: clif::Type, bits: u128) -> clif::Value {
        let constant = self.cursor.func.dfg.constants.insert(bits.to_le_bytes()[..].into());
        self.ins().vconst(ty, constant)
    }

    /// The bytes that `origin` names, of which those of `high` count from 16.
    fn shuffle(&mut self, low: clif::Value, high: clif::Value, origin: impl Fn(u8) -> u8) -> clif::Value {
        let origins: Vec<_> = (0..16).map(origin).collect();
        let (origins, [low, high]) = (
            self.cursor.func.dfg.immediates.push(origins.into()),
            [low, high].map(|it| self.cast_lanes(types::I8X16, it)),
        );
        self.ins().shuffle(low, high, origins)
    }

    fn widen(&mut self, vector: clif::Value, ty: clif::Type, is_upper: bool, is_signed: bool) -> clif::Value {
        let from = self.cursor.func.dfg.value_type(vector);
        match (is_upper, is_signed) {
            (true, _) if ty == types::F64X2 => {
                let upper = self.shuffle(vector, vector, |byte| byte | 8);
                let upper = self.cast_lanes(from, upper);
                self.widen(upper, ty, false, is_signed)
            }
            _ if from == types::F32X4 => self.ins().fvpromote_low(vector),
            _ if ty == types::F64X2 => {
                let longs = self.ins().swiden_low(vector);
                self.ins().fcvt_from_sint(ty, longs)
            }
            (false, true) => self.ins().swiden_low(vector),
            (true, true) => self.ins().swiden_high(vector),
            (false, false) => self.ins().uwiden_low(vector),
            (true, false) => self.ins().uwiden_high(vector),
        }
    }

    fn narrow(&mut self, low: clif::Value, high: clif::Value, ty: clif::Type) -> clif::Value {
        let size = ty.lane_type().bytes() as u8;
        let joined = if ty == types::F32X4 {
            let [low, high] = [low, high].map(|doubles| self.ins().fvdemote(doubles));
            self.shuffle(low, high, |byte| byte / 8 * 16 + byte % 8)
        } else {
            self.shuffle(low, high, |byte| byte / size * 2 * size + byte % size)
        };
        self.cast_lanes(ty, joined)
    }

    pub(super) fn lanes(&mut self, op: Lanes, node: &Node) -> clif::Value {
        let (ty, from) = (clif_type(node.ty), self.graph[node.args[0]].ty);
        if op == Lanes::FromHalves
            && let [Some(low), Some(high)] = [0, 1].map(|index| self.graph.as_integer(node.args[index]))
        {
            return self.vector_constant(ty, u128::from(high as u64) << 64 | u128::from(low as u64));
        }
        let args: SmallVec<[_; 3]> = node.args.iter().map(|&arg| self.get(arg)).collect();
        match op {
            Lanes::FromHalves => {
                let low = self.ins().splat(types::I64X2, args[0]);
                let both = self.ins().insertlane(low, args[1], 1);
                self.cast_lanes(ty, both)
            }
            Lanes::Cast => self.cast_lanes(ty, args[0]),
            Lanes::Convert if node.ty.is_float() => self.ins().fcvt_from_sint(ty, args[0]),
            Lanes::Convert => self.ins().fcvt_to_sint_sat(ty, args[0]),
            Lanes::Widen { is_upper, is_signed } => self.widen(args[0], ty, is_upper, is_signed),
            Lanes::Narrow => self.narrow(args[0], args[1], ty),
            Lanes::Extract(index) => {
                let lane = self.ins().extractlane(args[0], index);
                if clif_type(from).lane_type() == ty { lane } else { self.ins().sextend(ty, lane) }
            }
            Lanes::Insert(index) => {
                let is_narrow = ty.lane_bits() < clif_type(Type::Int).bits();
                let lane = if is_narrow { self.ins().ireduce(ty.lane_type(), args[1]) } else { args[1] };
                self.ins().insertlane(args[0], lane, index)
            }
            Lanes::Compare(relation) => {
                let (integers, floats) = match relation {
                    Relation::Equal => (IntCC::Equal, FloatCC::Equal),
                    Relation::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
                    Relation::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
                    _ => unreachable!("lanes are not compared by {relation:?}"),
                };
                if from.is_float() {
                    self.ins().fcmp(floats, args[0], args[1])
                } else {
                    self.ins().icmp(integers, args[0], args[1])
                }
            }
            Lanes::Blend => self.ins().bitselect(args[0], args[1], args[2]),
            Lanes::Swizzle => self.ins().swizzle(args[0], args[1]),
            Lanes::SignBits => {
                let first = self.ins().vhigh_bits(ty, args[0]);
                let Some(&second) = args.get(1) else { return first };
                let second = self.ins().vhigh_bits(ty, second);
                let placed = self.ins().ishl_imm_u(second, i64::from(clif_type(from).lane_count()));
                self.ins().bor(first, placed)
            }
        }
    }

    /// The even and the odd bytes are multiplied as the halves of wider lanes.
    pub(super) fn multiply_bytes(&mut self, left: clif::Value, right: clif::Value) -> clif::Value {
        let [left, right] = [left, right].map(|bytes| self.cast_lanes(types::I16X8, bytes));
        let low_bytes = self.vector_constant(types::I16X8, u128::MAX / 0x101);
        let (even, odd_left) = (self.ins().imul(left, right), self.ins().ushr_imm_u(left, 8));
        let odd_right = self.ins().band_not(right, low_bytes);
        let (even, odd) = (self.ins().band(even, low_bytes), self.ins().imul(odd_left, odd_right));
        let product = self.ins().bor(even, odd);
        self.cast_lanes(types::I8X16, product)
    }
}
