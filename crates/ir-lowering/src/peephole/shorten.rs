//! Replaces instructions, and pairs of them, by shorter ones that do the same.

use iced_x86::{Code, OpKind, Register};

use super::Blocks;
use super::instruction::{Instruction, Registers, resized};

pub(super) fn run(blocks: &mut Blocks) {
    for block in blocks.values_mut() {
        let instructions = &mut block.instructions;
        for index in 0..instructions.len() {
            shorten_immediate(&mut instructions[index]);
            if let [.., first, second] = &mut instructions[..=index] {
                load_unsigned(first, second);
            }
        }
        shorten_epilogue(instructions);
        instructions.retain(|instruction| !instruction.is_removed());
    }
}

fn shorten_immediate(instruction: &mut Instruction) {
    let (code, kind) = match instruction.code() {
        Code::Add_rm32_imm32 | Code::Add_EAX_imm32 => (Code::Add_rm32_imm8, OpKind::Immediate8to32),
        Code::Add_rm64_imm32 | Code::Add_RAX_imm32 => (Code::Add_rm64_imm8, OpKind::Immediate8to64),
        _ => return,
    };
    let mut operation = instruction.operation;
    if let (Ok(small), None, None) =
        (i8::try_from(operation.immediate32() as i32), instruction.symbol, instruction.data)
    {
        operation.set_code(code);
        operation.set_op1_kind(kind);
        operation.set_immediate8(small as u8);
        instruction.replace(operation);
    }
}

/// Java's way to read an unsigned byte or short is to mask a signed one.
fn load_unsigned(load: &mut Instruction, mask: &mut Instruction) {
    let (code, bits) = match load.code() {
        Code::Movsx_r32_rm8 | Code::Movsx_r64_rm8 => (Code::Movzx_r32_rm8, 0xff),
        Code::Movsx_r32_rm16 | Code::Movsx_r64_rm16 => (Code::Movzx_r32_rm16, 0xffff),
        _ => return,
    };
    let register = resized(load.operation.op0_register(), 4);
    let is_mask =
        matches!(mask.code(), Code::And_rm32_imm32 | Code::And_EAX_imm32) && mask.operation.immediate32() == bits;
    if is_mask && mask.register(0) == Some(register) && !mask.live_after.meets(Registers::FLAGS) && load.data.is_none()
    {
        let mut operation = load.operation;
        operation.set_code(code);
        operation.set_op0_register(register);
        load.replace(operation);
        mask.remove();
    }
}

/// `add rsp, N; mov rsp, rbp; pop rbp` is `leave`.
fn shorten_epilogue(instructions: &mut [Instruction]) {
    if let [before @ .., restore, pop, _] = instructions
        && restore.as_move() == Some([Register::RSP, Register::RBP])
        && (pop.code(), pop.register(0)) == (Code::Pop_r64, Some(Register::RBP))
    {
        restore.remove();
        pop.replace(iced_x86::Instruction::with(Code::Leaveq));
        if let Some(release) = before.last_mut().filter(|release| release.register(0) == Some(Register::RSP)) {
            release.remove();
        }
    }
}
