//! The native methods that the VM supplies itself, grouped by the JDK class that they serve.
//!
//! They win over those of the JDK's libraries, many of which would only call back into the VM. Each is a
//! [typed Rust function](davit_runtime::native::TypedNative), and is called with no JNI transition.
//!
//! To add one, write its function and give it a row in the `natives!` table of the same file. A closure in a row that
//! returns a handle names its scope: `|thread: &mut Mutator<'s>|`. The folder may use every module but `launch`.

use davit_loader::MethodRef;
use davit_runtime::Mutator;
use davit_runtime::native::NativeFn;

use crate::jni;

/// Defines a module's `find`, from the classes that it serves and each native's name and descriptor.
macro_rules! natives {
    ($($class:literal { $($signature:literal => $body:expr,)* })*) => {
        pub(in crate::natives) fn find(class: &str, signature: &str) -> Option<davit_runtime::native::NativeFn> {
            match class {
                $($class => match signature {
                    $($signature => Some(davit_runtime::native_fn!($signature, $body)),)*
                    _ => None,
                },)*
                _ => None,
            }
        }
    };
}

mod access_controller;
mod array_copy;
mod caller;
mod class;
mod class_data_sharing;
mod class_loader;
mod class_nesting;
mod constant_pool;
mod continuation;
mod foreign;
mod management;
mod member_name;
pub(crate) mod module;
mod null_message;
mod object;
mod perf;
mod reference;
mod reflect_array;
mod reflection;
mod reflective_call;
mod runtime;
pub(crate) mod signal;
mod stack_walker;
pub(crate) mod system;
mod thread;
mod thread_snapshot;
mod throwable;
mod unsafe_access;
mod unsafe_support;
mod vm_support;

type Finder = fn(&str, &str) -> Option<NativeFn>;

const FINDERS: &[Finder] = &[
    access_controller::find,
    array_copy::find,
    caller::find,
    class::find,
    class_data_sharing::find,
    class_loader::find,
    class_nesting::find,
    constant_pool::find,
    continuation::find,
    foreign::downcall::find,
    foreign::upcall::find,
    management::find,
    management::command_bean::find,
    management::diagnostic::find,
    management::internal::find,
    management::memory::find,
    management::notifications::find,
    management::threads::find,
    member_name::find,
    module::find,
    object::find,
    perf::find,
    reference::find,
    reflect_array::find,
    reflection::find,
    reflective_call::find,
    runtime::find,
    signal::find,
    stack_walker::find,
    system::find,
    thread::find,
    thread_snapshot::find,
    throwable::find,
    unsafe_access::find,
    unsafe_support::find,
    vm_support::find,
];

/// The VM's own body for a native method of the JDK, if it has one.
pub(crate) fn find(method: MethodRef) -> Option<NativeFn> {
    find_by_own_name(method).or_else(|| find_by_own_name(jni::prefixes::wrapper_of(method)?))
}

fn find_by_own_name(method: MethodRef) -> Option<NativeFn> {
    if !method.holder.loader.kind.is_privileged() {
        return None;
    }
    if method.name() == "linkToNative" && method.holder.name() == "java/lang/invoke/MethodHandle" {
        return Some(foreign::downcall::link_to_native);
    }
    let signature = format!("{}{}", method.name(), method.descriptor());
    let class = method.holder.name().to_text();
    FINDERS.iter().find_map(|find| find(&class, &signature)).or_else(|| davit_recorder::find_native(method, &signature))
}

/// The body of a native that has no work in this VM, such as a `registerNatives`.
fn nothing(_: &mut Mutator) {}
