//! The compiled tiers: when to compile, the threads that do it, and all that machine code needs while it runs.
//!
//! A hot method is queued by the [policy], and the [compiler] turns it into [code]. That code [calls] back into the
//! runtime, and leaves by returning, by unwinding or by deoptimizing.
//!
//! Each folder uses only those before it: `options`, `code`, `stored`, `report`, `policy`, `calls`, `compiler`. The crate uses `ir`,
//! `ir-lowering`, `interpreter` and `runtime`, which reaches it only through [`Tiering`].

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

mod calls;
mod code;
mod compiler;
mod options;
mod policy;
mod report;
mod stored;

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Acquire;

use davit_flags::Options;
use davit_ir_lowering::Target;
use davit_layout::Slot;
use davit_loader::{KlassRef, MethodRef, RevisionRef};
use davit_platform::stubs::{self, Link, Stub};
use davit_runtime::inspection::CompilerInspection;
use davit_runtime::log::Topic;
use davit_runtime::{
    CompiledFrames, CompiledRun, CompilerStatistics, Frame, Freezer, FrozenFrame, Handle, InterpreterOnly, JavaFrame,
    JavaStack, LoopOutcome, MethodDefaults, Mutator, NoRoom, Observer, Result, Thawing, Tiering, World,
};
use davit_runtime::{Thrown, vm};
use rustc_hash::FxHashSet;

use crate::code::frames::CompiledFrame;
use crate::code::frozen;
use crate::options::{Settings, settings};
use crate::policy::{dependencies, invalidate, offers, policy, retuning, tiers, unmatched};

struct Jit;

/// Sets up the tiers that the flags ask for. The error names a flag that is wrong, or what the system refused.
pub fn tiers(options: &Options) -> Result<&'static dyn Tiering, String> {
    let settings = Settings::new(options)?;
    if settings.top_level == 0 {
        unmatched::report_no_compiler(&settings);
        return Ok(&InterpreterOnly);
    }
    code::cache::start(options.flags.reserved_code_cache_size).map_err(|error| format!("no code cache: {error}"))?;
    options::start(settings);
    calls::register();
    policy::start(compiler::compilers());
    Ok(&Jit)
}

impl Tiering for Jit {
    fn method_defaults(&self) -> MethodDefaults {
        let earliest = settings().earliest_thresholds();
        MethodDefaults {
            entry: Stub::Invoke.address(),
            invocation_limit: earliest.next_look(0, 0),
            back_edge_limit: earliest.iterations,
        }
    }

    fn target(&self) -> String {
        if let Some(flag) = settings().steering_flag {
            vm().log.write(Topic::Cache, format_args!("code is neither reused nor stored, because of the flag {flag}"));
        }
        Target::host().map(|target| target.features()).unwrap_or_default()
    }

    unsafe fn call_compiled(&self, thread: &mut Mutator, method: MethodRef, words: &[Slot]) -> Result<Slot> {
        // SAFETY: the caller vouches for the words.
        unsafe { calls::enter(thread, method, method.header.entry.load(Acquire), words) }
    }

    fn method_is_hot(&self, thread: &mut Mutator, method: MethodRef) -> Result<()> {
        tiers::method_is_hot(thread, method);
        Ok(())
    }

    unsafe fn loop_is_hot(&self, thread: &mut Mutator, frame: &mut Frame) -> LoopOutcome {
        // SAFETY: the caller passes its top frame.
        unsafe { calls::osr::replace_interpreted(thread, frame) }
    }

    unsafe fn throw_from_stub(&self, thread: &Mutator, record: usize) -> ! {
        // SAFETY: the record is on the calling thread's stack, and nothing above it needs to return.
        unsafe {
            stubs::return_through(code::unwind::conclude(Err(Thrown), Link::at(record)).link, thread.block_address())
        }
    }

    unsafe fn link_switches(&self, enter: MethodRef, do_yield: MethodRef) {
        // SAFETY: the caller vouches for the methods.
        unsafe { calls::switches::install(enter, do_yield) }
    }

    unsafe fn thaw(&self, thread: &mut Mutator, frames: &Thawing<'_>, outcome: Result<Slot>) -> Result<Slot> {
        // SAFETY: the caller has just read both.
        unsafe { calls::thaw::run(thread, frames, outcome) }
    }

    fn class_initializing(&self, thread: &mut Mutator, klass: KlassRef) {
        retuning::admit(klass);
        offers::admit(klass);
        dependencies::check_new_class(thread, klass);
    }

    fn class_failed(&self, klass: KlassRef) {
        invalidate::retire_static_methods(klass);
    }

    fn redefine(&self, thread: &mut Mutator, classes: &[KlassRef], install: &mut dyn FnMut(&Mutator, &World)) {
        invalidate::invalidate_after(thread, "a class was redefined", |thread, world| {
            install(thread, world);
            let unsettles_finals = compiler::compilers().reassigned_finals.note_redefinition(classes);
            let classes: FxHashSet<_> = classes.iter().collect();
            let is_outdated = |method: &MethodRef| method.is_replaced() && classes.contains(&method.holder);
            policy().find_installed(|code| unsettles_finals || code.methods.values().any(is_outdated))
        });
    }

    fn breakpoints_changed(&self, thread: &mut Mutator, method: MethodRef) {
        invalidate::follow_breakpoints(thread, method);
    }

    fn deoptimize_frames(&self, stack: &JavaStack) {
        for frame in stack.compiled_runs().flat_map(CompiledFrame::all) {
            frame.divert();
        }
    }

    fn call_site_changed(&self, thread: &mut Mutator, call_site: Handle) {
        dependencies::check_call_site(thread, call_site);
    }

    fn scope_closed(&self, thread: &mut Mutator, scope: KlassRef) {
        dependencies::check_closed_scope(thread, scope);
    }

    fn statistics(&self) -> CompilerStatistics {
        let code_bytes = policy().code_bytes();
        policy().statistics.lock().report(code_bytes)
    }

    fn inspection(&self) -> Option<&'static dyn CompilerInspection> {
        Some(compiler::compilers())
    }

    fn shutdown(&self) {
        report::explain::conclude();
        unmatched::report();
    }
}

impl CompiledFrames for Jit {
    fn walk(&self, run: CompiledRun<'_>, visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>) -> ControlFlow<()> {
        CompiledFrame::all(run).try_for_each(|frame| frame.visit_activations(visit))
    }

    fn walk_newest(&self, run: CompiledRun<'_>, visit: &mut dyn FnMut(MethodRef, u32)) -> bool {
        let Some(frame) = CompiledFrame::all(run).next() else { return false };
        _ = frame.visit_activations(&mut |activation| {
            visit(activation.method, activation.bci);
            ControlFlow::Continue(())
        });
        true
    }

    unsafe fn freeze(&self, run: CompiledRun<'_>, is_locking: bool, freezer: &mut Freezer<'_>) -> Result<(), NoRoom> {
        // SAFETY: the caller vouches for `is_locking`, and compiled code locks through that stub.
        unsafe { frozen::freeze(run, is_locking, freezer) }
    }

    fn abandon(&self, run: CompiledRun<'_>) {
        for frame in CompiledFrame::all(run) {
            frame.abandon();
        }
    }

    fn walk_frozen(
        &self,
        frame: FrozenFrame<'_>,
        visit: &mut dyn FnMut(JavaFrame<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        frozen::visit_activations(frame, visit)
    }

    unsafe fn visit_roots(&self, run: CompiledRun<'_>, visit: &mut dyn FnMut(&mut Slot)) {
        for frame in CompiledFrame::all(run) {
            // SAFETY: the caller vouches for what `visit` leaves in the slots.
            unsafe { frame.visit_references(visit) };
        }
    }
}

impl Observer for Jit {
    fn visit_revisions(&self, world: &World, visit: &mut dyn FnMut(RevisionRef)) {
        for &revision in CompiledFrame::everywhere(world).flat_map(|frame| &frame.code.unloadable) {
            visit(revision);
        }
    }

    fn before_marking(&self, _: &Mutator, world: &World, _: davit_gc::CollectionKind) {
        invalidate::free_retired(world);
    }

    fn forget_dead_classes(&self, world: &World) {
        invalidate::forget_dead_classes(world);
        compiler::compilers().reassigned_finals.forget_dead_classes();
    }
}
