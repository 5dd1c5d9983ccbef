//! The types of a program's values.

#[derive(Clone, Copy, PartialEq)]
pub enum Primitive {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
}

impl Primitive {
    pub const ALL: [Self; 8] =
        [Self::Boolean, Self::Byte, Self::Char, Self::Short, Self::Int, Self::Long, Self::Float, Self::Double];

    pub fn name(self) -> &'static str {
        ["boolean", "byte", "char", "short", "int", "long", "float", "double"][self as usize]
    }

    pub fn box_name(self) -> &'static str {
        ["Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double"][self as usize]
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// The operators that take two values of this type and never throw.
    pub fn operators(self) -> &'static [&'static str] {
        match self {
            Self::Boolean => &["&", "|", "^"],
            Self::Float | Self::Double => &["+", "-", "*", "/"],
            _ => &["+", "+", "-", "*", "&", "|", "^", "<<", ">>", ">>>"],
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Primitive(Primitive),
    Boxed(Primitive),
    Object,
    String,
    /// `Program.Function`, which lambdas and some classes implement.
    Function,
    /// An index into the design's classes.
    Class(usize),
    /// An index into the design's array types.
    Array(usize),
}

pub const BOOLEAN: Type = Type::Primitive(Primitive::Boolean);
pub const INT: Type = Type::Primitive(Primitive::Int);
pub const LONG: Type = Type::Primitive(Primitive::Long);

impl Type {
    pub fn is_reference(self) -> bool {
        !matches!(self, Self::Primitive(_))
    }
}

/// Arrays of one type all have one length while the inputs are usual, so that indices can be kept in bounds.
#[derive(Clone, Copy)]
pub struct ArrayType {
    pub element: Type,
    pub length: u32,
}
