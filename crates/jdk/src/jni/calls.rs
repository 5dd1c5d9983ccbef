//! The `Call...Method` and `NewObject` families.
//!
//! C code vouches that a method ID, its receiver, its arguments and the function's result type belong together.

use std::marker::PhantomData;

use davit_layout::{BasicType, Slot};
use davit_loader::MethodRef;
use davit_platform::variadic::{Arguments, VaList, Variadic};
use davit_runtime::{Handle, Mutator, Result, allocation, construction, invoke_directly, throw_error, throwables};
use smallvec::SmallVec;

use super::types::{JniType, ResultSlot};
use super::{Env, MethodId, Ref};

/// The arguments of a call, in either of the forms that C code has for them.
pub trait ArgumentList: 'static {
    /// The bits of each parameter's value.
    fn read(self, types: impl Iterator<Item = BasicType>) -> impl Iterator<Item = (BasicType, u64)>;
}

impl ArgumentList for VaList {
    fn read(self, types: impl Iterator<Item = BasicType>) -> impl Iterator<Item = (BasicType, u64)> {
        // SAFETY: C code passes a live list.
        let mut arguments = unsafe { Arguments::new(self) };
        types.map(move |value_type| {
            // SAFETY: the list has an argument for each parameter.
            let bits = unsafe { arguments.next(matches!(value_type, BasicType::Float | BasicType::Double)) };
            // C passes a variadic `float` as a `double`.
            (
                value_type,
                if value_type == BasicType::Float { (f64::from_bits(bits) as f32).to_bits().into() } else { bits },
            )
        })
    }
}

/// A `const jvalue*`.
#[repr(transparent)]
pub struct ValueArray(*const jni_sys::jvalue);

impl ArgumentList for ValueArray {
    fn read(self, types: impl Iterator<Item = BasicType>) -> impl Iterator<Item = (BasicType, u64)> {
        // SAFETY: the array has a value for each parameter, and only the bytes of that value's type are read.
        types.enumerate().map(move |(index, value_type)| unsafe {
            let value = &*self.0.add(index);
            let bits = match value_type {
                BasicType::Boolean | BasicType::Byte => value.b as u64,
                BasicType::Char | BasicType::Short => value.c.into(),
                BasicType::Int | BasicType::Float => value.i as u64,
                BasicType::Long | BasicType::Double | BasicType::Reference => value.j as u64,
            };
            (value_type, bits)
        })
    }
}

/// The slot for a value that C code has supplied, whose unused high bits may hold anything.
///
/// # Safety
/// If the type is a reference, the bits are null or a valid `jobject`.
#[inline]
pub unsafe fn slot_from_c(thread: &Mutator, value_type: BasicType, bits: u64) -> Slot {
    match value_type {
        BasicType::Boolean => (bits as u8 != 0).into(),
        // SAFETY: the bits are a `jobject`, which is read at once.
        BasicType::Reference => unsafe { Ref::from_bits(bits as usize) }.to_slot(thread),
        _ => davit_runtime::narrow(bits, Some(value_type)),
    }
}

fn call(thread: &mut Mutator, method: MethodRef, receiver: Option<Handle>, list: impl ArgumentList) -> Result<Slot> {
    let mut words = SmallVec::<[Slot; 8]>::new();
    if let Some(receiver) = receiver {
        words.push(thread.get(receiver).slot());
    }
    for (kind, bits) in list.read(method.parameter_types()) {
        // SAFETY: C code passes a value of each parameter's type.
        words.push(unsafe { slot_from_c(thread, kind, bits) });
    }
    // SAFETY: the words are current, and of the method's types as C code vouches.
    unsafe { invoke_directly(thread, method, &words) }
}

/// Runs a call whose result C code takes as a `T`. Some libraries call a `void` method for an object, and get null.
fn returning<T: JniType>(env: Env, action: impl FnOnce(&mut Mutator) -> Result<Slot>, method: MethodRef) -> T {
    // SAFETY: the slot is the method's fresh result, or else null.
    env.enter(|thread| action(thread).map(|slot| unsafe { ResultSlot::new(method.result_type.map_or(0, |_| slot)) }))
}

pub extern "C" fn call_virtual<T: JniType, S: ArgumentList>(env: Env, receiver: Ref, id: MethodId, list: S) -> T {
    let method = id.method();
    let action = |thread: &mut Mutator| {
        let receiver = receiver.required(thread)?;
        let selected = if method.is_constructor() { Ok(method) } else { method.select(thread.get(receiver).klass()) };
        let selected = selected.map_err(|error| throw_error(thread, error))?;
        call(thread, selected, Some(receiver), list)
    };
    returning(env, action, method)
}

pub extern "C" fn call_nonvirtual<T: JniType, S: ArgumentList>(
    env: Env,
    receiver: Ref,
    _: Ref,
    id: MethodId,
    list: S,
) -> T {
    let method = id.method();
    let action = |thread: &mut Mutator| {
        let receiver = receiver.required(thread)?;
        call(thread, method, Some(receiver), list)
    };
    returning(env, action, method)
}

/// The class was initialized when the method's ID was made.
pub extern "C" fn call_static<T: JniType, S: ArgumentList>(env: Env, _: Ref, id: MethodId, list: S) -> T {
    let method = id.method();
    returning(env, |thread| call(thread, method, None, list), method)
}

fn allocate<'s>(thread: &mut Mutator<'s>, class: Ref) -> Result<Handle<'s>> {
    let klass = class.klass(thread)?;
    construction::prepare_instantiation(thread, klass, throwables::INSTANTIATION)?;
    allocation::new_instance(thread, klass)
}

pub extern "C" fn allocate_object(env: Env, class: Ref) -> Ref {
    env.enter_for_object(|thread| allocate(thread, class))
}

pub extern "C" fn new_object<S: ArgumentList>(env: Env, class: Ref, constructor: MethodId, list: S) -> Ref {
    env.enter_for_object(|thread| {
        let object = allocate(thread, class)?;
        call(thread, constructor.method(), Some(object), list).map(|_| object)
    })
}

/// Defines the `...` form of a function, which passes its fixed arguments and a list on to the `V` form.
macro_rules! variadic_form {
    ($name:ident<$type:ident> -> $result:ty, $function:expr, $($fixed:ident: $fixed_type:ty),*) => {
        pub struct $name<$type>(PhantomData<$type>);

        impl<$type: JniType> Variadic for $name<$type> {
            const FIXED: usize = [$(stringify!($fixed)),*].len();
            type Result = $result;

            unsafe extern "C" fn call(fixed: &[usize; 4], rest: VaList) -> $result {
                #[repr(C)]
                struct Fixed {
                    $($fixed: $fixed_type),*
                }
                // SAFETY: each fixed argument is one word, of the type that the C declaration gives it.
                let Fixed { $($fixed),* } = unsafe { fixed.as_ptr().cast::<Fixed>().read() };
                $function($($fixed,)* rest)
            }
        }
    };
}

variadic_form!(CallVirtual<T> -> T, call_virtual, env: Env, receiver: Ref, method: MethodId);
variadic_form!(CallNonvirtual<T> -> T, call_nonvirtual, env: Env, receiver: Ref, class: Ref, method: MethodId);
variadic_form!(CallStatic<T> -> T, call_static, env: Env, class: Ref, method: MethodId);
variadic_form!(NewObject<T> -> Ref, new_object, env: Env, class: Ref, constructor: MethodId);
