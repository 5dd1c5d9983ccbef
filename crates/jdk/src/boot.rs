//! Taking the JDK from its first class to a system class loader, and ending it.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use davit_flags::Options;
use davit_gc::Root;
use davit_platform::host_hooks;
use davit_runtime::known::{self, KnownClass, KnownMethod};
use davit_runtime::release::REFLECTS_THROUGH_HANDLES;
use davit_runtime::{
    Handle, Interpreter, Machine, Result, Seams, StartError, Thread, Tiering, Vm, call, exception, implicit,
    initialize, mirror, throwables, vm,
};

use crate::linkage::JdkLinkage;
use crate::natives::signal;
use crate::{agents, jni, launch, statistics, threads};

pub(crate) static SYSTEM: KnownClass = KnownClass::new("java/lang/System");
static INIT_LIBRARY: KnownMethod = SYSTEM.method("initPhase1", "()V");
static INIT_MODULES: KnownMethod = SYSTEM.method("initPhase2", "(ZZ)I");
static INIT_LOADERS: KnownMethod = SYSTEM.method("initPhase3", "()V");
static GET_SYSTEM_LOADER: KnownMethod =
    known::loader::CLASS.method("getSystemClassLoader", "()Ljava/lang/ClassLoader;");
static SHUTDOWN: KnownClass = KnownClass::new("java/lang/Shutdown");
static RUN_HOOKS: KnownMethod = SHUTDOWN.method("shutdown", "()V");
static UNSAFE_CONSTANTS: KnownClass = KnownClass::new("jdk/internal/misc/UnsafeConstants");

static SYSTEM_LOADER: OnceLock<Root> = OnceLock::new();
static IS_DESTROYED: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
pub enum BootError {
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("the JDK cannot be initialized: {0}")]
    Initialization(String),
    #[error("{0}")]
    Agent(String),
}

/// The JDK's feature release, such as 17.
pub(crate) fn release() -> u16 {
    vm().release()
}

/// Starts the VM and initializes the JDK. The calling thread becomes Java's main thread, and is left safe.
pub fn boot(
    options: Options,
    machine: Machine,
    java_home: PathBuf,
    interpreter: &'static dyn Interpreter,
    tiering: &'static dyn Tiering,
) -> Result<&'static mut Thread, BootError> {
    let thread = Vm::start(options, machine, java_home, Seams { interpreter, tiering, linkage: &JdkLinkage })?;
    jni::load_java_library(&vm().java_home).map_err(BootError::Initialization)?;
    thread.in_vm(|thread| {
        let booted = thread.scope(|thread| Vm::load_core_classes(thread).and_then(|()| initialize_jdk(thread)));
        booted.map_err(|thrown| BootError::Initialization(exception::history(thread.get(thread.catch(thrown)))))
    })?;
    thread.in_vm(agents::start_all).map_err(BootError::Agent)?;
    if vm().flags().management_server {
        thread.in_vm(|thread| thread.scope(start_management_agent)).map_err(BootError::Agent)?;
    }
    Ok(thread)
}

/// The agent reads the `com.sun.management` properties and the JDK's `management.properties` itself.
fn start_management_agent(thread: &mut Thread) -> Result<(), String> {
    let started = launch::load_system_class(thread, "jdk.internal.agent.Agent").and_then(|agent| {
        let start = agent.find_method("startAgent", "()V");
        let start = start.ok_or_else(|| thread.throw(throwables::NO_SUCH_METHOD, "startAgent"))?;
        call(thread, start, &[])
    });
    started.map(drop).map_err(|thrown| {
        format!("the management agent cannot start: {}", exception::summary(thread.get(thread.catch(thrown))))
    })
}

fn initialize_jdk(thread: &mut Thread) -> Result<()> {
    initialize(thread, &known::string::CLASS)?;
    initialize(thread, &SYSTEM)?;
    initialize(thread, &known::class::CLASS)?;
    describe_machine(thread)?;
    threads::create_main(thread)?;
    // `Method` brings in the reflection factory's secrets, and `Finalizer` starts the threads that serve references.
    for name in ["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"] {
        known::load_boot_class(thread, name).and_then(|class| initialize(thread, class))?;
    }
    call(thread, &INIT_LIBRARY, &[])?;
    implicit::prepare_errors(thread)?;
    signal::start(thread)?;
    if REFLECTS_THROUGH_HANDLES.holds() {
        known::load_boot_class(thread, "java/lang/invoke/MethodHandleNatives")
            .and_then(|class| initialize(thread, class))?;
    }
    if call(thread, &INIT_MODULES, &[false.into(), false.into()])?.int() != 0 {
        // The JDK has said what is wrong with the modules.
        halt(thread, 1);
    }
    call(thread, &INIT_LOADERS, &[])?;
    let loader = call(thread, &GET_SYSTEM_LOADER, &[])?.reference();
    SYSTEM_LOADER.get_or_init(|| vm().heap.roots().strong().add(loader.map(Handle::raw)));
    Ok(())
}

/// Overwrites the placeholders in `UnsafeConstants`.
fn describe_machine(thread: &mut Thread) -> Result<()> {
    initialize(thread, &UNSAFE_CONSTANTS)?;
    let constants = [
        ("ADDRESS_SIZE0", size_of::<usize>() as i32),
        ("PAGE_SIZE", davit_platform::memory::page_size() as i32),
        ("BIG_ENDIAN", cfg!(target_endian = "big").into()),
        ("UNALIGNED_ACCESS", true.into()),
    ];
    constants
        .into_iter()
        .try_for_each(|(name, value)| mirror::set_static(thread, UNSAFE_CONSTANTS.get(), name, value.into()))
}

pub(crate) fn has_booted() -> bool {
    SYSTEM_LOADER.get().is_some()
}

/// The system class loader, once the JDK has booted.
pub(crate) fn system_loader() -> Option<Handle> {
    Handle::from_root(*SYSTEM_LOADER.get()?)
}

/// Ends the calling Java thread, waits for all others but daemons, runs the shutdown hooks, and stops the daemons.
///
/// A pending exception goes to the thread's uncaught exception handler.
pub fn destroy(thread: &mut Thread) {
    threads::exit(thread);
    let name = davit_runtime::strings::new(thread, "DestroyJavaVM");
    if name.and_then(|name| threads::attach_current(thread, None, Some(name), false)).is_err() {
        thread.take_exception();
    }
    thread.wait_for_other_threads();
    if thread.thread_object.get().is_some() && call(thread, &RUN_HOOKS, &[]).is_err() {
        thread.take_exception();
    }
    end(thread);
    IS_DESTROYED.store(true, SeqCst);
}

/// Whether a VM has been made and not [destroyed](destroy). One that is ending its process still exists.
pub fn vm_exists() -> bool {
    Vm::get().is_some() && !IS_DESTROYED.load(SeqCst)
}

/// Ends the process at once, whatever other threads are doing.
pub(crate) fn halt(thread: &mut Thread, status: i32) -> ! {
    end(thread);
    thread.in_native(|| {
        host_hooks::before_exit(status);
        std::process::exit(status)
    })
}

/// No other thread may run Java code while the exit handlers of C libraries take down what that code uses.
fn end(thread: &mut Thread) {
    thread.stop_others_for_good();
    vm().tiering.shutdown();
    statistics::print_if_asked();
}
