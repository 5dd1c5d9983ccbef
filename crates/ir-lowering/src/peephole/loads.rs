//! Has an instruction read memory itself, if it is the only use of the load just before it.

use iced_x86::{Code, OpKind, Register};

use super::Context;
use super::instruction::{Instruction, Registers};

/// The first of the instructions loads the register.
pub(super) fn fold(instructions: &mut [Instruction], register: Register, context: &Context) {
    let (load, rest) = instructions.split_first_mut().expect("the load is there");
    let loaded = Registers::of(register);
    if !load.live_after.meets(loaded) && load.has_safe_address() {
        return load.remove();
    }
    if load.location.is_some_and(|location| context.locations[location as usize].is_raw_load) {
        return;
    }
    let Some(user) = rest.iter_mut().find(|next| !next.is_removed()) else { return };
    let mut operands = (0..user.operation.op_count()).filter(|&operand| user.register(operand) == Some(register));
    let (Some(operand), None) = (operands.next(), operands.next()) else { return };
    let has_memory = user.effects.reads_memory || user.effects.writes_memory;
    let is_dead_after = !(user.live_after - user.effects.writes).meets(loaded);
    let is_argument = user.is_call() && may_be_argument(register);
    if has_memory || !is_dead_after || is_argument || load.data.is_some() || user.is_call() && load.descriptor.is_some()
    {
        return;
    }
    let Some(code) = with_memory_operand(user.code(), operand) else { return };
    let (mut operation, address) = (user.operation, &load.operation);
    operation.set_code(code);
    operation.set_op_kind(operand, OpKind::Memory);
    operation.set_op_register(operand, Register::None);
    operation.set_memory_base(address.memory_base());
    operation.set_memory_index(address.memory_index());
    operation.set_memory_index_scale(address.memory_index_scale());
    operation.set_memory_displacement64(address.memory_displacement64());
    operation.set_memory_displ_size(address.memory_displ_size());
    user.replace(operation);
    user.effects.reads = (user.effects.reads - loaded) | load.effects.reads;
    user.effects.reads_memory = true;
    user.descriptor = user.descriptor.or(load.descriptor);
    load.remove();
}

fn may_be_argument(register: Register) -> bool {
    use Register::*;
    matches!(register, RDI | RSI | RDX | RCX | R8 | R9)
}

/// The form of an instruction between registers that reads this operand from memory.
fn with_memory_operand(code: Code, operand: u32) -> Option<Code> {
    use Code::*;
    Some(match (code, operand) {
        (Call_rm64, 0) => Call_rm64,
        (Cmp_r32_rm32 | Cmp_rm32_r32, 0) => Cmp_rm32_r32,
        (Cmp_r32_rm32 | Cmp_rm32_r32, 1) => Cmp_r32_rm32,
        (Cmp_r64_rm64 | Cmp_rm64_r64, 0) => Cmp_rm64_r64,
        (Cmp_r64_rm64 | Cmp_rm64_r64, 1) => Cmp_r64_rm64,
        (Add_r32_rm32 | Add_rm32_r32, 1) => Add_r32_rm32,
        (Add_r64_rm64 | Add_rm64_r64, 1) => Add_r64_rm64,
        _ => return None,
    })
}
