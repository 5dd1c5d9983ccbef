//! Allocation: a bump of the thread's buffer, whose memory is already zero, or else a call to the runtime.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use davit_ir::op::{Access, Constant, Fence, Location, Type, basic_type};
use davit_ir::{ClassId, Node};
use davit_layout::{object, thread};
use smallvec::smallvec;

use super::{Lowering, PREFETCH_TRAP, WORD};
use crate::code::{Helper, PcKind, Symbol};

/// Nearly one step of the allocation buffer: the largest displacement that an aarch64 load can encode.
const PREFETCH_DISTANCE: i32 = thread::TLAB_STEP as i32 - 8;
const CACHE_LINE: i64 = 64;

impl Lowering<'_> {
    /// Fetches memory that the runtime will soon zero, while the program has other things to do. Cranelift has no
    /// such instruction, so this is a load that is [replaced](crate::TargetInfo::turn_into_prefetch) afterwards.
    fn prefetch(&mut self, address: clif::Value) {
        if !self.options.counts_invocations {
            let flags = clif::MemFlagsData::new().with_trap_code(Some(PREFETCH_TRAP));
            let ty = self.target.prefetched_type();
            self.ins().load(ty, flags, address, PREFETCH_DISTANCE);
        }
    }

    /// Takes `size` bytes for an object of this class, or leaves for `slow`.
    fn bump(&mut self, class: ClassId, size: clif::Value, slow: clif::Block) -> clif::Value {
        let block = self.ins().get_pinned_reg(WORD);
        let object = self.load(WORD, block, thread::TLAB_TOP_OFFSET);
        let (top, end) = (self.ins().iadd(object, size), self.load(WORD, block, thread::TLAB_END_OFFSET));
        let is_full = self.ins().icmp(IntCC::UnsignedGreaterThan, top, end);
        self.leave_if(is_full, slow);
        self.store(top, block, thread::TLAB_TOP_OFFSET);
        self.prefetch(top);
        let class = self.constant(Constant::Class(class));
        self.store(class, object, object::KLASS_OFFSET);
        object
    }

    fn bump_instance(&mut self, class: ClassId, slow: clif::Block) -> clif::Value {
        let size = self.integer(WORD, self.env.class(class).instance_size.into());
        self.bump(class, size, slow)
    }

    pub(super) fn new_instance(&mut self, class: ClassId, node: &Node) -> clif::Value {
        if self.is_cold[self.block] {
            let class = self.symbol(Symbol::Class(class));
            return self.call_runtime(node, PcKind::Allocation, Helper::New, &[class]);
        }
        let slow = self.new_block(true);
        let object = self.bump_instance(class, slow);
        self.fence(Fence::StoreStore);
        let args = |lowering: &mut Self| smallvec![lowering.symbol(Symbol::Class(class))];
        self.join_slow_path(node, slow, Helper::New, args, Some(object)).expect("there is a fast result")
    }

    pub(super) fn new_array(&mut self, class: ClassId, node: &Node) -> clif::Value {
        let element = basic_type(self.env.class(class).element.expect("an array class has elements"));
        let length = self.get(node.args[0]);
        if self.is_cold[self.block] {
            let class = self.symbol(Symbol::Class(class));
            return self.call_runtime(node, PcKind::Allocation, Helper::NewArray, &[class, length]);
        }
        let size = match self.graph.as_integer(node.args[0]) {
            Some(length) => self.integer(WORD, element.array_size(length as u32) as i64),
            None => {
                let padding = davit_layout::compression::object_alignment() as i64 - 1;
                let count = self.ins().uextend(WORD, length);
                let bytes = self.ins().ishl_imm_u(count, i64::from(element.size_shift()));
                let padded = self.ins().iadd_imm_s(bytes, i64::from(object::ELEMENTS_OFFSET) + padding);
                self.ins().band_imm_s(padded, !padding)
            }
        };
        let slow = self.new_block(true);
        let array = self.bump(class, size, slow);
        self.store(length, array, object::LENGTH_OFFSET);
        if self.graph.as_integer(node.args[0]).is_none_or(|length| length << element.size_shift() > CACHE_LINE) {
            let second_line = self.ins().iadd_imm_s(array, CACHE_LINE);
            self.prefetch(second_line);
        }
        self.fence(Fence::StoreStore);
        let args = |lowering: &mut Self| smallvec![lowering.symbol(Symbol::Class(class)), length];
        self.join_slow_path(node, slow, Helper::NewArray, args, Some(array)).expect("there is a fast result")
    }

    pub(super) fn box_value(&mut self, class: ClassId, field: Access, node: &Node) -> clif::Value {
        let (Location::Field { offset, .. }, Some(cache)) = (field.location, self.graph.as_object(node.args[1])) else {
            unreachable!("a box has a field and a constant cache");
        };
        let count = self.env.array_length(cache).expect("the cache is an array");
        let index = self.graph.as_integer(node.args[0]).map(|value| value.wrapping_sub(object::LEAST_CACHED_BOX));
        if let Some(index) = index.filter(|index| (0..count.into()).contains(index)) {
            let cache = self.constant(Constant::Object(cache));
            return self.load_constant_reference(cache, object::ELEMENTS_OFFSET + 4 * index as u32);
        }
        let value = self.get(node.args[0]);
        let (cached, slow, found) = (self.new_block(false), self.new_block(true), self.new_block(false));
        let index = self.ins().iadd_imm_s(value, -object::LEAST_CACHED_BOX);
        let is_cached = self.ins().icmp_imm_u(IntCC::UnsignedLessThan, index, i64::from(count));
        self.leave_if(is_cached, cached);
        let fresh = self.bump_instance(class, slow);
        self.store(value, fresh, offset);
        self.fence(Fence::StoreStore);
        self.jump(found, &[fresh]);

        self.switch_to(cached);
        let index = if self.graph[node.args[0]].ty == Type::Int { self.ins().uextend(WORD, index) } else { index };
        let (bytes, cache) = (self.ins().ishl_imm_u(index, 2), self.constant(Constant::Object(cache)));
        let slot = self.ins().iadd(cache, bytes);
        let shared = self.load_constant_reference(slot, object::ELEMENTS_OFFSET);
        self.jump(found, &[shared]);

        self.switch_to(found);
        let boxed = self.add_param(found, WORD);
        let args = |lowering: &mut Self| smallvec![lowering.symbol(Symbol::Class(class)), value];
        self.join_slow_path(node, slow, Helper::Box, args, Some(boxed)).expect("there is a fast result")
    }
}
