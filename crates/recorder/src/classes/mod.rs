//! Event classes: the members that they get as they are defined, their registration, and the code that records them.
//!
//! It uses no other module.

pub mod extension;
pub mod instrumentation;
pub mod registration;
pub mod table;
