//! Classes as the JDK's objects present them: class loaders, definition and reflection.
//!
//! A `ClassLoader` or a `Module` points to the VM's record of it, which lives at least as long as the object. Natives
//! and JNI share this code. It uses `types`.

pub(crate) mod definition;
pub(crate) mod loaders;
pub(crate) mod reflection;

use std::sync::OnceLock;

use davit_runtime::Permanent;
use parking_lot::Mutex;

struct State {
    /// Set once the JDK has booted.
    system_loader: OnceLock<Option<Permanent>>,
    /// Held while a class loader gets its record, so that it gets only one.
    registering_loader: Mutex<()>,
}

static STATE: State = State { system_loader: OnceLock::new(), registering_loader: Mutex::new(()) };
