//! Between Rust's types and Java's. Strings and arrays are copied.

use davit_jdk::Typed;
use davit_layout::BasicType;
use davit_runtime::{Handle, Mutator, Primitive, Thrown, allocation, construction, known, strings};

use super::{Java, Object, Value, wrong_class};
use crate::Error;

/// What can be an argument of a Java method, or the result of a native one: numbers and `bool`, strings, slices and
/// vectors of those or of [`Object`]s, and an `Option` for a reference that may be null.
pub trait ToJava {
    fn to_java(&self, java: &Java) -> Result<Value, Error>;
}

/// What the result of a Java method, or an argument of a native one, can be turned into: the owned forms of the
/// [`ToJava`] types. `()` discards any value.
pub trait FromJava: Sized {
    fn from_java(java: &Java, value: Value) -> Result<Self, Error>;
}

/// The arguments of a native method: a tuple of up to eight [`FromJava`] types.
pub trait FromArguments: Sized {
    #[doc(hidden)]
    const COUNT: usize;

    #[doc(hidden)]
    fn from_arguments(java: &Java, values: Vec<Value>) -> Result<Self, Error>;
}

macro_rules! tuples {
    ($(($($element:ident)*))*) => {$(
        impl<$($element: FromJava),*> FromArguments for ($($element,)*) {
            const COUNT: usize = <[&str]>::len(&[$(stringify!($element)),*]);

            fn from_arguments(_java: &Java, values: Vec<Value>) -> Result<Self, Error> {
                let mut _values = values.into_iter();
                Ok(($($element::from_java(_java, _values.next().unwrap_or(Value::Null))?,)*))
            }
        }
    )*};
}

tuples!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F) (A B C D E F G) (A B C D E F G H));

fn new_object(
    java: &Java,
    action: impl for<'s> FnOnce(&mut Mutator<'s>) -> Result<Handle<'s>, Thrown>,
) -> Result<Value, Error> {
    java.enter(|thread| action(thread).map(|object| Value::Object(Object::new(thread.get(object)))))
}

/// What `action` makes of an object, unless it finds it not to be `wanted`.
fn read_object<R>(
    java: &Java,
    value: Value,
    wanted: &str,
    action: impl FnOnce(&Mutator, Handle) -> Option<R>,
) -> Result<R, Error> {
    let object = Object::from_java(java, value)?;
    java.enter(|thread| {
        let object = object.handle(thread);
        action(thread, object).ok_or_else(|| wrong_class(thread, object, wanted))
    })
}

/// A number, which may be boxed, widened to this type.
fn number(java: &Java, value: &Value, wanted: BasicType) -> Result<Value, Error> {
    java.enter(|thread| {
        let number = match value.to_vm(thread) {
            Typed(BasicType::Reference, wrapper) => Typed::unboxed(thread, wrapper.reference())?,
            number => number,
        };
        number.widened(thread, wanted).map(|number| Value::from_vm(thread, Some(wanted), number))
    })
}

macro_rules! primitives {
    ($($type:ty: $variant:ident),*) => {$(
        impl ToJava for $type {
            fn to_java(&self, _: &Java) -> Result<Value, Error> {
                Ok(Value::$variant(*self))
            }
        }

        impl FromJava for $type {
            fn from_java(java: &Java, value: Value) -> Result<Self, Error> {
                match value {
                    Value::$variant(value) => Ok(value),
                    other => Self::from_java(java, number(java, &other, Self::TYPE)?),
                }
            }
        }
    )*};
}

primitives!(bool: Boolean, i8: Byte, u16: Char, i16: Short, i32: Int, i64: Long, f32: Float, f64: Double);

macro_rules! primitive_arrays {
    ($($type:ty: $stored:ty, $convert:expr;)*) => {$(
        impl ToJava for [$type] {
            fn to_java(&self, java: &Java) -> Result<Value, Error> {
                new_object(java, |thread| allocation::new_array_of(thread, self))
            }
        }

        impl FromJava for Vec<$type> {
            fn from_java(java: &Java, value: Value) -> Result<Self, Error> {
                read_object(java, value, concat!("Vec<", stringify!($type), ">"), |thread, array| {
                    let array = Some(thread.get(array)).filter(|it| it.element_type() == Some(<$type>::TYPE))?;
                    let elements = array.elements_pointer::<$type>().cast::<$stored>();
                    // SAFETY: the index is within the array. The read is volatile since Java threads may race with it.
                    let element = |index| $convert(unsafe { elements.add(index).read_volatile() });
                    Some((0..array.length()).map(element).collect())
                })
            }
        }
    )*};
    ($($type:ty),*) => { primitive_arrays!($($type: $type, std::convert::identity;)*); };
}

primitive_arrays!(bool: u8, |byte| byte != 0;);
primitive_arrays!(u8, i8, u16, i16, i32, i64, f32, f64);

impl ToJava for str {
    fn to_java(&self, java: &Java) -> Result<Value, Error> {
        new_object(java, |thread| strings::new(thread, self))
    }
}

impl FromJava for String {
    fn from_java(java: &Java, value: Value) -> Result<Self, Error> {
        read_object(java, value, "String", |thread, string| {
            known::string::CLASS.is_instance(thread.get(string)).then(|| strings::to_text(thread.get(string)))
        })
    }
}

impl ToJava for [&str] {
    fn to_java(&self, java: &Java) -> Result<Value, Error> {
        new_object(java, |thread| {
            construction::new_array_from(thread, known::string::CLASS.get(), self.iter().copied(), strings::new)
        })
    }
}

impl ToJava for [Object] {
    fn to_java(&self, java: &Java) -> Result<Value, Error> {
        new_object(java, |thread| {
            construction::new_array_from(thread, known::object::CLASS.get(), self, |thread, object| {
                Ok(object.handle(thread))
            })
        })
    }
}

macro_rules! reference_arrays {
    ($($type:ty),*) => {$(
        impl FromJava for Vec<$type> {
            fn from_java(java: &Java, value: Value) -> Result<Self, Error> {
                elements(java, value)?.into_iter().map(|element| <$type>::from_java(java, element)).collect()
            }
        }
    )*};
}

reference_arrays!(String, Object, Value);

fn elements(java: &Java, array: Value) -> Result<Vec<Value>, Error> {
    read_object(java, array, "a Vec of references", |thread, array| {
        let array = Some(thread.get(array)).filter(|array| array.element_type() == Some(BasicType::Reference))?;
        let element = |index| Value::from_vm(thread, None, array.element(index).map(|it| thread.handle(it)).into());
        Some((0..array.length()).map(element).collect())
    })
}

impl FromJava for Object {
    fn from_java(_: &Java, value: Value) -> Result<Self, Error> {
        match value {
            Value::Object(object) => Ok(object),
            other => Err(Error::new(format!("expected an object, but found {other:?}"))),
        }
    }
}

impl<T: FromJava> FromJava for Option<T> {
    fn from_java(java: &Java, value: Value) -> Result<Self, Error> {
        if matches!(value, Value::Null) { Ok(None) } else { T::from_java(java, value).map(Some) }
    }
}

impl FromJava for Value {
    fn from_java(_: &Java, value: Value) -> Result<Self, Error> {
        Ok(value)
    }
}

impl FromJava for () {
    fn from_java(_: &Java, _: Value) -> Result<Self, Error> {
        Ok(())
    }
}

/// Implements [`ToJava`] by an expression of the value and of `java`.
macro_rules! delegations {
    ($([$($generics:tt)*] $type:ty $(where [$($bound:tt)*])?: |$value:pat_param, $java:pat_param| $body:expr;)*) => {$(
        impl<$($generics)*> ToJava for $type $(where $($bound)*)? {
            fn to_java(&self, $java: &Java) -> Result<Value, Error> {
                let $value = self;
                $body
            }
        }
    )*};
}

delegations! {
    [] (): |(), _| Ok(Value::Null);
    [] Value: |value, _| Ok(value.clone());
    [] Object: |object, _| Ok(Value::Object(object.clone()));
    [] String: |text, java| text.as_str().to_java(java);
    [] [String]: |texts, java| texts.iter().map(String::as_str).collect::<Vec<_>>().to_java(java);
    [T: ToJava + ?Sized] &T: |value, java| T::to_java(value, java);
    [T: ToJava] Option<T>: |value, java| value.as_ref().map_or(Ok(Value::Null), |value| value.to_java(java));
    [T] Vec<T> where [[T]: ToJava]: |elements, java| elements.as_slice().to_java(java);
    [T, const N: usize] [T; N] where [[T]: ToJava]: |elements, java| elements.as_slice().to_java(java);
}
