//! What is known of each method that has been hot, and of all the code in the cache.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, Release};

use davit_ir::build::LoopEntry;
use davit_ir::op::Reason;
use davit_loader::MethodRef;
use davit_platform::stubs::Stub;
use davit_runtime::TierStatistics;
use rustc_hash::FxHashMap;

use crate::assumptions::Subject;
use crate::code::{Code, Request, Tier};
use crate::queue::Queue;
use crate::{jit, log, policy};

#[derive(Default)]
pub struct Ledger {
    pub records: FxHashMap<MethodRef, Record>,
    /// Retired code included, until it is freed.
    pub installed: Vec<&'static Code>,
    /// The code that assumes something about each subject, by its id.
    pub dependents: FxHashMap<Subject, BTreeMap<u32, &'static Code>>,
    pub queue: Queue,
    /// The bytes of code that have been retired since the last sweep.
    pub retired_bytes: usize,
    /// How many times classes have been unloaded.
    pub unloadings: u64,
    /// For the baseline tier and the optimizing one.
    pub totals: [TierStatistics; 2],
    /// How often code has been left because a guess failed.
    pub exits: FxHashMap<Reason, u64>,
}

/// A guess that was wrong at an instruction.
pub struct Failure {
    pub bci: u32,
    pub reason: Reason,
    /// In how many compilations, and the last of them.
    pub compilations: u32,
    pub code: u32,
}

#[derive(Default)]
pub struct Record {
    /// The factor that a compile command puts on its thresholds.
    pub scaling: Option<f64>,
    pub was_compiled: bool,
    /// At most one for each tier and entry. Baseline code stays, to fall back on.
    pub codes: Vec<&'static Code>,
    pub failures: Vec<Failure>,
    /// The lowest tier that cannot compile the method.
    pub refused: Option<Tier>,
    /// How often code for it has been given up as a bad guess.
    pub discards: u32,
    /// How often its code has been invalidated.
    pub invalidations: u32,
    /// The counts before which it is not optimized again, so that its profile can catch up.
    pub calm_until_calls: u32,
    pub calm_until_turns: u32,
    /// How often a frame has been found looping in a lower tier than the method has reached.
    pub stragglers: u32,
}

impl Record {
    /// The best code with this entry.
    pub fn best(&self, loop_entry: Option<LoopEntry>) -> Option<&'static Code> {
        self.codes
            .iter()
            .copied()
            .filter(|code| code.request.loop_entry == loop_entry)
            .max_by_key(|code| code.request.tier)
    }

    pub fn tier(&self, loop_entry: Option<LoopEntry>) -> Tier {
        self.best(loop_entry).map_or(Tier::Interpreter, |code| code.request.tier)
    }

    pub fn keeps_failing(&self, bci: u32, reason: Reason) -> bool {
        // The interpreter's profile corrects most guesses, but says nothing of these.
        let limit =
            if matches!(reason, Reason::HoistedCheck | Reason::HoistedRange | Reason::ArrayClass | Reason::Intrinsic) {
                1
            } else {
                2
            };
        self.failures.iter().any(|known| (known.bci, known.reason) == (bci, reason) && known.compilations >= limit)
    }

    pub fn note_failure(&mut self, bci: u32, reason: Reason, code: &Code) {
        match self.failures.iter_mut().find(|known| (known.bci, known.reason) == (bci, reason)) {
            Some(known) if known.code < code.id => (known.compilations, known.code) = (known.compilations + 1, code.id),
            Some(_) => {}
            None => self.failures.push(Failure { bci, reason, compilations: 1, code: code.id }),
        }
    }
}

impl Ledger {
    pub fn record(&mut self, method: MethodRef) -> &mut Record {
        let scaling = || jit().settings.directives.scaling(method);
        self.records.entry(method).or_insert_with(|| Record { scaling: scaling(), ..Record::default() })
    }

    pub fn totals_of(&mut self, tier: Tier) -> &mut TierStatistics {
        &mut self.totals[usize::from(tier == Tier::Optimized)]
    }

    /// Lets frames enter new code, in place of any that answered the same request.
    pub fn adopt(&mut self, code: &'static Code) {
        let record = self.record(code.request.method);
        let replaced = record.codes.iter().copied().find(|old| old.request == code.request);
        record.codes.push(code);
        record.was_compiled = true;
        record.stragglers = 0;
        self.installed.push(code);
        self.totals_of(code.request.tier).compilations += 1;
        self.totals_of(code.request.tier).code_bytes += code.memory.len();
        for assumption in &code.assumptions {
            self.dependents.entry(assumption.subject()).or_default().insert(code.id, code);
        }
        replaced.inspect(|old| self.retire(old, "replaced"));
        self.publish(code.request.method);
    }

    /// Keeps new frames out of the code. Those that are in it go on.
    pub fn retire(&mut self, code: &'static Code, why: &str) {
        if !code.is_retired.swap(true, Relaxed) {
            log::retired(code, why);
            self.retired_bytes += code.memory.len();
            self.record(code.request.method).codes.retain(|&other| other != code);
            self.publish(code.request.method);
        }
    }

    /// Stops checking what the code assumes.
    pub fn release_assumptions(&mut self, code: &Code) {
        for subject in code.assumptions.iter().map(|assumption| assumption.subject()) {
            let Some(dependents) = self.dependents.get_mut(&subject) else { continue };
            dependents.remove(&code.id);
            if dependents.is_empty() {
                self.dependents.remove(&subject);
            }
        }
    }

    /// Makes the method's header agree with its record.
    pub fn publish(&mut self, method: MethodRef) {
        let is_awaited = [Tier::Baseline, Tier::Optimized]
            .into_iter()
            .any(|tier| self.queue.holds(Request { method, tier, loop_entry: None }));
        let (record, header) = (self.record(method), &method.header);
        let best = record.best(None);
        header.entry.store(best.map_or(Stub::Invoke.address(), |code| code.memory.start), Release);
        header.is_compiled.store(best.is_some(), Release);
        let limit = if is_awaited { u32::MAX } else { policy::invocation_limit(record, method) };
        header.invocation_limit.store(limit, Relaxed);
    }
}
