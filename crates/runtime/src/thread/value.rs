//! Java values that can be held across a collection.

use davit_layout::{BasicType, Slot};

use super::{Handle, Mutator};
use crate::object::Obj;

/// An argument or a result. `boolean`, `byte`, `char` and `short` are `Int`.
#[derive(Clone, Copy, Debug)]
pub enum Value<'s> {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Reference(Option<Handle<'s>>),
}

impl<'s> Value<'s> {
    pub const NULL: Self = Self::Reference(None);

    /// # Safety
    /// `slot` must hold a current value of this type, where `None` is `void`.
    #[inline]
    pub unsafe fn from_slot(thread: &Mutator<'s>, value_type: Option<BasicType>, slot: Slot) -> Self {
        match value_type {
            None => Self::Void,
            Some(BasicType::Long) => Self::Long(slot as i64),
            Some(BasicType::Float) => Self::Float(f32::from_bits(slot as u32)),
            Some(BasicType::Double) => Self::Double(f64::from_bits(slot)),
            // SAFETY: a slot of this type holds null or a current reference.
            Some(BasicType::Reference) => unsafe { Obj::from_slot(slot) }.map(|object| thread.handle(object)).into(),
            Some(_) => Self::Int(slot as i32),
        }
    }

    /// Reads a field or an element.
    ///
    /// # Safety
    /// The holder must have a value of this type at `offset`.
    pub unsafe fn read(thread: &Mutator<'s>, holder: Obj<'_>, offset: usize, value_type: BasicType) -> Self {
        // SAFETY: the slot that is read has this type, and is current.
        unsafe { Self::from_slot(thread, Some(value_type), holder.read_slot(offset, value_type)) }
    }

    /// Whether the value can be stored as this type.
    pub fn fits(self, value_type: BasicType) -> bool {
        use BasicType::*;
        matches!(
            (self, value_type),
            (Self::Int(_), Boolean | Byte | Char | Short | Int)
                | (Self::Long(_), Long)
                | (Self::Float(_), Float)
                | (Self::Double(_), Double)
                | (Self::Reference(_), Reference)
        )
    }

    /// The value as a slot, which is good until the next collection.
    #[inline]
    pub fn to_slot(self) -> Slot {
        match self {
            Self::Void => 0,
            Self::Int(value) => value as Slot,
            Self::Long(value) => value as Slot,
            Self::Float(value) => value.to_bits().into(),
            Self::Double(value) => value.to_bits(),
            Self::Reference(handle) => handle.map_or(0, |handle| handle.raw().address() as Slot),
        }
    }

    /// The value of a result that is known to be an `int` or narrower.
    pub fn int(self) -> i32 {
        let Self::Int(value) = self else { panic!("{self:?} is not an int") };
        value
    }

    /// The value of a result that is known to be a `long`.
    pub fn long(self) -> i64 {
        let Self::Long(value) = self else { panic!("{self:?} is not a long") };
        value
    }

    /// The value of a result that is known to be a reference.
    pub fn reference(self) -> Option<Handle<'s>> {
        let Self::Reference(handle) = self else { panic!("{self:?} is not a reference") };
        handle
    }
}

macro_rules! conversions {
    ($($type:ty => $variant:ident),*) => {$(
        impl<'s> From<$type> for Value<'s> {
            #[inline]
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

conversions!(bool => Int, i8 => Int, u16 => Int, i16 => Int, i32 => Int, i64 => Long, f32 => Float, f64 => Double);
conversions!(Handle<'s> => Reference, Option<Handle<'s>> => Reference);

/// An `int` result cut down to the method's return type, as `ireturn` does.
#[inline]
pub fn narrow(value: Slot, value_type: Option<BasicType>) -> Slot {
    match value_type {
        Some(BasicType::Boolean) => value & 1,
        Some(BasicType::Byte) => value as i8 as Slot,
        Some(BasicType::Char) => (value as u16).into(),
        Some(BasicType::Short) => value as i16 as Slot,
        _ => value,
    }
}
