//! The compiler threads, and one method's way from bytecode to machine code.
//!
//! A compiler thread is safe except while it reads the heap, so it never holds up a collection for long. It uses all the other
//! folders, and none of them uses it.

mod environment;
mod inspection;
mod install;
mod reuse;

use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use davit_classfile::bytecode::{Instruction, instructions};
use davit_ir::{Environment, build, passes};
use davit_ir_lowering::{Backend, MachineCode, PEEPHOLE_PASS, Target};
use davit_loader::MethodRef;
use davit_runtime::debugging::is_debuggable;
use davit_runtime::inspection::ListingFormat;
use davit_runtime::recording::{CodeId, Interest, Occurrence};
use davit_runtime::{InNative, Mutator, Result, console, fatal, registry, tool_interface, vm};

use self::environment::{Compilation, ReassignedFinals, Secrecy};
use self::reuse::{Recording, Traits, restoring};
use crate::code::Request;
use crate::code::names::Names;
use crate::options::pattern::Patterns;
use crate::options::{Tier, settings};
use crate::policy::queue::Job;
use crate::policy::tiers::MAX_DISCARDS;
use crate::policy::{Compilers, invalidate, policy};
use crate::report::explain::Stages;
use crate::report::{explain, log};

/// The builder recurses as it inlines.
const STACK_BYTES: usize = 16 << 20;
const RESTORER_STACK_BYTES: usize = 1 << 20;

/// Frames are moved out of provisional code when no job waits, or else after this many upgrades.
const UPGRADES_PER_SAFEPOINT: u32 = 32;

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
    traits: Traits,
    is_restored: bool,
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

    fn start_restorer(&self) -> bool {
        registry::spawn_helper("code restorer".into(), RESTORER_STACK_BYTES, restoring::serve).is_ok()
    }

    fn restore(&self, thread: &mut Mutator, method: MethodRef) {
        restoring::answer_offer(thread, method);
    }
}

fn serve(thread: &mut InNative) -> ! {
    let mut backend = Backend::new(Target::host().unwrap_or_else(|error| fatal(error)));
    let mut upgrades = 0;
    loop {
        policy().queue.wait_for_work(thread);
        thread.in_vm(|thread| {
            thread.scope(|thread| match policy().queue.take_most_urgent(thread) {
                Some(Job::Compile(request)) => answer(thread, &mut backend, request),
                Some(Job::Upgrade(request)) => upgrades += u32::from(upgrade(thread, &mut backend, request)),
                None => {}
            });
            if upgrades >= UPGRADES_PER_SAFEPOINT || upgrades > 0 && !policy().queue.has_work() {
                invalidate::leave_provisional_code(thread);
                upgrades = 0;
            }
            invalidate::sweep_if_worthwhile(thread);
        });
    }
}

fn answer(thread: &mut Mutator, backend: &mut Backend, request: Request) {
    let is_served = || {
        let mut records = policy().records.lock();
        records.of(request.method).best(request.loop_entry).is_some_and(|code| {
            code.is_restored
                && (code.request.tier > request.tier || code.request == request && request.tier == Tier::Optimized)
        })
    };
    // Stored code may have come while the request waited.
    if !is_served() && !restoring::answer_request(thread, request) {
        let secrecy = if settings().reuses_code() { Secrecy::Guarded } else { Secrecy::Open };
        compile_and_install(thread, backend, request, secrecy);
    }
    policy().records.lock().close(request);
}

/// Replaces provisional code by code that knows every constant, and says whether there was any.
fn upgrade(thread: &mut Mutator, backend: &mut Backend, request: Request) -> bool {
    let is_in_use =
        policy().records.lock().of(request.method).best(request.loop_entry).is_some_and(|code| code.is_provisional);
    if is_in_use {
        compile_and_install(thread, backend, request, Secrecy::Open);
    }
    is_in_use
}

fn compile_and_install(thread: &mut Mutator, backend: &mut Backend, request: Request, secrecy: Secrecy) {
    let (id, started) = (compilers().compilations.fetch_add(1, Relaxed) + 1, Instant::now());
    let since = Interest::Compilation.begin();
    let mut attempt = |inlines| {
        let outcome = thread.as_native(|thread| {
            panic::catch_unwind(AssertUnwindSafe(|| compile(thread, backend, id, request, inlines, secrecy, None)))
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
        Ok(product) => _ = install::install(thread, product, started),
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
}

fn occurrence<'a>(since: u64, number: u32, request: Request, outcome: &'a Result<Product, Failure>) -> Occurrence<'a> {
    let code =
        CodeId { number, level: request.level(outcome.as_ref().ok().is_none_or(|product| product.traits.profiles)) };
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
    secrecy: Secrecy,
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
    let compilation = Compilation::new(thread, request, secrecy);
    let may_be_kept = settings.reuses_code() && shown.is_none() && crate::stored::is_reloadable(request.method);
    let recording = (compilation.may_be_stored() || may_be_kept).then(|| Recording::new(&compilation));
    let env = recording.as_ref().map_or(&compilation as &dyn Environment, |recording| recording);
    let mut graph = build::build(env, compilation.root_id(), options).map_err(|_| Failure::TooLarge)?;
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
    passes::run(&mut graph, env, choices, &mut |pass, graph| {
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
    let mut machine = backend.compile(&graph, env, options).map_err(|error| match error {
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
    let traits = Traits { profiles, is_provisional: compilation.is_provisional(), nodes: graph.size() as u32 };
    if let Some((store, recording)) = settings.store().zip(recording) {
        reuse::store(store, request, recording, traits, &machine);
    }
    let names = compilation.finish().ok_or(Failure::OutOfMemory)?;
    if let Some(stages) = stages {
        let text = stages.render(id, &graph, &machine, &names);
        match shown {
            Some(shown) => shown.text = text,
            None => explain::add_compilation(request.method, text),
        }
    }
    Ok(Product { id, request, traits, is_restored: false, machine, names })
}
