//! The compiler threads, and one method's way from bytecode to machine code.
//!
//! A compiler thread is safe except while it reads the heap, so it never holds up a collection for long.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use davit_classfile::bytecode::{Instruction, instructions};
use davit_ir::{build, passes};
use davit_ir_lowering::{Backend, MachineCode, Target};
use davit_loader::MethodRef;
use davit_runtime::{Thread, console, fatal, registry, vm};

use crate::code::{Request, Tier};
use crate::environment::{Compilation, Names, keep_loaded};
use crate::explain::{self, Stages};
use crate::policy::MAX_DISCARDS;
use crate::{install, invalidate, jit, log, queue};

/// The builder recurses as it inlines.
const STACK_BYTES: usize = 16 << 20;

static COMPILATIONS: AtomicU32 = AtomicU32::new(0);

/// A finished compilation that has yet to be installed.
pub struct Product {
    pub id: u32,
    pub request: Request,
    pub profiles: bool,
    pub nodes: u32,
    pub machine: MachineCode,
    pub names: Names,
}

enum Failure {
    TooLarge,
    /// The heap had no room for a constant.
    OutOfMemory,
    Fault(String),
}

/// Says whether the system let the thread start.
pub fn start_thread(number: usize) -> bool {
    if number == 0 && vm().flags().stress.deopt {
        invalidate::start_stress();
    }
    registry::spawn_helper(format!("compiler {number}"), STACK_BYTES, serve).is_ok()
}

fn serve(thread: &mut Thread) -> ! {
    let mut backend = Backend::new(Target::host().unwrap_or_else(|error| fatal(error)));
    loop {
        queue::wait_for_work();
        thread.in_vm(|thread| {
            thread.scope(|thread| {
                let request = jit().ledger.lock().queue.take_most_urgent();
                request.inspect(|&request| answer(thread, &mut backend, request));
            });
            invalidate::sweep_if_worthwhile(thread);
        });
    }
}

fn answer(thread: &mut Thread, backend: &mut Backend, request: Request) {
    keep_loaded(thread, request.method.holder);
    let (id, started) = (COMPILATIONS.fetch_add(1, Relaxed) + 1, Instant::now());
    let mut attempt = |inlines| {
        let own = std::ptr::from_mut(thread);
        // SAFETY: `in_native` does not touch the thread while its action runs.
        let action = || compile(unsafe { &mut *own }, backend, id, request, inlines);
        let outcome = thread.in_native(|| panic::catch_unwind(AssertUnwindSafe(action)));
        outcome.unwrap_or_else(|_| Err(Failure::Fault("the compiler panicked".into())))
    };
    let outcome = match attempt(true) {
        Err(Failure::TooLarge) if request.tier == Tier::Optimized => attempt(false),
        outcome => outcome,
    };
    let refuse = |why: &str| {
        log::refused(request, why);
        jit().ledger.lock().record(request.method).refused = Some(request.tier);
    };
    match outcome {
        Ok(product) => install::install(thread, product, started),
        Err(Failure::OutOfMemory) => refuse("out of memory"),
        Err(Failure::TooLarge) => refuse("too large"),
        Err(Failure::Fault(fault)) if jit().settings.is_strict => {
            fatal(format_args!("cannot compile {}: {fault}", request.method))
        }
        Err(Failure::Fault(fault)) => {
            console::warn(format_args!("cannot compile {}: {fault}", request.method));
            refuse(&fault);
        }
    }
    let mut ledger = jit().ledger.lock();
    ledger.totals_of(request.tier).time += started.elapsed();
    ledger.close(request);
}

/// Whether optimizing could do no better than the baseline tier.
fn is_trivial(method: MethodRef) -> bool {
    use Instruction as I;
    let is_plain = |(_, instruction)| {
        !matches!(
            instruction,
            I::Invoke(..) | I::IfZero(..) | I::IfCompare(..) | I::Goto(_) | I::Switch(_) | I::CheckCast(_)
        )
    };
    method.bytecode().len() <= 24 && instructions(method.bytecode()).all(is_plain)
}

fn compile(
    thread: &mut Thread,
    backend: &mut Backend,
    id: u32,
    request: Request,
    inlines: bool,
) -> Result<Product, Failure> {
    let (flags, settings) = (vm().flags(), &jit().settings);
    let optimizes = request.tier == Tier::Optimized;
    let profiles = !optimizes && settings.optimizes() && !is_trivial(request.method);
    let options = build::Options {
        optimizes,
        profiles,
        speculates: optimizes && jit().ledger.lock().record(request.method).discards < MAX_DISCARDS,
        fails_guards: flags.stress.deopt,
        max_inline_size: if inlines { flags.max_inline_size } else { 0 },
        hot_inline_size: if inlines { flags.freq_inline_size } else { 0 },
        loop_entry: request.loop_entry,
    };
    let env = Compilation::new(thread, request);
    let mut graph = build::build(&env, env.method_id(request.method), options).map_err(|_| Failure::TooLarge)?;
    let choices = passes::Choices {
        optimizes,
        speculates: options.speculates,
        stress_seed: flags.stress.deopt.then_some(id),
        disabled: &flags.disable_pass,
    };
    let mut ssa = settings.dump_ssa.match_method(request.method).then(String::new);
    let mut stages = explain::is_wanted(request.method).then(Stages::default);
    passes::run(&mut graph, &env, choices, &mut |pass, graph| {
        stages.iter_mut().for_each(|stages| stages.after_pass(pass, graph));
        ssa.iter_mut().for_each(|text| *text += &format!("; after {pass}\n{graph}"));
    });
    ssa.inspect(|text| log::dump(id, request, "ssa", text));
    let is_dumped = settings.dump_clif.match_method(request.method);
    let enters_at_loop = request.loop_entry.is_some();
    let options = davit_ir_lowering::Options {
        counts_invocations: profiles,
        enters_at_loop,
        keeps_clif: is_dumped,
        keeps_listings: stages.is_some(),
    };
    let mut machine = backend.compile(&graph, &env, options).map_err(|error| match error {
        davit_ir_lowering::Error::FrameTooLarge => Failure::TooLarge,
        davit_ir_lowering::Error::Cranelift(fault) => Failure::Fault(fault),
    })?;
    if settings.directives.printed.match_method(request.method) {
        log::machine_code(request, &machine.bytes);
    }
    machine.clif.take().inspect(|clif| log::dump(id, request, "clif", clif));
    if is_dumped {
        log::dump_file(id, request, "bin", &machine.bytes);
    }
    let names = env.finish().ok_or(Failure::OutOfMemory)?;
    if let Some(stages) = stages {
        stages.publish(id, request.method, &graph, &machine, &names);
    }
    Ok(Product { id, request, profiles, nodes: graph.size() as u32, machine, names })
}
