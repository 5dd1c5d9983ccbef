//! The static constraints on code (JVMS 4.9.1). They hold for every instruction, reachable or not.

use davit_classfile::bytecode::opcode::{INVOKEDYNAMIC, INVOKEINTERFACE};
use davit_classfile::bytecode::{Instruction, InvokeKind, decode};
use davit_classfile::{Constant, FieldType, MemberKind, MethodDescriptor};

use crate::error::{Fault, Result, fault, require};
use crate::types::Type;
use crate::{Error, Verifier};

/// Which offsets start an instruction.
pub(crate) struct InstructionStarts(Vec<bool>);

impl InstructionStarts {
    pub fn contains(&self, bci: u32) -> bool {
        self.0.get(bci as usize) == Some(&true)
    }

    /// Finds the instructions, and checks that every branch and handler points to one. After a fault, `bci` is its
    /// offset.
    pub fn find<'c>(
        code: &davit_classfile::Code<'c>,
        bci: &mut u32,
        mut check: impl FnMut(u32, Instruction<'c>) -> Result<()>,
    ) -> Result<Self> {
        let length = code.bytecode.len() as u32;
        let (mut starts, mut branches) = (Self(vec![false; length as usize]), Vec::new());
        *bci = 0;
        while *bci < length {
            let (instruction, next) =
                decode(code.bytecode, *bci).map_err(|error| fault!("Bad instruction: {error}"))?;
            check(*bci, instruction)?;
            instruction.for_each_target(|target| branches.push((*bci, target)));
            starts.0[*bci as usize] = true;
            *bci = next;
        }
        for (source, target) in branches {
            *bci = source;
            require!(
                starts.contains(target),
                "Illegal target of jump or branch: no instruction starts at {}",
                target as i32
            );
        }
        for handler in code.handlers() {
            *bci = handler.start;
            let ends_well = handler.end == length || starts.contains(handler.end);
            if !(starts.contains(handler.start) && ends_well && starts.contains(handler.target)) {
                return Err(points_into_instruction("exception table"));
            }
        }
        *bci = 0;
        Ok(starts)
    }
}

fn points_into_instruction(table: &str) -> Fault {
    Fault::new(Error::Malformed(format!("Illegal {table} entry: it points into an instruction")))
}

impl Verifier<'_, '_, '_> {
    /// Checks that local variables start and end between instructions. Only classes with stack maps have to meet this.
    pub(crate) fn check_variable_ranges(&self, starts: &InstructionStarts) -> Result<()> {
        let is_boundary = |bci| bci as usize == self.code.bytecode.len() || starts.contains(bci);
        let fit = self.code.local_variables(self.class.pool).all(|it| is_boundary(it.start) && is_boundary(it.end));
        if fit { Ok(()) } else { Err(points_into_instruction("local variable table")) }
    }

    pub(crate) fn check_structure(&mut self) -> Result<InstructionStarts> {
        let (code, mut bci) = (self.code, 0);
        let starts = InstructionStarts::find(&code, &mut bci, |bci, instruction| self.check_operands(bci, instruction));
        self.bci = bci;
        starts
    }

    fn check_local(&self, index: u16, slots: usize) -> Result<()> {
        let limit = usize::from(self.code.max_locals);
        require!(
            usize::from(index) + slots <= limit,
            "Illegal local variable number: {index}, where max_locals is {limit}"
        );
        Ok(())
    }

    fn check_operands(&mut self, bci: u32, instruction: Instruction) -> Result<()> {
        use Instruction as I;
        match instruction {
            I::Load(kind, local) | I::Store(kind, local) => self.check_local(local, kind.slots())?,
            I::Increment { local, .. } => self.check_local(local, 1)?,
            I::Jsr(_) | I::Ret { .. } => return Err(fault!("Bad instruction: subroutines cannot be type-checked")),
            I::Constant(index) | I::WideConstant(index) => {
                let is_wide = matches!(instruction, I::WideConstant(_));
                require!(
                    self.constant_type(index)?.is_wide() == is_wide,
                    "Invalid type in ldc: constant {index} has the wrong size"
                );
            }
            I::Switch(switch) => {
                let is_sorted = switch.cases().is_sorted_by(|first, second| first.0 < second.0);
                require!(is_sorted, "Bad lookupswitch instruction: its keys are not in increasing order");
                let padding = &self.code.bytecode[bci as usize + 1..(bci as usize + 1).next_multiple_of(4)];
                let is_clean = self.class.pool.major_version() >= 51 || padding.iter().all(|&byte| byte == 0);
                require!(is_clean, "Non zero padding bytes in switch");
            }
            I::GetStatic(index) | I::PutStatic(index) | I::GetField(index) | I::PutField(index) => {
                let field = self.class.pool.member(index).filter(|member| member.kind == MemberKind::Field);
                let is_field = field.is_some_and(|field| !field.class.starts_with(b"["));
                require!(is_field, "Illegal type at constant pool entry {index}: expected a field of a class");
            }
            I::Invoke(kind, index) => self.check_invoke_operands(bci, kind, index)?,
            I::New(index) => {
                require!(self.types.of_constant(index)?.dimensions() == 0, "Illegal new instruction: it names an array")
            }
            I::NewReferenceArray(index) => {
                require!(
                    self.types.of_constant(index)?.array().is_some(),
                    "Illegal anewarray instruction: too many dimensions"
                )
            }
            I::NewMultiArray { class, dimensions } => {
                let limit = self.types.of_constant(class)?.dimensions();
                require!(
                    (1..=limit).contains(&dimensions),
                    "Illegal dimension in multianewarray instruction: {dimensions} of {limit}"
                );
            }
            I::CheckCast(index) | I::InstanceOf(index) => _ = self.types.of_constant(index)?,
            _ => {}
        }
        Ok(())
    }

    fn check_invoke_operands(&self, bci: u32, kind: InvokeKind, index: u16) -> Result<()> {
        let pool = self.class.pool;
        let (name, descriptor) = match (pool.get(index), kind) {
            (Some(Constant::InvokeDynamic { name, descriptor, .. }), InvokeKind::Dynamic) => (name, descriptor),
            (Some(Constant::Member(member)), _) if admits(kind, member.kind, pool.major_version()) => {
                (member.name, member.descriptor)
            }
            _ => return Err(fault!("Illegal type at constant pool entry {index}: it does not suit this call")),
        };
        let is_callable = !name.starts_with(b"<") || kind == InvokeKind::Special && name == "<init>";
        require!(is_callable, "Illegal call to internal method: {name}");
        match self.code.bytecode[bci as usize..] {
            [INVOKEINTERFACE, _, _, count, zero, ..] => {
                let slots = MethodDescriptor(descriptor).parameter_slots() + 1;
                require!(
                    usize::from(count) == slots,
                    "Inconsistent args count operand in invokeinterface: expected {slots}, found {count}"
                );
                require!(zero == 0, "Fourth operand byte of invokeinterface must be zero");
            }
            [INVOKEDYNAMIC, _, _, third, fourth, ..] => {
                require!(third | fourth == 0, "Third and fourth operand bytes of invokedynamic must be zero")
            }
            _ => {}
        }
        Ok(())
    }

    /// The type that an `ldc` of this constant pushes.
    pub(crate) fn constant_type(&mut self, index: u16) -> Result<Type> {
        Ok(match self.class.pool.get(index) {
            Some(Constant::Integer(_)) => Type::Int,
            Some(Constant::Float(_)) => Type::Float,
            Some(Constant::Long(_)) => Type::Long,
            Some(Constant::Double(_)) => Type::Double,
            Some(Constant::String(_)) => Type::STRING,
            Some(Constant::Class(_)) if self.class.pool.major_version() >= 49 => Type::CLASS,
            Some(Constant::MethodHandle { .. }) => Type::METHOD_HANDLE,
            Some(Constant::MethodType(_)) => Type::METHOD_TYPE,
            Some(Constant::Dynamic { descriptor, .. }) => self.types.of_field(FieldType(descriptor)),
            _ => return Err(fault!("Invalid type in ldc: constant {index} cannot be loaded")),
        })
    }
}

fn admits(call: InvokeKind, member: MemberKind, major_version: u16) -> bool {
    match (call, member) {
        (InvokeKind::Virtual | InvokeKind::Special | InvokeKind::Static, MemberKind::Method)
        | (InvokeKind::Interface, MemberKind::InterfaceMethod) => true,
        (InvokeKind::Special | InvokeKind::Static, MemberKind::InterfaceMethod) => major_version >= 52,
        _ => false,
    }
}
