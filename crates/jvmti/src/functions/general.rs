//! The environment itself, its memory, and facts about the VM.

use std::sync::atomic::Ordering::SeqCst;

use davit_platform::c_heap;
use davit_runtime::log::Topic;
use davit_runtime::{Mutator, vm};

use crate::debugging;
use crate::environment::{self, Environment};
use crate::error::{self, Error, Result};
use crate::memory;
use crate::parameters::{Out, OutText};

pub fn allocate(_: &Environment, size: i64, result: Out<*mut u8>) -> Result {
    result.set(memory::allocate(usize::try_from(size).map_err(|_| Error::IllegalArgument)?)?)
}

pub fn deallocate(_: &Environment, block: usize) -> Result {
    // SAFETY: C code passes null or a block that it has been given, and gives that up.
    unsafe { c_heap::free(block as *mut u8) };
    Ok(())
}

pub fn phase(environment: &Environment, result: Out<i32>) -> Result {
    result.set(environment.phase().code())
}

pub fn dispose(thread: &mut Mutator, environment: &'static Environment) -> Result {
    environment.dispose();
    debugging::forget(thread, environment);
    debugging::refresh_events(thread);
    Ok(())
}

pub fn local_storage(environment: &Environment, result: Out<usize>) -> Result {
    result.set(environment.local_storage.load(SeqCst))
}

pub fn set_local_storage(environment: &Environment, data: usize) -> Result {
    environment.local_storage.store(data, SeqCst);
    Ok(())
}

pub fn version(_: &Environment, result: Out<i32>) -> Result {
    result.set(environment::newest_version())
}

pub fn error_name(_: &Environment, code: i32, result: OutText) -> Result {
    result.set_text(error::name_of(code).ok_or(Error::IllegalArgument)?)
}

/// A `jlocation` is an offset into the bytecode.
pub fn location_format(_: &Environment, result: Out<i32>) -> Result {
    const JVMBCI: i32 = 1;
    result.set(JVMBCI)
}

pub fn available_processors(_: &Environment, result: Out<i32>) -> Result {
    result.set(vm().machine.processors() as i32)
}

pub fn set_verbose(_: &Environment, flag: i32, is_on: bool) -> Result {
    let topics: &[Topic] = match flag {
        1 => &[Topic::Gc],
        2 => &[Topic::ClassLoad, Topic::ClassUnload],
        // The VM has nothing to say of JNI or of other matters.
        0 | 4 => &[],
        _ => return Err(Error::IllegalArgument),
    };
    for &topic in topics {
        vm().log.switch(topic, is_on);
    }
    Ok(())
}
