//! Takes code out of use, even under running frames, and frees it once none is left.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::Duration;

use davit_ir_lowering::code::PcKind;
use davit_loader::{KlassRef, MethodRef};
use davit_runtime::debugging::breakpoints;
use davit_runtime::tool_interface::{self, Event};
use davit_runtime::{InNative, Mutator, World, fatal, registry};
use rustc_hash::FxHashSet;

use super::policy;
use crate::code::frames::CompiledFrame;
use crate::code::{Code, cache};
use crate::options::{CLASS_FAILED, Tier};
use crate::stored;

/// Retired code is swept when there is this much of it, or an eighth of the cache.
const SWEEP_BYTES: usize = 1 << 20;
const RETRY_PERIOD: Duration = Duration::from_micros(100);
/// How often an allocation is waited for while it may be running an agent's code, which may itself be waiting.
const RETRIES_FOR_AGENTS: usize = 1000;
const STRESS_PERIOD: Duration = Duration::from_millis(50);
const STRESS_STACK_BYTES: usize = 1 << 20;

/// Stops the world, and sends every frame of the chosen code to the interpreter. Frozen ones follow as they thaw.
pub fn invalidate(thread: &mut Mutator, why: &str, choose: impl Fn(&Mutator) -> Vec<Arc<Code>>) {
    for retries in 0.. {
        let may_wait = retries < RETRIES_FOR_AGENTS || !do_agents_run_in_allocations();
        if thread.stop_the_world_to("Deoptimize", |thread, world| {
            try_to_invalidate(thread, world, why, &choose(thread), may_wait)
        }) {
            break;
        }
        thread.in_native(|| std::thread::sleep(RETRY_PERIOD));
    }
}

fn do_agents_run_in_allocations() -> bool {
    tool_interface::wants_either(Event::SampledObjectAlloc, Event::ResourceExhausted)
}

/// Ends an allocation of compiled code. An invalidation that an agent's code has caused or outlasted has passed the frame by.
pub fn catch_up_after_allocation<'a>(thread: &Mutator, frame: impl FnOnce() -> CompiledFrame<'a>) {
    if do_agents_run_in_allocations() && frame().code.is_invalid.load(Relaxed) {
        thread.deoptimize_at_next_poll();
    }
}

/// Like [`invalidate`], for the code that `change` outdates. No thread runs between the two.
pub fn invalidate_after(thread: &mut Mutator, why: &str, change: impl FnOnce(&Mutator, &World) -> Vec<Arc<Code>>) {
    if !thread.stop_the_world_to("Deoptimize", |thread, world| {
        try_to_invalidate(thread, world, why, &change(thread, world), true)
    }) {
        invalidate(thread, why, |_| policy().find_installed(|code| code.is_invalid.load(Relaxed)));
    }
}

/// The code of a static method takes its class to be usable. A method handle that the initializer made can still call
/// the method after the initializer has failed. Only that thread ran the code, and it has left it.
pub fn retire_static_methods(failed: KlassRef) {
    let mut records = policy().records.lock();
    for method in failed.methods().map(MethodRef::runnable).filter(|method| method.access.is_static()) {
        for code in records.get(method).map(|record| record.codes.clone()).unwrap_or_default() {
            records.retire(&code, CLASS_FAILED);
        }
    }
}

/// Has the frames of provisional code leave it once it has been replaced, since one may stay in a loop for good.
pub fn leave_provisional_code(thread: &mut Mutator) {
    let is_outdone =
        |code: &Code| code.is_provisional && code.is_retired.load(Relaxed) && !code.is_invalid.load(Relaxed);
    invalidate(thread, "replaced", |_| policy().find_installed(is_outdone));
}

/// Takes a method that has a breakpoint out of all code, or lets one that has none any more be compiled again.
pub fn follow_breakpoints(thread: &mut Mutator, method: MethodRef) {
    if breakpoints::are_in(method) {
        let names_it = |code: &Code| code.methods.values().any(|&named| named == method);
        return invalidate(thread, "a breakpoint", |_| policy().find_installed(names_it));
    }
    let mut records = policy().records.lock();
    records.of(method).refused = None;
    records.publish(method);
    method.header.back_edge_limit.store(0, Relaxed);
}

/// Fails if it `may_wait` and another thread is in an allocation of that code, where its frame has no state.
fn try_to_invalidate(thread: &Mutator, world: &World, why: &str, invalid: &[Arc<Code>], may_wait: bool) -> bool {
    let (mut dependencies, mut records) = (policy().dependencies.lock(), policy().records.lock());
    for code in invalid.iter().filter(|code| !code.is_retired.load(Relaxed)) {
        let record = records.of(code.request.method);
        record.invalidations += 1;
        record.delay_recompilation(code.request.method);
        records.retire(code, why);
    }
    for code in invalid {
        code.is_invalid.store(true, Relaxed);
    }
    cache().invalidations.fetch_add(1, Relaxed);
    let is_invalid = |frame: &CompiledFrame| frame.code.is_invalid.load(Relaxed);
    for frame in CompiledFrame::everywhere(world).filter(is_invalid) {
        frame.divert();
    }
    let others = world.stacks().filter(|other| other.id() != thread.id());
    let mut callers = others.flat_map(|other| other.compiled_runs().filter_map(|run| CompiledFrame::all(run).next()));
    let is_stuck = |frame: CompiledFrame| frame.pc.kind == PcKind::Allocation && frame.pc.state.is_none();
    if may_wait && callers.any(|frame| is_invalid(&frame) && is_stuck(frame)) {
        return false;
    }
    for code in invalid {
        dependencies.remove(code);
    }
    true
}

/// # Safety
/// No frame runs the code that `is_garbage`, and no thread is about to enter it.
unsafe fn free(why: &str, is_garbage: impl Fn(&Code) -> bool) {
    let (mut dependencies, mut records) = (policy().dependencies.lock(), policy().records.lock());
    // Retiring takes the queue's lock, which comes before that of `installed`.
    let garbage: Vec<_> = policy().installed.lock().extract_if(.., |code| is_garbage(code)).collect();
    for code in garbage {
        records.retire(&code, why);
        dependencies.remove(&code);
        if let Some(agents) = tool_interface::wanting(Event::CompiledMethodUnload) {
            agents.code_freed(code.request.method, code.memory.start);
        }
    }
}

/// Frees the retired code that no frame runs, and with it the constants that it has kept alive.
pub fn free_retired(world: &World) {
    if policy().installed.lock().iter().any(|code| code.is_retired.load(Relaxed)) {
        let running: FxHashSet<u32> = CompiledFrame::everywhere(world).map(|frame| frame.code.id).collect();
        let is_in_use = |code: &Code| running.contains(&code.id) || code.may_have_frozen_frames();
        // SAFETY: every frame has been looked at, and no thread stops between choosing code and entering it.
        unsafe { free("swept", |code| code.is_retired.load(Relaxed) && !is_in_use(code)) };
    }
    policy().retired_bytes.store(0, Relaxed);
}

pub fn sweep(thread: &mut Mutator) {
    if policy().retired_bytes.load(Relaxed) > 0 {
        thread.stop_the_world_to("Deoptimize", |_, world| free_retired(world));
    }
}

pub fn sweep_if_worthwhile(thread: &mut Mutator) {
    if policy().retired_bytes.load(Relaxed) > SWEEP_BYTES.min(cache().capacity() / 8) {
        sweep(thread);
    }
}

pub fn forget_dead_classes(_: &World) {
    // SAFETY: a frame would have kept those classes alive, and no thread runs.
    unsafe { free("a class was unloaded", |code| code.unloadable.iter().any(|revision| revision.is_dead())) };
    for site in policy().installed.lock().iter().flat_map(|code| code.sites.values()) {
        site.forget_target();
    }
    policy().records.lock().forget_dead_methods();
    policy().queue.forget_dead_methods();
    policy().offers.forget_dead_methods();
    stored::classes::forget_dead_classes();
    policy().unloadings.fetch_add(1, Release);
}

/// `--stress=deopt`: keeps invalidating all optimized code.
pub fn start_stress() {
    fn optimized_code(_: &Mutator) -> Vec<Arc<Code>> {
        policy().find_installed(|code| code.request.tier == Tier::Optimized)
    }
    fn stress(thread: &mut InNative) -> ! {
        loop {
            std::thread::sleep(STRESS_PERIOD);
            thread.in_vm(|thread| invalidate(thread, "stress", optimized_code));
        }
    }
    registry::spawn_helper("stress".into(), STRESS_STACK_BYTES, stress).unwrap_or_else(|error| fatal(error));
}
