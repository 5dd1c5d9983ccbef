//! The totals that `--stats` and the management beans report.

use std::time::Duration;

use davit_ir::op::Reason;
use davit_runtime::{CompilerStatistics, TierStatistics};
use rustc_hash::FxHashMap;

use crate::code::Code;
use crate::options::Tier;

#[derive(Default)]
pub struct Statistics {
    /// For the baseline tier and the optimizing one.
    tiers: [TierStatistics; 2],
    /// How often code has been left because a guess failed.
    exits: FxHashMap<Reason, u64>,
}

impl Statistics {
    fn of(&mut self, tier: Tier) -> &mut TierStatistics {
        &mut self.tiers[usize::from(tier == Tier::Optimized)]
    }

    pub fn count_code(&mut self, code: &Code) {
        let totals = self.of(code.request.tier);
        totals.compilations += 1;
        totals.code_bytes += code.memory.len();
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
