//! `JavaVM`: attaching and detaching native threads.

use std::ffi::c_void;
use std::ptr;

use davit_runtime::{Thread, has_ended, registry, strings, vm};
use jni_sys::{JNI_EDETACHED, JNI_ERR, JNI_EVERSION, JNI_OK, JNI_VERSION_1_2, JavaVMAttachArgs};

use super::env::Text;
use super::{Env, Ref};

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
    VERSIONS.contains(&version) && version >> 16 <= vm().release().into()
}

pub extern "C" fn version() -> i32 {
    VERSIONS.into_iter().rfind(|&version| is_supported_version(version)).unwrap_or(VERSIONS[0])
}

pub extern "C" fn get_java_vm(_: Env, result: &mut JavaVm) -> i32 {
    *result = &JAVA_VM;
    JNI_OK
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(buffer: Option<&mut JavaVm>, capacity: i32, count: Option<&mut i32>) -> i32 {
    let exists = crate::vm_exists();
    count.into_iter().for_each(|count| *count = exists.into());
    buffer.into_iter().filter(|_| exists && capacity > 0).for_each(|first| *first = &JAVA_VM);
    JNI_OK
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetDefaultJavaVMInitArgs(version: &i32) -> i32 {
    if *version >= JNI_VERSION_1_2 { JNI_OK } else { JNI_EVERSION }
}

/// Once the VM has ended, every thread counts as detached, so that none waits for it in vain.
fn current_thread() -> Option<&'static mut Thread> {
    // SAFETY: C code is running, so no Rust frame of this thread is using it.
    Thread::current().filter(|_| !has_ended()).map(|mut thread| unsafe { thread.as_mut() })
}

/// Leaves an exception pending for the C code that is running, if its thread is attached.
pub fn throw_from_c(class: &'static str, message: String) {
    if let Some(thread) = current_thread() {
        Env::of(thread).enter::<()>(|thread| Err(thread.throw(class, message)));
    }
}

extern "C" fn get_env(_: JavaVm, result: &mut usize, version: i32) -> i32 {
    *result = 0;
    let Some(thread) = current_thread() else { return JNI_EDETACHED };
    if !is_supported_version(version) {
        return JNI_EVERSION;
    }
    *result = Env::of(thread).address();
    JNI_OK
}

extern "C" fn attach<const IS_DAEMON: bool>(vm: JavaVm, result: &mut usize, options: Option<&JavaVMAttachArgs>) -> i32 {
    if has_ended() {
        return JNI_ERR;
    }
    if Thread::current().is_none() {
        let Ok(thread) = registry::attach() else { return JNI_ERR };
        let options = options.filter(|options| is_supported_version(options.version));
        let joined = thread.in_vm(|thread| {
            thread.scope(|thread| {
                let name = options.and_then(|options| Text(options.name).get());
                let name = name.map(|name| strings::from_symbol(thread, name)).transpose()?;
                let group = options.and_then(|options| Ref(options.group as usize).handle(thread));
                crate::threads::attach_current(thread, group, name, IS_DAEMON)
            })
        });
        if joined.is_err() {
            registry::detach(thread);
            return JNI_ERR;
        }
        Env::of(thread).push_frame(thread);
    }
    get_env(vm, result, version())
}

/// The calling thread. One that is new to the VM is attached as a daemon, and detached as it ends.
pub fn attach_until_exit() -> Option<&'static mut Thread> {
    struct Attachment;

    impl Drop for Attachment {
        fn drop(&mut self) {
            detach(&JAVA_VM);
        }
    }

    thread_local!(static ATTACHMENT: Attachment = const { Attachment });
    if Thread::current().is_none() && attach::<true>(&JAVA_VM, &mut 0, None) == JNI_OK {
        // This fails in a thread that is already ending, which then stays attached.
        _ = ATTACHMENT.try_with(|_| ());
    }
    current_thread()
}

extern "C" fn detach(_: JavaVm) -> i32 {
    let Some(thread) = current_thread() else { return if has_ended() { JNI_ERR } else { JNI_OK } };
    if !thread.top_frame.get().is_null() {
        return JNI_ERR;
    }
    thread.in_vm(|thread| {
        Env::of(thread).pop_frames(thread, 0);
        crate::threads::exit(thread);
    });
    registry::detach(thread);
    JNI_OK
}

/// Makes the calling thread a Java thread, and says whether that worked. It does not before the JDK has booted.
pub fn attach_native_thread() -> bool {
    crate::boot::has_booted() && attach::<false>(&JAVA_VM, &mut 0, None) == JNI_OK
}

pub fn detach_native_thread() {
    detach(&JAVA_VM);
}

extern "C" fn destroy(vm: JavaVm) -> i32 {
    let status = attach::<false>(vm, &mut 0, None);
    current_thread().into_iter().for_each(|thread| thread.in_vm(crate::destroy));
    status
}
