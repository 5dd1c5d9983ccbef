//! The conversions between the types of a lambda's interface and those of its implementation, as `LambdaMetafactory` specifies them.

use davit_classfile::bytecode::{Element, Kind, opcode};
use davit_classfile::{FieldType, MethodDescriptor, descriptor};
use davit_loader::KlassRef;
use davit_runtime::vm;

use super::assembler::{Code, OBJECT};

/// A type, with its class unless it is primitive.
#[derive(Clone, Copy)]
pub struct Type<'a> {
    pub descriptor: FieldType<'a>,
    pub class: Option<KlassRef>,
}

pub struct Signature<'a> {
    pub descriptor: MethodDescriptor<'a>,
    pub parameters: Vec<Type<'a>>,
    pub result: Option<Type<'a>>,
}

/// Each primitive type with its descriptor and its box. The numbers, from `Byte` on, widen to those after them.
const PRIMITIVES: [(Element, &str, &str); 8] = [
    (Element::Boolean, "Z", "java/lang/Boolean"),
    (Element::Char, "C", "java/lang/Character"),
    (Element::Byte, "B", "java/lang/Byte"),
    (Element::Short, "S", "java/lang/Short"),
    (Element::Int, "I", "java/lang/Integer"),
    (Element::Long, "J", "java/lang/Long"),
    (Element::Float, "F", "java/lang/Float"),
    (Element::Double, "D", "java/lang/Double"),
];

fn rank(primitive: Element) -> usize {
    PRIMITIVES.iter().position(|row| row.0 == primitive).expect("the type is primitive")
}

pub fn box_of(primitive: Element) -> &'static str {
    PRIMITIVES[rank(primitive)].2
}

/// JLS 5.1.2, or no change.
fn widens(from: Element, to: Element) -> bool {
    match from {
        _ if from == to => true,
        Element::Boolean => false,
        Element::Char => rank(to) >= rank(Element::Int),
        _ => rank(to) > rank(from),
    }
}

impl Type<'_> {
    fn primitive(self) -> Option<Element> {
        self.class.is_none().then(|| self.descriptor.element())
    }

    fn unboxed(self) -> Option<Element> {
        let class = self.class.filter(|class| class.loader == vm().classes.boot_loader())?;
        PRIMITIVES.iter().find(|row| class.name() == row.2).map(|row| row.0)
    }

    /// Whether the two are the same, or this is a subtype of `other`.
    pub fn is_assignable_to(self, other: Self) -> bool {
        match (self.class, other.class) {
            (Some(own), Some(other)) => own.is_subtype_of(other),
            _ => self.descriptor.0 == other.descriptor.0,
        }
    }

    /// Whether a value can be converted to `other`. If `may_cast`, that can involve a cast that fails.
    pub fn is_adaptable_to(self, other: Self, may_cast: bool) -> bool {
        match (self.primitive(), other.primitive()) {
            (Some(from), Some(to)) => widens(from, to),
            (Some(from), None) => {
                let boxed = vm().classes.boot_loader().loaded_class(box_of(from));
                boxed.zip(other.class).is_some_and(|(boxed, other)| boxed.is_subtype_of(other))
            }
            (None, Some(to)) => self.unboxed().map_or(may_cast, |from| widens(from, to)),
            (None, None) => may_cast || self.is_assignable_to(other),
        }
    }
}

impl Code<'_> {
    /// Converts the top operand, whose type [is adaptable](Type::is_adaptable_to) to the other with casts.
    pub fn convert(&mut self, from: Type, to: Type) {
        match (from.primitive(), to.primitive(), to.class) {
            (Some(from), Some(to), _) => self.widen(from.kind(), to.kind()),
            (Some(from), None, _) => self.box_value(from),
            (None, Some(to), _) => {
                let is_number = rank(to) >= rank(Element::Byte);
                let (class, value) = match from.unboxed() {
                    Some(own) => (box_of(own), own),
                    None => (if is_number { "java/lang/Number" } else { box_of(to) }, to),
                };
                if from.unboxed().is_none() {
                    self.with_class(opcode::CHECKCAST, class);
                }
                let name = format!("{}Value", descriptor::primitive_name(value).unwrap_or_default());
                self.call(opcode::INVOKEVIRTUAL, class, name, format!("(){}", PRIMITIVES[rank(value)].1));
                self.widen(value.kind(), to.kind());
            }
            (None, None, Some(class)) if from.class != to.class && class.name() != OBJECT => {
                self.with_class(opcode::CHECKCAST, class.name());
            }
            (None, None, _) => {}
        }
    }

    pub fn box_value(&mut self, primitive: Element) {
        let (_, descriptor, class) = PRIMITIVES[rank(primitive)];
        self.call(opcode::INVOKESTATIC, class, "valueOf", format!("({descriptor})L{class};"));
    }

    fn widen(&mut self, from: Kind, to: Kind) {
        self.op(match (from, to) {
            (Kind::Int, Kind::Long) => opcode::I2L,
            (Kind::Int, Kind::Float) => opcode::I2F,
            (Kind::Int, Kind::Double) => opcode::I2D,
            (Kind::Long, Kind::Float) => opcode::L2F,
            (Kind::Long, Kind::Double) => opcode::L2D,
            (Kind::Float, Kind::Double) => opcode::F2D,
            _ => return,
        });
    }
}
