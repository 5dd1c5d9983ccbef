//! What the JDK expects of a VM: booting, threads, native methods, JNI and the linking of method handles.

mod boot;
mod linkage;
mod natives;
mod null_message;
mod properties;
mod thread_dump;
mod threads;

pub use boot::{BootError, boot, destroy};
