//! Running Java code from Rust, and all that needs it: exceptions, loading, initialization, resolution, natives, and the
//! slow paths that the tiers share.
//!
//! These need one another: to throw is to construct, which calls, which initializes and loads, which throws. A Java
//! exception is `Err(Thrown)`, with the object pending on the thread. Calls into the crates above go through the traits
//! of [`seams`]. It uses `vm`, `object`, `thread`, `sync`, `heap` and `java_lang`.

pub mod call;
pub mod construction;
pub mod continuation;
pub mod debugging;
pub mod exception;
pub mod implicit;
pub mod initialization;
pub mod inspection;
pub mod loading;
pub mod mapped_memory;
pub mod native;
pub(crate) mod package_access;
pub mod profile;
pub mod redefinition;
pub mod reserved_stack;
pub mod resolve;
pub mod seams;
pub mod slow_paths;

use std::sync::OnceLock;

use self::initialization::Initializations;
use self::package_access::PackageAccess;
use self::seams::Seams;
use crate::heap;

struct State {
    seams: Seams,
    initializations: Initializations,
    package_access: PackageAccess,
}

static STATE: OnceLock<State> = OnceLock::new();

#[inline]
fn state() -> &'static State {
    STATE.get().expect("the VM has been started")
}

/// The parts of the VM that are built on the runtime.
#[inline]
pub fn seams() -> &'static Seams {
    &state().seams
}

pub(crate) fn start(seams: Seams) {
    let (initializations, package_access) = Default::default();
    heap::observe(&STATE.get_or_init(|| State { seams, initializations, package_access }).initializations);
}
