//! Stores code in the cache, and takes it from there.
//!
//! The compiler learns about the VM only through its `Environment`. So code is stored with the [facts] that it was told, and
//! may run in any VM that tells the same. That check is the whole proof.

mod facts;
mod recording;
mod replay;
pub mod restoring;

use davit_cache::{Scope, Store};
use davit_ir_lowering::MachineCode;
use davit_runtime::vm;
use serde::{Deserialize, Serialize};

use self::facts::Fact;
pub use self::recording::Recording;
use super::environment::Compilation;
use crate::code::Request;
use crate::options::Tier;
use crate::policy::policy;
use crate::stored;

/// What comes before the machine code in a record.
#[derive(Serialize, Deserialize)]
struct Conditions {
    /// The locks that a frame holds as it enters at a loop.
    monitors: u16,
    /// What each id stood for.
    classes: Vec<u64>,
    methods: Vec<u64>,
    facts: Vec<Fact>,
    /// Whether it has the frame states that it needs in order to be invalidated.
    has_states: bool,
    traits: Traits,
}

/// What the policy needs to know of a piece of code.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Traits {
    pub profiles: bool,
    pub is_provisional: bool,
    pub nodes: u32,
}

/// Stores the result of a compilation and the profiles that it was made from, unless it knows a secret or a redefined class.
///
/// Code of a class that may be loaded again is also kept for this run, secrets and all.
pub fn store(
    store: &'static Store,
    request: Request,
    recording: Recording,
    traits: Traits,
    code: &MachineCode,
) -> Option<()> {
    let (env, facts, has_states) = recording.finish();
    if request.tier == Tier::Optimized {
        store_profiles(store, env);
    }
    let is_kept = stored::is_reloadable(request.method) && !traits.is_provisional && env.is_complete();
    if !env.may_be_stored() && !is_kept {
        return None;
    }
    let (classes, methods) = (env.all_classes(), env.all_methods());
    let conditions = Conditions {
        monitors: request.loop_entry.map_or(0, |entry| entry.monitors),
        classes: classes.iter().map(|&class| Some(stored::key_of(class)?.short())).collect::<Option<_>>()?,
        methods: methods.into_iter().map(stored::identity_of).collect::<Option<_>>()?,
        facts,
        has_states,
        traits,
    };
    // Baseline code guesses nothing, so it suits any program.
    let is_of_jdk = classes.iter().all(|class| class.loader == vm().classes.boot_loader());
    let scope = if is_of_jdk && request.tier == Tier::Baseline { Scope::Jdk } else { Scope::Program };
    let loop_bci = request.loop_entry.map(|entry| entry.bci);
    let slot = {
        let mut records = policy().records.lock();
        let stored = &mut records.of(request.method).stored;
        // Code that knows a secret takes the place of that which it replaces.
        let replaced = stored.used(request.tier, loop_bci).filter(|_| !env.may_be_stored());
        replaced.unwrap_or_else(|| stored.take_slot(request.tier, loop_bci))
    };
    let (name, record) = (slot.name(request.method)?, (conditions, code));
    for scope in [env.may_be_stored().then_some(scope), is_kept.then_some(Scope::Run)].into_iter().flatten() {
        store.put(scope, name, &record);
    }
    Some(())
}

/// A popular method is inlined again and again, so its profile is stored anew only when it has grown.
fn store_profiles(store: &'static Store, env: &Compilation) {
    let has_grown = |method, body: &davit_ir::environment::Body| {
        let mut records = policy().records.lock();
        let (stored, cells) = (&mut records.of(method).stored, body.profile.iter().filter(|&&cell| cell != 0).count());
        let size = cells + body.invocations.checked_ilog2().unwrap_or(0) as usize + 1;
        size > std::mem::replace(&mut stored.profile_size, size)
    };
    for (method, profile) in env.profiles(has_grown) {
        profile.store(store, method);
    }
}
