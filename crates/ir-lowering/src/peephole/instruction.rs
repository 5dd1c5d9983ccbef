//! A decoded instruction, with the registers that it uses and what the method's tables say of it.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub};

use cranelift_codegen::isa::CallConv;
use iced_x86::{Code, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind, Register};

use super::Label;
use crate::code::Symbol;
use crate::lower::CallKind;

/// A set of general registers, and perhaps the flags.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Registers(u32);

impl Registers {
    pub const NONE: Self = Self(0);
    pub const FLAGS: Self = Self(1 << 16);
    const GENERAL: Self = Self(0xffff);
    /// `rsp`, `rbp` and the thread's `r15`, which are always live.
    pub const RESERVED: Self = Self(1 << 4 | 1 << 5 | 1 << 15);

    /// The general register that this is a part of, if any.
    pub fn of(register: Register) -> Self {
        if register.is_gpr() { Self(1 << register.full_register().number()) } else { Self::NONE }
    }

    fn all_of(registers: &[Register]) -> Self {
        registers.iter().fold(Self::NONE, |set, &register| set | Self::of(register))
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The numbers of the general registers.
    pub fn numbers(self) -> impl Iterator<Item = usize> {
        let rests = std::iter::successors(Some((self & Self::GENERAL).0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
    }
}

impl BitOr for Registers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Registers {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Registers {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Registers {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// The part of a general register that has this many bytes.
pub fn resized(register: Register, size: usize) -> Register {
    let number = register.full_register().number() as u32;
    match size {
        // `ah` to `bh` come between the first four and the rest.
        1 => Register::AL + if number < 4 { number } else { number + 4 },
        2 => Register::AX + number,
        4 => Register::EAX + number,
        _ => Register::RAX + number,
    }
}

/// What an address relative to `rip` names.
#[derive(Clone, Copy)]
pub enum Data {
    /// A constant, by its offset in Cranelift's code.
    Constant(u32),
    /// The jump table at the end of the instruction's block.
    Table,
}

#[derive(Clone, Default)]
pub struct Instruction {
    /// Only [`Self::replace`] may change it.
    pub operation: iced_x86::Instruction,
    /// Its bytes in Cranelift's code, unless it has been changed.
    pub original: Option<Range<u32>>,
    pub location: Option<u32>,
    /// The PC descriptor of a call or of a trap.
    pub descriptor: Option<u32>,
    /// What its immediate operand stands for.
    pub symbol: Option<Symbol>,
    /// How far into it a displacement from `rip` is, and what that names. Such an instruction is never changed.
    pub data: Option<(u8, Data)>,
    /// Where the code goes on if it faults.
    pub detour: Option<Label>,
    pub effects: Effects,
    /// May hold too many.
    pub live_after: Registers,
    /// Whether the upper half of its first operand is zero before it.
    pub has_narrow_operand: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Effects {
    pub reads: Registers,
    /// Cranelift leaves the rest of a register undefined when it writes a part, so that counts as a write of it all.
    pub writes: Registers,
    /// Whether it sets its first operand, a register, to a value whose upper half is zero.
    pub zero_extends: bool,
    pub reads_memory: bool,
    pub writes_memory: bool,
}

impl Effects {
    pub fn of(operation: &iced_x86::Instruction, factory: &mut InstructionInfoFactory) -> Self {
        let info = factory.info_options(operation, InstructionInfoOptions::NO_MEMORY_USAGE);
        let is_read = |access| !matches!(access, OpAccess::Write | OpAccess::None | OpAccess::NoMemAccess);
        let is_write =
            |access| !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::None | OpAccess::NoMemAccess);
        let only_if = |condition, registers| if condition { registers } else { Registers::NONE };
        let is_narrow_mask =
            matches!(operation.code(), Code::And_rm64_imm8 | Code::And_rm64_imm32 | Code::And_RAX_imm32)
                && operation.immediate(1) <= u32::MAX.into();
        let mut effects = Self {
            reads: only_if(operation.rflags_read() != 0, Registers::FLAGS),
            writes: only_if(operation.rflags_modified() != 0, Registers::FLAGS),
            zero_extends: operation.op0_kind() == OpKind::Register
                && (operation.op0_register().is_gpr32() || is_narrow_mask)
                && matches!(info.op0_access(), OpAccess::Write | OpAccess::ReadWrite),
            ..Self::default()
        };
        for used in info.used_registers() {
            effects.reads |= only_if(is_read(used.access()), Registers::of(used.register()));
            effects.writes |= only_if(is_write(used.access()), Registers::of(used.register()));
        }
        // A prefetch has an address too, but uses no memory.
        effects.reads |= Registers::of(operation.memory_base()) | Registers::of(operation.memory_index());
        if let Some(operand) = (0..operation.op_count()).find(|&operand| operation.op_kind(operand) == OpKind::Memory) {
            let access = info.op_access(operand);
            (effects.reads_memory, effects.writes_memory) = (is_read(access), is_write(access));
        }
        effects
    }

    /// Adds what the callee does.
    pub fn add_call(&mut self, CallKind { convention, arguments }: CallKind) {
        use Register::*;
        let passed = [RDI, RSI, RDX, RCX, R8, R9];
        self.reads |= Registers::all_of(&passed[..arguments.min(passed.len())]);
        self.writes |= Registers::FLAGS
            | match convention {
                CallConv::PreserveAll => Registers::NONE,
                CallConv::Winch => Registers::GENERAL - Registers::RESERVED,
                _ => Registers::all_of(&passed) | Registers::all_of(&[RAX, R10, R11]),
            };
    }
}

impl Instruction {
    pub fn code(&self) -> Code {
        self.operation.code()
    }

    pub fn is_call(&self) -> bool {
        self.operation.mnemonic() == Mnemonic::Call
    }

    pub fn register(&self, operand: u32) -> Option<Register> {
        let is_register = operand < self.operation.op_count() && self.operation.op_kind(operand) == OpKind::Register;
        is_register.then(|| self.operation.op_register(operand))
    }

    /// The target and the source of a move between whole general registers, or between their low halves.
    pub fn as_move(&self) -> Option<[Register; 2]> {
        let is_move =
            matches!(self.code(), Code::Mov_r32_rm32 | Code::Mov_rm32_r32 | Code::Mov_r64_rm64 | Code::Mov_rm64_r64);
        if is_move { Some([self.register(0)?, self.register(1)?]) } else { None }
    }

    /// The register that a plain load of 32 or 64 bits fills.
    pub fn as_load(&self) -> Option<Register> {
        let is_load = matches!(self.code(), Code::Mov_r32_rm32 | Code::Mov_r64_rm64) && self.effects.reads_memory;
        is_load.then(|| self.operation.op0_register())
    }

    /// Whether the memory that it names is in the frame or in the thread's block, and so cannot fault.
    pub fn has_safe_address(&self) -> bool {
        let operation = &self.operation;
        Registers::of(operation.memory_base()).meets(Registers::RESERVED) && operation.memory_index() == Register::None
    }

    /// The caller sees to the effects.
    pub fn replace(&mut self, operation: iced_x86::Instruction) {
        (self.operation, self.original) = (operation, None);
    }

    /// Makes it do nothing, until [`Self::is_removed`] has it dropped.
    pub fn remove(&mut self) {
        *self = Self { live_after: self.live_after, ..Self::default() };
    }

    pub fn is_removed(&self) -> bool {
        self.code() == Code::INVALID
    }
}
