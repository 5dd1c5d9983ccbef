//! What reaches beyond the specification's own functions: HotSpot's extensions for class unloading, and the table of JNI.

use std::ffi::c_char;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;

use davit_jdk::jni_functions;
use davit_platform::variadic::{self, VaList, Variadic, trampoline};
use davit_runtime::Mutator;
use davit_runtime::tool_interface::Event;

use crate::debugging;
use crate::environment::Environment;
use crate::error::{Error, Result, require};
use crate::events;
use crate::memory::{self, c_string};
use crate::parameters::{Buffer, Out};

// Values of `jvmtiParamKind` and `jvmtiParamTypes`.
const IN_POINTER: i32 = 92;
const OUT: i32 = 96;
const BOOLEAN: i32 = 108;
const CHARACTER: i32 = 115;
const JNI_ENVIRONMENT: i32 = 117;

/// A `jvmtiParamInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
struct ParameterInfo {
    name: *mut c_char,
    kind: i32,
    base_type: i32,
    may_be_null: bool,
}

/// The fields that the descriptions of a function and of an event share.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Description {
    id: *mut c_char,
    summary: *mut c_char,
    parameter_count: i32,
    parameters: *mut ParameterInfo,
}

fn describe(id: &str, summary: &str, parameters: &[(&str, i32, i32)]) -> Result<Description> {
    let describe =
        |&(name, kind, base_type)| Ok(ParameterInfo { name: c_string(name)?, kind, base_type, may_be_null: false });
    let parameters = parameters.iter().map(describe).collect::<Result<Vec<_>>>()?;
    let (id, summary, parameter_count) = (c_string(id)?, c_string(summary)?, parameters.len() as i32);
    Ok(Description { id, summary, parameter_count, parameters: memory::copy_of(&parameters)? })
}

/// A `jvmtiExtensionFunctionInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FunctionInfo {
    function: usize,
    description: Description,
    error_count: i32,
    errors: *mut i32,
}

struct IsClassUnloadingEnabled;

impl Variadic for IsClassUnloadingEnabled {
    const FIXED: usize = 1;
    type Result = i32;

    unsafe extern "C" fn call(_: &[usize; 4], rest: VaList) -> i32 {
        // SAFETY: C code passes null or room for a `jboolean`.
        match unsafe { (variadic::Arguments::new(rest).next(false) as *mut u8).as_mut() } {
            Some(result) => *result = 1,
            None => return Error::NullPointer as i32,
        }
        0
    }
}

pub fn functions(_: &Environment, count: Out<i32>, result: Out<*mut FunctionInfo>) -> Result {
    let id = "com.sun.hotspot.functions.IsClassUnloadingEnabled";
    let description = describe(id, "Says whether classes are unloaded", &[("IsClassUnloadingEnabled", OUT, BOOLEAN)])?;
    let function = trampoline::<IsClassUnloadingEnabled> as *const () as usize;
    result.set_array(count, &[FunctionInfo { function, description, error_count: 0, errors: ptr::null_mut() }])
}

/// A `jvmtiExtensionEventInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EventInfo {
    number: i32,
    description: Description,
}

pub fn events(_: &Environment, count: Out<i32>, result: Out<*mut EventInfo>) -> Result {
    let parameters = [("JNI Environment", IN_POINTER, JNI_ENVIRONMENT), ("Class", IN_POINTER, CHARACTER)];
    let description = describe("com.sun.hotspot.events.ClassUnload", "A class has been unloaded", &parameters)?;
    result.set_array(count, &[EventInfo { number: Event::ClassUnload as i32, description }])
}

/// Setting a callback also enables its event.
pub fn set_callback(thread: &mut Mutator, environment: &Environment, event: i32, callback: usize) -> Result {
    require(event == Event::ClassUnload as i32, Error::IllegalArgument)?;
    environment.callbacks[Event::ClassUnload.index()].store(callback, SeqCst);
    events::set_enabled_globally(environment, Event::ClassUnload, callback != 0);
    debugging::refresh_events(thread);
    Ok(())
}

pub fn jni_table(_: &Environment, result: Out<*mut usize>) -> Result {
    result.set(memory::copy_of(&jni_functions().iter().map(|entry| entry.load(SeqCst)).collect::<Vec<_>>())?)
}

pub fn set_jni_table(_: &Environment, table: Buffer<usize>) -> Result {
    // SAFETY: C code passes a whole table, as the JDK's header declares it.
    let table = unsafe { table.values(jni_functions().len() as i32) }?;
    for (entry, &function) in jni_functions().iter().zip(table) {
        entry.store(function, SeqCst);
    }
    Ok(())
}
