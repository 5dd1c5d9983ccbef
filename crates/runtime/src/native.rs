//! Calling native methods, and writing them as typed Rust functions.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Release};

use davit_layout::{RootCell, Slot};
use davit_loader::MethodRef;

use crate::{Frame, FrameKind, Handle, Result, Thread, Value, implicit, mirror, monitor, vm};

/// The body of a native method. It runs in its own frame and handle scope, with its lock held if it is synchronized.
pub type NativeFn = fn(&mut Thread, NativeCall<'_>) -> Result<Slot>;

/// A native method and its arguments, which its frame roots.
#[derive(Clone, Copy)]
pub struct NativeCall<'a> {
    pub method: MethodRef,
    words: *const Slot,
    frame: PhantomData<&'a Frame>,
}

impl NativeCall<'_> {
    /// A primitive argument. The receiver, if there is one, is argument zero.
    #[inline]
    pub fn word(self, index: usize) -> Slot {
        assert!(index < self.method.argument_words.into());
        // SAFETY: there is a word for each argument.
        unsafe { self.words.add(index).read() }
    }

    /// An argument that is a reference.
    #[inline]
    pub fn reference(self, index: usize) -> Option<Handle> {
        assert!(index < self.method.argument_words.into());
        // SAFETY: there is a word for each argument, and a root cell is a word.
        Handle::from_cell(unsafe { &*self.words.add(index).cast::<RootCell>() })
    }
}

/// Makes `function` the body of a native method, or with `None` has it bound anew at its next call.
pub fn bind(method: MethodRef, function: Option<NativeFn>) {
    method.native_function.store(function.map_or(0, |function| function as usize), Release);
}

/// Calls a native method, with one word for each argument. A collection updates the words.
///
/// # Safety
/// `words` must be current values of the method's argument types.
#[inline]
pub unsafe fn call(thread: &mut Thread, method: MethodRef, words: &mut [Slot]) -> Result<Slot> {
    let mut record = Frame::record(thread, FrameKind::Native, Some(method), words.as_mut_ptr());
    let call = NativeCall { method, words: record.locals, frame: PhantomData };
    thread.top_frame.set(&raw mut record);
    thread.native_frames.set(thread.native_frames.get() + 1);
    let result = thread.scope(|thread| {
        // SAFETY: only `bind` writes the cell, and `None` is zero.
        match unsafe { std::mem::transmute::<usize, Option<NativeFn>>(method.native_function.load(Acquire)) } {
            Some(function) if !method.access.is_synchronized() => function(thread, call),
            function => call_slowly(thread, function, call),
        }
        .and_then(|result| thread.check_mapping_fault().map(|()| result))
    });
    thread.native_frames.set(thread.native_frames.get() - 1);
    thread.top_frame.set(record.previous);
    result
}

#[inline(never)]
fn call_slowly(thread: &mut Thread, function: Option<NativeFn>, call: NativeCall) -> Result<Slot> {
    let method = call.method;
    let function = match function {
        Some(function) => function,
        None => vm().linkage.bind_native(thread, method).inspect(|&function| bind(method, Some(function)))?,
    };
    if !method.access.is_synchronized() {
        return function(thread, call);
    }
    let object =
        if method.access.is_static() { mirror::of(thread, method.holder)? } else { Handle::take(thread, call, 0)? };
    monitor::enter(thread, object);
    thread.push_lock(thread.top_frame.get(), thread.get(object));
    let result = function(thread, call);
    let was_held = thread.pop_lock(thread.top_frame.get()).is_some_and(|object| monitor::try_exit(thread, object));
    if was_held { result } else { Err(monitor::unbalanced(thread)) }
}

/// A type that a typed native can take as a parameter.
pub trait Parameter: Sized {
    fn take(thread: &mut Thread, call: NativeCall, index: usize) -> Result<Self>;
}

macro_rules! parameters {
    ($($type:ty = $convert:expr;)*) => {$(
        impl Parameter for $type {
            #[inline]
            fn take(_: &mut Thread, call: NativeCall, index: usize) -> Result<Self> {
                Ok($convert(call.word(index)))
            }
        }
    )*};
}

parameters! {
    bool = |word| word as u8 != 0;
    i8 = |word| word as i8;
    u16 = |word| word as u16;
    i16 = |word| word as i16;
    i32 = |word| word as i32;
    i64 = |word| word as i64;
    f32 = |word| f32::from_bits(word as u32);
    f64 = f64::from_bits;
}

/// Stands for a parameter that the function ignores.
pub struct Unused;

impl Parameter for Unused {
    #[inline]
    fn take(_: &mut Thread, _: NativeCall, _: usize) -> Result<Self> {
        Ok(Self)
    }
}

impl Parameter for Option<Handle> {
    #[inline]
    fn take(_: &mut Thread, call: NativeCall, index: usize) -> Result<Self> {
        Ok(call.reference(index))
    }
}

/// Throws `NullPointerException` for null.
impl Parameter for Handle {
    #[inline]
    fn take(thread: &mut Thread, call: NativeCall, index: usize) -> Result<Self> {
        call.reference(index).ok_or_else(|| implicit::null_pointer(thread))
    }
}

/// A type that a typed native can return.
pub trait Outcome {
    fn into_slot(self) -> Result<Slot>;
}

impl Outcome for () {
    #[inline]
    fn into_slot(self) -> Result<Slot> {
        Ok(0)
    }
}

impl<T: Into<Value>> Outcome for T {
    #[inline]
    fn into_slot(self) -> Result<Slot> {
        Ok(self.into().to_slot())
    }
}

impl<T: Outcome> Outcome for Result<T> {
    #[inline]
    fn into_slot(self) -> Result<Slot> {
        self?.into_slot()
    }
}

/// A function of the thread and of [`Parameter`]s, the receiver first. It may leave out any at the end.
pub trait TypedNative<Parameters> {
    fn run(self, thread: &mut Thread, call: NativeCall) -> Result<Slot>;
}

macro_rules! typed_natives {
    ($(($($parameter:ident $index:tt)*))*) => {$(
        impl<Body, R: Outcome, $($parameter: Parameter),*> TypedNative<($($parameter,)*)> for Body
        where
            Body: FnOnce(&mut Thread, $($parameter),*) -> R,
        {
            #[inline(always)]
            fn run(self, thread: &mut Thread, _call: NativeCall) -> Result<Slot> {
                let _arguments = ($($parameter::take(thread, _call, $index)?,)*);
                self(thread, $(_arguments.$index),*).into_slot()
            }
        }
    )*};
}

typed_natives! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9)
}

/// The [`NativeFn`] for a [`TypedNative`].
#[macro_export]
macro_rules! native_fn {
    ($body:expr) => {
        (|thread, call| $crate::native::TypedNative::run($body, thread, call)) as $crate::native::NativeFn
    };
}
