//! Takes code out of use, even under running frames, and frees it once none is left.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use davit_ir_lowering::code::PcKind;
use davit_loader::KlassRef;
use davit_runtime::{Thread, continuation, fatal, registry};
use rustc_hash::FxHashSet;

use crate::code::{Code, Tier};
use crate::frames::CompiledFrame;
use crate::jit;
use crate::ledger::Ledger;
use crate::settings::CLASS_FAILED;

/// Retired code is swept when there is this much of it, or an eighth of the cache.
const SWEEP_BYTES: usize = 1 << 20;
const RETRY_PERIOD: Duration = Duration::from_micros(100);
const STRESS_PERIOD: Duration = Duration::from_millis(50);

/// Stops the world, and sends every frame of the chosen code to the interpreter.
pub fn invalidate(thread: &mut Thread, why: &str, choose: impl Fn(&Thread, &Ledger) -> Vec<&'static Code>) {
    while !thread.stop_the_world(|thread, threads| try_to_invalidate(thread, threads, why, &choose)) {
        thread.in_native(|| std::thread::sleep(RETRY_PERIOD));
    }
}

/// The code of a static method takes its class to be usable. A method handle that the initializer made can still call
/// the method after the initializer has failed. Only that thread ran the code, and it has left it.
pub fn retire_static_methods(failed: KlassRef) {
    let mut ledger = jit().ledger.lock();
    for method in failed.methods().filter(|method| method.access.is_static()) {
        let codes = ledger.records.get(&method).map(|record| record.codes.clone()).unwrap_or_default();
        codes.into_iter().for_each(|code| ledger.retire(code, CLASS_FAILED));
    }
}

/// Fails if another thread is in an allocation of that code, where its frame has no state.
fn try_to_invalidate(
    thread: &Thread,
    threads: &[&'static Thread],
    why: &str,
    choose: impl Fn(&Thread, &Ledger) -> Vec<&'static Code>,
) -> bool {
    let mut ledger = jit().ledger.lock();
    let victims = choose(thread, &ledger);
    for &code in victims.iter().filter(|code| !code.is_retired.load(Relaxed)) {
        ledger.record(code.request.method).invalidations += 1;
        ledger.calm(code.request.method);
        ledger.retire(code, why);
    }
    let ids: FxHashSet<u32> = victims.iter().map(|code| code.id).collect();
    let is_victim = |frame: &CompiledFrame| ids.contains(&frame.code.id);
    // SAFETY: the threads are stopped.
    unsafe { CompiledFrame::of_threads(threads) }.filter(is_victim).for_each(CompiledFrame::divert);
    let others =
        threads.iter().copied().chain(continuation::all_fibers()).filter(|&other| !std::ptr::eq(other, thread));
    // SAFETY: as above.
    let mut newest = others.filter_map(|other| unsafe { CompiledFrame::all(other.compiled_runs().next()?) }.next());
    let is_done =
        !newest.any(|frame| is_victim(&frame) && frame.site.kind == PcKind::Allocation && frame.site.state.is_none());
    if is_done {
        victims.iter().for_each(|code| ledger.release_assumptions(code));
    }
    is_done
}

/// # Safety
/// No frame runs the code that `is_garbage`.
unsafe fn free(ledger: &mut Ledger, why: &str, is_garbage: impl Fn(&Code) -> bool) {
    for code in ledger.installed.extract_if(.., |code| is_garbage(code)).collect::<Vec<_>>() {
        ledger.retire(code, why);
        ledger.release_assumptions(code);
        // SAFETY: by the caller's promise, and the ledger no longer lists it.
        unsafe { jit().cache.free(code) };
    }
}

/// Frees the retired code that no frame runs, and with it the constants that it has kept alive.
///
/// # Safety
/// These are all the threads, and the others are stopped.
pub unsafe fn free_retired(threads: &[&'static Thread]) {
    let mut ledger = jit().ledger.lock();
    if ledger.installed.iter().any(|code| code.is_retired.load(Relaxed)) {
        // SAFETY: by the caller's promise, and no thread stops between choosing code and entering it.
        unsafe {
            let running: FxHashSet<u32> = CompiledFrame::of_threads(threads).map(|frame| frame.code.id).collect();
            free(&mut ledger, "swept", |code| code.is_retired.load(Relaxed) && !running.contains(&code.id));
        }
    }
    ledger.retired_bytes = 0;
}

pub fn sweep(thread: &mut Thread) {
    if jit().ledger.lock().retired_bytes > 0 {
        // SAFETY: the world is stopped.
        thread.stop_the_world(|_, threads| unsafe { free_retired(threads) });
    }
}

pub fn sweep_if_worthwhile(thread: &mut Thread) {
    if jit().ledger.lock().retired_bytes > SWEEP_BYTES.min(jit().cache.capacity() / 8) {
        sweep(thread);
    }
}

/// The world is stopped, and dead classes are about to be freed.
pub fn forget_dead_classes() {
    let mut ledger = jit().ledger.lock();
    // SAFETY: a frame would have kept those classes alive.
    unsafe { free(&mut ledger, "a class was unloaded", |code| code.unloadable.iter().any(|class| class.is_dead())) };
    ledger.installed.iter().flat_map(|code| code.sites.values()).for_each(|site| site.forget_target());
    ledger.records.retain(|method, _| !method.holder.is_dead());
    ledger.queue.forget_dead_methods();
    ledger.unloadings += 1;
}

/// `--stress=deopt`: keeps invalidating all optimized code.
pub fn start_stress() {
    let stress = || {
        let thread = registry::attach().unwrap_or_else(|error| fatal(error));
        let is_optimized = |code: &&Code| code.request.tier == Tier::Optimized;
        loop {
            std::thread::sleep(STRESS_PERIOD);
            thread.in_vm(|thread| {
                invalidate(thread, "stress", |_, ledger| {
                    ledger.installed.iter().copied().filter(is_optimized).collect()
                })
            });
        }
    };
    davit_platform::threads::spawn_service("stress", stress).unwrap_or_else(|error| fatal(error));
}
