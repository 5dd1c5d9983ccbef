//! Primitive values inside wrapper objects, and the widening that reflection applies to them.

use davit_layout::BasicType;
use davit_runtime::known::KnownClass;
use davit_runtime::{
    Handle, Loadable, Mutator, Obj, Result, Thrown, Value, construction, throw, throw_without_message, throwables,
};

static WRAPPERS: [(BasicType, KnownClass); 8] = [
    (BasicType::Boolean, KnownClass::new("java/lang/Boolean")),
    (BasicType::Byte, KnownClass::new("java/lang/Byte")),
    (BasicType::Char, KnownClass::new("java/lang/Character")),
    (BasicType::Short, KnownClass::new("java/lang/Short")),
    (BasicType::Int, KnownClass::new("java/lang/Integer")),
    (BasicType::Long, KnownClass::new("java/lang/Long")),
    (BasicType::Float, KnownClass::new("java/lang/Float")),
    (BasicType::Double, KnownClass::new("java/lang/Double")),
];

/// A value with its exact type, which [`Value`] does not have for those narrower than `int`.
#[derive(Clone, Copy)]
pub struct Typed<'s>(pub BasicType, pub Value<'s>);

fn value_offset(wrapper: Obj<'_>) -> usize {
    let value = wrapper.klass().fields().find(|field| !field.access.is_static());
    value.expect("a wrapper has one instance field").offset as usize
}

impl<'s> Typed<'s> {
    /// The value as an object: a reference as it is, and a primitive in a new wrapper.
    pub fn boxed(self, thread: &mut Mutator<'s>) -> Result<Option<Handle<'s>>> {
        let Self(value_type, value) = self;
        let Some((_, class)) = WRAPPERS.get(value_type as usize) else { return Ok(value.reference()) };
        let class = class.load(thread)?;
        let handle = construction::instantiate(thread, class)?;
        let wrapper = thread.get(handle);
        // SAFETY: the wrapper's field has the value's type.
        unsafe { wrapper.write_slot(value_offset(wrapper), value_type, value.to_slot()) };
        Ok(Some(handle))
    }

    /// The value in a wrapper. Anything else is an `IllegalArgumentException`.
    pub fn unboxed(thread: &mut Mutator<'s>, wrapper: Option<Handle>) -> Result<Self> {
        let wrapper = wrapper.ok_or_else(|| throw_without_message(thread, throwables::ILLEGAL_ARGUMENT))?;
        let wrapper = thread.get(wrapper);
        let is_its_class = |class: &KnownClass| class.loaded() == Some(wrapper.klass());
        match WRAPPERS.iter().find(|(_, class)| is_its_class(class)) {
            // SAFETY: the object is the wrapper of this type.
            Some(&(kind, _)) => Ok(Self(kind, unsafe { Value::read(thread, wrapper, value_offset(wrapper), kind) })),
            None => Err(mismatch(thread)),
        }
    }

    /// The value after an identity or widening primitive conversion (JLS 5.1.2).
    pub fn widened(self, thread: &mut Mutator<'s>, wanted: BasicType) -> Result<Value<'s>> {
        self.try_widen(wanted).ok_or_else(|| mismatch(thread))
    }

    fn try_widen(self, wanted: BasicType) -> Option<Value<'s>> {
        use BasicType::*;
        Some(match (self, wanted) {
            (Self(actual, value), _) if actual == wanted => value,
            (Self(Boolean, _), _) => return None,
            (Self(Byte, value), Short) | (Self(_, value @ Value::Int(_)), Int) => value,
            (Self(_, Value::Int(value)), Long) => Value::Long(value.into()),
            (Self(_, Value::Int(value)), Float) => Value::Float(value as f32),
            (Self(_, Value::Int(value)), Double) => Value::Double(value.into()),
            (Self(_, Value::Long(value)), Float) => Value::Float(value as f32),
            (Self(_, Value::Long(value)), Double) => Value::Double(value as f64),
            (Self(_, Value::Float(value)), Double) => Value::Double(value.into()),
            _ => return None,
        })
    }
}

pub(crate) fn mismatch(thread: &mut Mutator) -> Thrown {
    throw(thread, throwables::ILLEGAL_ARGUMENT, "argument type mismatch")
}

#[cfg(test)]
mod tests {
    use BasicType::*;

    use super::*;

    #[test]
    fn each_primitive_widens_to_just_the_types_that_the_language_lists() {
        let cases: [(_, _, &[_]); 8] = [
            (Boolean, Value::Int(1), &[Boolean]),
            (Byte, Value::Int(1), &[Byte, Short, Int, Long, Float, Double]),
            (Char, Value::Int(1), &[Char, Int, Long, Float, Double]),
            (Short, Value::Int(1), &[Short, Int, Long, Float, Double]),
            (Int, Value::Int(1), &[Int, Long, Float, Double]),
            (Long, Value::Long(1), &[Long, Float, Double]),
            (Float, Value::Float(1.0), &[Float, Double]),
            (Double, Value::Double(1.0), &[Double]),
        ];
        for (actual, value, targets) in cases {
            for wanted in [Boolean, Byte, Char, Short, Int, Long, Float, Double, Reference] {
                let fits = Typed(actual, value).try_widen(wanted).map(|widened| widened.fits(wanted));
                assert_eq!(fits, targets.contains(&wanted).then_some(true), "{actual:?} to {wanted:?}");
            }
        }
    }

    #[test]
    fn widening_keeps_the_sign_and_rounds_to_nearest() {
        assert!(matches!(Typed(Byte, Value::Int(-128)).try_widen(Long), Some(Value::Long(-128))));
        assert!(matches!(Typed(Char, Value::Int(0xffff)).try_widen(Long), Some(Value::Long(65_535))));
        assert!(matches!(Typed(Int, Value::Int(16_777_219)).try_widen(Float), Some(Value::Float(16_777_220.0))));
        assert!(matches!(Typed(Int, Value::Int(16_777_219)).try_widen(Double), Some(Value::Double(16_777_219.0))));
    }
}
