//! Java values as Rust code holds them.

use std::fmt;
use std::sync::Arc;

use davit_gc::Root;
use davit_jdk::Typed;
use davit_layout::BasicType;
use davit_runtime::{Handle, Value as VmValue, vm};

/// A Java object, which stays alive as long as any clone of this does. Any thread may hold it.
#[derive(Clone)]
pub struct Object(Arc<GlobalRoot>);

struct GlobalRoot(Root);

impl Drop for GlobalRoot {
    fn drop(&mut self) {
        // SAFETY: this was the root's only owner.
        unsafe { vm().heap.roots().strong().remove(self.0) }
    }
}

impl Object {
    /// The calling thread must be in the VM, here and for [`Self::handle`].
    pub(crate) fn new(object: Handle) -> Self {
        Self(Arc::new(GlobalRoot(vm().heap.roots().strong().add(Some(object.raw())))))
    }

    pub(super) fn handle(&self) -> Handle {
        Handle::from_root(self.0.0).expect("the root is never emptied")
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
    pub(super) fn from_vm(value_type: Option<BasicType>, value: VmValue) -> Self {
        match (value_type, value) {
            (Some(BasicType::Boolean), VmValue::Int(value)) => Self::Boolean(value != 0),
            (Some(BasicType::Byte), VmValue::Int(value)) => Self::Byte(value as i8),
            (Some(BasicType::Char), VmValue::Int(value)) => Self::Char(value as u16),
            (Some(BasicType::Short), VmValue::Int(value)) => Self::Short(value as i16),
            (_, VmValue::Int(value)) => Self::Int(value),
            (_, VmValue::Long(value)) => Self::Long(value),
            (_, VmValue::Float(value)) => Self::Float(value),
            (_, VmValue::Double(value)) => Self::Double(value),
            (_, VmValue::Reference(Some(object))) => Self::Object(Object::new(object)),
            (_, VmValue::Reference(None) | VmValue::Void) => Self::Null,
        }
    }

    /// The result is good for as long as `self` lives.
    pub(super) fn to_vm(&self) -> Typed {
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
            Self::Object(ref object) => Typed(BasicType::Reference, object.handle().into()),
        }
    }
}
