//! What the JDK expects of a VM: booting, threads, native methods, JNI and the linking of method handles.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

mod agents;
mod boot;
mod boxing;
mod deadlock;
mod dynamic;
mod exports;
mod jni;
pub mod launch;
mod linkage;
mod natives;
mod null_message;
mod properties;
pub mod splash;
mod statistics;
mod thread_dump;
mod threads;
mod types;

pub use boot::{BootError, boot, destroy, vm_exists};
pub use boxing::Typed;
pub use jni::{attach_native_thread, detach_native_thread, java_vm};
