//! Where each value is: in a Cranelift value, in its frame slot, or both.
//!
//! A value is stored when a safepoint first needs it and loaded again when it is next used. It keeps one slot for life.

use cranelift_codegen::ir::{self as clif, InstBuilder, immediates, types};
use cranelift_entity::SecondaryMap;
use davit_ir::op::{Constant, Op, Type};
use davit_ir::{Block, Value};

use super::{Lowering, WORD, clif_type};
use crate::code::Symbol;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct ValueLocation {
    pub register: Option<clif::Value>,
    pub stored: bool,
}

impl ValueLocation {
    pub const IN_SLOT: Self = Self { register: None, stored: true };
}

#[derive(Default)]
pub struct Values {
    pub locations: SecondaryMap<Value, ValueLocation>,
    /// The values that have been live in the current block; those that have died are dropped lazily.
    live: Vec<Value>,
    /// The program point of each such value's last use in the block.
    last_uses: SecondaryMap<Value, u32>,
    slots: SecondaryMap<Value, Option<u16>>,
    /// For each slot, the last program point at which it is taken.
    taken_until: Vec<u32>,
}

impl Values {
    pub fn slot_count(&self) -> u32 {
        self.taken_until.len() as u32
    }
}

/// How many slots a value takes.
pub fn slots_for(ty: Type) -> usize {
    if matches!(ty, Type::Vector(_)) { 2 } else { 1 }
}

impl Lowering<'_> {
    pub(super) fn begin_tracking(&mut self, block: Block) {
        let (data, values) = (&self.graph[block], &mut self.values);
        values.live.clone_from(&self.liveness.live_in[block]);
        for &value in &values.live {
            values.last_uses[value] = 0;
        }
        let mut point = self.point;
        for &value in &data.nodes {
            point += 1;
            for used in self.graph[value].uses() {
                values.last_uses[used] = point;
            }
        }
        let live_out = data.terminator.successors().iter().flat_map(|&successor| &self.liveness.live_in[successor]);
        for &used in data.terminator.uses().iter().chain(live_out) {
            values.last_uses[used] = point + 1;
        }
    }

    pub(super) fn define(&mut self, value: Value, register: clif::Value) {
        self.redefine(value, register);
        self.values.live.push(value);
    }

    pub(super) fn redefine(&mut self, value: Value, register: clif::Value) {
        self.values.locations[value] = ValueLocation { register: Some(register), stored: false };
    }

    /// The values that are needed after the current node.
    pub(super) fn live_after(&mut self) -> Vec<Value> {
        let Values { live, last_uses, .. } = &mut self.values;
        live.retain(|&value| last_uses[value] > self.point);
        live.clone()
    }

    /// Whether the value is needed after the current node.
    pub(super) fn is_used_later(&self, value: Value) -> bool {
        self.values.last_uses[value] > self.point
    }

    /// The value's slot, which for a vector is the first of two.
    pub(super) fn slot_of(&mut self, value: Value) -> u16 {
        let (Values { slots, taken_until, .. }, range) = (&mut self.values, self.liveness.ranges[value]);
        let count = slots_for(self.graph[value].ty);
        *slots[value].get_or_insert_with(|| {
            let is_free = |run: &[u32]| run.iter().all(|&until| until < range.start);
            let slot = taken_until.windows(count).position(is_free).unwrap_or(taken_until.len());
            taken_until.resize(taken_until.len().max(slot + count), 0);
            taken_until[slot..][..count].fill(range.end);
            slot as u16
        })
    }

    /// The address of a vector's slots, which are aligned only as words are.
    fn vector_slots(&mut self, value: Value) -> (clif::MemFlagsData, clif::Value) {
        let (slots, offset) = (self.out.slots, i32::from(self.slot_of(value)) * 8);
        (clif::MemFlagsData::new().with_notrap(), self.ins().stack_addr(WORD, slots, offset))
    }

    pub(super) fn write_slot(&mut self, value: Value, register: clif::Value) {
        if let Type::Vector(_) = self.graph[value].ty {
            let (flags, address) = self.vector_slots(value);
            self.ins().store(flags, register, address, 0);
            return;
        }
        let (slots, offset) = (self.out.slots, i32::from(self.slot_of(value)) * 8);
        self.ins().stack_store(WORD, register, slots, offset);
    }

    pub(super) fn read_slot(&mut self, value: Value) -> clif::Value {
        let ty = clif_type(self.graph[value].ty);
        if ty.is_vector() {
            let (flags, address) = self.vector_slots(value);
            return self.ins().load(ty, flags, address, 0);
        }
        let (slots, offset) = (self.out.slots, i32::from(self.slot_of(value)) * 8);
        self.ins().stack_load(WORD, ty, slots, offset)
    }

    /// Makes sure that the value's slot holds it, on this path only: what is recorded of it does not change.
    pub(super) fn store_on_side_path(&mut self, value: Value) {
        if let ValueLocation { register: Some(register), stored: false } = self.values.locations[value] {
            self.write_slot(value, register);
        }
    }

    /// Stores the value in its slot, and forgets its register.
    pub(super) fn spill(&mut self, value: Value) {
        self.store_on_side_path(value);
        self.values.locations[value] = ValueLocation::IN_SLOT;
    }

    pub(super) fn get(&mut self, value: Value) -> clif::Value {
        if let Op::Constant(constant) = self.graph[value].op {
            return self.constant(constant);
        }
        if let Some(register) = self.values.locations[value].register {
            return register;
        }
        let register = self.read_slot(value);
        self.values.locations[value].register = Some(register);
        register
    }

    /// The value in a register, for code that the main path does not run. A load from its slot is not remembered.
    pub(super) fn get_on_side_path(&mut self, value: Value) -> clif::Value {
        let location = self.values.locations[value];
        let register = self.get(value);
        self.values.locations[value] = location;
        register
    }

    pub(super) fn integer(&mut self, ty: clif::Type, value: i64) -> clif::Value {
        self.ins().iconst(ty, value & (u64::MAX >> (64 - ty.bits())) as i64)
    }

    pub(super) fn constant(&mut self, constant: Constant) -> clif::Value {
        match constant {
            Constant::Int(value) => self.integer(types::I32, value.into()),
            Constant::Long(value) => self.integer(WORD, value),
            Constant::Float(bits) => self.ins().f32const(immediates::Ieee32::with_bits(bits)),
            Constant::Double(bits) => self.ins().f64const(immediates::Ieee64::with_bits(bits)),
            Constant::Null => self.integer(WORD, 0),
            Constant::Object(object) => {
                let cell = self.symbol(Symbol::Object(object));
                self.load_root(cell, 0)
            }
            Constant::Class(class) => {
                let class = self.symbol(Symbol::Class(class));
                self.ins().ireduce(types::I32, class)
            }
            Constant::Method(method) => self.symbol(Symbol::Method(method)),
            Constant::Site(call_site) => self.symbol(Symbol::Site(call_site)),
        }
    }

    /// The value as an argument or result. A 32-bit one stays so unless `widens`, as the word's high half is undefined.
    pub(super) fn word(&mut self, value: Value, widens: bool) -> clif::Value {
        let (ty, register) = (self.graph[value].ty, self.get(value));
        let flags = clif::MemFlagsData::new();
        let bits = if ty.is_float() { self.ins().bitcast(clif_type(ty).as_int(), flags, register) } else { register };
        if widens && matches!(ty, Type::Int | Type::Float) { self.ins().uextend(WORD, bits) } else { bits }
    }

    /// The value of this type that a word holds.
    pub(super) fn value_in_word(&mut self, ty: Type, word: clif::Value) -> clif::Value {
        let bits = if matches!(ty, Type::Int | Type::Float) { self.ins().ireduce(types::I32, word) } else { word };
        if ty.is_float() { self.ins().bitcast(clif_type(ty), clif::MemFlagsData::new(), bits) } else { bits }
    }
}
