//! What the VM puts into the fields of its events and constants.

use davit_loader::{KlassRef, MethodRef};
use davit_runtime::Obj;

use super::stack_trace::StackTrace;

/// Values by the names of their fields. A field that is not named is zero or null, and a name that is no field's in this
/// JDK is ignored.
pub type Fields<'a> = [(&'a str, Value<'a>)];

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Null,
    /// Also a boolean, or the id of a constant.
    Integer(u64),
    Float(f32),
    /// A string, or the constant whose only field is this string.
    Text(&'a str),
    Class(KlassRef),
    Method(MethodRef),
    /// A `java.lang.Thread`.
    Thread(Obj<'a>),
    Stack(&'a StackTrace),
    Struct(&'a Fields<'a>),
    Array(&'a [Value<'a>]),
}

macro_rules! conversions {
    ($($type:ty => $convert:expr,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    bool => |value| Self::Integer(u64::from(value)),
    u16 => |value| Self::Integer(u64::from(value)),
    i32 => |value| Self::Integer(u64::from(value as u32)),
    u32 => |value| Self::Integer(u64::from(value)),
    i64 => |value| Self::Integer(value as u64),
    u64 => Self::Integer,
    usize => |value| Self::Integer(value as u64),
    f32 => Self::Float,
    &'a str => Self::Text,
    &'a String => |text: &'a String| Self::Text(text),
    KlassRef => Self::Class,
    MethodRef => Self::Method,
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Makes [`Fields`] of `name: value` pairs.
macro_rules! fields {
    ($($name:literal: $value:expr),* $(,)?) => {
        &[$(($name, $crate::store::value::Value::from($value))),*]
    };
}

pub(crate) use fields;
