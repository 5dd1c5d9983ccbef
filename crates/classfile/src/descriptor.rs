//! Field and method descriptors (JVMS 4.3), and the names that stand in them (JVMS 4.2).

use std::fmt;

use crate::Symbol;
use crate::bytecode::{Element, Kind};

pub const MAX_DIMENSIONS: usize = 255;
/// The most slots that a method's parameters may take, counting the receiver.
pub const MAX_ARGUMENT_SLOTS: usize = 255;

/// A field descriptor such as `I` or `[Ljava/lang/String;`. It prints as Java source spells the type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType<'a>(pub Symbol<'a>);

impl<'a> FieldType<'a> {
    /// The field type that `bytes` starts with, and what follows it.
    #[inline]
    fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let dimensions = bytes.iter().position(|&byte| byte != b'[')?;
        let last = match bytes[dimensions] {
            b'L' => bytes.iter().position(|&byte| byte == b';')?,
            b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' => dimensions,
            _ => return None,
        };
        let (first, rest) = bytes.split_at(last + 1);
        Some((Self(Symbol(first)), rest))
    }

    /// How a value of this type is stored.
    #[inline]
    pub fn element(self) -> Element {
        match self.0.first() {
            Some(b'Z') => Element::Boolean,
            Some(b'B') => Element::Byte,
            Some(b'C') => Element::Char,
            Some(b'S') => Element::Short,
            Some(b'I') => Element::Int,
            Some(b'J') => Element::Long,
            Some(b'F') => Element::Float,
            Some(b'D') => Element::Double,
            _ => Element::Reference,
        }
    }

    /// The type of a value on the operand stack.
    #[inline]
    pub fn kind(self) -> Kind {
        self.element().kind()
    }

    /// The name of a reference type as the constant pool has it: `java/lang/String`, or `[I` for an array.
    pub fn class_name(self) -> Option<Symbol<'a>> {
        match self.0.0 {
            [b'L', name @ .., b';'] => Some(Symbol(name)),
            [b'[', ..] => Some(self.0),
            _ => None,
        }
    }

    /// The type of an array's components.
    pub fn component(self) -> Option<Self> {
        self.0.0.strip_prefix(b"[").map(|component| Self(Symbol(component)))
    }

    pub fn dimensions(self) -> usize {
        self.0.iter().take_while(|&&byte| byte == b'[').count()
    }

    /// This type without its array dimensions.
    pub fn innermost(self) -> Self {
        Self(Symbol(&self.0.0[self.dimensions()..]))
    }

    pub fn is_valid(self) -> bool {
        Self::split(self.0.0).is_some_and(|(_, rest)| rest.is_empty())
            && self.dimensions() <= MAX_DIMENSIONS
            && self.innermost().class_name().is_none_or(|name| is_binary_name(&name))
    }
}

impl fmt::Display for FieldType<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let innermost = self.innermost();
        let name = match primitive_name(innermost.element()) {
            Some(name) => name.into(),
            None => innermost.class_name().unwrap_or(innermost.0).dotted(),
        };
        write!(formatter, "{name}{}", "[]".repeat(self.dimensions()))
    }
}

/// The keyword for a primitive type.
pub fn primitive_name(element: Element) -> Option<&'static str> {
    Some(match element {
        Element::Boolean => "boolean",
        Element::Byte => "byte",
        Element::Char => "char",
        Element::Short => "short",
        Element::Int => "int",
        Element::Long => "long",
        Element::Float => "float",
        Element::Double => "double",
        Element::Reference => return None,
    })
}

/// A method descriptor such as `(I[J)V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodDescriptor<'a>(pub Symbol<'a>);

/// The types of a method's parameters, in order.
#[derive(Clone)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = FieldType<'a>;

    #[inline]
    fn next(&mut self) -> Option<FieldType<'a>> {
        let (first, rest) = FieldType::split(self.0)?;
        self.0 = rest;
        Some(first)
    }
}

impl<'a> Parameters<'a> {
    /// The type that the method returns; `None` for `void`.
    #[inline]
    pub fn result(mut self) -> Option<FieldType<'a>> {
        while self.next().is_some() {}
        self.0.strip_prefix(b")").filter(|result| *result != b"V").map(|result| FieldType(Symbol(result)))
    }
}

impl<'a> MethodDescriptor<'a> {
    #[inline]
    pub fn parameters(self) -> Parameters<'a> {
        Parameters(self.0.0.get(1..).unwrap_or_default())
    }

    /// The type that the method returns; `None` for `void`.
    #[inline]
    pub fn result(self) -> Option<FieldType<'a>> {
        self.parameters().result()
    }

    /// The slots that the parameters take, without any receiver.
    pub fn parameter_slots(self) -> usize {
        self.parameters().map(|parameter| parameter.kind().slots()).sum()
    }

    pub fn is_valid(self) -> bool {
        let mut parameters = self.parameters();
        self.0.starts_with(b"(")
            && parameters.by_ref().all(FieldType::is_valid)
            && parameters.0.starts_with(b")")
            && parameters.result().is_none_or(FieldType::is_valid)
    }

    /// The method as HotSpot's messages spell it: `void a.B.run(int, long[])`.
    pub fn describe(self, class: &str, name: Symbol) -> String {
        self.describe_without_class(format_args!("{class}.{name}"))
    }

    /// `void run(int, long[])`.
    pub fn describe_without_class(self, name: impl fmt::Display) -> String {
        let result = self.result().map_or_else(|| "void".into(), |result| result.to_string());
        let parameters: Vec<_> = self.parameters().map(|parameter| parameter.to_string()).collect();
        format!("{result} {name}({})", parameters.join(", "))
    }
}

pub fn is_field_name(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().any(|byte| matches!(byte, b'.' | b';' | b'[' | b'/'))
}

pub fn is_method_name(name: &[u8]) -> bool {
    matches!(name, b"<init>" | b"<clinit>") || is_field_name(name) && !name.iter().any(|byte| b"<>".contains(byte))
}

/// Whether this can name a class or interface, in internal form.
pub fn is_binary_name(name: &[u8]) -> bool {
    name.split(|&byte| byte == b'/').all(is_field_name)
}

/// Whether this can name a class, an interface or an array type.
pub fn is_class_name(name: &[u8]) -> bool {
    if name.starts_with(b"[") { FieldType(Symbol(name)).is_valid() } else { is_binary_name(name) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parenthesis_may_stand_in_a_class_name() {
        let descriptor = MethodDescriptor("(JLa)b;[[D)La)V;".into());
        assert!(descriptor.is_valid());
        assert_eq!(descriptor.parameter_slots(), 4);
        assert_eq!(descriptor.describe("C", "m".into()), "a)V C.m(long, a)b, double[][])");
    }

    #[test]
    fn bad_descriptors_are_invalid() {
        for text in ["", "()", "(V)V", "()VV", "(L;)V", "(La//b;)V", "(La.b;)V", "([)V", "I)V", "()[V", "(La)V"] {
            assert!(!MethodDescriptor(text.into()).is_valid(), "{text}");
        }
        assert!(FieldType(format!("{}I", "[".repeat(255)).as_str().into()).is_valid());
        assert!(!FieldType(format!("{}I", "[".repeat(256)).as_str().into()).is_valid());
    }
}
