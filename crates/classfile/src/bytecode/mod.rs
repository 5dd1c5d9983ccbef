//! Bytecode as typed instructions. Short, wide and per-type forms of one operation decode to the same variant.
//!
//! Invariant: decoding any bytes gives an instruction or an error, and never panics. Operands are not checked.
//!
//! It uses nothing else in this crate, so it needs no constant pool.

mod decode;
pub mod opcode;

use serde::{Deserialize, Serialize};

pub use decode::{DecodeError, decode, instructions};

/// A computational type (JVMS 2.11.1).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl Kind {
    /// How many locals or operand slots a value takes.
    pub const fn slots(self) -> usize {
        if matches!(self, Self::Long | Self::Double) { 2 } else { 1 }
    }
}

/// The type of an array's elements. `baload` and `bastore` decode as `Byte`, though they serve boolean arrays too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Element {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Reference,
}

impl Element {
    /// The type of an element on the operand stack.
    pub const fn kind(self) -> Kind {
        match self {
            Self::Long => Kind::Long,
            Self::Float => Kind::Float,
            Self::Double => Kind::Double,
            Self::Reference => Kind::Reference,
            _ => Kind::Int,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

/// The cases of a `tableswitch` or `lookupswitch`, read in place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch<'a> {
    pub default: u32,
    /// The first key of a `tableswitch`.
    pub low: Option<i32>,
    bci: u32,
    words: &'a [[u8; 4]],
}

impl<'a> Switch<'a> {
    /// Each key with its target, in the order of the class file.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, u32)> + Clone + 'a {
        let stride = if self.low.is_some() { 1 } else { 2 };
        self.words.chunks_exact(stride).enumerate().map(move |(index, case)| {
            let key = self.low.map_or(i32::from_be_bytes(case[0]), |low| low.wrapping_add(index as i32));
            (key, self.bci.wrapping_add_signed(i32::from_be_bytes(case[stride - 1])))
        })
    }
}

/// One instruction. Branch targets are absolute offsets, not yet checked against the code's bounds. A bare `u16` is
/// an index into the constant pool, or after a [`Kind`] the index of a local.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    Null,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// `ldc` and `ldc_w`.
    Constant(u16),
    /// `ldc2_w`.
    WideConstant(u16),
    Load(Kind, u16),
    Store(Kind, u16),
    Increment {
        local: u16,
        by: i16,
    },
    ArrayLoad(Element),
    ArrayStore(Element),
    /// Drops this many slots.
    Pop(u8),
    /// Copies the top `slots` slots, and inserts the copy beneath `under` more.
    Dup {
        slots: u8,
        under: u8,
    },
    Swap,
    Arithmetic(Kind, Arithmetic),
    Negate(Kind),
    Convert {
        from: Kind,
        to: Kind,
    },
    /// `i2b`, `i2c` and `i2s`.
    Narrow(Element),
    /// `lcmp`, `fcmp<op>` and `dcmp<op>`. `unordered` is the result if an operand is NaN.
    Compare {
        kind: Kind,
        unordered: i8,
    },
    /// Compares an int with zero, or a reference with null.
    IfZero(Kind, Condition, u32),
    IfCompare(Kind, Condition, u32),
    Goto(u32),
    Jsr(u32),
    Ret {
        local: u16,
    },
    Switch(Switch<'a>),
    Return(Option<Kind>),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    New(u16),
    NewPrimitiveArray(Element),
    NewReferenceArray(u16),
    NewMultiArray {
        class: u16,
        dimensions: u8,
    },
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

impl Instruction<'_> {
    /// Whether the next instruction can be reached from this one without a jump.
    pub fn falls_through(&self) -> bool {
        !matches!(
            self,
            Self::Goto(_) | Self::Jsr(_) | Self::Ret { .. } | Self::Switch(_) | Self::Return(_) | Self::Throw
        )
    }

    /// Calls `visit` with each offset that this instruction names as a target.
    pub fn for_each_target(&self, mut visit: impl FnMut(u32)) {
        match *self {
            Self::IfZero(.., target) | Self::IfCompare(.., target) | Self::Goto(target) | Self::Jsr(target) => {
                visit(target)
            }
            Self::Switch(switch) => {
                visit(switch.default);
                for (_, target) in switch.cases() {
                    visit(target);
                }
            }
            _ => {}
        }
    }
}
