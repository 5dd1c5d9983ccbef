//! What `libmanagement` asks for as it loads. Its natives that would use the rest of the table are the VM's own.

use davit_runtime::{throw, throwables};

use crate::jni::Env;

type Function = extern "C" fn(Env) -> usize;

const SLOTS: usize = 64;
const VERSION_SLOT: usize = 2;
const VERSION: usize = 0x2004_0000;

extern "C" fn version(_: Env) -> usize {
    VERSION
}

/// Throws, and returns zero, which suits both a numeric result and a reference.
extern "C" fn missing(env: Env) -> usize {
    let message = "Davit does not provide this part of HotSpot's management interface";
    env.enter::<usize>(|thread| Err(throw(thread, throwables::UNSUPPORTED_OPERATION, message)))
}

static FUNCTIONS: [Function; SLOTS] = {
    let mut functions = [missing as Function; SLOTS];
    functions[VERSION_SLOT] = version;
    functions
};

#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement() -> &'static [Function; SLOTS] {
    &FUNCTIONS
}
