//! The passes, and the one table that puts them in order. A new pass is a file here and a row of [`PASSES`].
//!
//! Invariants: each pass takes a valid graph and leaves one, and the code is correct without any optional pass.
//!
//! A pass may use the graph, the editor, and the shared analyses in [`effects`], [`loops`] and [`rewrite`]. It uses
//! nothing in `build`.

mod barriers;
mod constant_objects;
mod counters;
mod dead_code;
mod effects;
mod empty_loops;
mod escape;
mod fences;
mod hoist;
mod late_polls;
mod locks;
mod long_counters;
mod loops;
mod memory;
mod packing;
mod polls;
mod private_stores;
mod range_checks;
mod rewrite;
mod selects;
mod states;
mod stress;
mod sums;
mod tidy;
mod unroll;
mod vectorize;

pub use barriers::LONGEST_UNMARKED_ARRAY;

use crate::validate::validate;
use crate::{Environment, Graph, protection};

#[derive(Clone, Copy, Default)]
pub struct Choices<'a> {
    pub optimizes: bool,
    /// Whether a pass may add guards of its own.
    pub speculates: bool,
    /// Under `--stress=deopt`, what decides the guards that fail.
    pub stress_seed: Option<u32>,
    /// Whether an object that is locked must exist, because a tool may ask for it.
    pub shows_locks: bool,
    /// Whether inner loops run on 256-bit vectors.
    pub has_wide_vectors: bool,
    pub disabled: &'a [String],
}

#[derive(Clone, Copy)]
struct Context<'a> {
    env: &'a dyn Environment,
    choices: Choices<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Schedule {
    /// Both tiers run it.
    Always,
    /// The optimizing tier runs it, and it cannot be disabled.
    Needed,
    /// The optimizing tier runs it unless it is disabled.
    Optional,
    /// The optimizing tier runs it if it is not disabled and the pass before it changed something.
    CleanUp,
}

/// Returns whether it changed something that needs cleaning up. A pass that returns false must leave every node's
/// [protections](crate::protection) true.
type Pass = fn(&mut Graph, Context) -> bool;

const PASSES: &[(&str, Schedule, Pass)] = &[
    ("tidy", Schedule::Always, tidy::run),
    ("dead-code", Schedule::Always, dead_code::run),
    ("counters", Schedule::Optional, counters::run),
    ("private-stores", Schedule::Optional, private_stores::run),
    ("memory", Schedule::Optional, memory::run),
    ("escape", Schedule::Optional, escape::run),
    ("memory", Schedule::CleanUp, memory::run),
    ("selects", Schedule::Optional, selects::run),
    ("hoist", Schedule::Optional, hoist::run),
    ("memory", Schedule::CleanUp, memory::run),
    ("packing", Schedule::Needed, packing::run),
    ("long-counters", Schedule::Optional, long_counters::run),
    ("memory", Schedule::CleanUp, memory::run),
    ("range-checks", Schedule::Optional, range_checks::run),
    ("empty-loops", Schedule::Optional, empty_loops::run),
    ("polls", Schedule::Optional, polls::run),
    ("vectorize", Schedule::Optional, vectorize::run),
    ("unroll", Schedule::Optional, unroll::run),
    ("sums", Schedule::Optional, sums::run),
    ("constant-objects", Schedule::Optional, constant_objects::run),
    ("late-polls", Schedule::Optional, late_polls::run),
    ("locks", Schedule::Optional, locks::run),
    ("fences", Schedule::Optional, fences::run),
    ("barriers", Schedule::Optional, barriers::run),
    ("stress", Schedule::Optional, stress::run),
    ("states", Schedule::Optional, states::run),
];

/// The names that `--disable-pass` takes.
pub fn optional() -> impl Iterator<Item = &'static str> {
    PASSES.iter().filter(|pass| pass.1 == Schedule::Optional).map(|pass| pass.0)
}

/// Runs the passes, and shows the graph to `observe` after each.
pub fn run(graph: &mut Graph, env: &dyn Environment, choices: Choices, observe: &mut dyn FnMut(&str, &Graph)) {
    let mut after = |name: &str, graph: &Graph| {
        debug_assert_eq!(validate(graph, env), Ok(()), "after {name}:\n{graph}");
        observe(name, graph);
    };
    after("build", graph);
    let mut has_changed = false;
    for &(name, schedule, pass) in PASSES {
        let is_wanted = choices.optimizes && !choices.disabled.iter().any(|disabled| disabled == name);
        let runs = schedule == Schedule::Always || is_wanted && (schedule != Schedule::CleanUp || has_changed);
        has_changed = runs && pass(graph, Context { env, choices });
        if has_changed && schedule != Schedule::Always {
            tidy::run(graph, Context { env, choices });
            dead_code::run(graph, Context { env, choices });
            protection::assign(graph, env);
        }
        if runs {
            after(name, graph);
        }
    }
}
