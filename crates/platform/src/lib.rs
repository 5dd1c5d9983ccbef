//! All that differs by operating system or CPU: memory, threads, signals, limits, native libraries and assembly stubs.
//! It supports Linux and macOS, each on x86-64 and aarch64.
//!
//! # Invariants
//! - An address that a safe function returns is only a number. Reading, writing or calling it takes `unsafe`.
//! - Signal handlers neither allocate nor lock, until they have decided to end the process.
//!
//! # What it may use
//! Of Davit's crates only `layout`. System calls go through `rustix`. `libc` serves what `rustix` lacks or what the C
//! library must see: pthreads, signal actions, `malloc`, the dynamic loader and the clocks.

pub mod asymmetric_fence;
pub mod attach_socket;
pub mod build_id;
pub mod c_heap;
pub mod chaining;
pub mod code_memory;
pub mod context;
pub mod control_groups;
pub mod copy;
pub mod counter_file;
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
pub mod temporary;
pub mod threads;
pub mod time;
pub mod variadic;
pub mod vectors;
