//! Conditions, as branches, guards and selections.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use davit_ir::op::{ClassProperty, Condition, Constant, Failure, Fault, Location, OnNull, Op, Relation};
use davit_ir::{ClassId, Node, Value};
use davit_layout::klass::Shape;
use davit_layout::{klass, object, thread};

use super::{Lowering, NULL_TRAP, TRAPPING_OFFSET, WORD, clif_type};
use crate::code::{Helper, PcKind, Symbol};

impl<'a> Lowering<'a> {
    pub(super) fn operands_of(&mut self, condition: Condition) -> [clif::Value; 2] {
        condition.args.map(|arg| self.get(arg))
    }

    /// A flag for a condition that is one comparison, and whether it says the opposite.
    fn flag(&mut self, condition: Condition, [left, right]: [clif::Value; 2]) -> Option<(clif::Value, bool)> {
        let Condition { test, args } = condition;
        let (integers, floats) = match test.relation {
            Relation::Equal => (IntCC::Equal, FloatCC::Equal),
            Relation::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            Relation::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Relation::Below => (IntCC::UnsignedLessThan, FloatCC::LessThan),
            Relation::InstanceOf(_) | Relation::Accepts => return None,
            Relation::SameClass => {
                let [left, right] = [left, right].map(|object| self.load(types::I32, object, object::KLASS_OFFSET));
                return Some((self.ins().icmp(IntCC::Equal, left, right), test.negated));
            }
            Relation::Has(property) => return Some((self.has_property(left, property), test.negated)),
        };
        if self.graph[args[0]].ty.is_float() {
            // Not every CPU has the unordered comparisons.
            return Some((self.ins().fcmp(floats, left, right), test.negated));
        }
        let code = if test.negated { integers.complement() } else { integers };
        Some((self.ins().icmp(code, left, right), false))
    }

    fn has_property(&mut self, object: clif::Value, property: ClassProperty) -> clif::Value {
        let (offset, code, constant) = match property {
            ClassProperty::Array => (klass::SHAPE_OFFSET, IntCC::UnsignedGreaterThanOrEqual, klass::FIRST_ARRAY_SHAPE),
            ClassProperty::ReferenceArray => (klass::SHAPE_OFFSET, IntCC::Equal, Shape::ReferenceArray as u8),
            ClassProperty::Finalizer => (klass::HAS_FINALIZER_OFFSET, IntCC::NotEqual, 0),
        };
        let class = self.load(types::I32, object, object::KLASS_OFFSET);
        let klass = self.decompress_klass(class);
        let byte = self.load(types::I8, klass, offset);
        self.ins().icmp_imm_u(code, byte, i64::from(constant))
    }

    /// Ends the current block with a branch to the first of `targets` if the condition holds, else to the second.
    pub(super) fn branch(
        &mut self,
        condition: Condition,
        operands: [clif::Value; 2],
        targets: [clif::Block; 2],
        yes_is_likelier: bool,
    ) {
        // Cranelift lays out a branch's second target next.
        let (condition, [yes, no]) =
            if yes_is_likelier { (!condition, [targets[1], targets[0]]) } else { (condition, targets) };
        if let Some((flag, is_opposite)) = self.flag(condition, operands) {
            let [yes, no] = if is_opposite { [no, yes] } else { [yes, no] };
            self.ins().brif(flag, yes, &[], no, &[]);
            return;
        }
        let [yes, no] = if condition.test.negated { [no, yes] } else { [yes, no] };
        match (condition.test.relation, self.graph.as_class(condition.args[1])) {
            (Relation::InstanceOf(on_null), Some(class)) => self.branch_on_instance(operands, class, on_null, yes, no),
            _ => self.branch_on_store(operands, yes, no),
        }
    }

    fn leave_if_null(&mut self, object: clif::Value, target: clif::Block) {
        let is_null = self.ins().icmp_imm_u(IntCC::Equal, object, 0);
        self.leave_if(is_null, target);
    }

    fn branch_on_instance(
        &mut self,
        [object, wanted]: [clif::Value; 2],
        class: ClassId,
        on_null: OnNull,
        yes: clif::Block,
        no: clif::Block,
    ) {
        if on_null != OnNull::Impossible {
            self.leave_if_null(object, if on_null == OnNull::Passes { yes } else { no });
        }
        let (info, actual) = (self.env.class(class), self.load(types::I32, object, object::KLASS_OFFSET));
        if info.is_final || info.display_index != 0 {
            let listed = if info.is_final {
                actual
            } else {
                let klass = self.decompress_klass(actual);
                self.load(types::I32, klass, klass::DISPLAY_OFFSET + 4 * u32::from(info.display_index))
            };
            let differs = self.ins().icmp(IntCC::NotEqual, listed, wanted);
            self.ins().brif(differs, no, &[], yes, &[]);
            return;
        }
        let selector = self.selector(Symbol::SubtypeSelector(class));
        self.branch_on_selector_cache([actual, wanted], selector, yes, no);
    }

    fn branch_on_selector_cache(
        &mut self,
        [actual, wanted]: [clif::Value; 2],
        selector: clif::Value,
        yes: clif::Block,
        no: clif::Block,
    ) {
        let entry = self.cached_entry(actual, selector);
        let (key, slow) = (self.ins().ireduce(types::I32, entry), self.new_block(true));
        let is_miss = self.ins().icmp(IntCC::NotEqual, key, actual);
        self.leave_if(is_miss, slow);
        let answer = self.ins().ushr_imm_u(entry, 32);
        self.ins().brif(answer, yes, &[], no, &[]);
        self.branch_on_subtype_helper(slow, [actual, wanted], yes, no);
    }

    fn branch_on_store(&mut self, [array, value]: [clif::Value; 2], yes: clif::Block, no: clif::Block) {
        self.leave_if_null(value, yes);
        let [array_class, actual] = [array, value].map(|object| self.load(types::I32, object, object::KLASS_OFFSET));
        let array_klass = self.decompress_klass(array_class);
        let wanted = self.load(types::I32, array_klass, klass::ELEMENT_KLASS_OFFSET);
        let (wanted_klass, actual_klass) = (self.decompress_klass(wanted), self.decompress_klass(actual));
        let index =
            self.ins().uload8(WORD, clif::MemFlagsData::trusted(), wanted_klass, klass::DISPLAY_INDEX_OFFSET as i32);
        let offset = self.ins().ishl_imm_u(index, 2);
        let row = self.ins().iadd(actual_klass, offset);
        let listed = self.load(types::I32, row, klass::DISPLAY_OFFSET);
        let (differs, slow) = (self.ins().icmp(IntCC::NotEqual, listed, wanted), self.new_block(true));
        self.ins().brif(differs, slow, &[], yes, &[]);
        if self.options.counts_invocations {
            return self.branch_on_subtype_helper(slow, [actual, wanted], yes, no);
        }
        self.switch_to(slow);
        let selector = self.load(types::I32, wanted_klass, klass::SUBTYPE_SELECTOR_OFFSET);
        self.branch_on_selector_cache([actual, wanted], selector, yes, no);
    }

    fn branch_on_subtype_helper(
        &mut self,
        slow: clif::Block,
        classes: [clif::Value; 2],
        yes: clif::Block,
        no: clif::Block,
    ) {
        self.switch_to(slow);
        self.call_without_safepoint(Helper::IsSubtype, &classes);
        let answer = self.load_thread(WORD, thread::CALL_RESULT_OFFSET);
        self.ins().brif(answer, yes, &[], no, &[]);
    }

    pub(super) fn guard(&mut self, node: &'a Node, failure: Failure, next: Option<Value>) {
        let condition = node.condition().expect("a guard has a condition");
        if failure == Failure::Throw(Fault::NullPointer) {
            return self.check_not_null(condition.args[0], next);
        }
        let operands = self.operands_of(condition);
        let failed = match failure {
            Failure::Throw(fault) => self.fault_block(node, fault),
            Failure::Deoptimize(reason) => self.exit_block(node, reason),
        };
        let passed = self.new_block(false);
        self.branch(condition, operands, [passed, failed], true);
        self.switch_to(passed);
    }

    /// A null check traps. If the next node reads or writes the object, that access is the check.
    fn check_not_null(&mut self, object: Value, next: Option<Value>) {
        let is_accessed = next.map(|next| &self.graph[next]).is_some_and(|next| match next.op {
            Op::Length | Op::ClassOf | Op::Mirror => next.args[0] == object,
            Op::Load(access) | Op::Store { access, .. } => {
                next.args[0] == object
                    && matches!(access.location, Location::Field { offset, .. } if offset < TRAPPING_OFFSET)
            }
            _ => false,
        });
        self.pending_null_check = Some(self.position);
        if !is_accessed {
            let register = self.get(object);
            self.access_flags();
            self.ins().trapz(register, NULL_TRAP);
            self.set_source_location(None);
        }
    }

    /// The flags of the next access to the heap, which carry a null check if one is waiting.
    pub(super) fn access_flags(&mut self) -> clif::MemFlagsData {
        let Some(position) = self.pending_null_check.take() else { return clif::MemFlagsData::trusted() };
        let own = std::mem::replace(&mut self.position, position);
        let descriptor = self.add_descriptor(PcKind::Fault { fault: Fault::NullPointer, checked: false }, &[], None);
        self.position = own;
        self.set_source_location(Some(descriptor));
        clif::MemFlagsData::new().with_aligned().with_trap_code(Some(NULL_TRAP))
    }

    pub(super) fn select(&mut self, node: &Node) -> clif::Value {
        let condition = node.condition().expect("a selection has a condition");
        let (operands, [yes, no]) = (self.operands_of(condition), [2, 3].map(|index| self.get(node.args[index])));
        let constants = [2, 3].map(|index| self.graph.as_constant(node.args[index]));
        match self.flag(condition, operands) {
            Some((flag, false)) if constants == [1, 0].map(|truth| Some(Constant::Int(truth))) => {
                self.ins().uextend(types::I32, flag)
            }
            Some((flag, false)) => self.ins().select(flag, yes, no),
            Some((flag, true)) => self.ins().select(flag, no, yes),
            None => {
                let (arms, join) = ([self.new_block(false), self.new_block(false)], self.new_block(false));
                self.branch(condition, operands, arms, true);
                for (arm, value) in arms.into_iter().zip([yes, no]) {
                    self.switch_to(arm);
                    self.jump(join, &[value]);
                }
                self.switch_to(join);
                self.add_param(join, clif_type(node.ty))
            }
        }
    }
}
