//! Java agents, from `-javaagent` or from a tool: reading an agent's manifest, and starting it.
//!
//! The VM itself does the work of the JDK's `libinstrument`, so there is no JVMTI between the two. It uses `classes`,
//! which runs the agents' transformers, and `jni`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use davit_runtime::known::{KnownClass, KnownField, KnownMethod};
use davit_runtime::release::AGENT_WARNINGS;
use davit_runtime::{
    Handle, Mutator, Permanent, Reference, Result, Thrown, call, call_virtual, console, construct, exception, strings,
    throw, throwables, vm,
};

use crate::classes::loaders::system_loader;
use crate::classes::transformers::{Agent, INSTRUMENTATION};
use crate::jni::platform_string;

static CALL_PREMAIN: KnownMethod =
    INSTRUMENTATION.method("loadClassAndCallPremain", "(Ljava/lang/String;Ljava/lang/String;)V");
static CALL_AGENTMAIN: KnownMethod =
    INSTRUMENTATION.method("loadClassAndCallAgentmain", "(Ljava/lang/String;Ljava/lang/String;)V");

static JAR: KnownClass = KnownClass::new("java/util/jar/JarFile");
static GET_MANIFEST: KnownMethod = JAR.method("getManifest", "()Ljava/util/jar/Manifest;");
static ZIP: KnownClass = KnownClass::new("java/util/zip/ZipFile");
static CLOSE: KnownMethod = ZIP.method("close", "()V");
static MANIFEST: KnownClass = KnownClass::new("java/util/jar/Manifest");
static GET_ATTRIBUTES: KnownMethod = MANIFEST.method("getMainAttributes", "()Ljava/util/jar/Attributes;");
static ATTRIBUTES: KnownClass = KnownClass::new("java/util/jar/Attributes");
static GET_VALUE: KnownMethod = ATTRIBUTES.method("getValue", "(Ljava/lang/String;)Ljava/lang/String;");

static INVOCATION_FAILURE: KnownClass = KnownClass::new("java/lang/reflect/InvocationTargetException");
static TARGET: KnownField<Reference> = INVOCATION_FAILURE.field("target");

/// The JDK calls an agent by reflection, which wraps what the agent throws.
fn describe_failure(thread: &Mutator, jar: &Path, thrown: Thrown) -> String {
    let failure = thread.get(thread.catch(thrown));
    let target = if INVOCATION_FAILURE.is_instance(failure) { failure.reference(&TARGET) } else { None };
    format!("the agent {} failed: {}", jar.display(), exception::history(target.unwrap_or(failure)))
}

/// Runs the agents of the command line, or says which one failed and why.
pub(crate) fn start_all(thread: &mut Mutator) -> Result<(), String> {
    for agent in &vm().options.agents {
        let mut parts = agent.0.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let (jar, options) = (Path::new(parts.next().unwrap_or_default()), parts.next());
        thread.scope(|thread| {
            start(thread, jar, "Premain-Class", &CALL_PREMAIN, options, false)
                .map_err(|thrown| describe_failure(thread, jar, thrown))
        })?;
    }
    Ok(())
}

/// Runs the agent that an executable jar names as its `Launcher-Agent-Class`.
pub(crate) fn start_launcher_agent(thread: &mut Mutator, jar: &Path) -> Result<()> {
    start(thread, jar, "Launcher-Agent-Class", &CALL_AGENTMAIN, Some("".as_ref()), false).map_err(|thrown| {
        // The launcher catches it, and says only which jar failed.
        let failure = thread.catch(thrown);
        exception::print(thread, failure);
        thread.throw_object(thread.get(failure))
    })
}

pub(crate) enum LateFailure {
    /// The jar cannot be read, or names no `Agent-Class`.
    BadJar,
    NotStarted,
}

/// Runs an agent that a tool has sent. The tool learns only the kind of a failure, so its cause goes to standard error.
pub(crate) fn start_late(thread: &mut Mutator, jar: &Path, options: Option<&OsStr>) -> Result<(), LateFailure> {
    const ATTRIBUTE: &str = "Agent-Class";
    let class = platform_string(thread, jar.as_os_str()).and_then(|path| read_manifest(thread, path, [ATTRIBUTE]));
    let failure = if matches!(class, Ok([Some(_)])) { LateFailure::NotStarted } else { LateFailure::BadJar };
    let warns = !vm().options.is_given("EnableDynamicAgentLoading");
    class.and_then(|_| start(thread, jar, ATTRIBUTE, &CALL_AGENTMAIN, options, warns)).map_err(|thrown| {
        console::warn(describe_failure(thread, jar, thrown));
        failure
    })
}

/// If it `warns`, a JDK that can says that an agent has been loaded into a running VM.
fn start(
    thread: &mut Mutator,
    jar: &Path,
    class_attribute: &str,
    entry: &KnownMethod,
    options: Option<&OsStr>,
    warns: bool,
) -> Result<()> {
    let path = platform_string(thread, jar.as_os_str())?;
    let [class, boot_path, may_retransform] =
        read_manifest(thread, path, [class_attribute, "Boot-Class-Path", "Can-Retransform-Classes"])?;
    let missing = format_args!("its manifest has no {class_attribute} attribute");
    let class = class.ok_or_else(|| throw(thread, throwables::ILLEGAL_ARGUMENT, missing))?;
    for entry in boot_path.unwrap_or_default().split_whitespace() {
        vm().classes.append_to_boot_class_path(jar.with_file_name("").join(entry));
    }
    append_to_class_path(thread, path)?;

    let agent = Agent::register(jar, may_retransform.is_some_and(|value| value.eq_ignore_ascii_case("true")));
    let arguments = [(std::ptr::from_ref(agent) as i64).into(), false.into(), false.into(), warns.into()];
    let instrumentation = if AGENT_WARNINGS.holds() {
        construct(thread, &INSTRUMENTATION, "(JZZZ)V", &arguments)?
    } else {
        construct(thread, &INSTRUMENTATION, "(JZZ)V", &arguments[..3])?
    };
    agent.instrumentation.get_or_init(|| Permanent::new(thread.get(instrumentation)));
    let class = strings::new(thread, &class)?;
    let options = options.map(|options| platform_string(thread, options)).transpose()?;
    call(thread, entry, &[instrumentation.into(), class.into(), options.into()]).map(drop)
}

fn read_manifest<const N: usize>(thread: &mut Mutator, path: Handle, names: [&str; N]) -> Result<[Option<String>; N]> {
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
pub(crate) fn append_to_class_path(thread: &mut Mutator, jar: Handle) -> Result<()> {
    const APPEND: &str = "appendToClassPathForInstrumentation";
    let loader = system_loader();
    let method =
        thread.get_nullable(loader).and_then(|loader| loader.klass().find_method(APPEND, "(Ljava/lang/String;)V"));
    let lacking = format_args!("the system class loader has no method {APPEND}");
    let method = method.ok_or_else(|| throw(thread, throwables::UNSUPPORTED_OPERATION, lacking))?;
    call_virtual(thread, method, &[loader.into(), jar.into()]).map(drop)
}
