//! `JNI_CreateJavaVM`, for C hosts. The executable has it too, since libraries that it loads may link against it.

use std::ffi::{CStr, OsString, c_void};
use std::os::unix::ffi::OsStringExt;

use davit_platform::host_hooks;
use davit_runtime::Vm;
use davit_runtime::console::Stream;
use jni_sys::{JNI_EEXIST, JNI_ERR, JNI_EVERSION, JNI_VERSION_1_2, JavaVM, JavaVMInitArgs, JavaVMOption};

use crate::Jvm;

/// # Safety
/// The arguments must be as JNI's specification describes them.
#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_CreateJavaVM(vm: &mut *mut JavaVM, env: &mut *mut c_void, arguments: &JavaVMInitArgs) -> i32 {
    if arguments.version < JNI_VERSION_1_2 {
        return JNI_EVERSION;
    }
    if Vm::get().is_some() {
        return if davit_jdk::vm_exists() { JNI_EEXIST } else { JNI_ERR };
    }
    // SAFETY: there are that many options, as the specification describes them.
    let options = (0..arguments.nOptions.max(0) as usize)
        .filter_map(|index| unsafe { convert_option(&*arguments.options.add(index)) });
    let ignore_unrecognized = arguments.ignoreUnrecognized.then(|| "-XX:+IgnoreUnrecognizedVMOptions".into());
    match Jvm::start(ignore_unrecognized.into_iter().chain(options).collect::<Vec<_>>()) {
        Ok(jvm) => {
            *vm = jvm.java_vm().cast();
            // SAFETY: the VM is running, and this thread is attached to it.
            unsafe { ((***vm).v1_2.GetEnv)(*vm, env, JNI_VERSION_1_2) }
        }
        Err(error) => {
            Stream::Error.write_line(format_args!("Error: {error}"));
            JNI_ERR
        }
    }
}

/// Registers an option that is a hook, and gives any other as the VM spells it.
///
/// # Safety
/// The option's text is terminated, and a hook's function has its type.
unsafe fn convert_option(option: &JavaVMOption) -> Option<OsString> {
    // SAFETY: the text is terminated.
    let text = unsafe { CStr::from_ptr(option.optionString) }.to_bytes();
    // SAFETY: a hook's function has the type that goes with its name.
    if unsafe { host_hooks::register(text, option.extraInfo) } {
        return None;
    }
    Some(OsString::from_vec(
        text.strip_prefix(b"-Djava.home=").map_or(text.to_vec(), |home| [b"--java-home=", home].concat()),
    ))
}
