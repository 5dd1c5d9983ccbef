//! Gives the values of a loop's one block registers. Nothing is spilled.

use super::encode::Instruction;

const REGISTERS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Virtual {
    /// It has the register of that number throughout.
    Input(usize),
    /// That of the instruction with this index.
    Result(usize),
}

/// `None` if there are too few registers.
pub fn allocate(inputs: usize, instructions: &[Instruction<Virtual>]) -> Option<Vec<Instruction<u8>>> {
    let mut last_uses = vec![0; instructions.len()];
    for (index, instruction) in instructions.iter().enumerate() {
        instruction.map(|register| {
            if let Virtual::Result(result) = register {
                last_uses[result] = index;
            }
        });
    }
    let mut taken_until = [0; REGISTERS];
    taken_until.get_mut(..inputs)?.fill(usize::MAX);
    let mut registers = Vec::with_capacity(instructions.len());
    for (index, instruction) in instructions.iter().enumerate() {
        // The addend is copied to the result's register before the factors are read.
        let first_free = if let Instruction::Accumulate { .. } = instruction { index } else { index + 1 };
        let register = taken_until.iter().position(|&until| until < first_free)?;
        taken_until[register] = last_uses[index];
        registers.push(register as u8);
    }
    let assign = |register| match register {
        Virtual::Input(input) => input as u8,
        Virtual::Result(result) => registers[result],
    };
    Some(instructions.iter().map(|instruction| instruction.map(assign)).collect())
}
