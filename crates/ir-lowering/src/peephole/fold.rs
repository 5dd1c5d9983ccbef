//! Folds the instruction that sets a register into those that use it.
//!
//! Cranelift copies the pinned register before each use, loads every symbol as 64 bits, and has no address that is a
//! scaled register alone, as a compressed reference needs. A cold block that uses the register sets it for itself.

use iced_x86::{Code, Encoder, FlowControl, InstructionInfoFactory, Mnemonic, OpKind, Register};
use smallvec::SmallVec;

use super::instruction::{Effects, Instruction, Registers, resized};
use super::{Blocks, Context, Label, loads};
use crate::code::Symbol;

/// How many instructions and blocks after a definition are searched for its last use.
const REACH: usize = 32;
/// An address with no base is four bytes longer, so beyond this many uses the shift is better.
const MAX_SCALED_USES: usize = 3;

/// What an instruction puts in a register.
#[derive(Clone, Copy)]
enum Definition {
    /// Another register, or its low half.
    Copy(Register),
    /// Another register, plus this.
    Offset(Register, i32),
    /// A symbol of 32 bits.
    Symbol(Symbol),
    /// The register's own low half, times this.
    Scaled(u32),
}

impl Definition {
    fn of(instruction: &Instruction) -> Option<Self> {
        let operation = &instruction.operation;
        match instruction.code() {
            _ if let Some([target, source]) = instruction.as_move() => (target != source).then_some(Self::Copy(source)),
            Code::Mov_r32_imm32 => instruction.symbol.map(Self::Symbol),
            Code::Lea_r64_m if instruction.has_safe_address() => {
                Some(Self::Offset(operation.memory_base(), operation.memory_displacement32() as i32))
            }
            Code::Shl_rm64_imm8 if instruction.has_narrow_operand && operation.immediate8() <= 3 => {
                let sets_flags = instruction.live_after.meets(Registers::FLAGS);
                (!sets_flags).then_some(Self::Scaled(1 << operation.immediate8()))
            }
            _ => None,
        }
    }
}

struct Folder<'a> {
    blocks: &'a mut Blocks,
    context: &'a Context<'a>,
    factory: InstructionInfoFactory,
    encoder: Encoder,
}

/// An instruction up to the last use.
struct Step {
    label: Label,
    index: usize,
    /// What it becomes, if it is a use.
    replacement: Option<Box<Instruction>>,
}

/// Where a definition is live, and what is to be done there.
#[derive(Default)]
struct Plan {
    steps: SmallVec<[Step; 8]>,
    entered: SmallVec<[Label; 4]>,
    /// The cold blocks that repeat the definition.
    exits: SmallVec<[Label; 4]>,
}

pub(super) fn run(blocks: &mut Blocks, context: &Context) {
    let mut folder = Folder { blocks, context, factory: InstructionInfoFactory::new(), encoder: Encoder::new(64) };
    for label in folder.blocks.keys().rev() {
        for index in (0..folder.blocks[label].instructions.len()).rev() {
            folder.visit(label, index);
        }
        folder.blocks[label].instructions.retain(|instruction| !instruction.is_removed());
    }
}

impl Folder<'_> {
    fn visit(&mut self, label: Label, index: usize) {
        let block = &mut self.blocks[label];
        let instruction = &mut block.instructions[index];
        let Some(register) = instruction.register(0).filter(|it| !Registers::of(*it).meets(Registers::RESERVED)) else {
            return;
        };
        if instruction.symbol.is_some_and(Symbol::fits_in_32_bits) {
            let narrow = iced_x86::Instruction::with2(Code::Mov_r32_imm32, resized(register, 4), 0u32);
            instruction.replace(narrow.expect("a register and a number are its operands"));
        }
        if block.is_cold {
            return;
        }
        if instruction.as_load().is_some() {
            loads::fold(&mut block.instructions[index..], register, self.context);
        } else if let Some(definition) = Definition::of(instruction)
            && let Some(plan) = self.plan(label, index, register, definition)
        {
            self.carry_out(label, index, plan);
        }
    }

    fn plan(&mut self, mut label: Label, mut index: usize, register: Register, definition: Definition) -> Option<Plan> {
        let (defined, original) = (Registers::of(register), &self.blocks[label].instructions[index]);
        let (sources, side_effects) = (original.effects.reads - defined, original.effects.writes - defined);
        let (mut plan, mut is_live, mut uses) = (Plan::default(), original.live_after.meets(defined), 0);
        for _ in 0..REACH {
            if !is_live {
                return Some(plan);
            }
            index = index.wrapping_add(1);
            let Some(instruction) = self.blocks[label].instructions.get(index) else {
                let Some(next) = self.follow(label, defined, side_effects, &mut plan)? else { return Some(plan) };
                (label, index) = (next, usize::MAX);
                continue;
            };
            if instruction.is_removed() {
                continue;
            }
            let (effects, live_after) = (instruction.effects, instruction.live_after);
            is_live = (live_after - effects.writes).meets(defined);
            let replacement = if effects.reads.meets(defined) {
                uses += usize::from(instruction.code() != Code::Test_rm64_r64);
                Some(Box::new(self.substituted(instruction.clone(), register, definition)?))
            } else {
                None
            };
            let is_too_long = matches!(definition, Definition::Scaled(_)) && uses > MAX_SCALED_USES;
            if is_too_long || is_live && effects.writes.meets(sources) {
                return None;
            }
            plan.steps.push(Step { label, index, replacement });
        }
        None
    }

    /// The one hot successor in which the register is live, if any. Fails unless the others can set it themselves.
    fn follow(
        &self,
        label: Label,
        defined: Registers,
        side_effects: Registers,
        plan: &mut Plan,
    ) -> Option<Option<Label>> {
        let mut hot = None;
        for &successor in self.blocks[label].exit.successors() {
            let block = &self.blocks[successor];
            if !block.live_in.meets(defined) {
                continue;
            }
            // Blocks are visited from the last, so only later ones are done with.
            if block.predecessors != 1 || successor <= label {
                return None;
            }
            if block.is_cold && !block.live_in.meets(side_effects) {
                plan.exits.push(successor);
            } else if hot.replace(successor).is_some() {
                return None;
            }
        }
        plan.entered.extend(hot);
        Some(hot)
    }

    fn substituted(
        &mut self,
        mut user: Instruction,
        register: Register,
        definition: Definition,
    ) -> Option<Instruction> {
        let whole = register.full_register();
        // A call and a return read registers that they do not name.
        if user.data.is_some() || user.symbol.is_some() || user.operation.flow_control() != FlowControl::Next {
            return None;
        }
        let mut operation = user.operation;
        let is_operand = |operand| user.register(operand).is_some_and(|it| it.full_register() == whole);
        let operands: SmallVec<[u32; 2]> = (0..operation.op_count()).filter(|&operand| is_operand(operand)).collect();
        // The first operand is the one that an instruction writes, if it writes any.
        let is_result = user.effects.writes.meets(Registers::of(whole));
        let inputs = operands.iter().copied().filter(|&operand| operand != 0 || !is_result);
        let (is_base, is_index) = (operation.memory_base() == whole, operation.memory_index() == whole);
        match definition {
            Definition::Copy(source) => {
                for operand in inputs {
                    let size = operation.op_register(operand).size();
                    if size > source.size() {
                        return None;
                    }
                    operation.set_op_register(operand, resized(source, size));
                }
                if is_base && source.is_gpr64() {
                    operation.set_memory_base(source);
                }
                if is_index && source.is_gpr64() {
                    operation.set_memory_index(source);
                }
            }
            Definition::Offset(base, offset) if is_base => {
                let sum = (operation.memory_displacement32() as i32).checked_add(offset)?;
                operation.set_memory_base(base);
                operation.set_memory_displacement64(i64::from(sum) as u64);
                // The encoder takes more than one byte if it has to.
                operation.set_memory_displ_size(1);
            }
            Definition::Symbol(symbol) if operands[..] == [1] => {
                operation.set_code(with_immediate_operand(&user)?);
                operation.set_op1_kind(OpKind::Immediate32);
                operation.set_op1_register(Register::None);
                user.symbol = Some(symbol);
            }
            // It is zero or positive just as the scaled value is.
            Definition::Scaled(_) if user.code() == Code::Test_rm64_r64 && operands.len() == 2 => return Some(user),
            Definition::Scaled(scale) if is_base != is_index && inputs.count() == 0 => {
                let other = if is_base { operation.memory_index() } else { operation.memory_base() };
                let is_updated =
                    is_result && !matches!(operation.mnemonic(), Mnemonic::Mov | Mnemonic::Movzx | Mnemonic::Movsx);
                let has_hidden_operand = matches!(
                    operation.mnemonic(),
                    Mnemonic::Cmpxchg
                        | Mnemonic::Mul
                        | Mnemonic::Mulx
                        | Mnemonic::Imul
                        | Mnemonic::Div
                        | Mnemonic::Idiv
                );
                if operation.memory_index_scale() != 1 || is_updated || has_hidden_operand {
                    return None;
                }
                operation.set_memory_base(other);
                operation.set_memory_index(whole);
                operation.set_memory_index_scale(scale);
                // An address with no base has no short displacement. Asked for one, the encoder would still divide
                // that of an EVEX instruction by the size of its operand.
                operation.set_memory_displ_size(if other == Register::None { 8 } else { 1 });
            }
            _ => return None,
        }
        let effects = Effects::of(&operation, &mut self.factory);
        let is_still_read = effects.reads.meets(Registers::of(whole)) && !matches!(definition, Definition::Scaled(_));
        // Some operands can only be one register, and some registers cannot be every operand.
        if is_still_read || effects.writes != user.effects.writes || self.encoder.encode(&operation, 0).is_err() {
            return None;
        }
        user.effects = effects;
        user.replace(operation);
        Some(user)
    }

    fn carry_out(&mut self, label: Label, index: usize, plan: Plan) {
        let definition = self.blocks[label].instructions[index].clone();
        let sources = definition.effects.reads;
        self.blocks[label].instructions[index].remove();
        for Step { label, index, replacement } in plan.steps {
            let instruction = &mut self.blocks[label].instructions[index];
            if let Some(replacement) = replacement {
                *instruction = *replacement;
            }
            if (instruction.live_after - instruction.effects.writes).meets(definition.effects.writes - Registers::FLAGS)
            {
                instruction.live_after |= sources;
            }
        }
        for label in plan.entered {
            self.blocks[label].live_in |= sources;
        }
        for label in plan.exits {
            let block = &mut self.blocks[label];
            let repeated = Instruction { live_after: block.live_in, location: block.location, ..definition.clone() };
            block.instructions.insert(0, repeated);
            block.live_in = (block.live_in - definition.effects.writes) | sources;
        }
    }
}

/// The form of an instruction whose second operand is a number of 32 bits, in place of a register.
fn with_immediate_operand(instruction: &Instruction) -> Option<Code> {
    match instruction.code() {
        Code::Cmp_rm32_r32 | Code::Cmp_r32_rm32 => Some(Code::Cmp_rm32_imm32),
        Code::Add_rm32_r32 | Code::Add_r32_rm32 => Some(Code::Add_rm32_imm32),
        Code::Mov_rm32_r32 => Some(Code::Mov_rm32_imm32),
        _ => None,
    }
}
