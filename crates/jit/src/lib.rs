//! The compiled tiers: when to compile, the threads that do it, and all that machine code needs while it runs.
//!
//! A hot method is queued by the [policy], [compiled](compiler) against an [environment] and [installed](install) in
//! the [code cache](code_cache). Its code calls back through [helpers] and [sites], and leaves by returning, by
//! [unwinding](unwind) or by [deoptimizing](deoptimize).

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

mod assumptions;
mod code;
mod code_cache;
mod compiler;
mod deoptimize;
mod directives;
mod environment;
mod explain;
mod frames;
mod helpers;
mod install;
mod invalidate;
mod ledger;
mod log;
mod loops;
mod pattern;
mod perform;
mod policy;
mod queue;
mod settings;
mod sites;
mod thresholds;
mod unmatched;
mod unwind;

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Acquire;

use davit_flags::Options;
use davit_layout::Slot;
use davit_loader::{KlassRef, MethodRef};
use davit_platform::stubs::{self, Stub};
use davit_runtime::{
    CompilerStatistics, Frame, Handle, InterpreterOnly, JavaFrame, LoopOutcome, MethodDefaults, Result, Thread, Tiering,
};
use parking_lot::{Condvar, Mutex};

use crate::code_cache::CodeCache;
use crate::environment::ReassignedFinals;
use crate::frames::CompiledFrame;
use crate::ledger::Ledger;
use crate::settings::Settings;

struct Jit {
    settings: Settings,
    cache: CodeCache,
    /// Never held across a safepoint, since a collection takes it too.
    ledger: Mutex<Ledger>,
    reassigned_finals: ReassignedFinals,
    has_work: Condvar,
    has_finished: Condvar,
}

static JIT: OnceLock<Jit> = OnceLock::new();

#[inline]
fn jit() -> &'static Jit {
    JIT.get().expect("the compilers have been set up")
}

/// Sets up the tiers that the flags ask for. The error names a flag that is wrong, or what the system refused.
pub fn tiers(options: &Options) -> Result<&'static dyn Tiering, String> {
    let (flags, settings) = (&options.flags, Settings::new(options)?);
    if settings.top_level == 0 {
        unmatched::report_no_compiler(&settings);
        return Ok(&InterpreterOnly);
    }
    let cache = CodeCache::new(flags.reserved_code_cache_size).map_err(|error| format!("no code cache: {error}"))?;
    helpers::register();
    sites::register();
    let (ledger, reassigned_finals, has_work, has_finished) = Default::default();
    Ok(JIT.get_or_init(|| Jit { settings, cache, ledger, reassigned_finals, has_work, has_finished }))
}

/// # Safety
/// `entry` takes `callee` and these words, which are current.
#[inline]
unsafe fn enter(thread: &mut Thread, callee: MethodRef, entry: usize, words: &[Slot]) -> Result<Slot> {
    let block = std::ptr::from_mut(thread).cast();
    // SAFETY: by the caller's promise, and a `Thread` starts with its block.
    let result = unsafe { stubs::enter_compiled(callee.address(), block, entry, words.as_ptr(), words.len()) };
    thread.check_exception().map(|()| result)
}

impl Tiering for Jit {
    fn method_defaults(&self) -> MethodDefaults {
        let earliest = self.settings.earliest_thresholds();
        MethodDefaults {
            entry: Stub::Invoke.address(),
            invocation_limit: earliest.next_look(0, 0),
            back_edge_limit: earliest.turns,
        }
    }

    unsafe fn call_compiled(&self, thread: &mut Thread, method: MethodRef, words: &[Slot]) -> Result<Slot> {
        // SAFETY: the caller vouches for the words.
        unsafe { enter(thread, method, method.header.entry.load(Acquire), words) }
    }

    fn method_is_hot(&self, thread: &mut Thread, method: MethodRef) -> Result<()> {
        policy::method_is_hot(thread, method);
        Ok(())
    }

    fn loop_is_hot(&self, thread: &mut Thread, frame: &mut Frame) -> LoopOutcome {
        loops::replace_interpreted(thread, frame)
    }

    fn walk_frames(&self, run: usize, visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        // SAFETY: the runtime passes a run of a thread that is stopped or is the caller.
        unsafe { CompiledFrame::all(run) }.try_for_each(|frame| frame.visit_activations(visit))
    }

    fn visit_frame_roots(&self, run: usize, visit: &mut dyn FnMut(&mut Slot)) {
        // SAFETY: as in `walk_frames`.
        unsafe { CompiledFrame::all(run) }.for_each(|frame| frame.visit_references(visit));
    }

    fn visit_classes(&self, threads: &[&'static Thread], visit: &mut dyn FnMut(KlassRef)) {
        // SAFETY: the threads are stopped for a collection.
        unsafe { CompiledFrame::of_threads(threads) }.flat_map(|frame| &frame.code.unloadable).copied().for_each(visit);
    }

    fn before_full_collection(&self, threads: &[&'static Thread]) {
        // SAFETY: the threads are stopped for a collection.
        unsafe { invalidate::free_retired(threads) };
    }

    fn class_initializing(&self, thread: &mut Thread, klass: KlassRef) {
        assumptions::check_new_class(thread, klass);
    }

    fn class_failed(&self, klass: KlassRef) {
        invalidate::retire_static_methods(klass);
    }

    fn call_site_changed(&self, thread: &mut Thread, call_site: Handle) {
        assumptions::check_call_site(thread, call_site);
    }

    fn scope_closed(&self, thread: &mut Thread, scope: KlassRef) {
        assumptions::check_closed_scope(thread, scope);
    }

    fn statistics(&self) -> CompilerStatistics {
        let ledger = self.ledger.lock();
        let code_bytes = ledger.installed.iter().map(|code| code.memory.len()).sum();
        let deoptimizations = ledger.exits.iter().map(|(reason, &count)| (format!("{reason:?}"), count)).collect();
        CompilerStatistics { code_bytes, tiers: ledger.totals, deoptimizations }
    }

    fn shutdown(&self) {
        explain::conclude();
        unmatched::report();
    }

    fn classes_unloaded(&self, _classes: &[KlassRef]) {
        invalidate::forget_dead_classes();
        self.reassigned_finals.forget_dead_classes();
    }
}
