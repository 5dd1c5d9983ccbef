//! Chooses the instructions for pairs of vectors. Each is made when it is first needed, which keeps few values live.

use davit_ir::op::{Binary, Lanes, Op, Relation, Type, Unary, basic_type};
use davit_ir::strides::Strides;
use davit_ir::{Element, Node, Value};
use rustc_hash::FxHashMap;

use super::encode::{Instruction, Opcode, opcodes::*};
use super::pairs::Pairs;
use super::registers::Virtual;
use super::{Address, Input};

// Selectors of `vpermq`.
const UPPER_HALF: u8 = 0b11_10_11_10;
/// Puts what was packed within each half in order.
const INTERLEAVED: u8 = 0b11_01_10_00;

struct Selection<'a> {
    strides: Strides<'a>,
    pairs: &'a Pairs,
    addresses: &'a FxHashMap<Value, Address>,
    inputs: Vec<Input>,
    instructions: Vec<Instruction<Virtual>>,
    /// By the low half.
    registers: FxHashMap<Value, Virtual>,
}

/// `None` if AVX2 has no good instructions for some node.
pub fn select(
    strides: Strides,
    pairs: &Pairs,
    carried: &[[Value; 2]],
    tallied: &[[Value; 2]],
    nodes: &[Value],
    addresses: &FxHashMap<Value, Address>,
) -> Option<(Vec<Input>, Vec<Instruction<Virtual>>)> {
    let inputs = carried.iter().copied().map(Input::Parts).collect();
    let registers = carried.iter().enumerate().map(|(index, parts)| (parts[0], Virtual::Input(index))).collect();
    let mut selection = Selection { strides, pairs, addresses, inputs, instructions: Vec::new(), registers };
    let mut earlier_loads = Vec::new();
    for &low in nodes.iter().filter(|low| addresses.contains_key(low) && pairs.high_of.contains_key(low)) {
        let halves = [low, pairs.high_of[&low]];
        if strides.graph[low].ty != Type::Void {
            earlier_loads.push(halves);
            continue;
        }
        let from = selection.operand(halves, 2)?;
        for load in earlier_loads.drain(..) {
            selection.register(load)?;
        }
        selection.instructions.push(Instruction::Store { from, address: addresses[&low] });
    }
    for &[low, high] in tallied {
        let mask = selection.register(pairs.are_halves(strides, low, high).then_some([low, high])?)?;
        selection.instructions.push(Instruction::Tally { mask });
    }
    let mut moves = Vec::new();
    for (index, parts) in carried.iter().enumerate() {
        let [low, high] = [strides.update_of(parts[0])?, strides.update_of(parts[1])?];
        let from = selection.register(pairs.are_halves(strides, low, high).then_some([low, high])?)?;
        // One move could overwrite what another has yet to read.
        if matches!(from, Virtual::Input(other) if other < carried.len()) {
            return None;
        }
        moves.push(Instruction::Compute {
            opcode: MOVE,
            to: Virtual::Input(index),
            left: None,
            right: from,
            immediate: None,
        });
    }
    selection.instructions.extend(moves);
    Some((selection.inputs, selection.instructions))
}

fn element_of(ty: Type) -> Option<Element> {
    if let Type::Vector(element) = ty { Some(element) } else { None }
}

/// An index into the tables of opcodes for integers.
fn size_shift(element: Element) -> usize {
    basic_type(element).size_shift() as usize
}

fn lane_bits(element: Element) -> u8 {
    8 << size_shift(element)
}

impl Selection<'_> {
    fn input(&mut self, input: Input) -> Virtual {
        if !self.inputs.contains(&input) {
            self.inputs.push(input);
        }
        Virtual::Input(self.inputs.iter().position(|&known| known == input).expect("it is there now"))
    }

    /// A vector with these bits in each lane.
    fn constant(&mut self, element: Element, bits: u64) -> Virtual {
        let lane = u128::MAX >> (128 - lane_bits(element));
        self.input(Input::Constant(u128::MAX / lane * (u128::from(bits) & lane)))
    }

    fn push(&mut self, make: impl FnOnce(Virtual) -> Instruction<Virtual>) -> Virtual {
        let to = Virtual::Result(self.instructions.len());
        self.instructions.push(make(to));
        to
    }

    fn one(&mut self, opcode: Opcode, right: Virtual, immediate: Option<u8>) -> Virtual {
        self.push(|to| Instruction::Compute { opcode, to, left: None, right, immediate })
    }

    fn two(&mut self, opcode: Opcode, left: Virtual, right: Virtual) -> Virtual {
        self.push(|to| Instruction::Compute { opcode, to, left: Some(left), right, immediate: None })
    }

    fn two_with(&mut self, opcode: Opcode, left: Virtual, right: Virtual, immediate: u8) -> Virtual {
        self.push(|to| Instruction::Compute { opcode, to, left: Some(left), right, immediate: Some(immediate) })
    }

    fn operand(&mut self, halves: [Value; 2], index: usize) -> Option<Virtual> {
        self.register(halves.map(|half| self.strides.graph[half].args[index]))
    }

    fn register(&mut self, halves @ [low, _]: [Value; 2]) -> Option<Virtual> {
        if self.strides.is_invariant(low) {
            return Some(self.input(Input::Parts(halves)));
        }
        if let Some(&register) = self.registers.get(&low) {
            return Some(register);
        }
        let (graph, node) = (self.strides.graph, &self.strides.graph[low]);
        let element = element_of(node.ty)?;
        let register = match node.op {
            Op::Load(_) => {
                let address = self.addresses[&low];
                self.push(|to| Instruction::Load { to, address })
            }
            Op::Binary(op) if op.is_shift() => {
                let vector = self.operand(halves, 0)?;
                match graph.as_integer(node.args[1]) {
                    Some(count) => self.shift(op, element, vector, count as u8)?,
                    None => {
                        let count = self.input(Input::Count(node.args[1]));
                        self.two(shift_opcodes(op)?.0[size_shift(element)]?, vector, count)
                    }
                }
            }
            Op::Binary(op) => {
                let (left, right) = (self.operand(halves, 0)?, self.operand(halves, 1)?);
                if node.ty.is_float() {
                    self.floats(op, element, left, right)?
                } else {
                    self.integers(op, element, left, right)?
                }
            }
            Op::Unary(op) => {
                element_of(graph[node.args[0]].ty)?;
                let vector = self.operand(halves, 0)?;
                self.unary(op, element, vector)?
            }
            Op::FusedMultiplyAdd => {
                let (left, right, addend) =
                    (self.operand(halves, 0)?, self.operand(halves, 1)?, self.operand(halves, 2)?);
                let opcode = fused_multiply_add(element == Element::Double);
                self.push(|to| Instruction::Accumulate { opcode, to, addend, left, right })
            }
            Op::Lanes(op) => self.lanes(op, node, halves)?,
            _ => return None,
        };
        self.registers.insert(low, register);
        Some(register)
    }

    fn shift(&mut self, op: Binary, element: Element, from: Virtual, count: u8) -> Option<Virtual> {
        let (available, extension) = shift_opcodes(op)?;
        if available[size_shift(element)].is_some() {
            let opcode = SHIFT_BY_CONSTANT[size_shift(element)]?;
            return Some(self.push(|to| Instruction::Shift { opcode, extension, to, from, count }));
        }
        if op == Binary::Shr {
            let (shifted, sign) =
                (self.shift(Binary::Ushr, element, from, count)?, 1 << (lane_bits(element) - 1 - count));
            let sign = self.constant(element, sign);
            let flipped = self.two(XOR, shifted, sign);
            return Some(self.two(SUBTRACT[size_shift(element)], flipped, sign));
        }
        let shifted = self.shift(op, Element::Short, from, count)?;
        let own_bits = self.constant(element, if op == Binary::Shl { 0xff << count } else { 0xff >> count });
        Some(self.two(AND, shifted, own_bits))
    }

    fn blend(&mut self, mask: Virtual, set: Virtual, unset: Virtual) -> Virtual {
        let (taken, kept) = (self.two(AND, mask, set), self.two(AND_NOT, mask, unset));
        self.two(OR, taken, kept)
    }

    fn integers(&mut self, op: Binary, element: Element, left: Virtual, right: Virtual) -> Option<Virtual> {
        let size = size_shift(element);
        let opcode = match (op, element) {
            (Binary::Add, _) => ADD[size],
            (Binary::Sub, _) => SUBTRACT[size],
            (Binary::And, _) => AND,
            (Binary::Or, _) => OR,
            (Binary::Xor, _) => XOR,
            (Binary::Mul, Element::Short) => MULTIPLY_SHORTS,
            (Binary::Mul, Element::Int) => MULTIPLY_INTS,
            (Binary::Mul, Element::Byte) => {
                let (low_bytes, odd_left) =
                    (self.constant(Element::Short, 0xff), self.shift(Binary::Ushr, Element::Short, left, 8)?);
                let odd_right = self.two(AND_NOT, low_bytes, right);
                let (even, odd) =
                    (self.two(MULTIPLY_SHORTS, left, right), self.two(MULTIPLY_SHORTS, odd_left, odd_right));
                let even = self.two(AND, even, low_bytes);
                return Some(self.two(OR, even, odd));
            }
            (Binary::Mul, _) => {
                let (upper_left, upper_right) =
                    (self.shift(Binary::Ushr, element, left, 32)?, self.shift(Binary::Ushr, element, right, 32)?);
                let crossed =
                    [(upper_left, right), (left, upper_right)].map(|(a, b)| self.two(MULTIPLY_LOW_INTS, a, b));
                let crossed = self.two(ADD[size], crossed[0], crossed[1]);
                let (upper, lower) =
                    (self.shift(Binary::Shl, element, crossed, 32)?, self.two(MULTIPLY_LOW_INTS, left, right));
                return Some(self.two(ADD[size], upper, lower));
            }
            (Binary::Min | Binary::Max, Element::Long) => {
                let is_greater = self.two(GREATER[size], left, right);
                let [set, unset] = if op == Binary::Max { [left, right] } else { [right, left] };
                return Some(self.blend(is_greater, set, unset));
            }
            (Binary::Min, _) => MINIMUM[size],
            (Binary::Max, _) => MAXIMUM[size],
            _ => return None,
        };
        Some(self.two(opcode, left, right))
    }

    fn floats(&mut self, op: Binary, element: Element, left: Virtual, right: Virtual) -> Option<Virtual> {
        let opcode = |operation| on_floats(operation, element == Element::Double);
        let mut plain = |operation| Some(self.two(opcode(operation), left, right));
        // The processor's minimum and maximum give their second operand for zeros and for NaN, so both orders are needed.
        match op {
            Binary::Add => plain(FLOAT_ADD),
            Binary::Sub => plain(FLOAT_SUBTRACT),
            Binary::Mul => plain(FLOAT_MULTIPLY),
            Binary::Div => plain(FLOAT_DIVIDE),
            Binary::Min => {
                let (one, other) = (plain(FLOAT_MINIMUM)?, self.two(opcode(FLOAT_MINIMUM), right, left));
                Some(self.two(OR, one, other))
            }
            Binary::Max => {
                let (one, other) = (plain(FLOAT_MAXIMUM)?, self.two(opcode(FLOAT_MAXIMUM), right, left));
                let (differing, either) = (self.two(XOR, one, other), self.two(OR, one, other));
                // Subtracting the bits that differ makes zero of the two zeros, and keeps a NaN.
                Some(self.two(opcode(FLOAT_SUBTRACT), either, differing))
            }
            _ => None,
        }
    }

    fn unary(&mut self, op: Unary, element: Element, vector: Virtual) -> Option<Virtual> {
        let (is_float, is_double) = (Type::from(element).is_float(), element == Element::Double);
        let (size, sign) = (size_shift(element), 1 << (lane_bits(element) - 1));
        let mut round = |mode| Some(self.one(ROUND[usize::from(is_double)], vector, Some(mode)));
        match op {
            Unary::Rint => round(TO_NEAREST),
            Unary::Floor => round(DOWNWARD),
            Unary::Ceil => round(UPWARD),
            Unary::Sqrt => Some(self.one(on_floats(FLOAT_ROOT, is_double), vector, None)),
            Unary::Negate | Unary::Abs if is_float => {
                let sign = self.constant(element, sign);
                Some(self.two(if op == Unary::Abs { AND_NOT } else { XOR }, sign, vector))
            }
            Unary::Negate => {
                let zero = self.constant(element, 0);
                Some(self.two(SUBTRACT[size], zero, vector))
            }
            Unary::Abs if element == Element::Long => {
                let negated = self.unary(Unary::Negate, element, vector)?;
                self.integers(Binary::Max, element, vector, negated)
            }
            Unary::Abs => Some(self.one(ABSOLUTE[size], vector, None)),
            Unary::BitCount if element == Element::Byte => {
                let counts = u128::from_le_bytes(std::array::from_fn(|nibble| nibble.count_ones() as u8));
                let (counts, low_bits) = (self.input(Input::Constant(counts)), self.constant(element, 0xf));
                let nibbles = [self.two(AND, vector, low_bits), self.shift(Binary::Ushr, element, vector, 4)?];
                let [low, high] = nibbles.map(|nibble| self.two(SHUFFLE_BYTES, counts, nibble));
                Some(self.two(ADD[size], low, high))
            }
            _ => None,
        }
    }

    fn lanes(&mut self, op: Lanes, node: &Node, halves: [Value; 2]) -> Option<Virtual> {
        let (to, from) = (element_of(node.ty)?, element_of(self.strides.graph[node.args[0]].ty)?);
        match op {
            Lanes::Widen { is_signed, .. } => return self.widen(node.args[0], from, to, is_signed),
            Lanes::Narrow => return self.narrow(halves, from),
            _ => {}
        }
        let first = self.operand(halves, 0)?;
        Some(match op {
            Lanes::Cast => first,
            Lanes::Convert if to == Element::Float => self.one(INTS_TO_FLOATS, first, None),
            // The processor gives the least `int` for NaN and for what is too large.
            Lanes::Convert => {
                let (compare, limit) =
                    (on_floats(FLOAT_COMPARE, false), self.constant(from, 2f32.powi(31).to_bits().into()));
                let (is_number, is_too_large) = (
                    self.two_with(compare, first, first, IS_EQUAL),
                    self.two_with(compare, limit, first, IS_LESS_OR_EQUAL),
                );
                let truncated = self.one(FLOATS_TO_INTS, first, None);
                let saturated = self.two(XOR, truncated, is_too_large);
                self.two(AND, saturated, is_number)
            }
            Lanes::Compare(relation) => {
                let (second, compare) = (self.operand(halves, 1)?, on_floats(FLOAT_COMPARE, from == Element::Double));
                match (relation, Type::from(from).is_float()) {
                    (Relation::Equal, false) => self.two(EQUAL[size_shift(from)], first, second),
                    (Relation::Less, false) => self.two(GREATER[size_shift(from)], second, first),
                    (Relation::Equal, true) => self.two_with(compare, first, second, IS_EQUAL),
                    (Relation::Less, true) => self.two_with(compare, first, second, IS_LESS),
                    (Relation::LessOrEqual, true) => self.two_with(compare, first, second, IS_LESS_OR_EQUAL),
                    _ => return None,
                }
            }
            Lanes::Blend => {
                let (set, unset) = (self.operand(halves, 1)?, self.operand(halves, 2)?);
                self.blend(first, set, unset)
            }
            // The processor gives zero only for an index whose top bit is set.
            Lanes::Swizzle => {
                let (indices, lift) = (self.operand(halves, 1)?, self.constant(Element::Byte, 0x70));
                let indices = self.two(ADD_BYTES_SATURATING, indices, lift);
                self.two(SHUFFLE_BYTES, first, indices)
            }
            _ => return None,
        })
    }

    /// All lanes of one half of a pair.
    fn widen(&mut self, part: Value, from: Element, to: Element, is_signed: bool) -> Option<Virtual> {
        let source = match (self.pairs.high_of.get(&part), self.pairs.low_of.get(&part)) {
            (Some(&high), _) => self.register([part, high])?,
            (_, Some(&low)) => {
                let whole = self.register([low, part])?;
                self.one(PERMUTE_LONGS, whole, Some(UPPER_HALF))
            }
            _ => self.register([part; 2])?,
        };
        let opcode = match (from, to) {
            (Element::Float, _) => FLOATS_TO_DOUBLES,
            (_, Element::Double) => INTS_TO_DOUBLES,
            _ if is_signed => SIGN_EXTEND[size_shift(from)],
            _ => ZERO_EXTEND[size_shift(from)],
        };
        Some(self.one(opcode, source, None))
    }

    fn narrow(&mut self, halves: [Value; 2], from: Element) -> Option<Virtual> {
        let mut prepare = |half: Value| {
            let args = &self.strides.graph[half].args;
            let whole = self.register([args[0], args[1]])?;
            Some(match from {
                Element::Double => self.one(DOUBLES_TO_FLOATS, whole, None),
                Element::Long => whole,
                // Packing saturates.
                _ => {
                    let low_bits = self.constant(from, (1 << (lane_bits(from) / 2)) - 1);
                    self.two(AND, whole, low_bits)
                }
            })
        };
        let (low, high) = (prepare(halves[0])?, prepare(halves[1])?);
        let packed = match from {
            Element::Double => return Some(self.two_with(INSERT_HALF, low, high, 1)),
            Element::Long => self.two_with(SHUFFLE_INTS, low, high, 0b10_00_10_00),
            _ => self.two(if from == Element::Int { PACK_INTS } else { PACK_SHORTS }, low, high),
        };
        Some(self.one(PERMUTE_LONGS, packed, Some(INTERLEAVED)))
    }
}

/// The shifts by a register for each size, and the extension of the opcode that shifts by a constant.
fn shift_opcodes(op: Binary) -> Option<([Option<Opcode>; 4], u8)> {
    match op {
        Binary::Shl => Some((SHIFT_LEFT, 6)),
        Binary::Shr => Some((SHIFT_RIGHT_SIGNED, 4)),
        Binary::Ushr => Some((SHIFT_RIGHT, 2)),
        _ => None,
    }
}
