//! Loads, stores, atomics, fences and the card-marking barrier.

use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData, types};
use davit_ir::op::{Access, Atomic, Fence, Location, Type, basic_type};
use davit_ir::{Element, Node, Value};
use davit_layout::{COMPRESSION_SHIFT, card, klass, object, thread};

use super::{Lowering, WORD, clif_type, storage_type};
use crate::code::{Routine, Symbol};

impl Lowering<'_> {
    /// An access's address, as a value and a displacement.
    fn address(&mut self, access: Access, args: &[Value]) -> (clif::Value, i32) {
        let (base, shift) = (self.get(args[0]), basic_type(access.element).size_shift());
        let (shift, displacement) = match access.location {
            Location::Field { offset, .. } => return (base, offset as i32),
            Location::Element => (shift, object::ELEMENTS_OFFSET as i32),
            Location::Indexed { displacement } => (shift, object::ELEMENTS_OFFSET as i32 + (displacement << shift)),
            Location::Raw | Location::RawData => (0, 0),
        };
        let constant =
            self.graph.as_integer(args[1]).and_then(|index| i32::try_from(index.checked_mul(1 << shift)?).ok());
        if let Some(whole) = constant.and_then(|offset| offset.checked_add(displacement)) {
            return (base, whole);
        }
        let index = self.get(args[1]);
        let index = if self.graph[args[1]].ty == Type::Int { self.ins().uextend(WORD, index) } else { index };
        let offset = if shift == 0 { index } else { self.ins().ishl_imm_u(index, i64::from(shift)) };
        // Cranelift scales the first operand that is a shift, and a reference that has just been loaded is one too.
        (self.ins().iadd(offset, base), displacement)
    }

    fn whole_address(&mut self, (address, displacement): (clif::Value, i32)) -> clif::Value {
        if displacement == 0 { address } else { self.ins().iadd_imm_s(address, i64::from(displacement)) }
    }

    fn flags_for(&mut self, access: Access, ty: Type) -> MemFlagsData {
        let may_be_unaligned =
            matches!(access.location, Location::Raw | Location::RawData) || matches!(ty, Type::Vector(_));
        if may_be_unaligned { MemFlagsData::new().with_notrap() } else { self.access_flags() }
    }

    /// An object's class or an array's length.
    pub(super) fn header_word(&mut self, object: Value, offset: u32) -> clif::Value {
        let object = self.get(object);
        let flags = self.access_flags();
        self.ins().load(types::I32, flags, object, offset as i32)
    }

    pub(super) fn mirror(&mut self, object: Value) -> clif::Value {
        let class = self.header_word(object, object::KLASS_OFFSET);
        let klass = self.expand(class);
        let cell = self.load(WORD, klass, klass::MIRROR_OFFSET);
        self.load(WORD, cell, 0)
    }

    pub(super) fn heap_load(&mut self, access: Access, node: &Node) -> clif::Value {
        let (address, offset) = self.address(access, &node.args);
        let flags = self.flags_for(access, node.ty);
        match access.element {
            _ if matches!(node.ty, Type::Vector(_)) => self.ins().load(clif_type(node.ty), flags, address, offset),
            Element::Boolean => self.ins().uload8(types::I32, flags, address, offset),
            Element::Byte => self.ins().sload8(types::I32, flags, address, offset),
            Element::Char => self.ins().uload16(types::I32, flags, address, offset),
            Element::Short => self.ins().sload16(types::I32, flags, address, offset),
            Element::Reference => {
                let narrow = self.ins().uload32(flags, address, offset);
                self.ins().ishl_imm_u(narrow, i64::from(COMPRESSION_SHIFT))
            }
            _ => self.ins().load(clif_type(node.ty), flags, address, offset),
        }
    }

    /// A reference that has just been expanded by a shift need not be shifted back.
    fn compress(&mut self, reference: clif::Value) -> clif::Value {
        let (dfg, layout) = (&self.cursor.func.dfg, &self.cursor.func.layout);
        let definition = dfg.value_def(reference).inst();
        // From further away, both forms would take a register.
        let is_recent = definition.is_some_and(|inst| layout.inst_block(inst) == Some(self.current_block()));
        match definition.map(|inst| dfg.insts[inst]) {
            Some(clif::InstructionData::Binary { opcode: clif::Opcode::Ishl, args: [narrow, _] }) if is_recent => {
                narrow
            }
            _ => self.ins().ushr_imm_u(reference, i64::from(COMPRESSION_SHIFT)),
        }
    }

    /// The bits that the heap holds for a value.
    fn stored_form(&mut self, element: Element, value: Value) -> clif::Value {
        let (ty, storage) = (self.graph[value].ty, storage_type(element));
        if let Some(constant) = self.graph.as_integer(value).or(self.graph.is_null(value).then_some(0)) {
            return self.integer(storage, constant);
        }
        let register = self.get(value);
        let bits = if ty == Type::Reference { self.compress(register) } else { register };
        if clif_type(ty) == storage || matches!(ty, Type::Vector(_)) { bits } else { self.ins().ireduce(storage, bits) }
    }

    pub(super) fn heap_store(&mut self, access: Access, marks_card: bool, node: &Node) {
        let value = node.args[access.address_args()];
        let (bits, (address, offset)) = (self.stored_form(access.element, value), self.address(access, &node.args));
        let flags = self.flags_for(access, self.graph[value].ty);
        self.ins().store(flags, bits, address, offset);
        if marks_card {
            let slot = self.whole_address((address, offset));
            self.mark_card(slot);
        }
    }

    pub(super) fn copy_elements(&mut self, element: Element, args: &[Value]) {
        let [source, target] = [&args[..2], &args[2..4]].map(|start| {
            let address = self.address(Access { location: Location::Element, element }, start);
            self.whole_address(address)
        });
        let count = self.word(args[4], true);
        let bytes = self.ins().ishl_imm_u(count, i64::from(basic_type(element).size_shift()));
        let routine = match element {
            Element::Boolean | Element::Byte => Routine::MoveBytes,
            Element::Reference => Routine::MoveReferences,
            _ => Routine::MoveElements,
        };
        self.call_on_words(Symbol::Routine(routine), &[target, source, bytes]);
    }

    fn mark_card(&mut self, slot: clif::Value) {
        let (index, table) =
            (self.ins().ushr_imm_u(slot, i64::from(card::SHIFT)), self.load_thread(WORD, thread::CARD_TABLE_OFFSET));
        let (card, dirty) = (self.ins().iadd(table, index), self.integer(types::I8, card::DIRTY.into()));
        self.store(dirty, card, 0);
    }

    pub(super) fn atomic(&mut self, op: Atomic, access: Access, node: &Node) -> Option<clif::Value> {
        let (flags, ty) = (MemFlagsData::trusted(), storage_type(access.element));
        let address = self.address(access, &node.args);
        let address = self.whole_address(address);
        let operand = self.stored_form(access.element, node.args[access.address_args()]);
        let operand =
            if ty.is_float() { self.ins().bitcast(ty.as_int(), MemFlagsData::new(), operand) } else { operand };
        let old = match op {
            Atomic::Exchange => self.ins().atomic_rmw(ty.as_int(), flags, AtomicRmwOp::Xchg, address, operand),
            Atomic::Add => self.ins().atomic_rmw(ty, flags, AtomicRmwOp::Add, address, operand),
            Atomic::CompareExchange => {
                let replacement = self.stored_form(access.element, node.args[access.address_args() + 1]);
                self.ins().atomic_cas(flags, address, operand, replacement)
            }
        };
        // Volatile loads are plain loads with a fence after them, so they would otherwise pass the update.
        if self.target.is_weakly_ordered() {
            self.fence(Fence::Full);
        }
        if access.element == Element::Reference {
            self.mark_card(address);
        }
        (node.ty != Type::Void).then(|| if node.ty == Type::Reference { self.expand(old) } else { old })
    }

    pub(super) fn fence(&mut self, fence: Fence) {
        if let Some(instruction) = self.target.weaker_fence(fence) {
            self.mark(None);
            self.out.marks.last_mut().expect("a mark was just made").replacement = Some(instruction);
            self.ins().fence();
            self.mark(None);
        } else if fence == Fence::Full || self.target.is_weakly_ordered() {
            self.ins().fence();
        }
    }
}
