//! The compiler threads, and one method's way from bytecode to machine code.
//!
//! A compiler thread is safe except while it reads the heap, so it never holds up a collection for long. It uses all the other
//! folders, and none of them uses it.

mod environment;
mod inspection;
mod install;

use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use davit_classfile::bytecode::{Instruction, instructions};
use davit_ir::{build, passes};
use davit_ir_lowering::{Backend, MachineCode, PEEPHOLE_PASS, Target};
use davit_loader::MethodRef;
use davit_runtime::debugging::is_debuggable;
use davit_runtime::inspection::ListingFormat;
use davit_runtime::recording::{CodeId, Interest, Occurrence};
use davit_runtime::{InNative, Mutator, Result, console, fatal, registry, tool_interface, vm};

use self::environment::{Compilation, ReassignedFinals};
use crate::code::Request;
use crate::code::names::Names;
use crate::options::pattern::Patterns;
use crate::options::{Tier, settings};
use crate::policy::tiers::MAX_DISCARDS;
use crate::policy::{Compilers, invalidate, policy};
use crate::report::explain::Stages;
use crate::report::{explain, log};

/// The builder recurses as it inlines.
const STACK_BYTES: usize = 16 << 20;

/// What the compiler threads share.
#[derive(Default)]
pub struct CompilerThreads {
    compilations: AtomicU32,
    pub reassigned_finals: ReassignedFinals,
}

pub fn compilers() -> &'static CompilerThreads {
    static COMPILERS: LazyLock<CompilerThreads> = LazyLock::new(CompilerThreads::default);
    &COMPILERS
}

/// A finished compilation that has yet to be installed.
struct Product<'s> {
    id: u32,
    request: Request,
    profiles: bool,
    nodes: u32,
    machine: MachineCode,
    names: Names<'s>,
}

/// The listing that a tool has asked for. Such a compilation leaves out the dumps that flags ask for.
struct Shown {
    format: ListingFormat,
    text: String,
}

enum Failure {
    TooLarge,
    /// The heap had no room for a constant.
    OutOfMemory,
    Fault(String),
}

impl Compilers for CompilerThreads {
    fn start_thread(&self, number: usize) -> bool {
        if number == 0 && vm().flags().stress.deopt {
            invalidate::start_stress();
        }
        registry::spawn_helper(format!("compiler {number}"), STACK_BYTES, serve).is_ok()
    }
}

fn serve(thread: &mut InNative) -> ! {
    let mut backend = Backend::new(Target::host().unwrap_or_else(|error| fatal(error)));
    loop {
        policy().queue.wait_for_work(thread);
        thread.in_vm(|thread| {
            thread.scope(|thread| {
                if let Some(request) = policy().queue.take_most_urgent(thread) {
                    answer(thread, &mut backend, request);
                }
            });
            invalidate::sweep_if_worthwhile(thread);
        });
    }
}

fn answer(thread: &mut Mutator, backend: &mut Backend, request: Request) {
    let (id, started) = (compilers().compilations.fetch_add(1, Relaxed) + 1, Instant::now());
    let since = Interest::Compilation.begin();
    let mut attempt = |inlines| {
        let outcome = thread.as_native(|thread| {
            panic::catch_unwind(AssertUnwindSafe(|| compile(thread, backend, id, request, inlines, None)))
        });
        outcome.unwrap_or_else(|_| Err(Failure::Fault("the compiler panicked".into())))
    };
    let outcome = match attempt(true) {
        Err(Failure::TooLarge) if request.tier == Tier::Optimized => attempt(false),
        outcome => outcome,
    };
    if let Some(recorder) = Interest::Compilation.end(since) {
        recorder.record(thread, occurrence(since, id, request, &outcome));
    }
    let refuse = |why: &str| {
        log::refused(request, why);
        policy().statistics.lock().count_failure(request);
        policy().records.lock().of(request.method).refused = Some(request.tier);
    };
    match outcome {
        Ok(product) => install::install(thread, product, started),
        Err(Failure::OutOfMemory) => refuse("out of memory"),
        Err(Failure::TooLarge) => refuse("too large"),
        Err(Failure::Fault(fault)) if settings().is_strict => {
            fatal(format_args!("cannot compile {}: {fault}", request.method))
        }
        Err(Failure::Fault(fault)) => {
            console::warn(format_args!("cannot compile {}: {fault}", request.method));
            refuse(&fault);
        }
    }
    policy().statistics.lock().count_time(request.tier, started.elapsed());
    policy().records.lock().close(request);
}

fn occurrence<'a>(since: u64, number: u32, request: Request, outcome: &'a Result<Product, Failure>) -> Occurrence<'a> {
    let code = CodeId { number, level: request.level(outcome.as_ref().ok().is_none_or(|product| product.profiles)) };
    let outcome = match outcome {
        Ok(product) => Ok(product.machine.bytes.len()),
        Err(Failure::OutOfMemory) => Err("out of memory"),
        Err(Failure::TooLarge) => Err("too large"),
        Err(Failure::Fault(fault)) => Err(fault.as_str()),
    };
    Occurrence::Compiled { since, code, method: request.method, is_for_loop: request.loop_entry.is_some(), outcome }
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

fn compile<'s>(
    thread: &mut InNative<'s>,
    backend: &mut Backend,
    id: u32,
    request: Request,
    inlines: bool,
    mut shown: Option<&mut Shown>,
) -> Result<Product<'s>, Failure> {
    let (flags, settings) = (vm().flags(), settings());
    let optimizes = request.tier == Tier::Optimized;
    let profiles = !optimizes && settings.optimizes() && !is_trivial(request.method);
    let options = build::Options {
        optimizes,
        is_debuggable: is_debuggable(),
        profiles,
        speculates: optimizes && policy().records.lock().of(request.method).discards < MAX_DISCARDS,
        fails_guards: flags.stress.deopt,
        max_inline_size: if inlines { flags.max_inline_size } else { 0 },
        hot_inline_size: if inlines { flags.freq_inline_size } else { 0 },
        loop_entry: request.loop_entry,
    };
    let env = Compilation::new(thread, request);
    let mut graph = build::build(&env, env.root_id(), options).map_err(|_| Failure::TooLarge)?;
    let mut disabled = flags.disable_pass.clone();
    if is_debuggable() {
        // A debugger may ask for any object that a local holds, and for the locks that a frame has.
        disabled.extend(["escape".into(), "locks".into()]);
    }
    let choices = passes::Choices {
        optimizes,
        speculates: options.speculates,
        stress_seed: flags.stress.deopt.then_some(id),
        shows_locks: tool_interface::SHOWS_LOCKS.load(Relaxed),
        has_wide_vectors: backend.target().has_wide_vectors(),
        disabled: &disabled,
    };
    let format = shown.as_ref().map(|shown| shown.format);
    let is_chosen = |patterns: &Patterns| format.is_none() && patterns.match_method(request.method);
    let mut ssa = is_chosen(&settings.dump_ssa).then(String::new);
    let mut stages = (format == Some(ListingFormat::Page) || is_chosen(&settings.explained)).then(Stages::default);
    passes::run(&mut graph, &env, choices, &mut |pass, graph| {
        if let Some(stages) = &mut stages {
            stages.after_pass(pass, graph);
        }
        if let Some(text) = &mut ssa {
            *text += &format!("; after {pass}\n{graph}");
        }
    });
    if let Some(text) = ssa {
        log::dump(id, request, "ssa", &text);
    }
    let is_dumped = is_chosen(&settings.dump_clif);
    let enters_at_loop = request.loop_entry.is_some();
    let options = davit_ir_lowering::Options {
        counts_invocations: profiles,
        enters_at_loop,
        runs_peephole: optimizes && !disabled.iter().any(|pass| pass == PEEPHOLE_PASS),
        keeps_clif: is_dumped || format == Some(ListingFormat::Clif),
        keeps_listings: stages.is_some(),
    };
    let mut machine = backend.compile(&graph, &env, options).map_err(|error| match error {
        davit_ir_lowering::Error::FrameTooLarge => Failure::TooLarge,
        davit_ir_lowering::Error::Cranelift(fault) => Failure::Fault(fault),
    })?;
    if is_chosen(&settings.directives.printed) {
        log::machine_code(request, &machine.bytes);
    }
    if let Some(clif) = machine.clif.take() {
        match &mut shown {
            Some(shown) => shown.text = clif,
            None => log::dump(id, request, "clif", &clif),
        }
    }
    if is_dumped {
        log::dump_file(id, request, "bin", &machine.bytes);
    }
    let names = env.finish().ok_or(Failure::OutOfMemory)?;
    if let Some(stages) = stages {
        let text = stages.render(id, &graph, &machine, &names);
        match shown {
            Some(shown) => shown.text = text,
            None => explain::add_compilation(request.method, text),
        }
    }
    Ok(Product { id, request, profiles, nodes: graph.size() as u32, machine, names })
}
