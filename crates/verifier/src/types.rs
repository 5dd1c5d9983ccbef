//! Verification types (JVMS 4.10.1.2): which may be assigned to which, and what two of them merge into.

use davit_classfile::bytecode::{Element, Kind};
use davit_classfile::descriptor::primitive_name;
use davit_classfile::{ConstantPool, FieldType, Symbol};
use rustc_hash::FxHashMap;

use crate::error::{Result, fault};
use crate::{Class, Hierarchy};

/// The type of one slot. A `long` or `double` is followed by [`Type::SecondHalf`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Top,
    Int,
    Float,
    Long,
    Double,
    SecondHalf,
    Null,
    UninitializedThis,
    /// Made by the `new` at this offset.
    Uninitialized(u16),
    /// Pushed by the inlined `jsr` with this number.
    ReturnAddress(u16),
    /// A class, or with dimensions an array of it.
    Object {
        dimensions: u8,
        class: ClassName,
    },
    PrimitiveArray {
        dimensions: u8,
        element: Element,
    },
}

/// An index into the names of one [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClassName(u32);

const WELL_KNOWN: [&str; 8] = [
    "java/lang/Object",
    "java/lang/Cloneable",
    "java/io/Serializable",
    "java/lang/Throwable",
    "java/lang/String",
    "java/lang/Class",
    "java/lang/invoke/MethodHandle",
    "java/lang/invoke/MethodType",
];

impl Type {
    pub const OBJECT: Self = Self::class(ClassName(0));
    const CLONEABLE: Self = Self::class(ClassName(1));
    const SERIALIZABLE: Self = Self::class(ClassName(2));
    pub const THROWABLE: Self = Self::class(ClassName(3));
    pub const STRING: Self = Self::class(ClassName(4));
    pub const CLASS: Self = Self::class(ClassName(5));
    pub const METHOD_HANDLE: Self = Self::class(ClassName(6));
    pub const METHOD_TYPE: Self = Self::class(ClassName(7));

    const fn class(class: ClassName) -> Self {
        Self::Object { dimensions: 0, class }
    }

    /// The type of a value of this kind; `Object` for a reference.
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Int => Self::Int,
            Kind::Long => Self::Long,
            Kind::Float => Self::Float,
            Kind::Double => Self::Double,
            Kind::Reference => Self::OBJECT,
        }
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::Long | Self::Double)
    }

    /// Whether this is null or an initialized object.
    pub fn is_object(self) -> bool {
        matches!(self, Self::Null | Self::Object { .. } | Self::PrimitiveArray { .. })
    }

    pub fn is_reference(self) -> bool {
        self.is_object() || matches!(self, Self::UninitializedThis | Self::Uninitialized(_))
    }

    pub fn dimensions(self) -> u8 {
        match self {
            Self::Object { dimensions, .. } | Self::PrimitiveArray { dimensions, .. } => dimensions,
            _ => 0,
        }
    }

    fn with_dimensions(mut self, count: u8) -> Self {
        if let Self::Object { dimensions, .. } | Self::PrimitiveArray { dimensions, .. } = &mut self {
            *dimensions = count;
        }
        self
    }

    /// The component type of an array of references.
    pub fn component(self) -> Option<Self> {
        match self {
            Self::Object { dimensions: 1.., .. } | Self::PrimitiveArray { dimensions: 2.., .. } => {
                Some(self.with_dimensions(self.dimensions() - 1))
            }
            _ => None,
        }
    }

    /// An array of this class or array type, unless it would have too many dimensions.
    pub fn array(self) -> Option<Self> {
        self.dimensions().checked_add(1).map(|dimensions| self.with_dimensions(dimensions))
    }
}

/// The types of one class's verification.
pub(crate) struct Types<'a, 'h> {
    pub hierarchy: &'h mut dyn Hierarchy<'a>,
    /// The class being verified.
    pub this: Type,
    pool: &'a ConstantPool<'a>,
    names: Vec<Symbol<'a>>,
    indices: FxHashMap<Symbol<'a>, ClassName>,
    /// The type of each class constant, or [`Type::Top`] until it is first used.
    constants: Vec<Type>,
    assignable: FxHashMap<(ClassName, ClassName), bool>,
}

impl<'a, 'h> Types<'a, 'h> {
    pub fn new(class: &Class<'a>, hierarchy: &'h mut dyn Hierarchy<'a>) -> Self {
        let mut types = Self {
            hierarchy,
            this: Type::Top,
            pool: class.pool,
            names: Vec::new(),
            indices: FxHashMap::with_capacity_and_hasher(48, Default::default()),
            constants: vec![Type::Top; class.pool.count().into()],
            assignable: FxHashMap::default(),
        };
        for name in WELL_KNOWN {
            types.intern(name.into());
        }
        types.this = types.named(class.name);
        types
    }

    fn intern(&mut self, name: Symbol<'a>) -> ClassName {
        *self.indices.entry(name).or_insert_with(|| {
            self.names.push(name);
            ClassName(self.names.len() as u32 - 1)
        })
    }

    fn name(&self, class: ClassName) -> Symbol<'a> {
        self.names[class.0 as usize]
    }

    /// The class or array type that a class constant with this name stands for.
    pub fn named(&mut self, name: Symbol<'a>) -> Type {
        if name.starts_with(b"[") { self.of_field(FieldType(name)) } else { Type::class(self.intern(name)) }
    }

    pub fn of_field(&mut self, field_type: FieldType<'a>) -> Type {
        let (innermost, dimensions) = (field_type.innermost(), field_type.dimensions() as u8);
        match innermost.class_name() {
            Some(name) => Type::Object { dimensions, class: self.intern(name) },
            None if dimensions > 0 => Type::PrimitiveArray { dimensions, element: innermost.element() },
            None => Type::of(innermost.kind()),
        }
    }

    pub fn of_constant(&mut self, index: u16) -> Result<Type> {
        if let Some(&known) = self.constants.get(usize::from(index)).filter(|&&known| known != Type::Top) {
            return Ok(known);
        }
        let name = self
            .pool
            .class_name(index)
            .ok_or_else(|| fault!("Illegal type at constant pool entry {index}: expected a class"))?;
        self.constants[usize::from(index)] = self.named(name);
        Ok(self.constants[usize::from(index)])
    }

    #[inline]
    pub fn is_assignable(&mut self, from: Type, to: Type) -> Result<bool> {
        if from == to || to == Type::Top { Ok(true) } else { self.is_reference_assignable(from, to) }
    }

    fn is_reference_assignable(&mut self, from: Type, to: Type) -> Result<bool> {
        if !from.is_object() || !to.is_object() || to == Type::Null {
            return Ok(false);
        } else if from == Type::Null || to == Type::OBJECT {
            return Ok(true);
        }
        match (from, to) {
            (Type::Object { dimensions: 0, class: from }, Type::Object { dimensions: 0, class: to }) => {
                self.is_class_assignable(from, to)
            }
            (_, Type::CLONEABLE | Type::SERIALIZABLE) => Ok(true),
            // An array fits no other class. It is loaded all the same, since a failure to load it is the error to
            // report.
            (_, Type::Object { dimensions: 0, class }) => {
                self.hierarchy.is_interface(self.name(class))?;
                Ok(false)
            }
            _ => from.component().zip(to.component()).map_or(Ok(false), |(from, to)| self.is_assignable(from, to)),
        }
    }

    /// Any class may be assigned to an interface; that is checked when one of its methods is called.
    fn is_class_assignable(&mut self, from: ClassName, to: ClassName) -> Result<bool> {
        if let Some(&known) = self.assignable.get(&(from, to)) {
            return Ok(known);
        }
        let (name, ancestor) = (self.name(from), self.name(to));
        let answer = self.hierarchy.is_interface(ancestor)? || self.hierarchy.is_subclass(name, ancestor)?;
        self.assignable.insert((from, to), answer);
        Ok(answer)
    }

    /// The most precise type that both may be assigned to.
    pub fn merge(&mut self, first: Type, second: Type) -> Result<Type> {
        Ok(match (first, second) {
            _ if first == second => first,
            _ if !first.is_object() || !second.is_object() => Type::Top,
            (Type::Null, other) | (other, Type::Null) => other,
            (Type::OBJECT, _) | (_, Type::OBJECT) => Type::OBJECT,
            (Type::Object { dimensions: 0, class: first }, Type::Object { dimensions: 0, class: second }) => {
                let (first, second) = (self.name(first), self.name(second));
                // If the first is an interface, the second is not loaded, and old programs may count on that.
                if self.hierarchy.is_interface(first)? {
                    return Ok(Type::OBJECT);
                }
                let common = self.hierarchy.common_superclass(first, second)?;
                self.named(common)
            }
            _ => match first.component().zip(second.component()) {
                Some((first, second)) => self.merge(first, second)?.array().unwrap_or(Type::OBJECT),
                None => Type::OBJECT,
            },
        })
    }

    pub fn describe(&self, slot: Type) -> String {
        let brackets = "[]".repeat(slot.dimensions().into());
        match slot {
            Type::Top => "an unusable value".into(),
            Type::Int | Type::Float | Type::Long | Type::Double | Type::Null => format!("{slot:?}").to_lowercase(),
            Type::SecondHalf => "half of a long or double".into(),
            Type::UninitializedThis => "uninitialized this".into(),
            Type::Uninitialized(bci) => format!("the uninitialized object from offset {bci}"),
            Type::ReturnAddress(_) => "a return address".into(),
            Type::Object { class, .. } => format!("'{}{brackets}'", self.name(class).dotted()),
            Type::PrimitiveArray { element, .. } => {
                format!("'{}{brackets}'", primitive_name(element).unwrap_or_default())
            }
        }
    }
}
