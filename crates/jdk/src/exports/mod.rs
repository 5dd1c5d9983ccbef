//! The symbols that the JDK's native libraries import from `libjvm`.
//!
//! Most of those imports serve C functions that only forward a native method to the VM. Davit binds such methods
//! directly, so only the functions that C code needs for its own work have bodies here.
//!
//! It uses `shutdown` and `jni`.

mod formatting;
mod libraries;
mod management;
mod system;
mod table;

pub(crate) use table::addresses;
