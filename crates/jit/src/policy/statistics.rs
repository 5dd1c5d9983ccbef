//! The totals that `--stats` and the management beans report.

use std::time::Duration;

use davit_ir::op::Reason;
use davit_runtime::inspection::{CompiledMethod, CompilerActivity};
use davit_runtime::{CompilerStatistics, TierStatistics};
use rustc_hash::FxHashMap;

use crate::code::{Code, Request};
use crate::options::Tier;

#[derive(Default)]
pub struct Statistics {
    /// For the baseline tier and the optimizing one.
    tiers: [TierStatistics; 2],
    /// How often code has been left because a guess failed.
    exits: FxHashMap<Reason, u64>,
    failures: u64,
    outdated: u64,
    last: Option<CompiledMethod>,
    last_failed: Option<CompiledMethod>,
}

fn describe(Request { method, loop_entry, .. }: Request) -> CompiledMethod {
    let name = format!("{} {}", method.holder.name(), method.name());
    CompiledMethod { name, bytecode_size: method.bytecode().len(), is_for_loop: loop_entry.is_some() }
}

impl Statistics {
    fn of(&mut self, tier: Tier) -> &mut TierStatistics {
        &mut self.tiers[usize::from(tier == Tier::Optimized)]
    }

    pub fn count_code(&mut self, code: &Code) {
        let totals = self.of(code.request.tier);
        if code.is_restored {
            totals.reuses += 1;
            totals.reused_bytes += code.memory.len();
            return;
        }
        totals.compilations += 1;
        totals.code_bytes += code.memory.len();
        self.last = Some(describe(code.request));
    }

    pub fn count_failure(&mut self, request: Request) {
        self.failures += 1;
        self.last_failed = Some(describe(request));
    }

    /// Counts code that was not installed because the program changed meanwhile.
    pub fn count_outdated(&mut self) {
        self.outdated += 1;
    }

    pub fn activity(&self) -> CompilerActivity {
        CompilerActivity {
            compilations: self.tiers.iter().map(|tier| tier.compilations).sum(),
            failures: self.failures,
            outdated: self.outdated,
            time: self.tiers.iter().map(|tier| tier.time).sum(),
            last: self.last.clone(),
            last_failed: self.last_failed.clone(),
        }
    }

    pub fn count_time(&mut self, tier: Tier, time: Duration) {
        self.of(tier).time += time;
    }

    pub fn count_exit(&mut self, reason: Reason) {
        *self.exits.entry(reason).or_default() += 1;
    }

    pub fn report(&self, code_bytes: usize) -> CompilerStatistics {
        let deoptimizations = self.exits.iter().map(|(reason, &count)| (format!("{reason:?}"), count)).collect();
        CompilerStatistics { code_bytes, tiers: self.tiers, deoptimizations }
    }
}
