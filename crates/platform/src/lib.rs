//! All that differs by operating system or CPU.

pub mod code_memory;
pub mod context;
pub mod copy;
pub mod faults;
pub mod foreign;
mod interrupted;
pub mod libjvm;
pub mod library;
pub mod mapping_faults;
pub mod memory;
pub mod places;
pub mod register_call;
pub mod resources;
pub mod signals;
pub mod stack;
pub mod stubs;
pub mod threads;
pub mod time;
pub mod traps;
pub mod variadic;
pub mod vectors;
