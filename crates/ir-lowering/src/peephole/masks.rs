//! Puts AVX-512's masked loads and stores where lowering has left a [stand-in](MaskedAccess) for them.

use iced_x86::{Code, IcedError, MemoryOperand, Register};

use super::instruction::{Effects, Instruction};
use super::{Blocks, Context};
use crate::lower::MaskedAccess;

// Cranelift allocates neither, so they keep their values from a load to its store. Writing one of the upper sixteen
// vector registers does not slow later SSE code down.
const MASK: Register = Register::K1;
const ELEMENTS: Register = Register::YMM16;

/// By the size of an element, which is thereby never torn.
const LOADS: [Code; 4] = [
    Code::EVEX_Vmovdqu8_ymm_k1z_ymmm256,
    Code::EVEX_Vmovdqu16_ymm_k1z_ymmm256,
    Code::EVEX_Vmovdqu32_ymm_k1z_ymmm256,
    Code::EVEX_Vmovdqu64_ymm_k1z_ymmm256,
];
const STORES: [Code; 4] = [
    Code::EVEX_Vmovdqu8_ymmm256_k1z_ymm,
    Code::EVEX_Vmovdqu16_ymmm256_k1z_ymm,
    Code::EVEX_Vmovdqu32_ymmm256_k1z_ymm,
    Code::EVEX_Vmovdqu64_ymmm256_k1z_ymm,
];

pub(super) fn run(blocks: &mut Blocks, context: &Context) -> Result<(), IcedError> {
    for block in blocks.values_mut() {
        for index in (0..block.instructions.len()).rev() {
            let instruction = &mut block.instructions[index];
            let Some(access) = stood_for(instruction, context) else { continue };
            let stand_in = instruction.operation;
            instruction.replace(masked(access, &stand_in)?);
            if !access.is_store {
                let operation = iced_x86::Instruction::with2(Code::VEX_Kmovd_kr_r32, MASK, stand_in.op1_register())?;
                // As it cannot fault, no test for null is left to the load, which an empty mask keeps from faulting.
                let effects = Effects { reads: instruction.effects.reads, ..Effects::default() };
                let set_mask = Instruction { operation, effects, ..instruction.clone() };
                block.instructions.insert(index, set_mask);
            }
        }
    }
    Ok(())
}

/// Spills may share a stand-in's source location, but they store whole words.
fn stood_for(instruction: &Instruction, context: &Context) -> Option<MaskedAccess> {
    let is_store = instruction.code() == Code::Mov_rm32_r32 && instruction.effects.writes_memory;
    context.locations[instruction.location.filter(|_| is_store)? as usize].masked
}

fn masked(access: MaskedAccess, stand_in: &iced_x86::Instruction) -> Result<iced_x86::Instruction, IcedError> {
    let address = MemoryOperand::with_base_index_scale_displ_size(
        stand_in.memory_base(),
        stand_in.memory_index(),
        stand_in.memory_index_scale(),
        stand_in.memory_displacement64() as i64,
        stand_in.memory_displ_size(),
    );
    let mut operation = if access.is_store {
        iced_x86::Instruction::with2(STORES[access.size_shift as usize], address, ELEMENTS)?
    } else {
        iced_x86::Instruction::with2(LOADS[access.size_shift as usize], ELEMENTS, address)?
    };
    operation.set_op_mask(MASK);
    operation.set_zeroing_masking(!access.is_store);
    Ok(operation)
}
