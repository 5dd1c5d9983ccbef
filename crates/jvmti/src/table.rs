//! The table of functions that a `jvmtiEnv` points to, and the checks that each call goes through.

use std::sync::LazyLock;

use davit_runtime::{Handle, InNative, Mutator, OsThread};

use crate::capabilities::Can;
use crate::debugging::{frames, locals, points};
use crate::environment::Environment;
use crate::error::{Error, Result, code_of, require};
use crate::functions::timers::{ELAPSED, TOTAL_CPU};
use crate::functions::*;
use crate::parameters::{Arguments, PlainFunction, VmFunction};
use crate::phase::Phases;

/// The number of the last function. The first is number one.
const LAST: usize = 156;

/// What C code passes as its `jvmtiEnv*`.
type Caller = Option<&'static Environment>;

fn check(environment: Caller, phases: Phases, capabilities: Can) -> Result<&'static Environment> {
    let environment = environment.filter(|it| !it.is_disposed()).ok_or(Error::InvalidEnvironment)?;
    require(phases.include(environment.phase()), Error::WrongPhase)?;
    environment.require(capabilities).map(|()| environment)
}

/// A thread that is in the VM already is in a callback of the collector or of a heap walk, which may call no such
/// function.
fn enter_vm(action: impl FnOnce(&mut Mutator) -> Result) -> Result {
    require(!OsThread::is_in_vm(), Error::UnattachedThread)?;
    // SAFETY: the thread is safe and running C code, and no handle can leave `action`.
    unsafe { InNative::current() }.ok_or(Error::UnattachedThread)?.in_vm(action)
}

/// Builds the table. A row has the function's number and name, its phases, perhaps the capability that it needs, and
/// its body: a [`VmFunction`] after `in_vm`, and a [`PlainFunction`] after `plain`.
macro_rules! functions {
    ($($number:literal $name:ident: $phases:ident $(+ $capability:ident)?, $kind:ident $body:expr;)*) => {{
        let mut table = [not_available as *const () as usize; LAST];
        $({
            #[allow(non_snake_case)]
            extern "C" fn $name(caller: Caller, a: usize, b: usize, c: usize, d: usize, e: usize, float: f64) -> i32 {
                // SAFETY: the body's parameters are those of the C function with this number.
                let arguments = unsafe { Arguments::new([a, b, c, d, e], float.to_bits()) };
                let checked = check(caller, Phases::$phases, Can::empty() $(| Can::$capability)?);
                code_of(checked.and_then(|environment| functions!(@$kind $body, environment, arguments)))
            }
            table[$number - 1] = $name as *const () as usize;
        })*
        table
    }};
    (@plain $body:expr, $environment:ident, $arguments:ident) => {
        PlainFunction::run($body, $environment, &$arguments)
    };
    (@in_vm $body:expr, $environment:ident, $arguments:ident) => {
        enter_vm(|thread| {
            $arguments.run_in_vm(thread, |thread, arguments| VmFunction::run($body, thread, $environment, arguments))
        })
    };
}

extern "C" fn not_available() -> i32 {
    Error::NotAvailable as i32
}

pub fn start() -> &'static usize {
    &FUNCTIONS[0]
}

static FUNCTIONS: LazyLock<[usize; LAST]> = LazyLock::new(|| {
    functions! {
        2 SetEventNotificationMode: OnLoadOrLive, in_vm events::set_mode;
        3 GetAllModules: Live, in_vm modules::all;
        4 GetAllThreads: Live, in_vm threads::all;
        5 SuspendThread: Live + SUSPEND, in_vm suspension::suspend;
        6 ResumeThread: Live + SUSPEND, in_vm suspension::resume;
        7 StopThread: Live + SIGNAL_THREAD, in_vm threads::stop;
        8 InterruptThread: Live + SIGNAL_THREAD, in_vm threads::interrupt;
        9 GetThreadInfo: Live, in_vm threads::info;
        10 GetOwnedMonitorInfo: Live + GET_OWNED_MONITOR_INFO, in_vm monitors::owned;
        11 GetCurrentContendedMonitor: Live + GET_CURRENT_CONTENDED_MONITOR, in_vm monitors::contended;
        12 RunAgentThread: Live, in_vm threads::run_agent;
        13 GetTopThreadGroups: Live, in_vm thread_groups::top;
        14 GetThreadGroupInfo: Live, in_vm thread_groups::info;
        15 GetThreadGroupChildren: Live, in_vm thread_groups::children;
        16 GetFrameCount: Live, in_vm stacks::frame_count;
        17 GetThreadState: Live, in_vm threads::state;
        18 GetCurrentThread: StartOrLive, in_vm threads::current;
        19 GetFrameLocation: Live, in_vm stacks::frame_location;
        20 NotifyFramePop: Live + GENERATE_FRAME_POP_EVENTS, in_vm frames::notify_pop;
        21 GetLocalObject: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::get_object;
        22 GetLocalInt: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::get::<i32>;
        23 GetLocalLong: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::get::<i64>;
        24 GetLocalFloat: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::get::<f32>;
        25 GetLocalDouble: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::get::<f64>;
        26 SetLocalObject: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::set::<Option<Handle>>;
        27 SetLocalInt: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::set::<i32>;
        28 SetLocalLong: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::set::<i64>;
        29 SetLocalFloat: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::set::<f32>;
        30 SetLocalDouble: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::set::<f64>;
        31 CreateRawMonitor: OnLoadOrLive, plain raw_monitors::create;
        32 DestroyRawMonitor: OnLoadOrLive, plain raw_monitors::destroy;
        33 RawMonitorEnter: Any, plain raw_monitors::enter;
        34 RawMonitorExit: Any, plain raw_monitors::exit;
        35 RawMonitorWait: Any, plain raw_monitors::wait;
        36 RawMonitorNotify: Any, plain raw_monitors::notify::<1>;
        37 RawMonitorNotifyAll: Any, plain raw_monitors::notify::<{ usize::MAX }>;
        38 SetBreakpoint: Live + GENERATE_BREAKPOINT_EVENTS, in_vm points::set_breakpoint;
        39 ClearBreakpoint: Live + GENERATE_BREAKPOINT_EVENTS, in_vm points::clear_breakpoint;
        40 GetNamedModule: Live, in_vm modules::of_package;
        41 SetFieldAccessWatch: Live + GENERATE_FIELD_ACCESS_EVENTS, in_vm points::watch::<false>;
        42 ClearFieldAccessWatch: Live + GENERATE_FIELD_ACCESS_EVENTS, in_vm points::unwatch::<false>;
        43 SetFieldModificationWatch: Live + GENERATE_FIELD_MODIFICATION_EVENTS, in_vm points::watch::<true>;
        44 ClearFieldModificationWatch: Live + GENERATE_FIELD_MODIFICATION_EVENTS, in_vm points::unwatch::<true>;
        45 IsModifiableClass: StartOrLive, in_vm redefinition::is_modifiable;
        46 Allocate: Any, plain general::allocate;
        47 Deallocate: Any, plain general::deallocate;
        48 GetClassSignature: StartOrLive, in_vm classes::signature;
        49 GetClassStatus: StartOrLive, in_vm classes::status;
        50 GetSourceFileName: StartOrLive + GET_SOURCE_FILE_NAME, in_vm classes::source_file;
        51 GetClassModifiers: StartOrLive, in_vm classes::modifiers;
        52 GetClassMethods: StartOrLive, in_vm classes::methods;
        53 GetClassFields: StartOrLive, in_vm classes::fields;
        54 GetImplementedInterfaces: StartOrLive, in_vm classes::interfaces;
        55 IsInterface: StartOrLive, in_vm classes::is_interface;
        56 IsArrayClass: StartOrLive, in_vm classes::is_array;
        57 GetClassLoader: StartOrLive, in_vm classes::loader;
        58 GetObjectHashCode: StartOrLive, in_vm heap::hash;
        59 GetObjectMonitorUsage: Live + GET_MONITOR_INFO, in_vm monitors::usage;
        60 GetFieldName: StartOrLive, in_vm members::field_name;
        61 GetFieldDeclaringClass: StartOrLive, in_vm members::field_class;
        62 GetFieldModifiers: StartOrLive, in_vm members::field_modifiers;
        63 IsFieldSynthetic: StartOrLive + GET_SYNTHETIC_ATTRIBUTE, in_vm members::is_field_synthetic;
        64 GetMethodName: StartOrLive, in_vm members::method_name;
        65 GetMethodDeclaringClass: StartOrLive, in_vm members::method_class;
        66 GetMethodModifiers: StartOrLive, in_vm members::method_modifiers;
        67 ClearAllFramePops: Live + GENERATE_FRAME_POP_EVENTS, in_vm frames::clear_pops;
        68 GetMaxLocals: StartOrLive, in_vm members::max_locals;
        69 GetArgumentsSize: StartOrLive, in_vm members::argument_slots;
        70 GetLineNumberTable: StartOrLive + GET_LINE_NUMBERS, in_vm members::lines;
        71 GetMethodLocation: StartOrLive, in_vm members::location_range;
        72 GetLocalVariableTable: Live + ACCESS_LOCAL_VARIABLES, in_vm members::variables;
        73 SetNativeMethodPrefix: Any + SET_NATIVE_METHOD_PREFIX, plain redefinition::set_prefix;
        74 SetNativeMethodPrefixes: Any + SET_NATIVE_METHOD_PREFIX, plain redefinition::set_prefixes;
        75 GetBytecodes: StartOrLive + GET_BYTECODES, in_vm members::bytecode;
        76 IsMethodNative: StartOrLive, in_vm members::is_method_native;
        77 IsMethodSynthetic: StartOrLive + GET_SYNTHETIC_ATTRIBUTE, in_vm members::is_method_synthetic;
        78 GetLoadedClasses: Live, in_vm classes::loaded;
        79 GetClassLoaderClasses: Live, in_vm classes::initiated;
        80 PopFrame: Live + POP_FRAME, in_vm frames::pop;
        81 ForceEarlyReturnObject: Live + FORCE_EARLY_RETURN, in_vm frames::return_value::<Option<Handle>>;
        82 ForceEarlyReturnInt: Live + FORCE_EARLY_RETURN, in_vm frames::return_value::<i32>;
        83 ForceEarlyReturnLong: Live + FORCE_EARLY_RETURN, in_vm frames::return_value::<i64>;
        84 ForceEarlyReturnFloat: Live + FORCE_EARLY_RETURN, in_vm frames::return_value::<f32>;
        85 ForceEarlyReturnDouble: Live + FORCE_EARLY_RETURN, in_vm frames::return_value::<f64>;
        86 ForceEarlyReturnVoid: Live + FORCE_EARLY_RETURN, in_vm frames::return_void;
        87 RedefineClasses: Live + REDEFINE_CLASSES, in_vm redefinition::redefine;
        88 GetVersionNumber: Any, plain general::version;
        89 GetCapabilities: Any, plain capabilities::possessed;
        90 GetSourceDebugExtension: StartOrLive + GET_SOURCE_DEBUG_EXTENSION, in_vm classes::debug_extension;
        91 IsMethodObsolete: StartOrLive, in_vm redefinition::is_obsolete;
        92 SuspendThreadList: Live + SUSPEND, in_vm suspension::suspend_list;
        93 ResumeThreadList: Live + SUSPEND, in_vm suspension::resume_list;
        94 AddModuleReads: Live, in_vm modules::add_reads;
        95 AddModuleExports: Live, in_vm modules::add_package::<false>;
        96 AddModuleOpens: Live, in_vm modules::add_package::<true>;
        97 AddModuleUses: Live, in_vm modules::add_uses;
        98 AddModuleProvides: Live, in_vm modules::add_provides;
        99 IsModifiableModule: Live, in_vm modules::is_modifiable;
        100 GetAllStackTraces: Live, in_vm stacks::all_traces;
        101 GetThreadListStackTraces: Live, in_vm stacks::listed_traces;
        102 GetThreadLocalStorage: StartOrLive, in_vm threads::local_storage;
        103 SetThreadLocalStorage: StartOrLive, in_vm threads::set_local_storage;
        104 GetStackTrace: Live, in_vm stacks::trace;
        106 GetTag: StartOrLive + TAG_OBJECTS, in_vm heap::tag;
        107 SetTag: StartOrLive + TAG_OBJECTS, in_vm heap::set_tag;
        108 ForceGarbageCollection: Live, in_vm heap::collect;
        109 IterateOverObjectsReachableFromObject: Live + TAG_OBJECTS, in_vm heap::iterate_from_object;
        110 IterateOverReachableObjects: Live + TAG_OBJECTS, in_vm heap::iterate_from_roots;
        111 IterateOverHeap: Live + TAG_OBJECTS, in_vm heap::iterate_over_all;
        112 IterateOverInstancesOfClass: Live + TAG_OBJECTS, in_vm heap::iterate_over_instances;
        114 GetObjectsWithTags: Live + TAG_OBJECTS, in_vm heap::objects_with_tags;
        115 FollowReferences: Live + TAG_OBJECTS, in_vm heap::follow_references;
        116 IterateThroughHeap: Live + TAG_OBJECTS, in_vm heap::iterate;
        118 SuspendAllVirtualThreads: Live + SUSPEND, in_vm suspension::set_all_virtual::<true>;
        119 ResumeAllVirtualThreads: Live + SUSPEND, in_vm suspension::set_all_virtual::<false>;
        120 SetJNIFunctionTable: StartOrLive, plain extensions::set_jni_table;
        121 GetJNIFunctionTable: StartOrLive, plain extensions::jni_table;
        122 SetEventCallbacks: OnLoadOrLive, in_vm events::set_callbacks;
        123 GenerateEvents: Live, in_vm events::generate;
        124 GetExtensionFunctions: OnLoadOrLive, plain extensions::functions;
        125 GetExtensionEvents: OnLoadOrLive, plain extensions::events;
        126 SetExtensionEventCallback: OnLoadOrLive, in_vm extensions::set_callback;
        127 DisposeEnvironment: Any, in_vm general::dispose;
        128 GetErrorName: Any, plain general::error_name;
        129 GetJLocationFormat: Any, plain general::location_format;
        130 GetSystemProperties: OnLoadOrLive, plain properties::names;
        131 GetSystemProperty: OnLoadOrLive, plain properties::get;
        132 SetSystemProperty: OnLoad, plain properties::set;
        133 GetPhase: Any, plain general::phase;
        134 GetCurrentThreadCpuTimerInfo: StartOrLive + GET_CURRENT_THREAD_CPU_TIME, plain timers::info::<TOTAL_CPU>;
        135 GetCurrentThreadCpuTime: StartOrLive + GET_CURRENT_THREAD_CPU_TIME, plain timers::own_processor_time;
        136 GetThreadCpuTimerInfo: Live + GET_THREAD_CPU_TIME, plain timers::info::<TOTAL_CPU>;
        137 GetThreadCpuTime: Live + GET_THREAD_CPU_TIME, in_vm timers::processor_time;
        138 GetTimerInfo: Any, plain timers::info::<ELAPSED>;
        139 GetTime: Any, plain timers::now;
        140 GetPotentialCapabilities: OnLoadOrLive, plain capabilities::potential;
        142 AddCapabilities: OnLoadOrLive, in_vm capabilities::add;
        143 RelinquishCapabilities: OnLoadOrLive, in_vm capabilities::relinquish;
        144 GetAvailableProcessors: Any, plain general::available_processors;
        145 GetClassVersionNumbers: StartOrLive, in_vm classes::version;
        146 GetConstantPool: StartOrLive + GET_CONSTANT_POOL, in_vm classes::constant_pool;
        147 GetEnvironmentLocalStorage: Any, plain general::local_storage;
        148 SetEnvironmentLocalStorage: Any, plain general::set_local_storage;
        149 AddToBootstrapClassLoaderSearch: OnLoadOrLive, in_vm class_search::add_to_bootstrap;
        150 SetVerboseFlag: Any, plain general::set_verbose;
        151 AddToSystemClassLoaderSearch: OnLoadOrLive, in_vm class_search::add_to_system;
        152 RetransformClasses: Live + RETRANSFORM_CLASSES, in_vm redefinition::retransform;
        153 GetOwnedMonitorStackDepthInfo: Live + GET_OWNED_MONITOR_STACK_DEPTH_INFO, in_vm monitors::owned_with_depths;
        154 GetObjectSize: StartOrLive, in_vm heap::size;
        155 GetLocalInstance: Live + ACCESS_LOCAL_VARIABLES, in_vm locals::receiver;
        156 SetHeapSamplingInterval: OnLoadOrLive + GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS, plain heap::set_sampling_interval;
    }
});
