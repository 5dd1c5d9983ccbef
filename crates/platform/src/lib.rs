//! All that differs by operating system or CPU.

pub mod c_heap;
pub mod chaining;
pub mod code_memory;
pub mod context;
pub mod control_groups;
pub mod copy;
pub mod faults;
#[cfg(target_os = "macos")]
pub mod first_thread;
pub mod float_mode;
pub mod foreign;
pub mod host_hooks;
mod interrupted;
pub mod libjvm;
pub mod library;
pub mod mapping_faults;
pub mod memory;
pub mod places;
pub mod process;
pub mod register_call;
pub mod resources;
pub mod signals;
pub mod stack;
pub mod streams;
pub mod stubs;
pub mod threads;
pub mod time;
pub mod variadic;
pub mod vectors;
