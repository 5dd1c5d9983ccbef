//! Arrays and direct buffers.
//!
//! C code vouches that an array has the element type of the function that it calls, and that its own buffers are as
//! long as it says.

use std::ffi::c_void;
use std::ptr;

use davit_layout::NarrowRef;
use davit_layout::object::ELEMENTS_OFFSET;
use davit_platform::c_heap;
use davit_platform::copy::copy_atomically;
use davit_runtime::known::{KnownClass, KnownField, KnownMethod};
use davit_runtime::release::LONG_BUFFER_CAPACITY;
use davit_runtime::{
    Handle, Loadable, Mutator, Obj, Primitive, Result, Thrown, array_of, construction, critical, implicit, initialize,
    invoke_directly, slow_paths, throw, throwables, vm,
};
use jni_sys::{JNI_ABORT, JNI_COMMIT};

use super::{Env, Ref};

static BUFFER: KnownClass = KnownClass::new("java/nio/Buffer");
static ADDRESS: KnownField<i64> = BUFFER.field("address");
static CAPACITY: KnownField<i32> = BUFFER.field("capacity");
static DIRECT_BUFFER: KnownClass = KnownClass::new("sun/nio/ch/DirectBuffer");
static DIRECT_BYTE_BUFFER: KnownClass = KnownClass::new("java/nio/DirectByteBuffer");

/// A `jboolean*` through which a function says whether it made a copy.
pub type IsCopy<'a> = Option<&'a mut u8>;

pub fn report_copy(is_copy: IsCopy, answer: bool) {
    if let Some(flag) = is_copy {
        *flag = answer.into();
    }
}

/// Copies `bytes` into memory that lasts until [`free_copy`], followed by a terminating zero.
pub fn copy_for_c(bytes: &[u8], is_copy: IsCopy) -> *mut u8 {
    const TERMINATOR: usize = size_of::<u16>();
    report_copy(is_copy, true);
    // SAFETY: the new block, if there is one, has room for the bytes and the terminator.
    unsafe {
        let copy = c_heap::allocate(bytes.len() + TERMINATOR);
        if !copy.is_null() {
            copy_atomically(copy, bytes.as_ptr(), bytes.len());
            copy.add(bytes.len()).write_bytes(0, TERMINATOR);
        }
        copy
    }
}

pub extern "C" fn free_copy(_: Env, _: Ref, copy: *mut c_void) {
    // SAFETY: C code gives back, once, what `copy_for_c` made.
    unsafe { c_heap::free(copy.cast()) }
}

fn element_bytes(array: Obj) -> *mut [u8] {
    let size = array.element_type().map_or(0, |element| array.length() << element.size_shift());
    ptr::slice_from_raw_parts_mut(array.raw().field(ELEMENTS_OFFSET as usize), size)
}

pub extern "C" fn length(env: Env, array: Ref) -> i32 {
    env.peek(|thread| array.get(thread).map_or(0, |array| array.length() as i32))
}

pub extern "C" fn new_primitive<T: Primitive>(env: Env, length: i32) -> Ref {
    env.enter_for_object(|thread| slow_paths::new_array(thread, vm().classes.primitive_array(T::TYPE), length))
}

pub extern "C" fn new_of_objects(env: Env, length: i32, component: Ref, initial: Ref) -> Ref {
    env.enter_for_object(|thread| {
        let component = component.klass(thread)?;
        // Unlike `anewarray`, this initializes the class of the elements on HotSpot.
        initialize(thread, component.innermost())?;
        let array_klass = array_of(thread, component)?;
        let array = slow_paths::new_array(thread, array_klass, length)?;
        if let Some(initial) = initial.get(thread) {
            for offset in (ELEMENTS_OFFSET as usize..).step_by(size_of::<NarrowRef>()).take(length as usize) {
                // SAFETY: the offset is an element's. C code vouches for the value's type, which HotSpot does not
                // check.
                unsafe { thread.get(array).write_reference(offset, Some(initial)) };
            }
        }
        Ok(array)
    })
}

fn checked_index(thread: &mut Mutator, length: usize, index: i32) -> Result<usize> {
    let within = usize::try_from(index).ok().filter(|&index| index < length);
    within.ok_or_else(|| implicit::out_of_bounds(thread, index, length as u32))
}

pub extern "C" fn get_element(env: Env, array: Ref, index: i32) -> Ref {
    env.enter_for_nullable(|thread| {
        let array = array.required(thread)?;
        let index = checked_index(thread, thread.get(array).length(), index)?;
        Ok(thread.get(array).element(index).map(|element| thread.handle(element)))
    })
}

pub extern "C" fn set_element(env: Env, array: Ref, index: i32, value: Ref) {
    env.enter(|thread| {
        let array = array.required(thread)?;
        let index = checked_index(thread, thread.get(array).length(), index)?;
        let (array, value) = (thread.get(array), value.get(thread));
        if let Some((value, component)) = value.map(Obj::klass).zip(array.klass().component)
            && !value.is_subtype_of(component)
        {
            let message = format!("type mismatch: can not store {value} to {component}[{index}]");
            return Err(throw(thread, throwables::ARRAY_STORE, message));
        }
        array.set_element(index, value);
        Ok(())
    });
}

pub extern "C" fn get_elements(env: Env, array: Ref, is_copy: IsCopy) -> *mut u8 {
    // SAFETY: the pointer covers the elements, which stay put while the thread is in the VM.
    let copy = |array: Obj| copy_for_c(unsafe { &*element_bytes(array) }, is_copy);
    env.peek(|thread| array.get(thread).map_or(ptr::null_mut(), copy))
}

pub extern "C" fn release_elements(env: Env, array: Ref, copy: *mut u8, mode: i32) {
    if mode != JNI_ABORT {
        env.peek(|thread| {
            if let Some(elements) = array.get(thread).map(element_bytes) {
                // SAFETY: the copy was made from these elements.
                unsafe { copy_atomically(elements.cast(), copy, elements.len()) };
            }
        });
    }
    if mode != JNI_COMMIT {
        free_copy(env, array, copy.cast());
    }
}

/// The address of element `start`, good until the next collection, if `count` elements follow it.
#[inline]
fn region<T>(thread: &mut Mutator, array: Ref, start: i32, count: i32) -> Result<*mut T> {
    match array.get(thread) {
        Some(array) if start | count >= 0 && start as usize + count as usize <= array.length() => {
            Ok(array.raw().field::<T>(ELEMENTS_OFFSET as usize).wrapping_add(start as usize))
        }
        array => {
            let length = array.map(Obj::length);
            Err(refuse_region(thread, length, start, count))
        }
    }
}

#[cold]
fn refuse_region(thread: &mut Mutator, length: Option<usize>, start: i32, count: i32) -> Thrown {
    let Some(length) = length else { return implicit::null_pointer(thread) };
    let message = match count {
        ..0 => format!("Length {count} is negative"),
        _ => format!("Array region {start}..{} out of bounds for length {length}", i64::from(start) + i64::from(count)),
    };
    throw(thread, throwables::ARRAY_INDEX_OUT_OF_BOUNDS, message)
}

/// Copies `count` values between places that need not be aligned, nor valid if there are none.
unsafe fn copy_values<T>(from: *const T, to: *mut T, count: i32) {
    if count > 0 {
        // SAFETY: the caller provides that many values on each side.
        unsafe { copy_atomically(to.cast(), from.cast(), count as usize * size_of::<T>()) };
    }
}

pub extern "C" fn get_region<T>(env: Env, array: Ref, start: i32, count: i32, buffer: *mut T) {
    // SAFETY: the region was just checked.
    env.enter(|thread| region(thread, array, start, count).map(|region| unsafe { copy_values(region, buffer, count) }));
}

pub extern "C" fn set_region<T>(env: Env, array: Ref, start: i32, count: i32, buffer: *const T) {
    // SAFETY: the region was just checked.
    env.enter(|thread| region(thread, array, start, count).map(|region| unsafe { copy_values(buffer, region, count) }));
}

pub extern "C" fn get_critical(env: Env, array: Ref, is_copy: IsCopy) -> *mut u8 {
    report_copy(is_copy, false);
    env.in_native(critical::enter);
    env.peek(|thread| array.get(thread).map_or(ptr::null_mut(), |array| critical::pin(thread, array)))
}

pub extern "C" fn release_critical(env: Env, _array: Ref, elements: *const u8) {
    env.in_native(|thread| critical::leave(thread, elements));
}

pub extern "C" fn new_direct_buffer(env: Env, address: usize, capacity: i64) -> Ref {
    env.enter_for_object(|thread| buffer_over(thread, address, capacity))
}

/// A `ByteBuffer` over memory that it does not own.
pub fn buffer_over<'s>(thread: &mut Mutator<'s>, address: usize, capacity: i64) -> Result<Handle<'s>> {
    static WITH_INT: KnownMethod = DIRECT_BYTE_BUFFER.method("<init>", "(JI)V");
    static WITH_LONG: KnownMethod = DIRECT_BYTE_BUFFER.method("<init>", "(JJ)V");
    let constructor = if LONG_BUFFER_CAPACITY.holds() { &WITH_LONG } else { &WITH_INT }.load(thread)?;
    let buffer = construction::instantiate(thread, constructor.holder)?;
    // SAFETY: the words are the new buffer and two numbers. That for an `int` may have any high bits.
    unsafe { invoke_directly(thread, constructor, &[thread.get(buffer).slot(), address as u64, capacity as u64]) }?;
    Ok(buffer)
}

fn direct_buffer<'t>(thread: &'t Mutator, buffer: Ref) -> Option<Obj<'t>> {
    buffer.get(thread).filter(|&buffer| DIRECT_BUFFER.is_instance(buffer) && BUFFER.is_instance(buffer))
}

pub extern "C" fn direct_buffer_address(env: Env, buffer: Ref) -> usize {
    env.peek(|thread| direct_buffer(thread, buffer).map_or(0, |buffer| buffer.get(&ADDRESS) as usize))
}

pub extern "C" fn direct_buffer_capacity(env: Env, buffer: Ref) -> i64 {
    env.peek(|thread| direct_buffer(thread, buffer).map_or(-1, |buffer| buffer.get(&CAPACITY).into()))
}
