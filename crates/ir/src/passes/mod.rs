//! The passes, and the one table that puts them in order.

mod barriers;
mod dead_code;
mod escape;
mod locks;
mod loops;
mod memory;
mod rewrite;
mod selects;
mod states;
mod stress;
mod tidy;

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
    pub disabled: &'a [String],
}

#[derive(Clone, Copy)]
struct Context<'a> {
    env: &'a dyn Environment,
    choices: Choices<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    Always,
    /// The optimizing tier runs it unless it is disabled.
    Optional,
    /// Like `Optional`, but only if the pass before it changed something.
    CleanUp,
}

/// Says whether it changed something that needs cleaning up. One that says no must leave every node's
/// [protections](crate::protection) true.
type Pass = fn(&mut Graph, Context) -> bool;

const PASSES: &[(&str, Need, Pass)] = &[
    ("tidy", Need::Always, tidy::run),
    ("dead-code", Need::Always, dead_code::run),
    ("counters", Need::Optional, loops::bound_counters),
    ("memory", Need::Optional, memory::run),
    ("escape", Need::Optional, escape::run),
    ("memory", Need::CleanUp, memory::run),
    ("selects", Need::Optional, selects::run),
    ("hoist", Need::Optional, loops::hoist),
    ("memory", Need::CleanUp, memory::run),
    ("range-checks", Need::Optional, loops::predicate_range_checks),
    ("polls", Need::Optional, loops::thin_out_polls),
    ("vectorize", Need::Optional, loops::vectorize),
    ("unroll", Need::Optional, loops::unroll),
    ("locks", Need::Optional, locks::run),
    ("barriers", Need::Optional, barriers::run),
    ("stress", Need::Optional, stress::run),
    ("states", Need::Optional, states::run),
];

/// The names that `--disable-pass` takes.
pub fn optional() -> impl Iterator<Item = &'static str> {
    PASSES.iter().filter(|pass| pass.1 == Need::Optional).map(|pass| pass.0)
}

/// Runs the passes, and shows the graph to `observe` after each.
pub fn run(graph: &mut Graph, env: &dyn Environment, choices: Choices, observe: &mut dyn FnMut(&str, &Graph)) {
    let mut after = |name: &str, graph: &Graph| {
        debug_assert_eq!(validate(graph, env), Ok(()), "after {name}:\n{graph}");
        observe(name, graph);
    };
    after("build", graph);
    let mut has_changed = false;
    for &(name, need, pass) in PASSES {
        let is_wanted = choices.optimizes && !choices.disabled.iter().any(|disabled| disabled == name);
        let runs = need == Need::Always || is_wanted && (need == Need::Optional || has_changed);
        has_changed = runs && pass(graph, Context { env, choices });
        if has_changed && need != Need::Always {
            tidy::run(graph, Context { env, choices });
            dead_code::run(graph, Context { env, choices });
            protection::assign(graph, env);
        }
        if runs {
            after(name, graph);
        }
    }
}
