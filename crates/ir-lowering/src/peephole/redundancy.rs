//! Drops the spills and reloads of values that are already there, and zero extensions that change nothing.
//!
//! The register allocator stores a value again wherever its pieces meet, which is often at the end of a hot loop.

use cranelift_entity::SecondaryMap;
use iced_x86::{Code, Register};

use super::instruction::{Effects, Instruction, Registers, resized};
use super::{Blocks, Context, ENTRY, Label};

/// What is known of the general registers.
#[derive(Clone, Copy, Default, PartialEq)]
struct Facts {
    /// For each register, the offset of a spill slot that holds the same.
    slots: [Option<u16>; 16],
    /// Those whose upper halves are zero.
    narrow: Registers,
}

impl Facts {
    fn common(self, other: Self) -> Self {
        let slots = std::array::from_fn(|index| self.slots[index].filter(|&slot| other.slots[index] == Some(slot)));
        Self { slots, narrow: self.narrow & other.narrow }
    }

    fn is_narrow(&self, register: Register) -> bool {
        self.narrow.meets(Registers::of(register))
    }

    fn changes_nothing(&self, instruction: &Instruction, context: &Context) -> bool {
        match (instruction.as_move(), spill_of(instruction, context)) {
            (Some([target, source]), _) => target == source && (target.is_gpr64() || self.is_narrow(target)),
            (_, Some((register, slot))) => self.slots[register.number()] == Some(slot),
            _ => false,
        }
    }

    /// The target and the source of a move that would do the same, and unlike the instruction can be folded into any use.
    fn whole_copy(&self, instruction: &Instruction, context: &Context) -> Option<[Register; 2]> {
        if let Some((target, slot)) = spill_of(instruction, context).filter(|_| instruction.effects.reads_memory) {
            let number = self.slots.iter().position(|&held| held == Some(slot))?;
            return Some([target, Register::RAX + number as u32]);
        }
        instruction.as_move().filter(|&[target, source]| target.is_gpr32() && self.is_narrow(source))
    }

    fn pass(&mut self, instruction: &Instruction, context: &Context) {
        if self.changes_nothing(instruction, context) {
            return;
        }
        let (before, effects) = (*self, instruction.effects);
        for number in effects.writes.numbers() {
            self.slots[number] = None;
        }
        self.narrow = self.narrow - effects.writes;
        if effects.zero_extends {
            self.narrow |= Registers::of(instruction.operation.op0_register());
        }
        if effects.writes_memory && instruction.operation.memory_base() == Register::RSP {
            let start = instruction.operation.memory_displacement32();
            let written = start.saturating_sub(7)..start + instruction.operation.memory_size().size() as u32;
            for slot in &mut self.slots {
                slot.take_if(|slot| written.contains(&u32::from(*slot)));
            }
        }
        if let Some((register, slot)) = spill_of(instruction, context) {
            self.slots[register.number()] = Some(slot);
        } else if let Some([target, source]) = instruction.as_move().filter(|[target, _]| target.is_gpr64()) {
            self.slots[target.number()] = before.slots[source.number()];
            if before.is_narrow(source) {
                self.narrow |= Registers::of(target);
            }
        }
    }
}

/// The register and the slot, if this is a spill or a reload. Nothing else reads or writes such a slot.
fn spill_of(instruction: &Instruction, context: &Context) -> Option<(Register, u16)> {
    let operation = &instruction.operation;
    let register = match instruction.code() {
        _ if operation.memory_base() != Register::RSP || operation.memory_index() != Register::None => return None,
        Code::Mov_r64_rm64 => operation.op0_register(),
        Code::Mov_rm64_r64 => operation.op1_register(),
        _ => return None,
    };
    let slot = u16::try_from(operation.memory_displacement64()).ok()?;
    (u32::from(slot) >= context.first_spill).then_some((register, slot))
}

fn facts_on_entry(blocks: &Blocks, context: &Context) -> SecondaryMap<Label, Option<Facts>> {
    let (mut entries, mut is_stale) = (SecondaryMap::with_capacity(blocks.len()), SecondaryMap::new());
    (entries[ENTRY], is_stale[ENTRY]) = (Some(Facts::default()), true);
    while is_stale.values().any(|&is_stale| is_stale) {
        for (label, block) in blocks {
            let Some(mut facts) = entries[label].filter(|_| std::mem::take(&mut is_stale[label])) else { continue };
            block.instructions.iter().for_each(|instruction| facts.pass(instruction, context));
            for &successor in block.exit.successors() {
                let common = Some(entries[successor].map_or(facts, |known: Facts| known.common(facts)));
                is_stale[successor] |= std::mem::replace(&mut entries[successor], common) != common;
            }
        }
    }
    entries
}

pub(super) fn run(blocks: &mut Blocks, context: &Context) {
    let entries = facts_on_entry(blocks, context);
    for (label, block) in blocks {
        let mut facts = entries[label].unwrap_or_default();
        block.instructions.retain_mut(|instruction| {
            if facts.changes_nothing(instruction, context) {
                return false;
            }
            instruction.has_narrow_operand = instruction.register(0).is_some_and(|register| facts.is_narrow(register));
            let copied = facts.whole_copy(instruction, context);
            facts.pass(instruction, context);
            if let Some([target, source]) = copied {
                let operation =
                    iced_x86::Instruction::with2(Code::Mov_r64_rm64, resized(target, 8), resized(source, 8));
                instruction.replace(operation.expect("two registers are its operands"));
                instruction.effects =
                    Effects { reads: Registers::of(source), writes: Registers::of(target), ..Effects::default() };
            }
            true
        });
    }
}
