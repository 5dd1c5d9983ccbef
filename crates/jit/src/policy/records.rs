//! What is known of each method that has been hot, and which of its code new frames enter.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use davit_ir::build::LoopEntry;
use davit_ir::op::Reason;
use davit_loader::MethodRef;
use davit_platform::stubs::Stub;
use rustc_hash::FxHashMap;

use super::offers::StoredCode;
use super::{policy, tiers};
use crate::code::{Code, Request};
use crate::options::thresholds::Thresholds;
use crate::options::{Tier, settings};
use crate::report::log;
use crate::stored::Slot;

#[derive(Default)]
pub struct Records(FxHashMap<MethodRef, Record>);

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
    pub codes: Vec<Arc<Code>>,
    pub failures: Vec<Failure>,
    /// The lowest tier that cannot compile the method.
    pub refused: Option<Tier>,
    /// How often code for it has been given up as a bad guess.
    pub discards: u32,
    /// How often its code has been invalidated.
    pub invalidations: u32,
    /// The counts before which it is not optimized again, so that its profile can catch up.
    pub delayed_until_calls: u32,
    pub delayed_until_iterations: u32,
    /// How often a frame has been found looping in a lower tier than the method has reached.
    pub lagging_frames: u32,
    pub stored: StoredCode,
}

impl Record {
    /// The best code with this entry.
    pub fn best(&self, loop_entry: Option<LoopEntry>) -> Option<&Arc<Code>> {
        self.codes.iter().filter(|code| code.request.loop_entry == loop_entry).max_by_key(|code| code.request.tier)
    }

    pub fn tier(&self, loop_entry: Option<LoopEntry>) -> Tier {
        self.best(loop_entry).map_or(Tier::Interpreter, |code| code.request.tier)
    }

    /// The stored code that may yet be installed, and is of a higher tier than what its entry has. Best first.
    pub fn wanted_slots(&self) -> impl Iterator<Item = Slot> {
        let is_matched = move |slot: Slot, code: &Arc<Code>| {
            code.request.tier >= slot.tier && code.request.loop_entry.map(|entry| entry.bci) == slot.loop_bci
        };
        let is_allowed =
            move |slot: &Slot| settings().reuses_code() && self.refused.is_none_or(|tier| slot.tier < tier);
        self.stored
            .waiting()
            .filter(is_allowed)
            .filter(move |&slot| !self.codes.iter().any(|code| is_matched(slot, code)))
    }

    /// Has the method profiled for a while before it is optimized again.
    pub(super) fn delay_recompilation(&mut self, method: MethodRef) {
        let Thresholds { calls, iterations, .. } = tiers::thresholds(self, Tier::Optimized);
        self.delayed_until_calls = method.header.invocations.load(Relaxed).saturating_add(calls / 4);
        self.delayed_until_iterations = method.header.back_edges.load(Relaxed).saturating_add(iterations / 4);
    }

    pub fn keeps_failing(&self, bci: u32, reason: Reason) -> bool {
        // The interpreter's profile corrects most guesses, but says nothing of these.
        let limit = if matches!(
            reason,
            Reason::HoistedCheck | Reason::HoistedRange | Reason::LongLoop | Reason::ArrayClass | Reason::Intrinsic
        ) {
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

impl Records {
    pub fn get(&self, method: MethodRef) -> Option<&Record> {
        self.0.get(&method)
    }

    /// The method's record, which is made if it has none.
    pub fn of(&mut self, method: MethodRef) -> &mut Record {
        self.0.entry(method).or_insert_with(|| Record {
            scaling: settings().directives.scaling(method),
            stored: StoredCode::of(method),
            ..Record::default()
        })
    }

    pub(super) fn forget_dead_methods(&mut self) {
        self.0.retain(|method, _| !method.is_dead());
    }

    /// Queues a compilation, unless the method is never to be compiled.
    pub(super) fn submit(&mut self, request: Request) {
        // Of a replaced method only the frames that have begun go on.
        if request.method.is_replaced() && request.loop_entry.is_none() {
            return;
        }
        match settings().objection(request.method) {
            None => policy().queue.push(request),
            Some(objection) => {
                log::refused(request, objection);
                self.of(request.method).refused = Some(Tier::Baseline);
            }
        }
    }

    /// Ends a request that a compiler has served, with or without code.
    pub fn close(&mut self, request: Request) {
        policy().queue.close(request);
        self.publish(request.method);
    }

    /// Ends an offer of stored code, whether any was installed or not.
    pub fn close_offer(&mut self, method: MethodRef) {
        self.of(method).stored.end_offer(method);
        self.publish(method);
    }

    /// Lets frames enter new code, in place of any that answered the same request.
    pub(super) fn adopt(&mut self, code: &Arc<Code>) {
        let record = self.of(code.request.method);
        let replaced = record.codes.iter().find(|old| old.request == code.request).cloned();
        record.codes.push(code.clone());
        record.was_compiled = true;
        record.lagging_frames = 0;
        if let Some(old) = replaced {
            self.retire(&old, "replaced");
        }
        self.publish(code.request.method);
    }

    /// Keeps new frames out of the code. Those that are in it go on.
    pub(super) fn retire(&mut self, code: &Code, why: &str) {
        if !code.is_retired.swap(true, Relaxed) {
            log::retired(code, why);
            policy().retired_bytes.fetch_add(code.memory.len(), Relaxed);
            self.of(code.request.method).codes.retain(|other| other.id != code.id);
            self.publish(code.request.method);
        }
    }

    /// Makes the method's header agree with its record.
    pub(super) fn publish(&mut self, method: MethodRef) {
        if method.is_replaced() {
            return;
        }
        let is_queued = |tier| policy().queue.holds(Request { method, tier, loop_entry: None });
        let (record, header) = (self.of(method), &method.header);
        let is_awaited = record.stored.is_offered || is_queued(Tier::Baseline) || is_queued(Tier::Optimized);
        let best = record.best(None);
        header.entry.store(best.map_or(Stub::Invoke.address(), |code| code.memory.start), Release);
        header.is_compiled.store(best.is_some(), Release);
        if method.identity() != method {
            // Code that counts does so in the method that it is called with, so its calls have to be passed on.
            let entry = best.filter(|code| !code.profiles).map_or(Stub::Invoke.address(), |code| code.memory.start);
            method.identity().header.entry.store(entry, Release);
        }
        let limit = if is_awaited { u32::MAX } else { tiers::invocation_limit(record, method) };
        header.invocation_limit.store(limit, Relaxed);
    }
}
