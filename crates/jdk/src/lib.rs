//! What the JDK expects of a VM: booting, threads, native methods, JNI and the linking of method handles.
//!
//! Each module uses only those before it: `types`, `properties`, `threads`, `shutdown`, `classes`, `invoke`,
//! `call_sites`, `stubs`, `jni`, `exports`, `commands`, `attach`, `natives`, `launch`. The runtime calls back into this crate
//! only through its [`Linkage`](davit_runtime::Linkage).

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

mod attach;
mod call_sites;
mod classes;
mod commands;
mod exports;
mod invoke;
mod jni;
pub mod launch;
mod natives;
pub mod properties;
mod shutdown;
mod stubs;
mod threads;
mod types;

pub use classes::loaders::{load_system_class, loader_of, system_loader};
pub use jni::{
    Env, MethodId, Ref, attach_native_thread, detach_native_thread, java_vm, jni_functions, platform_string,
};
pub use shutdown::{destroy, vm_exists};
pub use threads::{start_agent_thread, system_thread_group};
pub use types::Typed;
