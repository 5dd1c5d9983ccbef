//! The event `ClassFileLoadHook`: agents see each class file before it is parsed, and may give another in its place.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use davit_classfile::ClassFile;
use davit_loader::{ExportTarget, KlassRef, LoaderKind, LoaderRef, ModuleRef, Symbol, Transformed};
use davit_platform::c_heap;
use davit_runtime::known::{self, KnownClass, KnownMethod};
use davit_runtime::tool_interface::Event;
use davit_runtime::{Handle, Mutator, call, vm};

use crate::capabilities::Can;
use crate::environment::Environment;
use crate::error::keeping_exception;
use crate::events::{self, Argument};
use crate::phase::Phase;

static MODULES: KnownClass = KnownClass::new("jdk/internal/module/Modules");
static LET_READ_AGENTS: KnownMethod = MODULES.method("transformedByAgent", "(Ljava/lang/Module;)V");

/// What agents are told about a class file.
#[derive(Clone, Copy)]
struct Subject<'a> {
    redefined: Option<Handle<'a>>,
    loader: LoaderRef,
    name: Option<Symbol<'a>>,
    domain: Option<Handle<'a>>,
}

/// What agents make of the file of a class that is being loaded, if they change it.
pub fn transform_loaded(
    thread: &mut Mutator,
    loader: LoaderRef,
    name: Option<Symbol>,
    domain: Option<Handle>,
    bytes: &[u8],
) -> Option<Transformed> {
    let file = transform(thread, Subject { redefined: None, loader, name, domain }, bytes, true)?;
    let name = name.or_else(|| Some(ClassFile::parse(&file.bytes).ok()?.name));
    if let Some(package) = name.and_then(|name| loader.package(name.package())) {
        let_read_agents(thread, package.module);
    }
    Some(file)
}

/// What agents make of a new file for a class. Only those that can retransform see a retransformation.
pub fn transform_redefined(
    thread: &mut Mutator,
    (klass, mirror): (KlassRef, Handle),
    bytes: Vec<u8>,
    is_retransformation: bool,
) -> Transformed {
    if events::listeners(thread, Event::ClassFileLoadHook).is_empty() {
        return Transformed { bytes, initial: None };
    }
    let_read_agents(thread, klass.module());
    let domain = thread.get(mirror).reference(&known::class::PROTECTION_DOMAIN).map(|domain| thread.handle(domain));
    let subject = Subject { redefined: Some(mirror), loader: klass.loader, name: Some(klass.name()), domain };
    transform(thread, subject, &bytes, !is_retransformation).unwrap_or(Transformed { bytes, initial: None })
}

fn transform(thread: &mut Mutator, subject: Subject, bytes: &[u8], is_for_all: bool) -> Option<Transformed> {
    let sees_early_classes = Can::GENERATE_EARLY_CLASS_HOOK_EVENTS | Can::GENERATE_ALL_CLASS_HOOK_EVENTS;
    let mut listeners = events::listeners(thread, Event::ClassFileLoadHook);
    listeners.retain(|environment| environment.phase() != Phase::Primordial || environment.can(sees_early_classes));
    let mut ask_all = |retransforms: bool, bytes: &[u8]| {
        let mut changed: Option<Vec<u8>> = None;
        for environment in listeners.iter().filter(|it| it.retransforms.get() == Some(&retransforms)) {
            let answer = thread.scope(|thread| ask(thread, environment, subject, changed.as_deref().unwrap_or(bytes)));
            changed = answer.or(changed);
        }
        changed
    };
    let initial = if is_for_all { ask_all(false, bytes) } else { None };
    match ask_all(true, initial.as_deref().unwrap_or(bytes)) {
        Some(last) => Some(Transformed { bytes: last, initial: initial.or_else(|| Some(bytes.to_vec())) }),
        None => initial.map(|bytes| Transformed { bytes, initial: None }),
    }
}

fn ask(thread: &mut Mutator, environment: &Environment, subject: Subject, bytes: &[u8]) -> Option<Vec<u8>> {
    let name = subject.name.map(|name| [name.0, &[0]].concat());
    let (mut new_length, mut new_bytes) = (0i32, ptr::null_mut::<u8>());
    let arguments: [Argument; 8] = [
        subject.redefined.into(),
        thread.root_handle(&subject.loader.object()).into(),
        name.as_ref().map_or(0, |name| name.as_ptr() as usize).into(),
        subject.domain.into(),
        (bytes.len() as i32).into(),
        (bytes.as_ptr() as usize).into(),
        (&raw mut new_length as usize).into(),
        (&raw mut new_bytes as usize).into(),
    ];
    // SAFETY: these are the event's arguments. An agent leaves null, or a block of that length from `Allocate`.
    unsafe {
        events::post_to(thread, environment, Event::ClassFileLoadHook, &arguments);
        if new_bytes.is_null() {
            return None;
        }
        let changed = std::slice::from_raw_parts(new_bytes, new_length.max(0) as usize).to_vec();
        c_heap::free(new_bytes.cast());
        Some(changed)
    }
}

/// The code that an agent adds calls the agent's classes, which are on the class path or the boot class path.
fn let_read_agents(thread: &mut Mutator, module: ModuleRef) {
    if module.name.is_none() || Phase::current() < Phase::Start || module.reads_agents.load(Acquire) {
        return;
    }
    // The JDK is told only once, since that loads classes. Other threads do not wait for it, and need only this.
    for loader in vm().classes.all_loaders() {
        if matches!(loader.kind, LoaderKind::Boot | LoaderKind::Application) {
            module.add_reads(ExportTarget::Module(loader.unnamed_module()));
        }
    }
    if module.reads_agents.swap(true, AcqRel) {
        return;
    }
    keeping_exception(thread, |thread| {
        let object = thread.root_handle(&module.object);
        _ = call(thread, &LET_READ_AGENTS, &[object.into()]);
    });
}
