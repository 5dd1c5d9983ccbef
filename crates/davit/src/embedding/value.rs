//! Java values as Rust code holds them.

use std::fmt;
use std::sync::Arc;

use davit_gc::Global;
use davit_jdk::Typed;
use davit_layout::BasicType;
use davit_runtime::{Handle, Mutator, Obj, Value as VmValue, vm};

/// A Java object, which stays alive as long as any clone of this does. Any thread may hold it.
#[derive(Clone)]
pub struct Object(Arc<Global>);

impl Object {
    pub(crate) fn new(object: Obj<'_>) -> Self {
        Self(Arc::new(Global::new(vm().heap.roots().strong(), Some(object.live()))))
    }

    pub(super) fn handle<'s>(&self, thread: &Mutator<'s>) -> Handle<'s> {
        thread.root_handle(&self.0).expect("the root is never emptied")
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Object")
    }
}

/// A value of any Java type.
#[derive(Clone, Debug)]
pub enum Value {
    /// The null reference, and what a `void` method returns.
    Null,
    Boolean(bool),
    Byte(i8),
    Char(u16),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Object(Object),
}

impl Value {
    pub(super) fn from_vm(thread: &Mutator, value_type: Option<BasicType>, value: VmValue) -> Self {
        match (value_type, value) {
            (Some(BasicType::Boolean), VmValue::Int(value)) => Self::Boolean(value != 0),
            (Some(BasicType::Byte), VmValue::Int(value)) => Self::Byte(value as i8),
            (Some(BasicType::Char), VmValue::Int(value)) => Self::Char(value as u16),
            (Some(BasicType::Short), VmValue::Int(value)) => Self::Short(value as i16),
            (_, VmValue::Int(value)) => Self::Int(value),
            (_, VmValue::Long(value)) => Self::Long(value),
            (_, VmValue::Float(value)) => Self::Float(value),
            (_, VmValue::Double(value)) => Self::Double(value),
            (_, VmValue::Reference(Some(object))) => Self::Object(Object::new(thread.get(object))),
            (_, VmValue::Reference(None) | VmValue::Void) => Self::Null,
        }
    }

    pub(super) fn to_vm<'s>(&self, thread: &Mutator<'s>) -> Typed<'s> {
        match *self {
            Self::Null => Typed(BasicType::Reference, VmValue::NULL),
            Self::Boolean(value) => Typed(BasicType::Boolean, value.into()),
            Self::Byte(value) => Typed(BasicType::Byte, value.into()),
            Self::Char(value) => Typed(BasicType::Char, value.into()),
            Self::Short(value) => Typed(BasicType::Short, value.into()),
            Self::Int(value) => Typed(BasicType::Int, value.into()),
            Self::Long(value) => Typed(BasicType::Long, value.into()),
            Self::Float(value) => Typed(BasicType::Float, value.into()),
            Self::Double(value) => Typed(BasicType::Double, value.into()),
            Self::Object(ref object) => Typed(BasicType::Reference, object.handle(thread).into()),
        }
    }
}
