//! Davit as `libjvm`, for C hosts and for `java -XXaltjvm`. The VM's own crates export all the other functions.

use std::ffi::{CStr, OsStr, OsString, c_void};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::ptr;

use davit::Jvm;
use jni_sys::{JNI_EEXIST, JNI_ERR, JNI_EVERSION, JNI_OK, JNI_VERSION_1_2, JavaVM, JavaVMInitArgs};

/// Options that pass a function, which Davit would never call.
const HOOKS: [&str; 3] = ["vfprintf", "exit", "abort"];

/// # Safety
/// `arguments` must point to a JNI version.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn JNI_GetDefaultJavaVMInitArgs(arguments: *mut c_void) -> i32 {
    // SAFETY: by the caller's promise.
    if unsafe { arguments.cast::<i32>().read() } >= JNI_VERSION_1_2 { JNI_OK } else { JNI_EVERSION }
}

/// # Safety
/// The arguments must be as JNI's specification describes them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn JNI_CreateJavaVM(
    vm: &mut *mut JavaVM,
    env: &mut *mut c_void,
    arguments: &JavaVMInitArgs,
) -> i32 {
    if arguments.version < JNI_VERSION_1_2 {
        return JNI_EVERSION;
    }
    let mut count = 0;
    // SAFETY: with no buffer, only the count is written.
    unsafe { jni_sys::JNI_GetCreatedJavaVMs(ptr::null_mut(), 0, &mut count) };
    if count > 0 {
        return JNI_EEXIST;
    }
    // SAFETY: there are that many options, each a terminated string.
    let text = |index| unsafe { CStr::from_ptr((*arguments.options.add(index)).optionString) }.to_bytes();
    let options = (0..arguments.nOptions.max(0) as usize).map(text).filter_map(translate);
    let leniency = arguments.ignoreUnrecognized.then(|| "-XX:+IgnoreUnrecognizedVMOptions".into());
    match Jvm::start(leniency.into_iter().chain(options)) {
        Ok(jvm) => {
            *vm = jvm.java_vm().cast();
            // SAFETY: the VM is running, and this thread is attached to it.
            unsafe { ((***vm).v1_2.GetEnv)(*vm, env, JNI_VERSION_1_2) }
        }
        Err(error) => {
            _ = writeln!(io::stderr(), "Error: {error}");
            JNI_ERR
        }
    }
}

fn translate(option: &[u8]) -> Option<OsString> {
    let option = option.strip_prefix(b"-Djava.home=").map_or(option.to_vec(), |home| [b"--java-home=", home].concat());
    let option = OsStr::from_bytes(&option);
    (!HOOKS.iter().any(|hook| option == *hook)).then(|| option.to_owned())
}
