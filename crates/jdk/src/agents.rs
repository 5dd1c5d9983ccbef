//! `-javaagent`: starting agents, and showing them each class file before it is parsed.
//!
//! The VM itself does the work of the JDK's `libinstrument`, so there is no JVMTI between the two.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use davit_gc::Root;
use davit_loader::{LoaderRef, Symbol};
use davit_runtime::known::{KnownClass, KnownMethod};
use davit_runtime::release::AGENT_WARNINGS;
use davit_runtime::{
    Handle, Result, Thread, Value, allocation, call, call_virtual, construct, exception, strings, throwables, vm,
};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::boot;
use crate::jni::platform_string;

static INSTRUMENTATION: KnownClass = KnownClass::new("sun/instrument/InstrumentationImpl");
static CALL_PREMAIN: KnownMethod =
    INSTRUMENTATION.method("loadClassAndCallPremain", "(Ljava/lang/String;Ljava/lang/String;)V");
static TRANSFORM: KnownMethod = INSTRUMENTATION.method(
    "transform",
    "(Ljava/lang/Module;Ljava/lang/ClassLoader;Ljava/lang/String;Ljava/lang/Class;Ljava/security/ProtectionDomain;[BZ)[B",
);
static MODULES: KnownClass = KnownClass::new("jdk/internal/module/Modules");
static LET_READ_AGENTS: KnownMethod = MODULES.method("transformedByAgent", "(Ljava/lang/Module;)V");
static JAR: KnownClass = KnownClass::new("java/util/jar/JarFile");
static GET_MANIFEST: KnownMethod = JAR.method("getManifest", "()Ljava/util/jar/Manifest;");
static ZIP: KnownClass = KnownClass::new("java/util/zip/ZipFile");
static CLOSE: KnownMethod = ZIP.method("close", "()V");
static MANIFEST: KnownClass = KnownClass::new("java/util/jar/Manifest");
static GET_ATTRIBUTES: KnownMethod = MANIFEST.method("getMainAttributes", "()Ljava/util/jar/Attributes;");
static ATTRIBUTES: KnownClass = KnownClass::new("java/util/jar/Attributes");
static GET_VALUE: KnownMethod = ATTRIBUTES.method("getValue", "(Ljava/lang/String;)Ljava/lang/String;");

/// Java code knows an agent by its address.
pub(crate) struct Agent {
    pub jar: Box<Path>,
    /// Whether its manifest lets it add the second kind of transformer.
    pub may_retransform: bool,
    /// Whether it has plain transformers, and whether it has those that are capable of retransforming.
    pub has_transformers: [AtomicBool; 2],
    /// The threads, virtual ones too, that are in its transformers. The classes that they load are not shown to it.
    busy_threads: Mutex<FxHashSet<u32>>,
    instrumentation: Root,
    next: OnceLock<&'static Agent>,
}

static FIRST: OnceLock<&'static Agent> = OnceLock::new();

impl Agent {
    fn wants_class(&self, thread: &Thread, is_retransformer: bool) -> bool {
        self.has_transformers[usize::from(is_retransformer)].load(Relaxed)
            && !self.busy_threads.lock().contains(&thread.index())
    }

    fn call(&self, thread: &mut Thread, method: &KnownMethod, arguments: &[Value]) -> Result<Value> {
        self.busy_threads.lock().insert(thread.index());
        let result = call(thread, method, arguments);
        self.busy_threads.lock().remove(&thread.index());
        result
    }
}

pub(crate) fn all() -> impl Iterator<Item = &'static Agent> {
    std::iter::successors(FIRST.get().copied(), |agent| agent.next.get().copied())
}

/// Runs the agents of the command line, or says which one failed and why.
pub(crate) fn start_all(thread: &mut Thread) -> Result<(), String> {
    vm().options.agents.iter().try_for_each(|agent| {
        let mut parts = agent.0.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let (jar, options) = (Path::new(parts.next().unwrap_or_default()), parts.next());
        thread.scope(|thread| {
            start(thread, jar, "Premain-Class", &CALL_PREMAIN, options).map_err(|thrown| {
                format!("the agent {} failed: {}", jar.display(), exception::history(thread.get(thread.catch(thrown))))
            })
        })
    })
}

/// Runs the agent that an executable jar names as its `Launcher-Agent-Class`.
pub(crate) fn start_launcher_agent(thread: &mut Thread, jar: &Path) -> Result<()> {
    static CALL_AGENTMAIN: KnownMethod =
        INSTRUMENTATION.method("loadClassAndCallAgentmain", "(Ljava/lang/String;Ljava/lang/String;)V");
    start(thread, jar, "Launcher-Agent-Class", &CALL_AGENTMAIN, Some("".as_ref())).map_err(|thrown| {
        // The launcher catches it, and says only which jar failed.
        let failure = thread.catch(thrown);
        exception::print(thread, failure);
        thread.throw_object(thread.get(failure))
    })
}

fn start(
    thread: &mut Thread,
    jar: &Path,
    class_attribute: &str,
    entry: &KnownMethod,
    options: Option<&OsStr>,
) -> Result<()> {
    let path = platform_string(thread, jar.as_os_str())?;
    let [class, boot_path, may_retransform] =
        read_manifest(thread, path, [class_attribute, "Boot-Class-Path", "Can-Retransform-Classes"])?;
    let missing = format_args!("its manifest has no {class_attribute} attribute");
    let class = class.ok_or_else(|| thread.throw(throwables::ILLEGAL_ARGUMENT, missing))?;
    for entry in boot_path.unwrap_or_default().split_whitespace() {
        vm().classes.append_to_boot_class_path(jar.with_file_name("").join(entry));
    }
    append_to_class_path(thread, path)?;

    let agent: &Agent = Box::leak(Box::new(Agent {
        jar: jar.into(),
        may_retransform: may_retransform.is_some_and(|value| value.eq_ignore_ascii_case("true")),
        has_transformers: Default::default(),
        busy_threads: Mutex::default(),
        instrumentation: vm().heap.roots().strong().add(None),
        next: OnceLock::new(),
    }));
    while all().last().map_or(&FIRST, |last| &last.next).set(agent).is_err() {}
    let arguments = [(std::ptr::from_ref(agent) as i64).into(), false.into(), false.into(), false.into()];
    let instrumentation = match AGENT_WARNINGS.holds() {
        false => construct(thread, &INSTRUMENTATION, "(JZZ)V", &arguments[..3])?,
        true => construct(thread, &INSTRUMENTATION, "(JZZZ)V", &arguments)?,
    };
    agent.instrumentation.set(Some(instrumentation.raw()));
    let class = strings::new(thread, &class)?;
    let options = options.map(|options| platform_string(thread, options)).transpose()?;
    call(thread, entry, &[instrumentation.into(), class.into(), options.into()]).map(drop)
}

fn read_manifest<const N: usize>(thread: &mut Thread, path: Handle, names: [&str; N]) -> Result<[Option<String>; N]> {
    let jar = construct(thread, &JAR, "(Ljava/lang/String;)V", &[path.into()])?;
    let manifest = call(thread, &GET_MANIFEST, &[jar.into()])?;
    call(thread, &CLOSE, &[jar.into()])?;
    let mut values = [const { None }; N];
    if manifest.reference().is_some() {
        let attributes = call(thread, &GET_ATTRIBUTES, &[manifest])?;
        for (value, name) in values.iter_mut().zip(names) {
            let name = strings::new(thread, name)?;
            let text = call(thread, &GET_VALUE, &[attributes, name.into()])?.reference();
            *value = thread.get_nullable(text).map(|text| strings::to_text(text).trim().to_owned());
        }
    }
    Ok(values)
}

/// Adds a jar to the system class loader's search, through the method that the JDK documents for this.
pub(crate) fn append_to_class_path(thread: &mut Thread, jar: Handle) -> Result<()> {
    const APPEND: &str = "appendToClassPathForInstrumentation";
    let loader = boot::system_loader();
    let method =
        thread.get_nullable(loader).and_then(|loader| loader.klass().find_method(APPEND, "(Ljava/lang/String;)V"));
    let lacking = format_args!("the system class loader has no method {APPEND}");
    let method = method.ok_or_else(|| thread.throw(throwables::UNSUPPORTED_OPERATION, lacking))?;
    call_virtual(thread, method, &[loader.into(), jar.into()]).map(drop)
}

/// What the agents make of a class file, if they change it. Their exceptions are ignored, as the specification says.
pub(crate) fn transform(
    thread: &mut Thread,
    loader: LoaderRef,
    name: Option<Symbol>,
    domain: Option<Handle>,
    bytes: &[u8],
) -> Option<Vec<u8>> {
    if !all().any(|agent| [false, true].into_iter().any(|kind| agent.wants_class(thread, kind))) {
        return None;
    }
    let result = thread.scope(|thread| run_transformers(thread, loader, name, domain, bytes));
    result.inspect_err(|_| _ = thread.take_exception()).ok().flatten()
}

fn run_transformers(
    thread: &mut Thread,
    loader: LoaderRef,
    name: Option<Symbol>,
    domain: Option<Handle>,
    bytes: &[u8],
) -> Result<Option<Vec<u8>>> {
    let package = name.and_then(|name| loader.package(name.package())).filter(|package| package.module.name.is_some());
    let module = package.and_then(|package| Handle::from_root(package.module.object));
    let name = name.map(|name| strings::from_symbol(thread, name)).transpose()?;
    let (original, mut changed) = (allocation::new_array_of(thread, bytes)?, None);
    for is_retransformer in [false, true] {
        for agent in all() {
            if !agent.wants_class(thread, is_retransformer) {
                continue;
            }
            let references = [
                Handle::from_root(agent.instrumentation),
                module,
                Handle::from_root(loader.object()),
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
