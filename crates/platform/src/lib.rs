//! All that differs by operating system or CPU.

pub mod library;
pub mod memory;
pub mod resources;
pub mod signals;
pub mod stack;
