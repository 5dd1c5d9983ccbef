//! Answers tools about a running VM.
//!
//! Compilations keep no listings, so a method is compiled once more for its listing, in the tier that it has reached
//! and from its present profile. That code is not installed.

use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Sender};

use davit_ir_lowering::{Backend, Target};
use davit_loader::MethodRef;
use davit_runtime::inspection::{CompilerActivity, CompilerInspection, InstalledCode, ListingFormat, Listings};
use davit_runtime::tool_interface::CodeDescription;
use davit_runtime::{InNative, Mutator, fatal, registry, vm};
use parking_lot::{Condvar, Mutex};

use super::environment::Secrecy;
use super::{CompilerThreads, Failure, STACK_BYTES, Shown, compile, compilers};
use crate::code::{Code, Request};
use crate::options::pattern::Patterns;
use crate::options::{Tier, settings};
use crate::policy::{policy, retuning};
use crate::report::explain::Snapshot;
use crate::report::log;

/// The most methods that one request compiles.
const MAX_METHODS: usize = 200;
/// A wide pattern matches thousands of methods that are not compiled, of which only the warmest are of interest.
const MAX_REMARKS: usize = 5;

struct Job {
    pattern: String,
    format: ListingFormat,
    reply: Sender<Result<Listings, String>>,
}

static JOBS: Mutex<Vec<Job>> = Mutex::new(Vec::new());
static HAS_JOBS: Condvar = Condvar::new();

impl CompilerInspection for CompilerThreads {
    fn activity(&self) -> CompilerActivity {
        policy().statistics.lock().activity()
    }

    fn installed_code(&self, _: &Mutator) -> Vec<InstalledCode> {
        policy().map_installed(|code| {
            let method = code.request.method;
            InstalledCode {
                id: code.id,
                level: code.level(),
                is_retired: code.is_retired.load(Relaxed),
                method: format!("{}.{}{}", method.holder, method.name(), method.descriptor()),
                addresses: code.memory.clone(),
            }
        })
    }

    fn describe_code(&self, _: &Mutator) -> Vec<CodeDescription> {
        policy().map_installed(Code::describe)
    }

    fn list(&self, thread: &mut Mutator, pattern: &str, format: ListingFormat) -> Result<Listings, String> {
        // The caller's stack may be too small for the builder.
        static STARTED: OnceLock<std::io::Result<()>> = OnceLock::new();
        let (reply, answer) = mpsc::channel();
        thread.in_native(|| {
            let started = STARTED.get_or_init(|| registry::spawn_helper("explainer".into(), STACK_BYTES, serve));
            started.as_ref().map_err(|error| format!("no thread can be started to compile: {error}"))?;
            JOBS.lock().push(Job { pattern: pattern.to_owned(), format, reply });
            HAS_JOBS.notify_one();
            answer.recv().map_err(|error| error.to_string())?
        })
    }

    fn flags_changed(&self, thread: &Mutator) {
        retuning::apply(thread);
    }
}

fn serve(thread: &mut InNative) -> ! {
    let mut backend = Backend::new(Target::host().unwrap_or_else(|error| fatal(error)));
    loop {
        let mut jobs = JOBS.lock();
        HAS_JOBS.wait_while(&mut jobs, |jobs| jobs.is_empty());
        let Job { pattern, format, reply } = jobs.remove(0);
        drop(jobs);
        _ = reply.send(thread.in_vm(|thread| thread.scope(|thread| list(thread, &mut backend, &pattern, format))));
    }
}

fn list(thread: &mut Mutator, backend: &mut Backend, pattern: &str, format: ListingFormat) -> Result<Listings, String> {
    let patterns = Patterns::from_iter([pattern]);
    let methods = vm().classes.classes().into_iter().flat_map(|class| class.methods()).map(MethodRef::runnable);
    let (compiled, mut others): (Vec<_>, Vec<_>) =
        methods.filter(|&method| patterns.match_method(method)).partition(|&method| best_request(method).is_some());
    if compiled.is_empty() && others.is_empty() {
        return Err(format!("{pattern} matches no loaded method; a pattern looks like java.lang.String::hash*"));
    }
    if compiled.len() > MAX_METHODS {
        return Err(format!("{pattern} matches {} compiled methods, and the limit is {MAX_METHODS}", compiled.len()));
    }
    others.sort_by_cached_key(|method| std::cmp::Reverse(method.header.invocations.load(Relaxed)));
    let mut listings = Listings::default();
    listings.remarks.extend(others.iter().take(MAX_REMARKS).map(|&method| why_not_compiled(method)));
    if others.len() > MAX_REMARKS {
        listings.remarks.push(format!("{} more methods match and are not compiled", others.len() - MAX_REMARKS));
    }
    compiled.iter().for_each(|&method| _ = thread.keep_method(method));
    for method in compiled {
        match thread.scope(|thread| list_method(thread, backend, method, format)) {
            Ok(file) => listings.files.push(file),
            Err(why) => listings.remarks.push(format!("{} cannot be listed: {why}", method.describe())),
        }
    }
    Ok(listings)
}

/// What made the method's best code. Within a tier, code for the whole method goes before that for a loop.
fn best_request(method: MethodRef) -> Option<Request> {
    let records = policy().records.lock();
    let requests = records.get(method)?.codes.iter().map(|code| code.request);
    requests.max_by_key(|request| (request.tier, request.loop_entry.is_none()))
}

fn counts(method: MethodRef) -> String {
    let header = &method.header;
    format!("{} calls and {} loop iterations", header.invocations.load(Relaxed), header.back_edges.load(Relaxed))
}

fn why_not_compiled(method: MethodRef) -> String {
    let why = match settings().objection(method) {
        _ if method.bytecode().is_empty() => "it has no bytecode".into(),
        Some(objection) => objection.into(),
        None => format!("it has had {}, and is due at {}", counts(method), settings().earliest_thresholds()),
    };
    format!("{} is not compiled: {why}", method.describe())
}

fn list_method(
    thread: &mut Mutator,
    backend: &mut Backend,
    method: MethodRef,
    format: ListingFormat,
) -> Result<(String, String), String> {
    let request = best_request(method).ok_or("its code has just been retired")?;
    let id = compilers().compilations.fetch_add(1, Relaxed) + 1;
    let mut shown = Shown { format, text: String::new() };
    let mut attempt = |inlines| {
        thread.as_native(|thread| {
            let work = || compile(thread, backend, id, request, inlines, Secrecy::Open, Some(&mut shown)).map(drop);
            panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Failure::Fault("the compiler panicked".into())))
        })
    };
    let outcome = match attempt(true) {
        Err(Failure::TooLarge) if request.tier == Tier::Optimized => attempt(false),
        outcome => outcome,
    };
    outcome.map_err(|failure| match failure {
        Failure::TooLarge => "too large".to_owned(),
        Failure::OutOfMemory => "out of memory".to_owned(),
        Failure::Fault(fault) => fault,
    })?;
    Ok(match format {
        ListingFormat::Clif => (log::file_name(id, method, "clif"), log::header(request) + &shown.text),
        ListingFormat::Page => (log::file_name(id, method, "html"), page(id, request, &shown.text)),
    })
}

/// The page's history is what the method's record still knows.
fn page(id: u32, Request { method, tier, .. }: Request, compilation: &str) -> String {
    let mut page = Snapshot::of(method);
    page.note(None, format_args!("counted {}", counts(method)));
    if let Some(record) = policy().records.lock().get(method) {
        for failure in &record.failures {
            let (reason, bci, times) = (failure.reason, failure.bci, failure.compilations);
            page.note(None, format_args!("deoptimized earlier: {reason:?} at bytecode {bci}, in {times} compilations"));
        }
        let (discards, invalidations) = (record.discards, record.invalidations);
        if discards + invalidations > 0 {
            page.note(None, format_args!("code was given up {discards} times and invalidated {invalidations} times"));
        }
        record.codes.iter().for_each(|code| page.note_code(code));
    }
    page.note(Some(id), format_args!("compiled again by the {} tier for this page, and not installed", tier.name()));
    page.finish(compilation)
}
