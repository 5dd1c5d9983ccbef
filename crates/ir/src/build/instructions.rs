//! Runs through a block's instructions, and builds the simple ones.

use davit_classfile::bytecode::{Arithmetic, Instruction, decode};

use super::{Builder, Ended, Step};
use crate::Kind;
use crate::op::{Binary, Constant, Fault, Op, Relation, Type, Unary};

impl Builder<'_> {
    /// Builds the current path from `bci` to the end of its block of bytecode.
    pub(super) fn run_from(&mut self, mut bci: u32) {
        let (body, flow) = (self.scope().body.clone(), self.scope().flow.clone());
        loop {
            let (instruction, next) = decode(&body.code, bci).expect("verified code decodes");
            self.move_to(bci);
            if self.instruction(instruction, next).is_err() {
                return;
            }
            if flow.starts_block(next) {
                return self.jump(next);
            }
            bci = next;
        }
    }

    fn instruction(&mut self, instruction: Instruction, next: u32) -> Step {
        use Instruction as I;
        match instruction {
            I::Nop => {}
            I::Null => self.push_constant(Constant::Null),
            I::Int(value) => self.push_constant(Constant::Int(value)),
            I::Long(value) => self.push_constant(Constant::Long(value)),
            I::Float(value) => self.push_constant(Constant::Float(value.to_bits())),
            I::Double(value) => self.push_constant(Constant::Double(value.to_bits())),
            I::Constant(index) | I::WideConstant(index) => match self.env.constant_at(self.scope().method, index) {
                Some(constant) => self.push_constant(constant),
                None => self.unresolved()?,
            },
            I::Load(_, local) => {
                let value = self.local(local);
                self.push(value);
                self.set_local(local, value);
            }
            I::Store(kind, local) => {
                let value = self.pop(kind);
                self.set_local(local, value);
            }
            I::Increment { local, by } => {
                let old = self.local(local);
                let new = self.edit.binary_with(Binary::Add, old, by.into());
                self.set_local(local, new);
            }
            I::Pop(slots) => self.drop_slots(slots.into()),
            I::Dup { slots, under } => {
                let stack = &mut self.frame().stack;
                let top = stack.len() - usize::from(slots);
                stack.extend_from_within(top..);
                stack[top - usize::from(under)..].rotate_right(slots.into());
            }
            I::Swap => {
                let stack = &mut self.frame().stack;
                let top = stack.len() - 1;
                stack.swap(top - 1, top);
            }
            I::Arithmetic(kind, op) => self.arithmetic(kind, op)?,
            I::Negate(kind) => self.unary(Unary::Negate, kind, kind),
            I::Convert { from, to } => self.unary(Unary::Convert, from, to),
            I::Narrow(element) => self.unary(Unary::Narrow(element), Kind::Int, Kind::Int),
            I::Compare { kind, unordered } => {
                let (right, left) = (self.pop(kind), self.pop(kind));
                let order = self.edit.pure(Op::Compare { unordered }, Type::Int, &[left, right]);
                self.push(order);
            }
            I::IfZero(kind, condition, target) => {
                let zero = self.edit.graph.constant(Constant::zero(kind));
                self.branch(condition, Some(zero), target, next)?;
            }
            I::IfCompare(_, condition, target) => self.branch(condition, None, target, next)?,
            I::Goto(target) => {
                self.jump(target);
                return Err(Ended);
            }
            I::Jsr(_) | I::Ret { .. } => unreachable!("subroutines are inlined when a class is linked"),
            I::Switch(switch) => self.switch(switch)?,
            I::Return(kind) => self.return_from_method(kind)?,
            I::Throw if self.options.is_debuggable => {
                let exception = self.peek(1);
                self.perform_in_runtime()?;
                // The call never returns, but its block needs an end.
                self.push(exception);
                return Err(self.deoptimize(crate::op::Reason::Unreached));
            }
            I::Throw => {
                self.check_not_null(self.peek(1))?;
                self.throw(self.peek(1));
                return Err(Ended);
            }
            I::Invoke(..) => self.invoke(next)?,
            I::GetField(_) | I::GetStatic(_) => self.get_field(matches!(instruction, I::GetStatic(_)))?,
            I::PutField(_) | I::PutStatic(_) => self.put_field(matches!(instruction, I::PutStatic(_)))?,
            I::ArrayLoad(element) => self.array_load(element)?,
            I::ArrayStore(element) => self.array_store(element)?,
            I::ArrayLength => {
                let length = self.length_of(self.peek(1))?;
                self.replace_operands(1, length);
            }
            I::New(index) => self.new_instance(index)?,
            I::NewPrimitiveArray(element) => self.new_array(Some(self.env.primitive_array(element)))?,
            I::NewReferenceArray(index) => {
                let component = self.env.class_at(self.scope().method, index);
                self.new_array(component.and_then(|component| self.env.array_of(component)))?;
            }
            I::NewMultiArray { class, dimensions } => self.new_multi_array(class, dimensions.into())?,
            I::CheckCast(index) => self.check_cast(index)?,
            I::InstanceOf(index) => self.instance_of(index)?,
            I::MonitorEnter => self.monitor_enter()?,
            I::MonitorExit => self.monitor_exit()?,
        }
        Ok(())
    }

    fn local(&mut self, local: u16) -> crate::Value {
        self.frame().locals[usize::from(local)].expect("verified code reads only locals that it has set")
    }

    /// Keeps the value only if the local is read again, so that frame states hold nothing dead.
    fn set_local(&mut self, local: u16, value: crate::Value) {
        let is_live = !self.scope().flow.ends_local(self.scope().bci);
        self.frame().locals[usize::from(local)] = is_live.then_some(value);
    }

    fn unary(&mut self, op: Unary, from: Kind, to: Kind) {
        let value = self.pop(from);
        let result = self.edit.unary(op, to.into(), value);
        self.push(result);
    }

    fn arithmetic(&mut self, kind: Kind, op: Arithmetic) -> Step {
        let op = match op {
            Arithmetic::Add => Binary::Add,
            Arithmetic::Sub => Binary::Sub,
            Arithmetic::Mul => Binary::Mul,
            Arithmetic::Div => Binary::Div,
            Arithmetic::Rem => Binary::Rem,
            Arithmetic::Shl => Binary::Shl,
            Arithmetic::Shr => Binary::Shr,
            Arithmetic::Ushr => Binary::Ushr,
            Arithmetic::And => Binary::And,
            Arithmetic::Or => Binary::Or,
            Arithmetic::Xor => Binary::Xor,
        };
        if matches!(op, Binary::Div | Binary::Rem) && Type::from(kind).is_integer() {
            let is_zero = self.edit.compared_with(Relation::Equal, self.peek(kind.slots()), 0);
            self.check(!is_zero, Fault::DivisionByZero)?;
        }
        let (right, left) = (self.pop(if op.is_shift() { Kind::Int } else { kind }), self.pop(kind));
        let result = self.edit.binary(op, left, right);
        self.push(result);
        Ok(())
    }
}
