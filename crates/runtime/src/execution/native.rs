//! Calling native methods, and writing them as typed Rust functions.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Release;

use davit_layout::RootCell;
pub use davit_layout::Slot;
use davit_loader::MethodRef;

use super::{implicit, mapped_memory, seams};
use crate::java_lang::mirror;
use crate::sync::monitor;
use crate::thread::{Frame, FrameKind, Handle, Mutator, Result, Value};

/// The body of a native method. It runs in its own frame and handle scope, with its lock held if it is synchronized.
pub type NativeFn = for<'s> fn(&mut Mutator<'s>, NativeCall<'s>) -> Result<Slot>;

/// A native method and its arguments, which its frame roots.
#[derive(Clone, Copy)]
pub struct NativeCall<'a> {
    method: MethodRef,
    words: *const Slot,
    frame: PhantomData<&'a Frame>,
}

impl<'a> NativeCall<'a> {
    #[inline]
    pub fn method(self) -> MethodRef {
        self.method
    }

    /// A primitive argument. The receiver, if there is one, is argument zero.
    #[inline]
    pub fn word(self, index: usize) -> Slot {
        assert!(index < self.method.argument_words.into());
        // SAFETY: there is a word for each argument.
        unsafe { self.words.add(index).read() }
    }

    /// An argument that is a reference.
    ///
    /// # Safety
    /// The method has a reference at this index.
    #[inline]
    pub unsafe fn reference(self, index: usize) -> Option<Handle<'a>> {
        // SAFETY: the word exists, the frame makes a root of it, and a root cell is a word.
        unsafe { Handle::from_cell(&*self.words.add(index).cast::<RootCell>()) }
    }

    #[inline]
    fn checked_reference(self, index: usize) -> Option<Handle<'a>> {
        assert!(self.method.takes_reference_at(index), "{} takes no reference there", self.method);
        // SAFETY: the argument's type has just been checked.
        unsafe { self.reference(index) }
    }
}

/// Makes `function` the body of a native method, or with `None` has it bound anew at its next call.
///
/// # Safety
/// The function returns a current value of the method's result type.
pub unsafe fn bind(method: MethodRef, function: Option<NativeFn>) {
    if method.native_function() != 0 {
        // A stub that compiled code has been calling suits only the old body.
        method.header.entry.store(seams().tiering.method_defaults().entry, Release);
    }
    // SAFETY: the address is zero or that of a `NativeFn`, which the caller says suits the method.
    unsafe { method.set_native_function(function.map_or(0, |function| function as usize)) };
}

/// Calls a native method, with one word for each argument. A collection updates the words.
///
/// # Safety
/// `words` must be current values of the method's argument types.
#[inline(always)]
pub unsafe fn call(thread: &mut Mutator, method: MethodRef, words: &mut [Slot]) -> Result<Slot> {
    // SAFETY: the caller vouches for the words.
    unsafe { in_frame(thread, method, words, run) }
}

/// Runs `body` in the frame of a native method.
///
/// # Safety
/// As for [`call`].
#[inline(always)]
pub unsafe fn in_frame(
    thread: &mut Mutator,
    method: MethodRef,
    words: &mut [Slot],
    body: impl for<'s> FnOnce(&mut Mutator<'s>, NativeCall<'s>) -> Result<Slot>,
) -> Result<Slot> {
    // SAFETY: the words are the method's arguments.
    let mut record = unsafe { Frame::record(thread, FrameKind::Native, Some(method), words.as_mut_ptr()) };
    let words = record.locals;
    // SAFETY: the record is taken off the list before this function returns.
    unsafe { thread.set_top_frame(&raw mut record) };
    thread.native_frames.set(thread.native_frames.get() + 1);
    let result = thread.scope(|thread| body(thread, NativeCall { method, words, frame: PhantomData }));
    thread.native_frames.set(thread.native_frames.get() - 1);
    // SAFETY: that was the top frame before.
    unsafe { thread.set_top_frame(record.previous) };
    result
}

#[inline(always)]
pub(super) fn run<'s>(thread: &mut Mutator<'s>, call: NativeCall<'s>) -> Result<Slot> {
    // SAFETY: the cell holds a `NativeFn` or zero, which is `None`.
    let result = match unsafe { std::mem::transmute::<usize, Option<NativeFn>>(call.method.native_function()) } {
        Some(function) if !call.method.access.is_synchronized() => function(thread, call),
        function => call_slowly(thread, function, call),
    }?;
    mapped_memory::check_fault(thread).map(|()| result)
}

#[inline(never)]
fn call_slowly<'s>(thread: &mut Mutator<'s>, function: Option<NativeFn>, call: NativeCall<'s>) -> Result<Slot> {
    let method = call.method;
    let function = match function {
        Some(function) => function,
        None => {
            let function = seams().linkage.bind_native(thread, method)?;
            // SAFETY: a `Linkage` promises a function that suits the method.
            unsafe { bind(method, Some(function)) };
            function
        }
    };
    if !method.access.is_synchronized() {
        return function(thread, call);
    }
    let object =
        if method.access.is_static() { mirror::of(thread, method.holder)? } else { Handle::take(thread, call, 0)? };
    monitor::enter(thread, object);
    thread.push_lock(thread.top_frame(), thread.get(object));
    let result = function(thread, call);
    let was_held = thread.pop_lock(thread.top_frame()).is_some_and(|object| monitor::try_exit(thread, object));
    if was_held { result } else { Err(implicit::unbalanced_locking(thread)) }
}

/// Takes the lock of the synchronized method whose frame a stub has put on top.
#[inline]
pub fn lock_for_stub(thread: &mut Mutator, frame: &Frame) {
    thread.scope(|thread| monitor::enter(thread, thread.handle(thread.lock_of_native(frame))));
}

/// Releases that lock. Collects only if it throws.
#[inline]
pub fn unlock_for_stub(thread: &mut Mutator, frame: &Frame) -> Result<()> {
    let was_held = monitor::try_exit(thread, thread.lock_of_native(frame));
    if was_held { Ok(()) } else { Err(implicit::unbalanced_locking(thread)) }
}

/// A type that a typed native can take as a parameter.
pub trait Parameter<'s>: Sized {
    fn take(thread: &mut Mutator<'s>, call: NativeCall<'s>, index: usize) -> Result<Self>;
}

macro_rules! parameters {
    ($($type:ty = $convert:expr;)*) => {$(
        impl Parameter<'_> for $type {
            #[inline]
            fn take(_: &mut Mutator, call: NativeCall, index: usize) -> Result<Self> {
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

impl Parameter<'_> for Unused {
    #[inline]
    fn take(_: &mut Mutator, _: NativeCall, _: usize) -> Result<Self> {
        Ok(Self)
    }
}

impl<'s> Parameter<'s> for Option<Handle<'s>> {
    #[inline]
    fn take(_: &mut Mutator, call: NativeCall<'s>, index: usize) -> Result<Self> {
        Ok(call.checked_reference(index))
    }
}

/// Throws `NullPointerException` for null.
impl<'s> Parameter<'s> for Handle<'s> {
    #[inline]
    fn take(thread: &mut Mutator<'s>, call: NativeCall<'s>, index: usize) -> Result<Self> {
        call.checked_reference(index).ok_or_else(|| implicit::null_pointer(thread))
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A type that a typed native can return, if its method's result is a reference or else if it is not.
pub trait Outcome<const IS_REFERENCE: bool>: sealed::Sealed {
    fn into_slot(self) -> Result<Slot>;
}

macro_rules! outcomes {
    ($is_reference:literal: $($type:ty),*) => {$(
        impl sealed::Sealed for $type {}

        impl Outcome<$is_reference> for $type {
            #[inline]
            fn into_slot(self) -> Result<Slot> {
                Ok(Value::from(self).to_slot())
            }
        }
    )*};
}

outcomes!(false: bool, i8, u16, i16, i32, i64, f32, f64);
outcomes!(true: Handle<'_>, Option<Handle<'_>>);

impl sealed::Sealed for () {}

/// Stands for no result, zero or null.
impl<const IS_REFERENCE: bool> Outcome<IS_REFERENCE> for () {
    #[inline]
    fn into_slot(self) -> Result<Slot> {
        Ok(0)
    }
}

impl sealed::Sealed for Value<'_> {}

impl<const IS_REFERENCE: bool> Outcome<IS_REFERENCE> for Value<'_> {
    #[inline]
    fn into_slot(self) -> Result<Slot> {
        assert!(!IS_REFERENCE || matches!(self, Value::Reference(_)), "{self:?} is not a reference");
        Ok(self.to_slot())
    }
}

impl<T: sealed::Sealed> sealed::Sealed for Result<T> {}

impl<const IS_REFERENCE: bool, T: Outcome<IS_REFERENCE>> Outcome<IS_REFERENCE> for Result<T> {
    #[inline]
    fn into_slot(self) -> Result<Slot> {
        self?.into_slot()
    }
}

/// Whether a text that ends in a method descriptor declares an object or an array as the result.
pub const fn returns_reference(signature: &str) -> bool {
    matches!(signature.as_bytes(), [.., b';'] | [.., b'[', _])
}

/// A function of the thread and of [`Parameter`]s, the receiver first. It may leave out any at the end.
pub trait TypedNative<'s, Parameters, const RETURNS_REFERENCE: bool> {
    fn run(self, thread: &mut Mutator<'s>, call: NativeCall<'s>) -> Result<Slot>;
}

macro_rules! typed_natives {
    ($(($($parameter:ident $index:tt)*))*) => {$(
        impl<'s, const RETURNS_REFERENCE: bool, Body, R, $($parameter: Parameter<'s>),*>
            TypedNative<'s, ($($parameter,)*), RETURNS_REFERENCE> for Body
        where
            R: Outcome<RETURNS_REFERENCE>,
            Body: FnOnce(&mut Mutator<'s>, $($parameter),*) -> R,
        {
            #[inline(always)]
            fn run(self, thread: &mut Mutator<'s>, _call: NativeCall<'s>) -> Result<Slot> {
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

/// The [`NativeFn`] for a [`TypedNative`], for a method with this descriptor. It does not compile if only one of the
/// two returns a reference. A closure that returns a handle names its scope `'s`.
#[macro_export]
macro_rules! native_fn {
    ($signature:literal, $body:expr) => {{
        fn run<'s>(
            thread: &mut $crate::Mutator<'s>,
            call: $crate::native::NativeCall<'s>,
        ) -> $crate::Result<$crate::native::Slot> {
            $crate::native::TypedNative::<_, { $crate::native::returns_reference($signature) }>::run(
                $body, thread, call,
            )
        }
        run as $crate::native::NativeFn
    }};
}
