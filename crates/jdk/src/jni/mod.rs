//! The Java Native Interface: calls out to C, and the functions by which C calls back.
//!
//! C code runs while its thread is safe, so collections go on around it. Each JNI function enters the VM for its own
//! duration. A `jfieldID` is the address of the field's metadata. As on HotSpot, C code is trusted to
//! pass values of the right types.
//!
//! It uses `threads`, `shutdown`, `classes` and `stubs`.

mod arrays;
mod calls;
mod classes;
mod env;
mod exceptions;
mod fields;
mod invocation;
mod lookup;
mod method_id;
mod native_call;
pub(crate) mod prefixes;
mod references;
mod reflection;
mod strings;
mod stub;
mod table;
mod types;

pub(crate) use arrays::buffer_over;
pub(crate) use calls::slot_from_c;

pub use env::{Env, Ref};
pub(crate) use exceptions::note_agents_started;
pub use invocation::{attach_native_thread, detach_native_thread, java_vm, throw_from_c};
pub(crate) use invocation::{attach_until_exit, is_supported_version};
pub use lookup::platform_string;
pub(crate) use lookup::{bind, load_java_library, platform_strings};
pub use method_id::MethodId;
pub use table::jni_functions;
