//! The objects of `java.lang` that the VM makes and reads itself: strings, mirrors, threads and method handles.
//!
//! Nothing here runs Java code or loads a class. It uses `vm`, `object`, `thread` and `heap`.

pub mod method_handles;
pub mod mirror;
pub mod strings;
pub mod threads;
