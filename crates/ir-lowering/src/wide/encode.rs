//! The machine code of a routine, as volume 2 of Intel's manual gives it. Its arguments arrive as System V has them.

use super::{ALIGNMENT, Address, DOUBLED_END_OFFSET, offset_of_half, offset_of_stream};

/// `rax`, which counts from zero to `rsi`.
const POSITION: u8 = 0;
/// `rdi`
const BUFFER: u8 = 7;
/// `rcx`, `rdx` and `r8` to `r11`. A tally takes the last two.
pub const STREAM_REGISTERS: [u8; 6] = [1, 2, 8, 9, 10, 11];

/// An instruction with a VEX prefix.
#[derive(Clone, Copy, PartialEq)]
pub struct Opcode {
    /// 0 for none, then `66`, `f3` and `f2`.
    prefix: u8,
    /// 1 for `0f`, then `0f 38` and `0f 3a`.
    map: u8,
    w: bool,
    byte: u8,
    /// Its bit `W` under an EVEX prefix, if it works on each lane alone and has such a form.
    evex_w: Option<bool>,
}

impl Opcode {
    /// For one whose lanes have up to 32 bits.
    const fn lanewise(self) -> Self {
        Self { evex_w: Some(false), ..self }
    }

    const fn on_long_lanes(self) -> Self {
        Self { evex_w: Some(true), ..self }
    }
}

/// An array has an entry for each size of integers, or for `float` and `double`.
pub mod opcodes {
    use super::Opcode;

    const fn plain(prefix: u8, byte: u8) -> Opcode {
        Opcode { prefix, map: 1, w: false, byte, evex_w: None }
    }

    const fn x0f(byte: u8) -> Opcode {
        plain(1, byte)
    }

    const fn x38(byte: u8) -> Opcode {
        Opcode { map: 2, ..x0f(byte) }
    }

    const fn x3a(byte: u8) -> Opcode {
        Opcode { map: 3, ..x0f(byte) }
    }

    pub const MOVE: Opcode = x0f(0x6f).lanewise();
    pub const LOAD: Opcode = plain(2, 0x6f).lanewise();
    pub const STORE: Opcode = plain(2, 0x7f).lanewise();
    pub const AND: Opcode = x0f(0xdb).lanewise();
    pub const AND_NOT: Opcode = x0f(0xdf).lanewise();
    pub const OR: Opcode = x0f(0xeb).lanewise();
    pub const XOR: Opcode = x0f(0xef).lanewise();
    pub const ADD: [Opcode; 4] =
        [x0f(0xfc).lanewise(), x0f(0xfd).lanewise(), x0f(0xfe).lanewise(), x0f(0xd4).on_long_lanes()];
    pub const SUBTRACT: [Opcode; 4] =
        [x0f(0xf8).lanewise(), x0f(0xf9).lanewise(), x0f(0xfa).lanewise(), x0f(0xfb).on_long_lanes()];
    pub const ADD_BYTES_SATURATING: Opcode = x0f(0xdc).lanewise();
    pub const MULTIPLY_SHORTS: Opcode = x0f(0xd5).lanewise();
    pub const MULTIPLY_INTS: Opcode = x38(0x40).lanewise();
    /// The whole unsigned product of the low half of each `long`.
    pub const MULTIPLY_LOW_INTS: Opcode = x0f(0xf4).on_long_lanes();
    pub const MINIMUM: [Opcode; 3] = [x38(0x38).lanewise(), x0f(0xea).lanewise(), x38(0x39).lanewise()];
    pub const MAXIMUM: [Opcode; 3] = [x38(0x3c).lanewise(), x0f(0xee).lanewise(), x38(0x3d).lanewise()];
    pub const ABSOLUTE: [Opcode; 3] = [x38(0x1c).lanewise(), x38(0x1d).lanewise(), x38(0x1e).lanewise()];
    pub const EQUAL: [Opcode; 4] = [x0f(0x74), x0f(0x75), x0f(0x76), x38(0x29)];
    pub const GREATER: [Opcode; 4] = [x0f(0x64), x0f(0x65), x0f(0x66), x38(0x37)];
    pub const SHIFT_LEFT: [Option<Opcode>; 4] =
        [None, Some(x0f(0xf1).lanewise()), Some(x0f(0xf2).lanewise()), Some(x0f(0xf3).on_long_lanes())];
    pub const SHIFT_RIGHT: [Option<Opcode>; 4] =
        [None, Some(x0f(0xd1).lanewise()), Some(x0f(0xd2).lanewise()), Some(x0f(0xd3).on_long_lanes())];
    pub const SHIFT_RIGHT_SIGNED: [Option<Opcode>; 4] =
        [None, Some(x0f(0xe1).lanewise()), Some(x0f(0xe2).lanewise()), None];
    pub const SHIFT_BY_CONSTANT: [Option<Opcode>; 4] =
        [None, Some(x0f(0x71).lanewise()), Some(x0f(0x72).lanewise()), Some(x0f(0x73).on_long_lanes())];
    pub const SIGN_EXTEND: [Opcode; 3] = [x38(0x20), x38(0x23), x38(0x25)];
    pub const ZERO_EXTEND: [Opcode; 3] = [x38(0x30), x38(0x33), x38(0x35)];
    pub const SIGNS_OF_BYTES: Opcode = x0f(0xd7);
    pub const PACK_SHORTS: Opcode = x0f(0x67);
    pub const PACK_INTS: Opcode = x38(0x2b);
    pub const SHUFFLE_BYTES: Opcode = x38(0x00).lanewise();
    pub const SHUFFLE_INTS: Opcode = plain(0, 0xc6);
    pub const PERMUTE_LONGS: Opcode = Opcode { w: true, ..x3a(0x00) };
    pub const LOAD_BOTH_HALVES: Opcode = x38(0x5a);
    pub const INSERT_HALF: Opcode = x3a(0x38);
    /// Only on 512 bits.
    pub const INSERT_VECTOR: Opcode = x3a(0x3a).on_long_lanes();
    pub const INTS_TO_FLOATS: Opcode = plain(0, 0x5b).lanewise();
    pub const FLOATS_TO_INTS: Opcode = plain(2, 0x5b);
    pub const INTS_TO_DOUBLES: Opcode = plain(2, 0xe6);
    pub const FLOATS_TO_DOUBLES: Opcode = plain(0, 0x5a);
    pub const DOUBLES_TO_FLOATS: Opcode = x0f(0x5a);

    pub const ROUND: [Opcode; 2] = [x3a(0x08).lanewise(), x3a(0x09).on_long_lanes()];
    pub const TO_NEAREST: u8 = 0;
    pub const DOWNWARD: u8 = 1;
    pub const UPWARD: u8 = 2;

    // The operations of `on_floats`, and the predicates of the last.
    pub const FLOAT_ROOT: u8 = 0x51;
    pub const FLOAT_ADD: u8 = 0x58;
    pub const FLOAT_MULTIPLY: u8 = 0x59;
    pub const FLOAT_SUBTRACT: u8 = 0x5c;
    pub const FLOAT_MINIMUM: u8 = 0x5d;
    pub const FLOAT_DIVIDE: u8 = 0x5e;
    pub const FLOAT_MAXIMUM: u8 = 0x5f;
    pub const FLOAT_COMPARE: u8 = 0xc2;
    pub const IS_EQUAL: u8 = 0;
    pub const IS_LESS: u8 = 1;
    pub const IS_LESS_OR_EQUAL: u8 = 2;

    pub fn on_floats(operation: u8, is_double: bool) -> Opcode {
        // A comparison on 512 bits gives a mask register.
        Opcode { evex_w: (operation != FLOAT_COMPARE).then_some(is_double), ..plain(is_double.into(), operation) }
    }

    /// Adds the product to its destination.
    pub fn fused_multiply_add(is_double: bool) -> Opcode {
        Opcode { w: is_double, evex_w: Some(is_double), ..x38(0xb8) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Instruction<R> {
    Load {
        to: R,
        address: Address,
    },
    Store {
        from: R,
        address: Address,
    },
    Compute {
        opcode: Opcode,
        to: R,
        left: Option<R>,
        right: R,
        immediate: Option<u8>,
    },
    Shift {
        opcode: Opcode,
        extension: u8,
        to: R,
        from: R,
        count: u8,
    },
    Accumulate {
        opcode: Opcode,
        to: R,
        addend: R,
        left: R,
        right: R,
    },
    /// Adds the number of bytes that are set to the routine's result.
    Tally {
        mask: R,
    },
}

impl<R: Copy> Instruction<R> {
    pub fn address(&self) -> Option<Address> {
        if let Self::Load { address, .. } | Self::Store { address, .. } = *self { Some(address) } else { None }
    }

    pub fn displaced(mut self, bytes: i32) -> Self {
        if let Self::Load { address, .. } | Self::Store { address, .. } = &mut self {
            address.displacement += bytes;
        }
        self
    }

    pub fn is_lanewise(&self) -> bool {
        match self {
            Self::Load { .. } | Self::Store { .. } => true,
            Self::Compute { opcode, .. } | Self::Shift { opcode, .. } | Self::Accumulate { opcode, .. } => {
                opcode.evex_w.is_some()
            }
            Self::Tally { .. } => false,
        }
    }

    pub fn map<S>(&self, mut map: impl FnMut(R) -> S) -> Instruction<S> {
        use Instruction::*;
        match *self {
            Load { to, address } => Load { to: map(to), address },
            Tally { mask } => Tally { mask: map(mask) },
            Store { from, address } => Store { from: map(from), address },
            Compute { opcode, to, left, right, immediate } => {
                Compute { opcode, to: map(to), left: left.map(&mut map), right: map(right), immediate }
            }
            Shift { opcode, extension, to, from, count } => {
                Shift { opcode, extension, to: map(to), from: map(from), count }
            }
            Accumulate { opcode, to, addend, left, right } => {
                Accumulate { opcode, to: map(to), addend: map(addend), left: map(left), right: map(right) }
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Register(u8),
    /// With a scale, [`POSITION`] is added, shifted by that.
    Memory {
        base: u8,
        scale: Option<u8>,
        displacement: i32,
    },
}

#[derive(Default)]
struct Code(Vec<u8>);

impl Code {
    /// No base here is one of those that need a special form.
    /// A displacement of one byte counts in this unit.
    fn operands(&mut self, register: u8, other: Operand, unit: i32) {
        let register = (register & 7) << 3;
        match other {
            Operand::Register(other) => self.0.push(0xc0 | register | other & 7),
            Operand::Memory { base, scale, displacement } => {
                let is_short = displacement % unit == 0 && i8::try_from(displacement / unit).is_ok();
                let displacement = if is_short { displacement / unit } else { displacement };
                self.0.push(if is_short { 0x40 } else { 0x80 } | register | if scale.is_some() { 4 } else { base & 7 });
                self.0.extend(scale.map(|scale| scale << 6 | POSITION << 3 | base & 7));
                self.0.extend(&displacement.to_le_bytes()[..if is_short { 1 } else { 4 }]);
            }
        }
    }

    /// An instruction on 256 bits. One that has no `second` operand takes zero for it.
    fn vex(&mut self, Opcode { prefix, map, w, byte, .. }: Opcode, register: u8, second: u8, other: Operand) {
        let (Operand::Register(base) | Operand::Memory { base, .. }) = other;
        let (low_register, low_base) = (u8::from(register < 8) << 7, u8::from(base < 8) << 5);
        let last = (!second & 15) << 3 | 4 | prefix;
        if base < 8 && map == 1 && !w {
            self.0.extend([0xc5, low_register | last, byte]);
        } else {
            self.0.extend([0xc4, low_register | 0x40 | low_base | map, u8::from(w) << 7 | last, byte]);
        }
        self.operands(register, other, 1);
    }

    /// The same on 512 bits, with no mask.
    fn evex(&mut self, Opcode { prefix, map, evex_w, byte, .. }: Opcode, register: u8, second: u8, other: Operand) {
        let (Operand::Register(base) | Operand::Memory { base, .. }) = other;
        let (low_register, low_base) = (u8::from(register < 8) << 7, u8::from(base < 8) << 5);
        let w = u8::from(evex_w.expect("a doubled loop is lane-wise")) << 7;
        self.0.extend([0x62, low_register | 0x50 | low_base | map, w | (!second & 15) << 3 | 4 | prefix, 0x48, byte]);
        self.operands(register, other, 2 * super::VECTOR_BYTES);
    }

    /// Ends a loop that begins at `start`. `compare` compares [`POSITION`] with where the loop is to stop.
    fn close_loop(&mut self, start: usize, step: i32, compare: &[u8]) {
        // add rax, step; jne start
        self.0.extend([&[0x48, 0x05], &step.to_le_bytes()[..], compare, &[0x0f, 0x85]].concat());
        self.0.extend((start as i32 - (self.0.len() + size_of::<i32>()) as i32).to_le_bytes());
    }

    /// Has what `emit` writes skipped if the comparison before it has found equality.
    fn skip_if_equal(&mut self, emit: impl FnOnce(&mut Self)) {
        self.0.extend([0x0f, 0x84, 0, 0, 0, 0]);
        let after_jump = self.0.len();
        emit(self);
        let distance = (self.0.len() - after_jump) as u32;
        self.0[after_jump - size_of::<u32>()..after_jump].copy_from_slice(&distance.to_le_bytes());
    }

    fn pad_to(&mut self, alignment: usize) {
        const LONG_NOP: [u8; 8] = [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0];
        let missing = self.0.len().next_multiple_of(alignment) - self.0.len();
        self.0.extend(LONG_NOP.repeat(missing / LONG_NOP.len()));
        self.0.resize(self.0.len() + missing % LONG_NOP.len(), 0x90);
    }
}

pub struct Routine {
    pub inputs: usize,
    /// How many of them are results too.
    pub carried: usize,
    /// For each stream, the logarithm of its stride in units.
    pub scales: Vec<usize>,
    pub unit: i32,
}

impl Routine {
    fn instruction(&self, code: &mut Code, instruction: Instruction<u8>, emit: fn(&mut Code, Opcode, u8, u8, Operand)) {
        let memory = |Address { stream, displacement }| Operand::Memory {
            base: STREAM_REGISTERS[stream],
            scale: Some(self.scales[stream] as u8),
            displacement,
        };
        match instruction {
            Instruction::Load { to, address } => emit(code, opcodes::LOAD, to, 0, memory(address)),
            Instruction::Store { from, address } => emit(code, opcodes::STORE, from, 0, memory(address)),
            Instruction::Compute { opcode, to, left, right, immediate } => {
                emit(code, opcode, to, left.unwrap_or(0), Operand::Register(right));
                code.0.extend(immediate);
            }
            Instruction::Shift { opcode, extension, to, from, count } => {
                emit(code, opcode, extension, to, Operand::Register(from));
                code.0.push(count);
            }
            Instruction::Tally { mask } => {
                emit(code, opcodes::SIGNS_OF_BYTES, 10, 0, Operand::Register(mask));
                // popcnt r10d, r10d; add r11, r10
                code.0.extend([0xf3, 0x45, 0x0f, 0xb8, 0xd2, 0x4d, 0x01, 0xd3]);
            }
            Instruction::Accumulate { opcode, to, addend, left, right } => {
                emit(code, opcodes::MOVE, to, 0, Operand::Register(addend));
                emit(code, opcode, to, left, Operand::Register(right));
            }
        }
    }

    /// `None` if there are too many streams.
    pub fn encode(&self, body: &[Instruction<u8>], doubled: Option<&[Instruction<u8>]>) -> Option<Vec<u8>> {
        let (mut code, in_buffer) =
            (Code::default(), |displacement| Operand::Memory { base: BUFFER, scale: None, displacement });
        let has_tally = body.iter().any(|instruction| matches!(instruction, Instruction::Tally { .. }));
        let available = &STREAM_REGISTERS[..STREAM_REGISTERS.len() - if has_tally { 2 } else { 0 }];
        // xor eax, eax; test rsi, rsi; jnz over the return; ret; xor r11d, r11d
        code.0.extend([0x31, 0xc0, 0x48, 0x85, 0xf6, 0x75, 0x01, 0xc3, 0x45, 0x31, 0xdb]);
        for (index, &register) in available.get(..self.scales.len())?.iter().enumerate() {
            code.0.extend([0x48 | register >> 3 << 2, 0x8b]);
            code.operands(register, in_buffer(offset_of_stream(index) as i32), 1);
        }
        // The halves were stored one by one, and a load of both would have to wait for them to reach the cache.
        for input in 0..self.inputs {
            code.vex(opcodes::LOAD_BOTH_HALVES, input as u8, 0, in_buffer(offset_of_half(input, 0)));
            code.vex(opcodes::INSERT_HALF, input as u8, input as u8, in_buffer(offset_of_half(input, 1)));
            code.0.push(1);
        }
        // cmp rax, rsi; cmp rax, [rdi + DOUBLED_END_OFFSET]
        let (at_end, at_doubled_end) = ([0x48, 0x39, 0xf0], [0x48, 0x3b, 0x47, DOUBLED_END_OFFSET as u8]);
        let write_loop = |code: &mut Code, body: &[Instruction<u8>], emit, step, compare: &[u8]| {
            code.pad_to(ALIGNMENT / 2);
            let start = code.0.len();
            body.iter().for_each(|&instruction| self.instruction(code, instruction, emit));
            code.close_loop(start, step, compare);
        };
        if let Some(doubled) = doubled {
            code.0.extend(at_doubled_end);
            code.skip_if_equal(|code| {
                for input in 0..self.inputs as u8 {
                    code.evex(opcodes::INSERT_VECTOR, input, input, Operand::Register(input));
                    code.0.push(1);
                }
                write_loop(code, doubled, Code::evex, 2 * self.unit, &at_doubled_end);
            });
            code.0.extend(at_end);
            code.skip_if_equal(|code| write_loop(code, body, Code::vex, self.unit, &at_end));
        } else {
            write_loop(&mut code, body, Code::vex, self.unit, &at_end);
        }
        for input in 0..self.carried {
            code.vex(opcodes::STORE, input as u8, 0, in_buffer(offset_of_half(input, 0)));
        }
        // mov rax, r11; vzeroupper; ret
        code.0.extend([0x4c, 0x89, 0xd8, 0xc5, 0xf8, 0x77, 0xc3]);
        Some(code.0)
    }
}
