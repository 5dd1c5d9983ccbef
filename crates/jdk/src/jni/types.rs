//! The C forms of Java values, which let one generic function stand for a whole family of JNI functions.

use davit_layout::{BasicType, Slot};
use davit_runtime::{Mutator, Obj};

use super::{Env, Ref};

pub trait JniType: Copy + 'static {
    /// What a function returns when it throws.
    const ZERO: Self;
    /// None for `void`.
    const TYPE: Option<BasicType>;

    /// # Safety
    /// If `Self` is [`Ref`], the slot must hold null or a current reference.
    unsafe fn from_slot(slot: Slot, env: Env, thread: &Mutator) -> Self;

    /// The value as a slot, which is good until the next collection.
    fn to_slot(self, thread: &Mutator) -> Slot;
}

macro_rules! primitive_types {
    ($($type:ty = $basic_type:expr, $zero:expr, $from_slot:expr, $to_slot:expr;)*) => {$(
        impl JniType for $type {
            const ZERO: Self = $zero;
            const TYPE: Option<BasicType> = $basic_type;

            #[inline]
            unsafe fn from_slot(slot: Slot, _: Env, _: &Mutator) -> Self {
                $from_slot(slot)
            }

            #[inline]
            fn to_slot(self, _: &Mutator) -> Slot {
                $to_slot(self)
            }
        }
    )*};
}

// A `jboolean` is a `u8`, since C code may pass any byte.
primitive_types! {
    () = None, (), |_| (), |()| 0;
    u8 = Some(BasicType::Boolean), 0, |slot| slot as u8, Slot::from;
    i8 = Some(BasicType::Byte), 0, |slot| slot as i8, |value| value as Slot;
    u16 = Some(BasicType::Char), 0, |slot| slot as u16, Slot::from;
    i16 = Some(BasicType::Short), 0, |slot| slot as i16, |value| value as Slot;
    i32 = Some(BasicType::Int), 0, |slot| slot as i32, |value| value as Slot;
    i64 = Some(BasicType::Long), 0, |slot| slot as i64, |value| value as Slot;
    f32 = Some(BasicType::Float), 0.0, |slot| f32::from_bits(slot as u32), |value| f32::to_bits(value).into();
    f64 = Some(BasicType::Double), 0.0, f64::from_bits, f64::to_bits;
}

impl JniType for Ref {
    const ZERO: Self = Self::NULL;
    const TYPE: Option<BasicType> = Some(BasicType::Reference);

    #[inline]
    unsafe fn from_slot(slot: Slot, env: Env, thread: &Mutator) -> Self {
        // SAFETY: `Self` is `Ref`, so the slot holds null or a current reference.
        env.new_local(thread, unsafe { Obj::from_slot(slot) })
    }

    #[inline]
    fn to_slot(self, thread: &Mutator) -> Slot {
        self.get(thread).map_or(0, Obj::slot)
    }
}

/// A slot that holds a current `T`, as the outcome of a JNI function.
pub struct ResultSlot<T>(Slot, std::marker::PhantomData<T>);

impl<T> ResultSlot<T> {
    /// # Safety
    /// As for [`JniType::from_slot`], until the function returns.
    pub unsafe fn new(slot: Slot) -> Self {
        Self(slot, std::marker::PhantomData)
    }
}

impl<T: JniType> super::env::Outcome for ResultSlot<T> {
    type Raw = T;
    const FAILURE: T = T::ZERO;

    #[inline]
    fn into_raw(self, env: Env, thread: &Mutator) -> T {
        // SAFETY: `new` was given a slot that holds a current `T` until the function returns.
        unsafe { T::from_slot(self.0, env, thread) }
    }
}
