//! Turns the blocks into code again, with the shortest branches that reach.

use cranelift_entity::SecondaryMap;
use iced_x86::{Code, Encoder};
use smallvec::SmallVec;

use super::instruction::{Data, Instruction};
use super::{Blocks, Exit, Label, bytes_in};
use crate::assembly::Assembly;
use crate::code::{Detour, Relocation};

const TRAP: u8 = 0xcc;

struct Jump {
    code: Code,
    target: Label,
}

impl Jump {
    fn len(&self) -> u32 {
        match self.code {
            Code::Jmp_rel32_64 => 5,
            code if code.is_jcc_near() => 6,
            _ => 2,
        }
    }
}

/// A block's instructions, and the jumps that follow them.
struct Piece {
    label: Label,
    /// The bytes of the instructions and of a table.
    len: u32,
    jumps: SmallVec<[Jump; 2]>,
}

fn jumps(exit: &Exit, following: Option<Label>) -> SmallVec<[Jump; 2]> {
    let (branch, otherwise) = match *exit {
        Exit::Jump(target) => (None, target),
        Exit::Branch(code, [taken, next]) if following == Some(taken) => {
            (Some((code.negate_condition_code(), next)), taken)
        }
        Exit::Branch(code, [taken, next]) => (Some((code, taken)), next),
        Exit::None | Exit::Table(_) => return SmallVec::new(),
    };
    let jump = (following != Some(otherwise)).then_some((Code::Jmp_rel32_64, otherwise));
    branch.into_iter().chain(jump).map(|(code, target)| Jump { code: code.as_short_branch(), target }).collect()
}

/// Lengthens the jumps that do not reach, and gives where each block starts and where the last one ends.
fn relax(pieces: &mut [Piece]) -> (SecondaryMap<Label, u32>, u32) {
    let mut starts = SecondaryMap::with_capacity(pieces.len());
    loop {
        let mut end = 0;
        for piece in &*pieces {
            starts[piece.label] = end;
            end += piece.len + piece.jumps.iter().map(Jump::len).sum::<u32>();
        }
        let mut has_grown = false;
        for piece in &mut *pieces {
            let mut offset = starts[piece.label] + piece.len;
            for jump in &mut piece.jumps {
                offset += jump.len();
                if jump.len() == 2 && i8::try_from(i64::from(starts[jump.target]) - i64::from(offset)).is_err() {
                    (jump.code, has_grown) = (jump.code.as_near_branch(), true);
                }
            }
        }
        if !has_grown {
            return (starts, end);
        }
    }
}

/// The bytes of all the instructions, in order, and the length of each.
fn encode_instructions<'a>(
    instructions: impl Iterator<Item = &'a Instruction>,
    original: &Assembly,
) -> Result<(Vec<u8>, Vec<u8>), String> {
    let (mut encoder, mut lengths) = (Encoder::new(64), Vec::new());
    for instruction in instructions {
        let len = match &instruction.original {
            Some(range) => bytes_in(original, range.clone()).iter().map(|&byte| encoder.write_u8(byte)).count(),
            None => encoder.encode(&instruction.operation, 0).map_err(|error| error.to_string())?,
        };
        lengths.push(len as u8);
    }
    Ok((encoder.take_buffer(), lengths))
}

pub(super) fn run(blocks: &Blocks, order: &[Label], original: &Assembly) -> Result<Assembly, String> {
    let instructions = || order.iter().flat_map(|&label| &blocks[label].instructions);
    let (bytes, lengths) = encode_instructions(instructions(), original)?;
    let table_of = |label: Label| if let Exit::Table(targets) = &blocks[label].exit { &targets[..] } else { &[] };
    let mut unplaced = lengths.iter().map(|&len| u32::from(len));
    let piece = |(index, &label): (usize, &Label)| Piece {
        label,
        len: unplaced.by_ref().take(blocks[label].instructions.len()).sum::<u32>() + 4 * table_of(label).len() as u32,
        jumps: jumps(&blocks[label].exit, order.get(index + 1).copied()),
    };
    let mut pieces: Vec<_> = order.iter().enumerate().map(piece).collect();
    let (starts, end) = relax(&mut pieces);

    let constants =
        instructions().filter_map(|it| if let (_, Data::Constant(at)) = it.data? { Some(at) } else { None });
    // Moving the constants by a multiple of the code's alignment keeps each of them aligned.
    let old_pool = constants.min().map(|first| first - first % original.alignment);
    let new_pool = end.next_multiple_of(original.alignment);
    let mut out = Output { assembly: Assembly { alignment: original.alignment, ..Assembly::default() }, starts };
    let (mut bytes, mut lengths, mut encoder) = (&bytes[..], lengths.iter(), Encoder::new(64));
    for Piece { label, len, jumps } in pieces {
        let table = out.starts[label] + len - 4 * table_of(label).len() as u32;
        for (instruction, &len) in blocks[label].instructions.iter().zip(&mut lengths) {
            let address_of = |data| match data {
                Data::Constant(offset) => offset - old_pool.unwrap_or_default() + new_pool,
                Data::Table => table,
            };
            out.add(instruction, bytes.split_off(..len.into()).expect("each has its bytes"), address_of);
        }
        for &target in table_of(label) {
            out.assembly.bytes.extend(out.starts[target].wrapping_sub(table).to_le_bytes());
        }
        for Jump { code, target } in jumps {
            let start = out.len();
            encoder.set_buffer(std::mem::take(&mut out.assembly.bytes));
            let jump = iced_x86::Instruction::with_branch(code, out.starts[target].into());
            jump.and_then(|jump| encoder.encode(&jump, start.into())).map_err(|error| error.to_string())?;
            out.assembly.bytes = encoder.take_buffer();
            out.attribute(start, blocks[label].location);
        }
    }
    if let Some(old_pool) = old_pool {
        out.assembly.bytes.resize(new_pool as usize, TRAP);
        out.assembly.bytes.extend(&original.bytes[old_pool as usize..]);
    }
    Ok(out.assembly)
}

struct Output {
    assembly: Assembly,
    starts: SecondaryMap<Label, u32>,
}

impl Output {
    fn len(&self) -> u32 {
        self.assembly.bytes.len() as u32
    }

    /// Gives the bytes from `start` on a source location.
    fn attribute(&mut self, start: u32, location: Option<u32>) {
        let end = self.len();
        match (self.assembly.locations.last_mut(), location) {
            (Some((range, last)), Some(location)) if range.end == start && *last == location => range.end = end,
            (_, Some(location)) => self.assembly.locations.push((start..end, location)),
            (_, None) => {}
        }
    }

    fn add(&mut self, instruction: &Instruction, bytes: &[u8], address_of: impl Fn(Data) -> u32) {
        let (start, end) = (self.len(), self.len() + bytes.len() as u32);
        self.assembly.bytes.extend_from_slice(bytes);
        self.attribute(start, instruction.location);
        if let Some((at, data)) = instruction.data {
            let displacement = address_of(data).wrapping_sub(end).to_le_bytes();
            self.assembly.bytes[start as usize + usize::from(at)..][..4].copy_from_slice(&displacement);
        }
        if let Some(descriptor) = instruction.descriptor {
            self.assembly.descriptors.push((if instruction.is_call() { end } else { start + 1 }, descriptor));
        }
        if let Some(symbol) = instruction.symbol {
            let width = if instruction.code() == Code::Mov_r64_imm64 { 8 } else { 4 };
            self.assembly.relocations.push(Relocation { offset: end - u32::from(width), width, symbol });
        }
        if let Some(exit) = instruction.detour {
            self.assembly.detours.push(Detour { from: start, to: self.starts[exit] });
        }
    }
}
