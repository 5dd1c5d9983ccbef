//! Clocks, locks and facts about the machine, for the JDK's C code.

use std::ffi::c_char;

use davit_runtime::vm;
use parking_lot::RawMutex;
use parking_lot::lock_api::RawMutex as _;

#[unsafe(no_mangle)]
extern "C" fn JVM_CurrentTimeMillis() -> i64 {
    davit_platform::time::epoch_milliseconds()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    davit_platform::time::monotonic_nanoseconds()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    vm().machine.processors() as i32
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsUseContainerSupport() -> bool {
    vm().options.flags.use_container_support
}

/// Whether `libinstrument` is to warn of an agent that a tool has sent.
#[unsafe(no_mangle)]
extern "C" fn JVM_PrintWarningAtDynamicAgentLoad() -> bool {
    !vm().options.is_given("EnableDynamicAgentLoading")
}

/// Converts separators on Windows only, so the path stays as it is.
#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<RawMutex> {
    Box::new(RawMutex::INIT)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_: Box<RawMutex>) {}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorEnter(lock: &RawMutex) -> i32 {
    lock.lock();
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(lock: &RawMutex) {
    // SAFETY: the caller holds the lock.
    unsafe { lock.unlock() }
}
