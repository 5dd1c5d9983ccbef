//! `JavaVM`: attaching and detaching native threads.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use davit_runtime::{
    InNative, Mutator, OsThread, Result, has_ended, known, lifecycle, registry, strings, throw, tool_interface, vm,
};
use jni_sys::{JNI_EDETACHED, JNI_ERR, JNI_EVERSION, JNI_OK, JNI_VERSION_1_2, JavaVMAttachArgs};

use super::env::Text;
use super::{Env, Ref};
use crate::classes::loaders;
use crate::{shutdown, threads};

/// The versions of JNI. From 9 on, the high half is the release of the JDK that brought it.
const VERSIONS: [i32; 11] =
    [0x1_0001, 0x1_0002, 0x1_0004, 0x1_0006, 0x1_0008, 9 << 16, 10 << 16, 19 << 16, 20 << 16, 21 << 16, 24 << 16];

type JavaVm = &'static &'static Functions;
type Attach = extern "C" fn(JavaVm, &mut usize, Option<&JavaVMAttachArgs>) -> i32;

#[repr(C)]
pub struct Functions {
    reserved: [usize; 3],
    destroy: extern "C" fn(JavaVm) -> i32,
    attach: Attach,
    detach: extern "C" fn(JavaVm) -> i32,
    get_env: extern "C" fn(JavaVm, &mut usize, i32) -> i32,
    attach_as_daemon: Attach,
}

static JAVA_VM: &Functions = &Functions {
    reserved: [0; 3],
    destroy,
    attach: attach::<false>,
    detach,
    get_env,
    attach_as_daemon: attach::<true>,
};

/// The `JavaVM*` of this process.
pub fn java_vm() -> *mut c_void {
    ptr::from_ref(&JAVA_VM).cast_mut().cast()
}

pub fn is_supported_version(version: i32) -> bool {
    is_version_in(version, vm().release().into())
}

fn is_version_in(version: i32, release: i32) -> bool {
    VERSIONS.contains(&version) && version >> 16 <= release
}

fn latest_version_in(release: i32) -> i32 {
    VERSIONS.into_iter().rfind(|&version| is_version_in(version, release)).unwrap_or(VERSIONS[0])
}

pub extern "C" fn version() -> i32 {
    latest_version_in(vm().release().into())
}

pub extern "C" fn get_java_vm(_: Env, result: &mut JavaVm) -> i32 {
    *result = &JAVA_VM;
    JNI_OK
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(buffer: Option<&mut JavaVm>, capacity: i32, count: Option<&mut i32>) -> i32 {
    let exists = shutdown::vm_exists();
    if let Some(count) = count {
        *count = exists.into();
    }
    if exists
        && capacity > 0
        && let Some(first) = buffer
    {
        *first = &JAVA_VM;
    }
    JNI_OK
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetDefaultJavaVMInitArgs(version: &i32) -> i32 {
    if *version >= JNI_VERSION_1_2 { JNI_OK } else { JNI_EVERSION }
}

/// Runs `action` on the calling thread, if it is attached. Once the VM has ended, every thread counts as detached, so
/// that none waits for it in vain. An agent's own thread does not: the JDK's debugger would report that as an error.
fn with_current_thread<R>(action: impl FnOnce(&mut InNative) -> R) -> Option<R> {
    // SAFETY: only C code and embedders get here, which run while their thread is safe. No handle can leave `action`.
    let thread = unsafe { InNative::current() };
    thread.filter(|thread| !has_ended() || thread.shared().is_agent.load(Relaxed)).map(action)
}

fn current_env() -> Option<Env> {
    // SAFETY: the environment goes to the C code or the embedder that is running, while the thread is safe.
    with_current_thread(|thread| unsafe { Env::of(thread.os_thread()) })
}

/// Leaves an exception pending for the C code that is running, if its thread is attached.
pub fn throw_from_c(class: &'static str, message: String) {
    if let Some(env) = current_env() {
        env.enter::<()>(|thread| Err(throw(thread, class, message)));
    }
}

extern "C" fn get_env(_: JavaVm, result: &mut usize, version: i32) -> i32 {
    *result = 0;
    let Some(env) = current_env() else { return JNI_EDETACHED };
    *result = match tool_interface::installed().and_then(|interface| interface.new_environment(version)) {
        Some(tool_environment) => tool_environment,
        None if !is_supported_version(version) => return JNI_EVERSION,
        // An agent that is being loaded can have no use for JNI yet.
        None if known::thread::CLASS.loaded().is_none() => return JNI_EDETACHED,
        None => env.address(),
    };
    JNI_OK
}

extern "C" fn attach<const IS_DAEMON: bool>(vm: JavaVm, result: &mut usize, options: Option<&JavaVMAttachArgs>) -> i32 {
    if has_ended() {
        return JNI_ERR;
    }
    if !OsThread::is_attached() {
        if registry::attach().is_err() {
            return JNI_ERR;
        }
        // SAFETY: the thread has just been attached, and is safe.
        let thread = unsafe { InNative::current() }.expect("the thread is attached");
        let options = options.filter(|options| is_supported_version(options.version));
        if thread.in_vm(|thread| join(thread, options, IS_DAEMON)).is_err() {
            // SAFETY: the thread has no frames, and no handle has left `join`.
            unsafe { lifecycle::detach(thread) };
            return JNI_ERR;
        }
    }
    get_env(vm, result, version())
}

/// Gives a newly attached thread its `java.lang.Thread`, and the frame for its local references.
fn join(thread: &mut Mutator, options: Option<&JavaVMAttachArgs>, is_daemon: bool) -> Result<()> {
    thread.scope(|thread| {
        // SAFETY: C code passes null or a terminated name, which lasts for the call.
        let name = options.and_then(|options| unsafe { Text::from_ptr(options.name) }.get());
        let name = name.map(|name| strings::from_symbol(thread, name)).transpose()?;
        // SAFETY: C code passes null or a global reference.
        let group = options.and_then(|options| unsafe { Ref::from_bits(options.group as usize) }.handle(thread));
        threads::attach_current(thread, group, name, is_daemon)
    })?;
    // SAFETY: the VM is not entered through the environment.
    unsafe { Env::of(thread.os_thread()) }.push_frame(thread);
    Ok(())
}

/// The calling thread's environment. A thread that is new to the VM is attached as a daemon, and detached as it ends.
pub fn attach_until_exit() -> Option<Env> {
    struct Attachment;

    impl Drop for Attachment {
        fn drop(&mut self) {
            detach(&JAVA_VM);
        }
    }

    thread_local!(static ATTACHMENT: Attachment = const { Attachment });
    if !OsThread::is_attached() && attach::<true>(&JAVA_VM, &mut 0, None) == JNI_OK {
        // This fails in a thread that is already ending, which then stays attached.
        _ = ATTACHMENT.try_with(|_| ());
    }
    current_env()
}

extern "C" fn detach(_: JavaVm) -> i32 {
    let status = with_current_thread(|thread| {
        if thread.in_vm(|thread| !thread.top_frame().is_null()) {
            return JNI_ERR;
        }
        thread.in_vm(|thread| {
            // SAFETY: a thread without Java frames is on its own stack, and C code gives up its references as it
            // detaches.
            unsafe { Env::of(thread.os_thread()).pop_frames(thread, 0) };
            threads::exit(thread);
        });
        // SAFETY: the thread has no frames, and is not used again.
        unsafe { lifecycle::detach(thread) };
        JNI_OK
    });
    status.unwrap_or(if has_ended() { JNI_ERR } else { JNI_OK })
}

/// Makes the calling thread a Java thread, and says whether that worked. It does not before the JDK has booted.
pub fn attach_native_thread() -> bool {
    loaders::has_system_loader() && attach::<false>(&JAVA_VM, &mut 0, None) == JNI_OK
}

pub fn detach_native_thread() {
    detach(&JAVA_VM);
}

extern "C" fn destroy(vm: JavaVm) -> i32 {
    let status = attach::<false>(vm, &mut 0, None);
    with_current_thread(|thread| thread.in_vm(shutdown::destroy));
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_has_the_latest_version_of_its_header() {
        assert_eq!([17, 21, 25].map(latest_version_in), [0x000a_0000, 0x0015_0000, 0x0018_0000]);
    }

    #[test]
    fn a_version_must_exist_and_be_no_newer_than_the_release() {
        assert!(is_version_in(0x0001_0001, 17) && is_version_in(0x0001_0008, 17) && is_version_in(0x0013_0000, 21));
        for version in [0, -1, 0x0001_0003, 0x000b_0000, 0x0013_0000] {
            assert!(!is_version_in(version, 17), "{version:#x}");
        }
    }
}
