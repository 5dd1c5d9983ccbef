//! When to compile what.
//!
//! A method gets baseline code at the first thresholds, and optimized code at the second. A loop gets an entry of its
//! own only if single runs of it are long. Code that keeps needing the interpreter is made again.

use std::sync::atomic::Ordering::Relaxed;

use davit_ir::build::LoopEntry;
use davit_ir::op::Reason;
use davit_loader::MethodRef;
use davit_runtime::{Mutator, vm};
use parking_lot::MutexGuard;

use super::offers::ITERATIONS_BETWEEN_OFFERS;
use super::policy;
use super::records::{Record, Records};
use crate::code::{Code, Request};
use crate::options::thresholds::Thresholds;
use crate::options::{Tier, settings};
use crate::report::explain;
use crate::stored::Slot;

/// The iterations between two looks at a loop that is hot.
const LOOP_PERIOD: u32 = 1024;
/// The looks after which a frame that stays in a lower tier than its method gets an entry for its loop.
const MAX_LAGGING_FRAMES: u32 = 8;
/// After this many discards a method is compiled without guesses.
pub const MAX_DISCARDS: u32 = 8;

pub fn thresholds(record: &Record, tier: Tier) -> Thresholds {
    settings().thresholds(tier).scaled(record.scaling.unwrap_or(1.0))
}

fn allows(record: &Record, tier: Tier) -> bool {
    record.refused.is_none_or(|refused| tier < refused) && (tier < Tier::Optimized || settings().optimizes())
}

/// The tier that takes the method from the interpreter.
pub fn first_tier(record: &Record) -> Tier {
    if vm().flags().tiered_compilation || !allows(record, Tier::Optimized) { Tier::Baseline } else { Tier::Optimized }
}

/// The method's next tier, and the count of calls at which it is due for that or must be looked at again.
fn next_step(record: &Record, method: MethodRef) -> Option<(Tier, u32)> {
    let tier = match record.best(None) {
        None => first_tier(record),
        Some(code) if code.profiles => Tier::Optimized,
        Some(_) => return None,
    };
    let (calls, iterations) = (method.header.invocations.load(Relaxed), method.header.back_edges.load(Relaxed));
    let delay = if tier == Tier::Optimized { record.delayed_until_calls } else { 0 };
    allows(record, tier).then(|| (tier, thresholds(record, tier).next_look(calls, iterations).max(delay)))
}

pub fn invocation_limit(record: &Record, method: MethodRef) -> u32 {
    let offer = record.wanted_slots().any(|slot| slot.loop_bci.is_none()).then_some(record.stored.next_offer);
    next_step(record, method).map_or(u32::MAX, |(_, calls)| calls).min(offer.unwrap_or(u32::MAX))
}

/// Has the method's stored code tried, and says whether that is still to happen.
fn offer(thread: &mut Mutator, records: &mut MutexGuard<Records>, method: MethodRef) -> bool {
    if !vm().flags().background_compilation {
        MutexGuard::unlocked(records, || policy().compilers.restore(thread, method));
        return false;
    }
    let stored = &mut records.of(method).stored;
    stored.is_offered = stored.is_offered || policy().offers.push(method);
    if !stored.is_offered {
        stored.end_offer(method);
    }
    stored.is_offered
}

pub fn method_is_hot(thread: &mut Mutator, method: MethodRef) {
    let mut records = policy().records.lock();
    let record = records.of(method);
    let is_offer_due = method.header.invocations.load(Relaxed) >= record.stored.next_offer
        && record.wanted_slots().any(|slot| slot.loop_bci.is_none());
    if is_offer_due && offer(thread, &mut records, method) {
        return records.publish(method);
    }
    let step = next_step(records.of(method), method);
    let due = step.filter(|&(_, calls)| method.header.invocations.load(Relaxed) >= calls.min(u32::MAX - 1));
    let request = due.map(|(tier, _)| Request { method, tier, loop_entry: None });
    if let Some(request) = request {
        records.submit(request);
    }
    records.publish(method);
    drop(records);
    if policy().queue.wait_if_blocking(thread, request) {
        // `Records::close` wakes the waiters before it publishes the method's limit, and holds this lock for both.
        drop(policy().records.lock());
    }
}

/// The address of better code for a frame of this tier that stands at a loop header, if there is any yet. It is good until the next safepoint.
///
/// `entry` is `None` if the frame has operands, and so cannot be replaced.
pub fn loop_is_hot(thread: &mut Mutator, method: MethodRef, running: Tier, entry: Option<LoopEntry>) -> Option<usize> {
    let better = |records: &mut Records| {
        records.of(method).best(Some(entry?)).filter(|code| code.request.tier > running).map(|code| code.memory.start)
    };
    let mut records = policy().records.lock();
    let is_for_this_loop =
        |slot: Slot| slot.tier > running && entry.is_some_and(|entry| slot.loop_bci == Some(entry.bci));
    let is_offered = records.of(method).wanted_slots().any(is_for_this_loop) && offer(thread, &mut records, method);
    let requests = requests_for_loop(records.of(method), method, running, entry);
    if is_offered || records.of(method).wanted_slots().any(|slot| slot.loop_bci.is_some()) {
        let next_offer = method.header.back_edges.load(Relaxed).saturating_add(ITERATIONS_BETWEEN_OFFERS);
        method.header.back_edge_limit.fetch_min(next_offer, Relaxed);
    }
    for &request in requests.iter().flatten() {
        records.submit(request);
    }
    let code = better(&mut records);
    drop(records);
    let has_waited = requests.map(|request| policy().queue.wait_if_blocking(thread, request)).contains(&true);
    if has_waited { better(&mut policy().records.lock()) } else { code }
}

fn requests_for_loop(
    record: &mut Record,
    method: MethodRef,
    running: Tier,
    entry: Option<LoopEntry>,
) -> [Option<Request>; 2] {
    let header = &method.header;
    let (calls, iterations) = (header.invocations.load(Relaxed), header.back_edges.load(Relaxed).min(i32::MAX as u32));
    header.back_edges.store(iterations, Relaxed);
    let first = first_tier(record);
    let first_iterations = thresholds(record, first).iterations;
    let next_look = (iterations + LOOP_PERIOD.min(first_iterations.max(16))).max(first_iterations);
    header.back_edge_limit.store(if allows(record, first) { next_look } else { u32::MAX }, Relaxed);

    let is_due = iterations
        >= thresholds(record, Tier::Optimized).iterations.max(record.delayed_until_iterations.min(i32::MAX as u32));
    let tier = if is_due && allows(record, Tier::Optimized) { Tier::Optimized } else { Tier::Baseline };
    if tier < first || iterations < first_iterations || !allows(record, tier) {
        return [None, None];
    }
    record.lagging_frames += u32::from(record.tier(None) >= tier && running < tier);
    let is_long = iterations / calls.max(1) >= thresholds(record, tier).iterations / 4
        || record.lagging_frames >= MAX_LAGGING_FRAMES;
    let can_enter = entry.is_some() && vm().flags().use_on_stack_replacement;
    let needs_entry = can_enter && is_long && running.max(record.tier(entry)) < tier;
    // A method that is called once may never be called again.
    let needs_method = calls > 1 && record.tier(None) < tier;
    [(needs_entry, entry), (needs_method, None)]
        .map(|(is_needed, loop_entry)| is_needed.then_some(Request { method, tier, loop_entry }))
}

/// Counts a time that `code` needed help, at an instruction whose guess may have been wrong.
pub fn note_exit(code: &Code, failure: Option<(MethodRef, u32, Reason)>) {
    let Request { method, tier, .. } = code.request;
    let mut records = policy().records.lock();
    if let Some((method, bci, reason)) = failure {
        records.of(method).note_failure(bci, reason, code);
        explain::note_exit(code, method, bci, reason);
        policy().statistics.lock().count_exit(reason);
    }
    // An exit costs microseconds and teaches the profile, so a compilation is worth many of them.
    let record = records.of(method);
    let cost = code.nodes / if tier == Tier::Optimized { 16 } else { 2 };
    let tolerance = (8 + cost) << record.discards.saturating_sub(2).min(12);
    if code.exits.fetch_add(1, Relaxed) < tolerance || code.is_retired.load(Relaxed) {
        return;
    }
    code.exits.store(0, Relaxed);
    // Stored code that guesses wrongly says nothing against guessing from this run's profile.
    record.discards += u32::from(!code.is_restored);
    record.stored.next_offer = 0;
    if failure.is_some_and(|failure| failure.2 == Reason::UnstructuredLocking) {
        record.refused = Some(if failure.is_some_and(|failure| failure.0 == method) { Tier::Baseline } else { tier });
        records.retire(code, "unstructured locking");
    } else if tier == Tier::Optimized {
        record.delay_recompilation(method);
        records.retire(code, &failure.map_or("needs the runtime".into(), |(_, _, reason)| format!("{reason:?}")));
    } else if code.request.loop_entry.is_some() {
        records.retire(code, "incomplete");
    } else if record.tier(None) == tier {
        records.submit(code.request);
    }
}
