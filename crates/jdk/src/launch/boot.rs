//! Taking the JDK from its first class to a system class loader.

use std::path::PathBuf;

use davit_flags::Options;
use davit_platform::{attach_socket, libjvm};

use davit_runtime::known::{self, KnownClass, KnownMethod};
use davit_runtime::release::REFLECTS_THROUGH_HANDLES;
use davit_runtime::tool_interface::{self, Milestone};
use davit_runtime::{
    InNative, Interpreter, Machine, Mutator, Result, Seams, StartError, Tiering, call, exception, initialize,
    lifecycle, load_boot_class, mirror, throw, throwables, vm,
};

use super::linkage::JdkLinkage;
use super::module_graph;
use crate::classes::loaders;
use crate::commands::flight_recorder;
use crate::natives::signal;
use crate::natives::system::SYSTEM;
use crate::{attach, exports, jni, properties, shutdown, threads};

static INIT_LIBRARY: KnownMethod = SYSTEM.method("initPhase1", "()V");
static INIT_MODULES: KnownMethod = SYSTEM.method("initPhase2", "(ZZ)I");
static INIT_LOADERS: KnownMethod = SYSTEM.method("initPhase3", "()V");
static GET_SYSTEM_LOADER: KnownMethod =
    known::loader::CLASS.method("getSystemClassLoader", "()Ljava/lang/ClassLoader;");

static UNSAFE_CONSTANTS: KnownClass = KnownClass::new("jdk/internal/misc/UnsafeConstants");

#[derive(Debug, thiserror::Error)]
pub enum BootError {
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("the JDK cannot be initialized: {0}")]
    Initialization(String),
    #[error("{0}")]
    Agent(String),
}

/// Starts the VM and initializes the JDK. The calling thread becomes Java's main thread, and is left safe.
pub fn boot(
    options: Options,
    machine: Machine,
    java_home: PathBuf,
    interpreter: &'static dyn Interpreter,
    tiering: &'static dyn Tiering,
) -> Result<(), BootError> {
    lifecycle::start(options, machine, java_home, Seams { interpreter, tiering, linkage: &JdkLinkage })?;
    davit_tooling::start();
    davit_recorder::install(properties::all);
    attach_socket::remove_stale();
    // SAFETY: the thread has just been attached, and is safe. No handle leaves this function.
    let thread = unsafe { InNative::current() }.expect("the VM attaches the thread that starts it");
    load_libraries().map_err(BootError::Initialization)?;
    if let Some(interface) = tool_interface::installed() {
        thread.in_vm(|thread| interface.load_agents(thread)).map_err(BootError::Agent)?;
    }
    thread.in_vm(|thread| {
        let booted = thread.scope(|thread| lifecycle::load_core_classes(thread).and_then(|()| initialize_jdk(thread)));
        booted.map_err(|thrown| BootError::Initialization(exception::history(thread.get(thread.catch(thrown)))))
    })?;
    thread.in_vm(attach::start);
    thread.in_vm(|thread| tool_interface::reach(thread, Milestone::Booted));
    attach::begin_serving();
    thread.in_vm(|thread| tool_interface::reach(thread, Milestone::Ready));
    jni::note_agents_started();
    thread.in_vm(|thread| thread.scope(flight_recorder::start_from_flags)).map_err(BootError::Agent)?;
    if vm().flags().management_server {
        thread.in_vm(|thread| thread.scope(start_management_agent)).map_err(BootError::Agent)?;
    }
    Ok(())
}

/// Provides the symbols of `libjvm`, and then loads `libjava`, which imports them.
fn load_libraries() -> Result<(), String> {
    // SAFETY: each export has the C type of its symbol, or takes no arguments and only reports that it is missing.
    unsafe { libjvm::stand_in(exports::addresses) }.map_err(|error| format!("cannot stand in for libjvm: {error}"))?;
    jni::load_java_library(&vm().java_home)
}

/// The agent reads the `com.sun.management` properties and the JDK's `management.properties` itself.
fn start_management_agent(thread: &mut Mutator) -> Result<(), String> {
    let started = loaders::load_system_class(thread, "jdk.internal.agent.Agent").and_then(|agent| {
        let start = agent.find_method("startAgent", "()V");
        let start = start.ok_or_else(|| throw(thread, throwables::NO_SUCH_METHOD, "startAgent"))?;
        call(thread, start, &[])
    });
    started.map(drop).map_err(|thrown| {
        format!("the management agent cannot start: {}", exception::summary(thread.get(thread.catch(thrown))))
    })
}

fn initialize_jdk(thread: &mut Mutator) -> Result<()> {
    tool_interface::reach(thread, Milestone::CoreLoaded);
    initialize(thread, &known::string::CLASS)?;
    initialize(thread, &SYSTEM)?;
    initialize(thread, &known::class::CLASS)?;
    describe_machine(thread)?;
    threads::create_main(thread)?;
    // `Method` gives the JDK its access to reflection objects, and `Finalizer` starts the threads that serve
    // references.
    for name in ["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"] {
        load_boot_class(thread, name).and_then(|class| initialize(thread, class))?;
    }
    call(thread, &INIT_LIBRARY, &[])?;
    lifecycle::prepare_errors(thread)?;
    signal::start(thread)?;
    if REFLECTS_THROUGH_HANDLES.holds() {
        load_boot_class(thread, "java/lang/invoke/MethodHandleNatives").and_then(|class| initialize(thread, class))?;
    }
    module_graph::boot(thread, |thread| {
        if call(thread, &INIT_MODULES, &[false.into(), false.into()])?.int() != 0 {
            // The JDK has said what is wrong with the modules.
            shutdown::halt(thread, 1);
        }
        Ok(())
    })?;
    tool_interface::reach(thread, Milestone::ModulesReady);
    call(thread, &INIT_LOADERS, &[])?;
    let loader = call(thread, &GET_SYSTEM_LOADER, &[])?.reference();
    loaders::set_system_loader(thread.get_nullable(loader));
    Ok(())
}

/// Overwrites the placeholders in `UnsafeConstants`.
fn describe_machine(thread: &mut Mutator) -> Result<()> {
    initialize(thread, &UNSAFE_CONSTANTS)?;
    let constants = [
        ("ADDRESS_SIZE0", size_of::<usize>() as i32),
        ("PAGE_SIZE", davit_platform::memory::page_size() as i32),
        ("BIG_ENDIAN", cfg!(target_endian = "big").into()),
        ("UNALIGNED_ACCESS", true.into()),
    ];
    for (name, value) in constants {
        mirror::set_static(thread, UNSAFE_CONSTANTS.get(), name, value.into())?;
    }
    Ok(())
}
