//! The agents that have been started, whose transformers see each class file before it is parsed.

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_loader::{LoaderRef, Symbol};
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::{Handle, Mutator, Permanent, Result, Thrown, Value, allocation, call, strings};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::STATE;

pub(crate) static INSTRUMENTATION: KnownClass = KnownClass::new("sun/instrument/InstrumentationImpl");
static TRANSFORM: KnownMethod = INSTRUMENTATION.method(
    "transform",
    "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;Ljava/security/ProtectionDomain;[BZ)[B",
);
static MODULES: KnownClass = KnownClass::new("jdk/internal/module/Modules");
static LET_READ_AGENTS: KnownMethod = MODULES.method("transformedByAgent", "(Ljava/lang/Module;)V");

/// Java code knows an agent by its address.
pub(crate) struct Agent {
    pub jar: Box<Path>,
    /// Whether its manifest lets it add transformers that are capable of retransforming.
    pub may_retransform: bool,
    /// Whether it has plain transformers, and whether it has those that are capable of retransforming.
    pub has_transformers: [AtomicBool; 2],
    /// The threads, virtual ones too, that are in its transformers. The classes that they load are not shown to it.
    busy_threads: Mutex<FxHashSet<u32>>,
    /// Its `InstrumentationImpl`, which is constructed with the address of this value.
    pub instrumentation: OnceLock<Permanent>,
    next: OnceLock<&'static Agent>,
}

impl Agent {
    /// Adds an agent, which has no transformers yet, after all others.
    pub fn register(jar: &Path, may_retransform: bool) -> &'static Self {
        let agent: &Self = Box::leak(Box::new(Self {
            jar: jar.into(),
            may_retransform,
            has_transformers: Default::default(),
            busy_threads: Mutex::default(),
            instrumentation: OnceLock::new(),
            next: OnceLock::new(),
        }));
        let mut link = &STATE.first_agent;
        loop {
            let occupant = *link.get_or_init(|| agent);
            if std::ptr::eq(occupant, agent) {
                return agent;
            }
            link = &occupant.next;
        }
    }

    fn wants_class(&self, thread: &Mutator, is_retransformer: bool) -> bool {
        self.has_transformers[usize::from(is_retransformer)].load(Relaxed)
            && !self.busy_threads.lock().contains(&thread.lock_owner().index())
    }

    fn call<'s>(&self, thread: &mut Mutator<'s>, method: &KnownMethod, arguments: &[Value]) -> Result<Value<'s>> {
        self.busy_threads.lock().insert(thread.lock_owner().index());
        let result = call(thread, method, arguments);
        self.busy_threads.lock().remove(&thread.lock_owner().index());
        result
    }
}

pub(crate) fn all() -> impl Iterator<Item = &'static Agent> {
    std::iter::successors(STATE.first_agent.get().copied(), |agent| agent.next.get().copied())
}

/// What the agents make of a class file, if they change it. Their exceptions are ignored, as the specification says.
pub(crate) fn transform(
    thread: &mut Mutator,
    loader: LoaderRef,
    name: Option<Symbol>,
    domain: Option<Handle>,
    bytes: &[u8],
) -> Option<Vec<u8>> {
    if !all().any(|agent| [false, true].into_iter().any(|kind| agent.wants_class(thread, kind))) {
        return None;
    }
    thread.scope(|thread| run_transformers(thread, loader, name, domain, bytes)).unwrap_or_else(|Thrown| {
        thread.take_exception();
        None
    })
}

fn run_transformers(
    thread: &mut Mutator,
    loader: LoaderRef,
    name: Option<Symbol>,
    domain: Option<Handle>,
    bytes: &[u8],
) -> Result<Option<Vec<u8>>> {
    let package = name.and_then(|name| loader.package(name.package())).filter(|package| package.module.name.is_some());
    let module = package.and_then(|package| thread.root_handle(&package.module.object));
    let name = name.map(|name| strings::from_symbol(thread, name)).transpose()?;
    let (original, mut changed) = (allocation::new_array_of(thread, bytes)?, None);
    for is_retransformer in [false, true] {
        for agent in all() {
            if !agent.wants_class(thread, is_retransformer) {
                continue;
            }
            let references = [
                agent.instrumentation.get().map(|object| object.handle()),
                module,
                thread.root_handle(&loader.object()),
                name,
                None,
                domain,
                changed.or(Some(original)),
            ];
            let arguments = [&references.map(Value::from)[..], &[is_retransformer.into()]].concat();
            let Some(result) = agent.call(thread, &TRANSFORM, &arguments)?.reference() else { continue };
            if changed.replace(result).is_none() && module.is_some() {
                agent.call(thread, &LET_READ_AGENTS, &[module.into()])?;
            }
        }
    }
    Ok(thread.get_nullable(changed).map(|changed| changed.elements::<u8>().to_vec()))
}
