//! Addresses, fences, and the loads, stores and atomic updates of primitives. Those of references are in
//! [`super::access`].

use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData, types};
use davit_ir::op::{Access, Atomic, Fence, Location, Type, basic_type};
use davit_ir::{Element, Node, Value};
use davit_layout::{klass, object};
use smallvec::SmallVec;

use super::{Lowering, WORD, clif_type, storage_type};

impl Lowering<'_> {
    /// An access's address, as a value and a displacement.
    pub(super) fn address(&mut self, access: Access, args: &[Value]) -> (clif::Value, i32) {
        let (base, shift) = (self.get(args[0]), basic_type(access.element).size_shift());
        let (shift, displacement) = match access.location {
            Location::Field { offset, .. } => return (base, offset as i32),
            Location::Element => (shift, object::ELEMENTS_OFFSET as i32),
            Location::Indexed { displacement } => (shift, object::ELEMENTS_OFFSET as i32 + (displacement << shift)),
            Location::Raw | Location::RawData => (0, 0),
            Location::Part => unreachable!("no node accesses that"),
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

    pub(super) fn whole_address(&mut self, (address, displacement): (clif::Value, i32)) -> clif::Value {
        if displacement == 0 { address } else { self.ins().iadd_imm_s(address, i64::from(displacement)) }
    }

    pub(super) fn flags_for(&mut self, access: Access, ty: Type) -> MemFlagsData {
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
        let klass = self.decompress_klass(class);
        let cell = self.load(WORD, klass, klass::MIRROR_OFFSET);
        self.load_root(cell, 0)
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
            Element::Reference => self.load_reference(flags, address, offset),
            _ => self.ins().load(clif_type(node.ty), flags, address, offset),
        }
    }

    /// The bits that the heap holds for a primitive value.
    fn stored_form(&mut self, element: Element, value: Value) -> clif::Value {
        let (ty, storage) = (self.graph[value].ty, storage_type(element));
        if let Some(constant) = self.graph.as_integer(value) {
            return self.integer(storage, constant);
        }
        let bits = self.get(value);
        if clif_type(ty) == storage || matches!(ty, Type::Vector(_)) { bits } else { self.ins().ireduce(storage, bits) }
    }

    pub(super) fn heap_store(&mut self, access: Access, marks_card: bool, node: &Node) {
        if access.element == Element::Reference {
            return self.store_reference(access, marks_card, node);
        }
        let value = node.args[access.address_args()];
        let (bits, (address, offset)) = (self.stored_form(access.element, value), self.address(access, &node.args));
        let flags = self.flags_for(access, self.graph[value].ty);
        self.ins().store(flags, bits, address, offset);
    }

    pub(super) fn atomic(&mut self, op: Atomic, access: Access, node: &Node) -> Option<clif::Value> {
        // Elsewhere, a compare-and-swap that fails would not wait for the store.
        if op == Atomic::StoreBeforeFence && !self.target.is_weakly_ordered() {
            self.heap_store(access, !self.graph.is_null(node.args[access.address_args()]), node);
            return None;
        }
        let address = self.address(access, &node.args);
        let address = self.whole_address(address);
        let values = &node.args[access.address_args()..];
        if access.element == Element::Reference {
            return self.update_reference(op, address, values, node.ty);
        }
        let ty = storage_type(access.element);
        let mut operands = SmallVec::<[_; 2]>::new();
        for &value in values {
            let bits = self.stored_form(access.element, value);
            operands.push(if ty.is_float() {
                self.ins().bitcast(ty.as_int(), MemFlagsData::new(), bits)
            } else {
                bits
            });
        }
        let old = self.update_bits(op, ty.as_int(), address, &operands);
        match node.ty {
            Type::Void => None,
            _ if matches!(access.element, Element::Byte | Element::Short) => Some(self.ins().sextend(types::I32, old)),
            _ => Some(old),
        }
    }

    /// A sequentially consistent update of an integer of type `ty`. Gives the old bits.
    pub(super) fn update_bits(
        &mut self,
        op: Atomic,
        ty: clif::Type,
        address: clif::Value,
        operands: &[clif::Value],
    ) -> clif::Value {
        let flags = MemFlagsData::trusted();
        let old = match op {
            Atomic::Exchange | Atomic::StoreBeforeFence => {
                self.ins().atomic_rmw(ty, flags, AtomicRmwOp::Xchg, address, operands[0])
            }
            Atomic::Add => self.ins().atomic_rmw(ty, flags, AtomicRmwOp::Add, address, operands[0]),
            Atomic::CompareExchange => self.ins().atomic_cas(flags, address, operands[0], operands[1]),
        };
        // Volatile loads are plain loads with a fence after them, so they would otherwise pass the update.
        if self.target.is_weakly_ordered() {
            self.fence(Fence::Full);
        }
        old
    }

    pub(super) fn fence(&mut self, fence: Fence) {
        if let Some(weaker) = self.target.weaker_fence(fence) {
            self.set_apart(|location| location.replacement = Some(weaker), |this| this.ins().fence());
        } else if fence == Fence::Full || self.target.is_weakly_ordered() {
            self.ins().fence();
        }
    }
}
