//! The functions of JVMTI, in the specification's families. `table` says when each may be called.
//!
//! They use every module before `functions`.

pub mod capabilities;
pub mod class_search;
pub mod classes;
pub mod events;
pub mod extensions;
pub mod general;
pub mod heap;
pub mod members;
pub mod modules;
pub mod monitors;
pub mod properties;
pub mod raw_monitors;
pub mod redefinition;
pub mod stacks;
pub mod suspension;
pub mod thread_groups;
pub mod threads;
pub mod timers;
