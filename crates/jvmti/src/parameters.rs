//! How C's arguments become the parameters of a typed function, and how its results get back.
//!
//! No function has more arguments than go in registers, and only the last can be a floating-point one. So one C
//! signature serves them all. A parameter's type says how it is checked, and which error a bad argument is.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::NonNull;

use davit_jdk::{Env, Ref};
use davit_layout::{ObjRef, RootCell};
use davit_loader::{FieldRef, KlassRef, MethodRef, Symbol};
use davit_runtime::{Handle, Mutator, Obj, known, mirror};

use crate::environment::Environment;
use crate::error::{Error, Result, keeping_exception, require};
use crate::{memory, method_ids};

/// The arguments of one call, after the environment.
pub struct Arguments {
    words: [usize; 5],
    float_bits: u64,
    /// Where the agent wants a local reference, and the handle of its object.
    references: RefCell<Vec<(*mut Ref, NonNull<RootCell>)>>,
}

impl Arguments {
    /// # Safety
    /// They are given only to a function whose parameters match what C code has passed, and only during that call.
    pub unsafe fn new(words: [usize; 5], float_bits: u64) -> Self {
        Self { words, float_bits, references: RefCell::default() }
    }

    pub fn object<'s>(&self, thread: &Mutator<'s>, index: usize) -> Option<Handle<'s>> {
        // SAFETY: C code passes null or a reference that is valid during the call.
        unsafe { Ref::from_bits(self.words[index]) }.handle(thread)
    }

    /// Runs a function in a handle scope of its own, and then makes the local references that are its results. An
    /// exception that is pending stays so, and any other is dropped.
    pub fn run_in_vm(
        &self,
        thread: &mut Mutator,
        function: impl for<'s> FnOnce(&mut Mutator<'s>, &'s Self) -> Result,
    ) -> Result {
        // SAFETY: the VM is not entered through the environment.
        unsafe { Env::of(thread.os_thread()) }.open_awaited_frame(thread);
        let objects: Vec<(*mut Ref, Option<ObjRef>)> = keeping_exception(thread, |thread| {
            // SAFETY: `self` outlives the scope, whose lifetime cannot be named here.
            let result = function(thread, unsafe { &*std::ptr::from_ref(self) });
            // SAFETY: each cell is that of a handle which lasts for this scope.
            let read = |(place, cell): (_, NonNull<RootCell>)| (place, unsafe { cell.as_ref() }.get());
            result.map(|()| self.references.take().into_iter().map(read).collect())
        })?;
        for (place, object) in objects {
            // SAFETY: the VM is not entered through the environment, nothing has collected since the address was read,
            // and `Out::refer` was given a place for a reference.
            unsafe { place.write(Env::of(thread.os_thread()).new_local(thread, object.map(|it| Obj::from_raw(it)))) };
        }
        Ok(())
    }
}

/// A parameter that needs no thread.
pub trait Plain<'s>: Sized {
    fn read(arguments: &'s Arguments, index: usize) -> Result<Self>;
}

/// A parameter of a function that runs in the VM.
pub trait Parameter<'s>: Sized {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self>;
}

impl<'s, T: Plain<'s>> Parameter<'s> for T {
    fn take(_: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        T::read(arguments, index)
    }
}

macro_rules! plain {
    ($($type:ty = |$word:tt, $float:tt| $value:expr;)*) => {$(
        impl Plain<'_> for $type {
            fn read(arguments: &Arguments, index: usize) -> Result<Self> {
                let ($word, $float) = (arguments.words[index], arguments.float_bits);
                Ok($value)
            }
        }
    )*};
}

plain! {
    bool = |word, _| word as u8 != 0;
    i32 = |word, _| word as i32;
    i64 = |word, _| word as i64;
    usize = |word, _| word;
    f32 = |_, bits| f32::from_bits(bits as u32);
    f64 = |_, bits| f64::from_bits(bits);
}

/// A pointer to one value, which must not be null.
impl<'s, T> Plain<'s> for &'s T {
    fn read(arguments: &'s Arguments, index: usize) -> Result<Self> {
        // SAFETY: C code passes null or a `T` that lasts for the call.
        unsafe { (arguments.words[index] as *const T).as_ref() }.ok_or(Error::NullPointer)
    }
}

/// A terminated string, which must not be null.
impl<'s> Plain<'s> for Symbol<'s> {
    fn read(arguments: &'s Arguments, index: usize) -> Result<Self> {
        require(arguments.words[index] != 0, Error::NullPointer)?;
        // SAFETY: C code passes a terminated string that lasts for the call.
        Ok(Symbol(unsafe { CStr::from_ptr(arguments.words[index] as *const c_char) }.to_bytes()))
    }
}

/// An argument that may be null.
pub struct Nullable<T>(pub Option<T>);

impl<'s, T: Plain<'s>> Plain<'s> for Nullable<T> {
    fn read(arguments: &'s Arguments, index: usize) -> Result<Self> {
        if arguments.words[index] == 0 { Ok(Self(None)) } else { T::read(arguments, index).map(Some).map(Self) }
    }
}

/// A pointer to values whose count is another argument.
pub struct Buffer<'s, T>(*mut T, PhantomData<&'s T>);

impl<'s, T> Plain<'s> for Buffer<'s, T> {
    fn read(arguments: &'s Arguments, index: usize) -> Result<Self> {
        Ok(Self(arguments.words[index] as *mut T, PhantomData))
    }
}

impl<'s, T: Copy> Buffer<'s, T> {
    /// # Safety
    /// `count` is the argument that gives this buffer's length.
    pub unsafe fn values(&self, count: i32) -> Result<&'s [T]> {
        let count = usize::try_from(count).map_err(|_| Error::IllegalArgument)?;
        require(!self.0.is_null(), Error::NullPointer)?;
        // SAFETY: C code passes that many values, which last for the call.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    /// # Safety
    /// There are no more values than the argument that gives this buffer's length.
    pub unsafe fn fill(&self, values: &[T]) -> Result {
        require(!self.0.is_null(), Error::NullPointer)?;
        // SAFETY: the buffer has room for them, and is not Rust's.
        unsafe { self.0.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(())
    }
}

/// Where a result goes, which must not be null.
pub struct Out<'s, T> {
    place: NonNull<T>,
    arguments: &'s Arguments,
    /// Keeps `'s` from shrinking, so that only handles which last for the whole call are results.
    scope: PhantomData<Cell<&'s ()>>,
}

impl<'s, T> Plain<'s> for Out<'s, T> {
    fn read(arguments: &'s Arguments, index: usize) -> Result<Self> {
        let place = NonNull::new(arguments.words[index] as *mut T).ok_or(Error::NullPointer)?;
        Ok(Self { place, arguments, scope: PhantomData })
    }
}

impl<'s, T> Out<'s, T> {
    pub fn set(&self, value: T) -> Result {
        // SAFETY: C code passes room for a `T`.
        unsafe { self.place.write(value) };
        Ok(())
    }

    pub fn place(&self) -> *mut T {
        self.place.as_ptr()
    }

    /// Has `place` get a local reference to the object, if the function succeeds.
    ///
    /// # Safety
    /// `place` can be written until the call ends.
    pub unsafe fn refer(&self, place: *mut Ref, object: Option<Handle<'s>>) {
        // SAFETY: the caller vouches for the place.
        unsafe { place.write(Ref::NULL) };
        self.arguments.references.borrow_mut().extend(object.map(|object| (place, object.cell())));
    }
}

impl<'s> Out<'s, Ref> {
    pub fn set_object(&self, object: impl Into<Option<Handle<'s>>>) -> Result {
        // SAFETY: C code passes room for a reference.
        unsafe { self.refer(self.place(), object.into()) };
        Ok(())
    }
}

impl<T: Copy> Out<'_, *mut T> {
    /// Gives the agent a new array.
    pub fn set_array(&self, count: Out<i32>, values: &[T]) -> Result {
        self.set(memory::copy_of(values)?)?;
        count.set(values.len() as i32)
    }
}

impl<'s> Out<'s, *mut Ref> {
    /// Gives the agent a new array of local references.
    pub fn set_objects(&self, count: Out<i32>, objects: &[Handle<'s>]) -> Result {
        self.set(self.new_references(objects)?)?;
        count.set(objects.len() as i32)
    }
}

impl<'s, T> Out<'s, T> {
    /// A new array of local references, for a part of this result.
    pub fn new_references(&self, objects: &[Handle<'s>]) -> Result<*mut Ref> {
        let array = memory::allocate::<Ref>(objects.len())?;
        for (index, &object) in objects.iter().enumerate() {
            // SAFETY: the array has room for each object, and the agent gets it only as the call ends.
            unsafe { self.refer(array.add(index), Some(object)) };
        }
        Ok(array)
    }
}

/// Where a new string goes.
pub type OutText<'s> = Out<'s, *mut c_char>;

impl OutText<'_> {
    pub fn set_text(&self, text: impl AsRef<[u8]>) -> Result {
        self.set(memory::c_string(text)?)
    }
}

impl Nullable<OutText<'_>> {
    /// Gives the agent a new string or null, if it has asked.
    pub fn set_text(&self, text: Option<impl AsRef<[u8]>>) -> Result {
        self.0.as_ref().map_or(Ok(()), |out| out.set(memory::optional_c_string(text)?))
    }
}

/// Any object, or null.
impl<'s> Parameter<'s> for Option<Handle<'s>> {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        Ok(arguments.object(thread, index))
    }
}

impl<'s> Parameter<'s> for Handle<'s> {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        arguments.object(thread, index).ok_or(Error::InvalidObject)
    }
}

/// A `jclass`, which may stand for a primitive type.
#[derive(Clone, Copy)]
pub struct Class<'s> {
    pub mirror: Handle<'s>,
    pub klass: Option<KlassRef>,
}

impl<'s> Class<'s> {
    pub fn of(thread: &Mutator<'s>, object: Option<Handle<'s>>) -> Result<Self> {
        let is_class = |&object: &Handle| known::class::CLASS.is_instance(thread.get(object));
        let mirror = object.filter(is_class).ok_or(Error::InvalidClass)?;
        Ok(Self { mirror, klass: mirror::klass(thread.get(mirror)) })
    }
}

impl<'s> Parameter<'s> for Class<'s> {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        Self::of(thread, arguments.object(thread, index))
    }
}

/// A `jclass` that is not primitive.
impl<'s> Parameter<'s> for KlassRef {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        Class::take(thread, arguments, index)?.klass.ok_or(Error::InvalidClass)
    }
}

/// The version that a `jmethodID` stands for: the current one, or an obsolete one. It lasts for the call.
impl<'s> Parameter<'s> for MethodRef {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        // SAFETY: C code passes null or an ID that it has been given, and the thread is running.
        let method = unsafe { method_ids::resolve(arguments.words[index]) };
        Ok(thread.keep_method(method.ok_or(Error::InvalidMethodId)?))
    }
}

/// A `jfieldID`, which follows the `jclass` that has the field.
impl<'s> Parameter<'s> for FieldRef {
    fn take(thread: &Mutator<'s>, arguments: &'s Arguments, index: usize) -> Result<Self> {
        let klass = KlassRef::take(thread, arguments, index - 1)?;
        let supertypes = klass.ancestry().chain(klass.all_interfaces.iter().copied());
        let mut fields = supertypes.flat_map(|supertype| supertype.fields());
        fields.find(|field| field.address() == arguments.words[index]).ok_or(Error::InvalidFieldId)
    }
}

/// A function of the environment and of [`Plain`] parameters. Any thread may call it, in the VM or outside.
pub trait PlainFunction<'s, Parameters> {
    fn run(self, environment: &'static Environment, arguments: &'s Arguments) -> Result;
}

/// A function of the thread, the environment and [`Parameter`]s.
pub trait VmFunction<'s, Parameters> {
    fn run(self, thread: &mut Mutator<'s>, environment: &'static Environment, arguments: &'s Arguments) -> Result;
}

macro_rules! typed_functions {
    ($(($($parameter:ident $index:tt)*))*) => {$(
        impl<'s, Body, $($parameter: Plain<'s>),*> PlainFunction<'s, ($($parameter,)*)> for Body
        where
            Body: FnOnce(&'static Environment, $($parameter),*) -> Result,
        {
            fn run(self, environment: &'static Environment, _arguments: &'s Arguments) -> Result {
                self(environment, $($parameter::read(_arguments, $index)?),*)
            }
        }

        impl<'s, Body, $($parameter: Parameter<'s>),*> VmFunction<'s, ($($parameter,)*)> for Body
        where
            Body: FnOnce(&mut Mutator<'s>, &'static Environment, $($parameter),*) -> Result,
        {
            fn run(self, thread: &mut Mutator<'s>, environment: &'static Environment, _arguments: &'s Arguments) -> Result {
                let _values = ($($parameter::take(thread, _arguments, $index)?,)*);
                self(thread, environment, $(_values.$index),*)
            }
        }
    )*};
}

typed_functions! { () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) }
