//! Classes as the JDK's objects present them: class loaders, definition, agents' transformers and reflection.
//!
//! A `ClassLoader` or a `Module` points to the VM's record of it, which lives at least as long as the object. Natives
//! and JNI share this code. It uses `types`.

pub(crate) mod definition;
pub(crate) mod loaders;
pub(crate) mod reflection;
pub(crate) mod transformers;

use std::sync::OnceLock;

use davit_runtime::Permanent;
use parking_lot::Mutex;

use self::transformers::Agent;

struct State {
    /// Set once the JDK has booted.
    system_loader: OnceLock<Option<Permanent>>,
    /// Held while a class loader gets its record, so that it gets only one.
    registering_loader: Mutex<()>,
    /// The head of a list that only grows, and so is read without a lock.
    first_agent: OnceLock<&'static Agent>,
}

static STATE: State =
    State { system_loader: OnceLock::new(), registering_loader: Mutex::new(()), first_agent: OnceLock::new() };
