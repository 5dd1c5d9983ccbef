//! Every load, store, exchange, compare-and-swap and bulk copy of a reference that compiled code makes.
//!
//! This is the twin of `davit_gc::access`, which does the same for Rust code. A change to the encoding of references
//! or to a barrier is made in both, and nothing else in lowering compresses a reference or marks a card.
//!
//! - In the heap a reference is compressed to 32 bits, and a write to an old slot is followed by a mark on its card.
//!   Cards are read only while every thread is stopped, so the mark needs no fence.
//! - In a root, such as a cell or an interpreter frame, a reference is a whole word and needs no barrier. So it is in
//!   the frame's own spill slots, which [`super::values`] manages.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use davit_ir::op::{Access, Atomic, Location, Type};
use davit_ir::{Node, Value};
use davit_layout::compression::ReferenceEncoding;
use davit_layout::{card, thread};
use smallvec::SmallVec;

use super::{Lowering, WORD};
use crate::code::{Routine, Symbol};

/// The type of a compressed reference.
const NARROW: clif::Type = types::I32;

impl Lowering<'_> {
    pub(super) fn load_reference(&mut self, flags: MemFlagsData, address: clif::Value, offset: i32) -> clif::Value {
        let narrow = self.ins().uload32(flags, address, offset);
        self.decompress_wide(narrow)
    }

    /// Loads from a slot of the heap that is certain to exist and never changes, such as one of the cache of boxes.
    pub(super) fn load_constant_reference(&mut self, address: clif::Value, offset: u32) -> clif::Value {
        let narrow = self.load(NARROW, address, offset);
        self.decompress(narrow)
    }

    /// `marks_card` is false where the SSA has shown the value to be null, or the object to need no mark.
    pub(super) fn store_reference(&mut self, access: Access, marks_card: bool, node: &Node) {
        let narrow = self.compress(node.args[access.address_args()]);
        let (address, offset) = self.address(access, &node.args);
        let flags = self.flags_for(access, Type::Reference);
        self.ins().store(flags, narrow, address, offset);
        if marks_card {
            let slot = self.whole_address((address, offset));
            let is_raw = matches!(access.location, Location::Raw | Location::RawData);
            let within = if is_raw { slot } else { self.get(node.args[0]) };
            self.mark_card(slot, within);
        }
    }

    /// An exchange or a compare-and-swap. Gives the old reference, unless `result` is `Void`.
    pub(super) fn update_reference(
        &mut self,
        op: Atomic,
        slot: clif::Value,
        values: &[Value],
        result: Type,
    ) -> Option<clif::Value> {
        let operands: SmallVec<[_; 2]> = values.iter().map(|&value| self.compress(value)).collect();
        let old = self.update_bits(op, NARROW, slot, &operands);
        // A compare-and-swap that fails marks the card too, which is harmless and saves a branch.
        if values.last().is_some_and(|&new| !self.graph.is_null(new)) {
            self.mark_card(slot, slot);
        }
        if result == Type::Void { None } else { Some(self.decompress(old)) }
    }

    /// Copies between arrays of references. The routine marks the target's cards.
    pub(super) fn copy_references(&mut self, target: clif::Value, source: clif::Value, bytes: clif::Value) {
        self.call_on_words(Symbol::Routine(Routine::MoveReferences), &[target, source, bytes]);
    }

    pub(super) fn load_root(&mut self, address: clif::Value, offset: u32) -> clif::Value {
        self.load(WORD, address, offset)
    }

    /// Loads from a root cell in the thread block.
    pub(super) fn load_thread_root(&mut self, offset: u32) -> clif::Value {
        self.load_thread(WORD, offset)
    }

    /// Stores into a root cell in the thread block.
    pub(super) fn store_thread_root(&mut self, reference: clif::Value, offset: u32) {
        self.store_thread(reference, offset);
    }

    fn compress(&mut self, value: Value) -> clif::Value {
        if self.graph.is_null(value) {
            return self.integer(NARROW, 0);
        }
        let reference = self.get(value);
        let shifted = match self.before_decompression(reference) {
            Some(shifted) => shifted,
            None => self.ins().ushr_imm_u(reference, i64::from(ReferenceEncoding::get().shift())),
        };
        self.ins().ireduce(NARROW, shifted)
    }

    /// The operand of the shift that decompressed `reference`, if that is in the current block. Reusing one from
    /// further away would keep both forms in registers.
    fn before_decompression(&self, reference: clif::Value) -> Option<clif::Value> {
        let function = &*self.cursor.func;
        let definition = function.dfg.value_def(reference).inst()?;
        if function.layout.inst_block(definition) != Some(self.current_block()) {
            return None;
        }
        match function.dfg.insts[definition] {
            clif::InstructionData::Binary { opcode: clif::Opcode::Ishl, args: [shifted, _] } => Some(shifted),
            _ => None,
        }
    }

    fn decompress(&mut self, narrow: clif::Value) -> clif::Value {
        let wide = self.ins().uextend(WORD, narrow);
        self.decompress_wide(wide)
    }

    fn decompress_wide(&mut self, wide: clif::Value) -> clif::Value {
        let encoding = ReferenceEncoding::get();
        let offset = self.ins().ishl_imm_u(wide, i64::from(encoding.shift()));
        if encoding.base() == 0 {
            return offset;
        }
        // Null stays zero, so that its checks and faults are the same with any base.
        let address = self.ins().bor_imm_u(offset, encoding.base() as i64);
        self.ins().select(wide, address, wide)
    }

    /// The mark for a young slot goes to the thread's block instead, which takes no branch. `within` is any address in
    /// the slot's object.
    fn mark_card(&mut self, slot: clif::Value, within: clif::Value) {
        let block = self.ins().get_pinned_reg(WORD);
        let index = self.ins().ushr_imm_u(slot, i64::from(card::SHIFT));
        let table = self.load(WORD, block, thread::CARD_BASE_OFFSET);
        let card = self.ins().iadd(index, table);
        let young_start = self.load(WORD, block, thread::YOUNG_START_OFFSET);
        let is_young = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, within, young_start);
        let target = self.ins().select(is_young, block, card);
        let dirty = self.integer(types::I8, card::DIRTY.into());
        self.store(dirty, target, thread::BLACKHOLE_OFFSET);
    }
}
