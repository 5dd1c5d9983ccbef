//! Strings. C code gets a copy, except for critical access to one that the heap holds as UTF-16.

use std::ffi::c_void;
use std::{ptr, slice};

use davit_loader::Symbol;
use davit_runtime::{Mutator, Obj, Result, critical, known, strings, throw_without_message, throwables};

use super::arrays::{IsCopy, copy_for_c, free_copy, report_copy};
use super::env::Text;
use super::{Env, Ref};

pub extern "C" fn new(env: Env, units: *const u16, length: i32) -> Ref {
    // SAFETY: C code passes that many characters.
    let units = if length > 0 { unsafe { slice::from_raw_parts(units, length as usize) } } else { &[] };
    env.enter_for_object(|thread| strings::from_utf16(thread, units))
}

pub extern "C" fn new_from_utf8(env: Env, text: Text) -> Ref {
    env.enter_for_nullable(|thread| text.get().map(|text| strings::from_symbol(thread, text)).transpose())
}

pub extern "C" fn length(env: Env, string: Ref) -> i32 {
    env.peek(|thread| string.get(thread).map_or(0, |string| strings::units(string).len() as i32))
}

pub extern "C" fn utf8_length(env: Env, string: Ref) -> i32 {
    long_utf8_length(env, string).try_into().unwrap_or(i32::MAX)
}

pub extern "C" fn long_utf8_length(env: Env, string: Ref) -> i64 {
    env.peek(|thread| string.get(thread).map_or(0, |string| strings::to_symbol(string).len() as i64))
}

/// The string, unless it is null or no constructor has run for it.
fn constructed<'t>(thread: &'t Mutator, string: Ref) -> Option<Obj<'t>> {
    string.get(thread).filter(|string| string.reference(&known::string::VALUE).is_some())
}

pub extern "C" fn get_chars(env: Env, string: Ref, is_copy: IsCopy) -> *mut u8 {
    let bytes = |string: Obj| strings::units(string).flat_map(u16::to_ne_bytes).collect::<Vec<_>>();
    env.peek(|thread| constructed(thread, string).map(bytes))
        .map_or(ptr::null_mut(), |bytes| copy_for_c(&bytes, is_copy))
}

fn is_utf16(env: Env, string: Ref) -> bool {
    env.peek(|thread| string.get(thread).is_some_and(|string| strings::contents(string).0))
}

pub extern "C" fn get_critical(env: Env, string: Ref, is_copy: IsCopy) -> *const u8 {
    if !is_utf16(env, string) {
        return get_chars(env, string, is_copy);
    }
    report_copy(is_copy, false);
    env.in_native(critical::enter);
    env.peek(|thread| {
        string.get(thread).and_then(strings::value).map_or(ptr::null(), |value| critical::pin(thread, value))
    })
}

pub extern "C" fn release_critical(env: Env, string: Ref, units: *mut c_void) {
    if is_utf16(env, string) {
        env.in_native(|thread| critical::leave(thread, units.cast()))
    } else {
        free_copy(env, string, units)
    }
}

pub extern "C" fn get_utf8(env: Env, string: Ref, is_copy: IsCopy) -> *mut u8 {
    let bytes = env.peek(|thread| constructed(thread, string).map(strings::to_symbol));
    bytes.map_or(ptr::null_mut(), |bytes| copy_for_c(&bytes, is_copy))
}

fn region(thread: &mut Mutator, string: Ref, start: i32, count: i32) -> Result<impl Iterator<Item = u16>> {
    let string = string.required(thread)?;
    if start < 0 || count < 0 || start as usize + count as usize > strings::units(thread.get(string)).len() {
        return Err(throw_without_message(thread, throwables::STRING_INDEX_OUT_OF_BOUNDS));
    }
    Ok(strings::units_from(thread.get(string), start as usize).take(count as usize))
}

/// # Safety
/// `buffer` must have room for all the values.
unsafe fn fill<T>(buffer: *mut T, values: impl Iterator<Item = T>) {
    for (index, value) in values.enumerate() {
        // SAFETY: the buffer has room for every value.
        unsafe { buffer.add(index).write_unaligned(value) };
    }
}

pub extern "C" fn get_region(env: Env, string: Ref, start: i32, count: i32, buffer: *mut u16) {
    // SAFETY: C code provides room for the region.
    env.enter(|thread| region(thread, string, start, count).map(|units| unsafe { fill(buffer, units) }));
}

pub extern "C" fn get_utf8_region(env: Env, string: Ref, start: i32, count: i32, buffer: *mut u8) {
    env.enter(|thread| {
        let bytes = Symbol::encode(region(thread, string, start, count)?);
        if !buffer.is_null() {
            // SAFETY: C code provides room for the region and, as HotSpot demands, a terminator.
            unsafe { fill(buffer, bytes.into_iter().chain([0])) };
        }
        Ok(())
    });
}
