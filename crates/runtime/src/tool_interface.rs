//! The seam to JVMTI: which events agents want, and the calls by which the VM tells of them.
//!
//! With no agent, a place that could post an event costs one load and one branch: [`wanting`]. It uses `thread`.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use davit_flags::NativeAgent;
use davit_loader::{KlassRef, LoaderRef, MethodRef, Symbol, Transformed};

use crate::thread::{Handle, JavaStack, Mutator};

macro_rules! events {
    ($($name:ident = $number:literal,)*) => {
        /// The events, numbered as in JVMTI. `ClassUnload` is an extension, and no agent sees
        /// `VirtualThreadMount`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event {
            $($name = $number),*
        }

        impl Event {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

events! {
    VirtualThreadMount = 48,
    ClassUnload = 49,
    VmInit = 50,
    VmDeath = 51,
    ThreadStart = 52,
    ThreadEnd = 53,
    ClassFileLoadHook = 54,
    ClassLoad = 55,
    ClassPrepare = 56,
    VmStart = 57,
    Exception = 58,
    ExceptionCatch = 59,
    SingleStep = 60,
    FramePop = 61,
    Breakpoint = 62,
    FieldAccess = 63,
    FieldModification = 64,
    MethodEntry = 65,
    MethodExit = 66,
    NativeMethodBind = 67,
    CompiledMethodLoad = 68,
    CompiledMethodUnload = 69,
    DynamicCodeGenerated = 70,
    DataDumpRequest = 71,
    MonitorWait = 73,
    MonitorWaited = 74,
    MonitorContendedEnter = 75,
    MonitorContendedEntered = 76,
    ResourceExhausted = 80,
    GarbageCollectionStart = 81,
    GarbageCollectionFinish = 82,
    ObjectFree = 83,
    VmObjectAlloc = 84,
    SampledObjectAlloc = 86,
    VirtualThreadStart = 87,
    VirtualThreadEnd = 88,
}

impl Event {
    /// The event's place in a set of 64.
    #[inline]
    pub const fn index(self) -> usize {
        self as usize - Self::VirtualThreadMount as usize
    }

    #[inline]
    pub const fn bit(self) -> u64 {
        1 << self.index()
    }
}

/// The steps of the VM's life that agents follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    /// The core classes are loaded, and no Java code has run.
    CoreLoaded,
    /// The module system is up.
    ModulesReady,
    /// The JDK is up, and agents may do all that they can.
    Booted,
    /// Tools are served, and the program is about to start. A debugger may keep the main thread here.
    Ready,
    /// The shutdown hooks are over, and the other threads are about to be stopped for good.
    Ending,
}

/// What a thread does with a monitor.
#[derive(Clone, Copy)]
pub enum MonitorStep {
    Contending,
    Entered,
    Waiting { timeout: Option<Duration> },
    Waited { has_timed_out: bool },
}

impl MonitorStep {
    #[inline]
    pub fn event(self) -> Event {
        match self {
            Self::Contending => Event::MonitorContendedEnter,
            Self::Entered => Event::MonitorContendedEntered,
            Self::Waiting { .. } => Event::MonitorWait,
            Self::Waited { .. } => Event::MonitorWaited,
        }
    }
}

/// A compiled method, as profilers need it in order to name an address.
pub struct CodeDescription {
    pub method: MethodRef,
    pub addresses: Range<usize>,
    /// Ascending addresses, each with the methods and offsets that it stands for, innermost first.
    pub places: Vec<(usize, Vec<(MethodRef, u32)>)>,
}

/// JVMTI, as the rest of the VM sees it. Whatever takes `&mut Mutator` may run an agent's code, and so Java's. It keeps
/// a pending exception, and throws none of its own.
pub trait ToolInterface: Sync {
    /// Loads the agents of the command line, before any class. The error says which one failed and why.
    fn load_agents(&self, thread: &mut Mutator) -> Result<(), String>;

    /// Loads an agent into the running VM, and returns what its `Agent_OnAttach` does.
    fn attach_agent(&self, thread: &mut Mutator, agent: &NativeAgent) -> Result<i32, String>;

    /// A new `jvmtiEnv*` for `GetEnv`, if that is a version of JVMTI which the JDK knows.
    fn new_environment(&self, version: i32) -> Option<usize>;

    /// The address of a function in an agent's library.
    fn find_symbol(&self, name: &CStr) -> Option<usize>;

    fn reach(&self, thread: &mut Mutator, milestone: Milestone);

    /// The calling platform thread is about to run its first Java code.
    fn thread_started(&self, thread: &mut Mutator);

    /// The calling platform thread has run its last Java code, and is still alive.
    fn thread_ending(&self, thread: &mut Mutator);

    /// The system has refused another thread, and an error with this message is about to be thrown.
    fn threads_exhausted(&self, thread: &mut Mutator, message: &str);

    /// The calling virtual thread is about to run its first Java code.
    fn virtual_thread_started(&self, thread: &mut Mutator);

    /// The calling virtual thread has run its last Java code.
    fn virtual_thread_ending(&self, thread: &mut Mutator);

    /// The carrier is about to switch to the fiber of a virtual thread, with no safepoint before that.
    fn mounting(&self, carrier: &Mutator, fiber: &JavaStack);

    /// What agents make of the file of a class that is not hidden, if they change it.
    fn class_file_loading(
        &self,
        thread: &mut Mutator,
        loader: LoaderRef,
        name: Option<Symbol>,
        domain: Option<Handle>,
        bytes: &[u8],
    ) -> Option<Transformed>;

    /// What agents put before the names of the native methods that they wrap, in the order in which they do.
    fn native_method_prefixes(&self) -> Vec<Vec<u8>>;

    /// A class that is not an array's can be found from now on.
    fn class_loaded(&self, thread: &mut Mutator, klass: KlassRef);

    /// A class has been linked. No other thread begins to initialize it meanwhile.
    fn class_prepared(&self, thread: &mut Mutator, klass: KlassRef);

    /// A native method is about to be bound to a C function. Returns the one to take instead.
    fn binding_native(&self, thread: &mut Mutator, method: MethodRef, address: usize) -> usize;

    fn monitor_step(&self, thread: &mut Mutator, object: Handle, step: MonitorStep);

    /// An object has been made, and has none of its fields set. `event` is one of the two for allocations.
    fn allocated(&self, thread: &mut Mutator, object: Handle, event: Event);

    /// The world has been stopped for a collection, or is about to go on after one.
    fn collecting(&self, caller: &Mutator, is_over: bool);

    fn code_installed(&self, caller: &Mutator, code: CodeDescription);

    /// The world is stopped, and the method may be of a class that is being unloaded.
    fn code_freed(&self, method: MethodRef, address: usize);

    /// A user has asked for a dump of the threads.
    fn dump_requested(&self, thread: &mut Mutator);
}

static INTERFACE: OnceLock<&'static dyn ToolInterface> = OnceLock::new();
static WANTED: AtomicU64 = AtomicU64::new(0);

/// Whether agents may ask which monitors a thread owns, so that the compilers must elide no lock.
pub static SHOWS_LOCKS: AtomicBool = AtomicBool::new(false);
/// Whether agents may ask for the objects that natives make, so that the compilers must not make them in their place.
pub static SHOWS_NATIVE_ALLOCATIONS: AtomicBool = AtomicBool::new(false);

/// Comes before the VM boots.
pub fn install(interface: &'static dyn ToolInterface) {
    INTERFACE.get_or_init(|| interface);
}

pub fn installed() -> Option<&'static dyn ToolInterface> {
    INTERFACE.get().copied()
}

/// Whether some agent may want the event, on some thread.
#[inline(always)]
pub fn wants(event: Event) -> bool {
    WANTED.load(Relaxed) & event.bit() != 0
}

#[inline(always)]
pub fn wants_either(first: Event, second: Event) -> bool {
    WANTED.load(Relaxed) & (first.bit() | second.bit()) != 0
}

/// Whom to tell of the event, if anyone [wants] it.
#[inline(always)]
pub fn wanting(event: Event) -> Option<&'static dyn ToolInterface> {
    if wants(event) { installed() } else { None }
}

/// The [bits](Event::bit) of the events that are wanted.
pub fn wanted() -> u64 {
    WANTED.load(SeqCst)
}

/// Sets the [bits](Event::bit) of the events that are wanted, and returns the earlier ones.
pub fn set_wanted(events: u64) -> u64 {
    WANTED.swap(events, SeqCst)
}

/// Tells agents of a milestone.
pub fn reach(thread: &mut Mutator, milestone: Milestone) {
    if let Some(interface) = installed() {
        interface.reach(thread, milestone);
    }
}
