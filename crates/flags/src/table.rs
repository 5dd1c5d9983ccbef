//! The one table of flags, which drives parsing, help, `-XX:+PrintFlagsFinal` and `HotSpotDiagnosticMXBean`.
//!
//! Each of HotSpot's flags is honoured, not provided, or without meaning here.

use std::path::PathBuf;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use crate::flag::{Flag, Setter, Spelling, Unprovided, flags};
use crate::value::{Stress, Value};

const MEGABYTE: usize = 1 << 20;
const MAX_COUNT: u32 = i32::MAX as u32;

flags! {
fixed {
    /// The largest size of the heap (-Xmx); 0 takes it from MaxRAMPercentage.
    HotSpot "MaxHeapSize" max_heap_size: usize = 0;
    /// The heap may grow this large before its old generation is collected (-Xms); 0 leaves it to the collector.
    HotSpot "InitialHeapSize" initial_heap_size: usize = 0;
    /// A fixed size for the young generation (-Xmn); 0 lets it adapt.
    HotSpot "MaxNewSize" max_new_size: usize = 0;
    /// The memory to size the heap by; 0 asks the system and the container.
    HotSpot "MaxRAM" max_ram: usize = 0;
    /// The default largest heap, as a percentage of memory.
    HotSpot "MaxRAMPercentage" max_ram_percentage: f64 = 25.0, 0.0..=100.0;
    /// The default largest heap on a machine with very little memory, as a percentage of it.
    HotSpot "MinRAMPercentage" min_ram_percentage: f64 = 50.0, 0.0..=100.0;
    /// The default initial heap, as a percentage of memory.
    HotSpot "InitialRAMPercentage" initial_ram_percentage: f64 = 0.0, 0.0..=100.0;
    /// Sets MaxRAMPercentage to 100 divided by this, unless that is given.
    HotSpot "MaxRAMFraction" max_ram_fraction: u32 = 4, 1..=MAX_COUNT;
    /// Sets MinRAMPercentage to 100 divided by this, unless that is given.
    HotSpot "MinRAMFraction" min_ram_fraction: u32 = 2, 1..=MAX_COUNT;
    /// Sets InitialRAMPercentage to 100 divided by this, unless that is given.
    HotSpot "InitialRAMFraction" initial_ram_fraction: u32 = 64, 1..=MAX_COUNT;
    /// Make the default largest heap half of memory.
    HotSpot "AggressiveHeap" aggressive_heap: bool = false;
    /// The most that the default largest heap may be; 0 sets no limit.
    HotSpot "ErgoHeapSizeLimit" ergo_heap_size_limit: usize = 0;
    /// The young generation takes at most one part of the heap to this many of the old.
    HotSpot "NewRatio" new_ratio: u32 = 2, 0..=MAX_COUNT;
    /// Eden's room is this many times a survivor space's.
    HotSpot "SurvivorRatio" survivor_ratio: u32 = 8, 1..=MAX_COUNT;
    /// The most young collections that an object survives before it is promoted.
    HotSpot "MaxTenuringThreshold" max_tenuring_threshold: u32 = 4, 0..=16;
    /// The most threads that a collection uses; 0 goes by the number of processors.
    HotSpot "ParallelGCThreads" parallel_gc_threads: u32 = 0, 0..=1024;
    /// The most threads that mark while the program runs; 0 takes a quarter of ParallelGCThreads.
    HotSpot "ConcGCThreads" conc_gc_threads: u32 = 0, 0..=1024;
    /// How long a young collection should take. Unless this is given, it may take five times as long if that saves much.
    HotSpot "MaxGCPauseMillis" max_gc_pause_millis: u32 = 10, 1..=MAX_COUNT;
    /// Objects' sizes are multiples of this power of two. By default it is the least that lets references reach the heap.
    HotSpot "ObjectAlignmentInBytes" object_alignment_in_bytes: u32 = 8, 8..=256;
    /// The heap and class metadata lie at or above this address.
    HotSpot "HeapBaseMinAddress" heap_base_min_address: usize = 0;
    /// Make System.gc() wait for a cycle, during which other threads run, instead of a full collection.
    HotSpot "ExplicitGCInvokesConcurrent" explicit_gc_invokes_concurrent: bool = false;
    /// How many milliseconds an unused soft reference lasts for each free megabyte.
    HotSpot "SoftRefLRUPolicyMSPerMB" soft_ref_lru_policy_ms_per_mb: u32 = 1000;
    /// Make System.gc() do nothing.
    HotSpot "DisableExplicitGC" disable_explicit_gc: bool = false;
    /// Exit with status 3 when the heap or the metadata space runs out.
    HotSpot "ExitOnOutOfMemoryError" exit_on_out_of_memory_error: bool = false;
    /// End the VM as a crash does when the heap or the metadata space runs out.
    HotSpot "CrashOnOutOfMemoryError" crash_on_out_of_memory_error: bool = false;
    /// Shell commands, separated by semicolons, for the first time that memory runs out; %p is the process's number.
    HotSpot "OnOutOfMemoryError" on_out_of_memory_error: Vec<String> = Vec::new();
    /// Shell commands, separated by semicolons, for a crash; %p is the process's number.
    HotSpot "OnError" on_error: Vec<String> = Vec::new();
    /// The file for a crash's report; by default hs_err_pid%p.log, where %p is the process's number.
    HotSpot "ErrorFile" error_file: Option<PathBuf> = None;
    /// Write a crash's report to standard error alone.
    HotSpot "ErrorFileToStderr" error_file_to_stderr: bool = false;
    /// Write a crash's report to standard output alone.
    HotSpot "ErrorFileToStdout" error_file_to_stdout: bool = false;
    /// Write no report of a crash.
    HotSpot "SuppressFatalErrorMessage" suppress_fatal_error_message: bool = false;
    /// End a crash with SIGABRT and so with a core dump, if ulimit -c allows one.
    HotSpot "CreateCoredumpOnCrash" create_coredump_on_crash: bool = false;
    /// Print a line for each collection (-Xlog:gc, -verbose:gc).
    HotSpot "PrintGC" print_gc: bool = false;
    /// Print a line for each collection, as PrintGC does.
    HotSpot "PrintGCDetails" print_gc_details: bool = false;
    /// The most memory for class metadata.
    HotSpot "MaxMetaspaceSize" max_metaspace_size: usize = usize::MAX;
    /// The most memory for direct buffers; 0 means as much as the heap.
    HotSpot "MaxDirectMemorySize" max_direct_memory_size: usize = 0;
    /// The size of a thread's stack in kilobytes (-Xss, which takes bytes).
    HotSpot "ThreadStackSize" thread_stack_size: u32 = 1024, 0..=1 << 20;
    /// Reserve a lock for the first thread that takes it, which then needs no atomic instruction.
    HotSpot "UseBiasedLocking" use_biased_locking: bool = true;
    /// The most frames in an exception's stack trace; 0 means all.
    HotSpot "MaxJavaStackTraceDepth" max_java_stack_trace_depth: u32 = 1024, 0..=MAX_COUNT;
    /// Record stack traces in exceptions.
    HotSpot "StackTraceInThrowable" stack_trace_in_throwable: bool = true;
    /// Show the frames of lambdas and method handles in stack traces.
    HotSpot "ShowHiddenFrames" show_hidden_frames: bool = false;
    /// The largest int that Integer.valueOf caches.
    HotSpot "AutoBoxCacheMax" auto_box_cache_max: u32 = 128, 0..=MAX_COUNT;
    /// The number of processors to report and use; -1 asks the system and the container.
    HotSpot "ActiveProcessorCount" active_processor_count: i32 = -1;
    /// Heed the memory and processor limits of control groups.
    HotSpot "UseContainerSupport" use_container_support: bool = true;
    /// Leave the shutdown signals alone (-Xrs).
    HotSpot "ReduceSignalUsage" reduce_signal_usage: bool = false;
    /// Pass faults that are not the VM's own to the handlers of the host, and to those that libjsig has recorded.
    HotSpot "UseSignalChaining" use_signal_chaining: bool = true;
    /// Raise the soft limit on open files to the hard one.
    HotSpot "MaxFDLimit" max_fd_limit: bool = true;
    /// Restore the floating-point mode after each call of a native method.
    HotSpot "RestoreMXCSROnJNICalls" restore_mxcsr_on_jni_calls: bool = false;
    /// Start the JDK's management agent, as any -Dcom.sun.management property does.
    HotSpot "ManagementServer" management_server: bool = false;
    /// Let programs and tools use Flight Recorder.
    HotSpot "FlightRecorder" flight_recorder: bool = true;
    /// Start a flight recording with these options of JFR.start, which commas separate.
    HotSpot "StartFlightRecording" start_flight_recording: Vec<String> = Vec::new();
    /// The settings that all flight recordings share, such as repository=DIR,stackdepth=128.
    HotSpot "FlightRecorderOptions" flight_recorder_options: Vec<String> = Vec::new();
    /// Let no tool, such as jcmd, attach.
    HotSpot "DisableAttachMechanism" disable_attach_mechanism: bool = false;
    /// Listen for tools from the start, and not only once one asks.
    HotSpot "StartAttachListener" start_attach_listener: bool = false;
    /// Let attached tools load agents.
    HotSpot "EnableDynamicAgentLoading" enable_dynamic_agent_loading: bool = true;
    /// Let a redefinition add and delete private methods that are static or final.
    HotSpot "AllowRedefinitionToAddDeleteMethods" allow_redefinition_to_add_delete_methods: bool = false;
    /// Keep the counters by which jps and jstat see the VM.
    HotSpot "UsePerfData" use_perf_data: bool = true;
    /// Keep those counters out of the file in which other processes read them.
    HotSpot "PerfDisableSharedMem" perf_disable_shared_mem: bool = false;
    /// Verify the classes of the bootstrap loader (-Xverify:all).
    HotSpot "BytecodeVerificationLocal" bytecode_verification_local: bool = false;
    /// Verify all other classes (-Xverify:none switches it off).
    HotSpot "BytecodeVerificationRemote" bytecode_verification_remote: bool = true;
    /// Pad the fields and classes that are marked `@Contended`.
    HotSpot "EnableContended" enable_contended: bool = true;
    /// Heed `@Contended` only in classes of the bootstrap and platform loaders.
    HotSpot "RestrictContended" restrict_contended: bool = true;
    /// The bytes of padding around what is marked `@Contended`.
    HotSpot "ContendedPaddingWidth" contended_padding_width: u32 = 128, 0..=8192;
    /// Heed `@ReservedStackAccess` only in classes of the bootstrap and platform loaders.
    HotSpot "RestrictReservedStack" restrict_reserved_stack: bool = true;
    /// Run methods in the interpreter until they are hot (-Xcomp switches it off).
    HotSpot "UseInterpreter" use_interpreter: bool = true;
    /// Compile hot methods (-Xint switches it off).
    HotSpot "UseCompiler" use_compiler: bool = true;
    /// Go on running a method while it is compiled (-Xbatch and -Xcomp switch it off).
    HotSpot "BackgroundCompilation" background_compilation: bool = true;
    /// The highest tier: 0 the interpreter, 1 to 3 baseline, 4 optimizing.
    HotSpot "TieredStopAtLevel" tiered_stop_at_level: u32 = 4, 0..=4;
    /// Use the baseline tier; without it, methods go from the interpreter to the optimizing tier.
    HotSpot "TieredCompilation" tiered_compilation: bool = true;
    /// Leave methods with over 8000 bytes of bytecode in the interpreter.
    HotSpot "DontCompileHugeMethods" dont_compile_huge_methods: bool = true;
    /// Move a frame that is in a long loop to compiled code.
    HotSpot "UseOnStackReplacement" use_on_stack_replacement: bool = true;
    /// Inline calls.
    HotSpot "Inline" inline: bool = true;
    /// The largest method, in bytes of bytecode, that is inlined at any call.
    HotSpot "MaxInlineSize" max_inline_size: u32 = 35, 0..=MAX_COUNT;
    /// The largest method, in bytes of bytecode, that is inlined at a hot call.
    HotSpot "FreqInlineSize" freq_inline_size: u32 = 325, 0..=MAX_COUNT;
    /// The number of compiler threads; 0 goes by the number of processors.
    HotSpot "CICompilerCount" ci_compiler_count: u32 = 0, 0..=256;
    /// exclude, compileonly, inline, dontinline, blackhole, print or CompileThresholdScaling, a comma, and a pattern of methods.
    HotSpot "CompileCommand" compile_command: Vec<String> = Vec::new();
    /// A file with a CompileCommand on each line.
    HotSpot "CompileCommandFile" compile_command_file: Option<PathBuf> = None;
    /// Patterns of the only methods to compile, separated by commas.
    HotSpot "CompileOnly" compile_only: Vec<String> = Vec::new();
    /// The most memory for compiled code.
    HotSpot "ReservedCodeCacheSize" reserved_code_cache_size: usize = 240 * MEGABYTE, MEGABYTE..=2048 * MEGABYTE;
    /// Print a line for each compilation.
    HotSpot "PrintCompilation" print_compilation: bool = false;
    /// Print each inlining decision.
    HotSpot "PrintInlining" print_inlining: bool = false;
    /// Print the value of every flag.
    HotSpot "PrintFlagsFinal" print_flags_final: bool = false;
    /// Print the default of every flag, and exit.
    HotSpot "PrintFlagsInitial" print_flags_initial: bool = false;
    /// Print the flags that were given or chosen for this machine, on one line.
    HotSpot "PrintCommandLineFlags" print_command_line_flags: bool = false;
    /// Print each -XX option.
    HotSpot "PrintVMOptions" print_vm_options: bool = false;
    /// Print the VM's warnings.
    HotSpot "PrintWarnings" print_warnings: bool = true;
    /// Print the VM's own output, such as thread dumps, to standard error.
    HotSpot "DisplayVMOutputToStderr" display_vm_output_to_stderr: bool = false;
    /// Print the VM's warnings to standard output.
    HotSpot "DisplayVMOutputToStdout" display_vm_output_to_stdout: bool = false;
    /// Skip unknown options instead of refusing them.
    HotSpot "IgnoreUnrecognizedVMOptions" ignore_unrecognized_vm_options: bool = false;
    /// The JDK to run on, instead of JAVA_HOME or the java on PATH.
    Davit "java-home" java_home: Option<PathBuf> = None;
    /// The folder of the cache that makes later runs start warm, instead of $XDG_CACHE_HOME/davit. -Xshare:off uses none.
    Davit "cache-dir" cache_dir: Option<PathBuf> = None;
    /// The most that the cache's files take. Those that were used least recently go first.
    Davit "cache-size" cache_size: usize = 512 * MEGABYTE, MEGABYTE..=MEGABYTE * MEGABYTE;
    /// Print the Cranelift IR of methods that match a pattern, such as java.lang.String::hash*.
    Davit "dump-clif" dump_clif: Vec<String> = Vec::new();
    /// Print the SSA of the methods that match a pattern, after each pass.
    Davit "dump-ssa" dump_ssa: Vec<String> = Vec::new();
    /// Write an HTML page on each compiled method that matches a pattern: its history, and every stage of its code.
    Davit "explain" explain: Vec<String> = Vec::new();
    /// Write dumps and those pages in this folder, not to standard error and the working folder; each .clif gets a .bin of its code.
    Davit "dump-dir" dump_dir: Option<PathBuf> = None;
    /// Print how the objects of a class, such as java.util.HashMap or int[], lie in memory.
    Davit "print-layout" print_layout: Vec<String> = Vec::new();
    /// Print to standard error, as the VM ends, where time and memory went.
    Davit "stats" stats: bool = false;
    /// Switch off an optional compiler pass.
    Davit "disable-pass" disable_pass: Vec<String> = Vec::new();
    /// Write the map of compiled code that Linux perf reads.
    Davit "perf-map" perf_map: bool = false;
    /// Force rare paths: gc collects all the time, deopt keeps discarding optimized code.
    Davit "stress" stress: Stress = Stress::default();
    /// Check the heap before and after each collection.
    Davit "verify-heap" verify_heap: bool = false;
}
manageable {
    /// Write a heap dump the first time that the heap or the metadata space runs out.
    "HeapDumpOnOutOfMemoryError" heap_dump_on_out_of_memory_error: bool = false;
    /// Write a heap dump before each full collection.
    "HeapDumpBeforeFullGC" heap_dump_before_full_gc: bool = false;
    /// Write a heap dump after each full collection.
    "HeapDumpAfterFullGC" heap_dump_after_full_gc: bool = false;
    /// The most dumps that full collections write; 0 sets no limit.
    "FullGCHeapDumpLimit" full_gc_heap_dump_limit: u32 = 0;
    /// The file or folder for those dumps; by default java_pid%p.hprof, where %p is the process's number.
    "HeapDumpPath" heap_dump_path: Option<PathBuf> = None;
    /// Compress those dumps with gzip at this level; 0 does not.
    "HeapDumpGzipLevel" heap_dump_gzip_level: u32 = 0, 0..=9;
    /// Say what was null in a NullPointerException's message.
    "ShowCodeDetailsInExceptionMessages" show_code_details_in_exception_messages: bool = true;
    /// Add the locks of java.util.concurrent to the thread dump of SIGQUIT.
    "PrintConcurrentLocks" print_concurrent_locks: bool = false;
    /// Add a histogram of the heap to the thread dump of SIGQUIT.
    "PrintClassHistogram" print_class_histogram: bool = false;
    /// Calls before the baseline tier compiles a method.
    "Tier3InvocationThreshold" tier3_invocation_threshold: u32 = 200, 0..=MAX_COUNT;
    /// Loop iterations before the baseline tier compiles a method.
    "Tier3BackEdgeThreshold" tier3_back_edge_threshold: u32 = 7000, 0..=MAX_COUNT;
    /// If this or Tier3MinInvocationThreshold is given: calls plus loop iterations that also suffice for the baseline tier.
    "Tier3CompileThreshold" tier3_compile_threshold: u32 = 2000, 0..=MAX_COUNT;
    /// The calls that Tier3CompileThreshold needs at the least.
    "Tier3MinInvocationThreshold" tier3_min_invocation_threshold: u32 = 100, 0..=MAX_COUNT;
    /// Calls before the optimizing tier compiles a method.
    "Tier4InvocationThreshold" tier4_invocation_threshold: u32 = 5000, 0..=MAX_COUNT;
    /// Loop iterations before the optimizing tier compiles a method.
    "Tier4BackEdgeThreshold" tier4_back_edge_threshold: u32 = 40000, 0..=MAX_COUNT;
    /// If this or Tier4MinInvocationThreshold is given: calls plus loop iterations that also suffice for the optimizing tier.
    "Tier4CompileThreshold" tier4_compile_threshold: u32 = 15000, 0..=MAX_COUNT;
    /// The calls that Tier4CompileThreshold needs at the least.
    "Tier4MinInvocationThreshold" tier4_min_invocation_threshold: u32 = 600, 0..=MAX_COUNT;
    /// Calls before a method is first compiled; 0 leaves it to the first tier's own threshold.
    "CompileThreshold" compile_threshold: u32 = 0, 0..=MAX_COUNT;
    /// Multiplies every compilation threshold; 0 switches compilation off.
    "CompileThresholdScaling" compile_threshold_scaling: f64 = 1.0, 0.0..=1e9;
}
}

/// What a program may ask for and does not get. Any value but the one here gives a warning, and is not read back.
pub(crate) const UNPROVIDED: &[Unprovided] = &[
    Unprovided::new("PerfDataSaveToFile", "bool", "false", "does not save its performance counters"),
    Unprovided::new("PerfDataSaveFile", "ccstr", "", "does not save its performance counters"),
    Unprovided::new("ArchiveClassesAtExit", "ccstr", "", "writes no class data archive"),
    Unprovided::new("DumpLoadedClassList", "ccstr", "", "writes no class data archive"),
    Unprovided::new("DumpSharedSpaces", "bool", "false", "writes no class data archive"),
    Unprovided::new("AOTCacheOutput", "ccstr", "", "writes no class data archive"),
    Unprovided::new("AOTConfiguration", "ccstr", "", "writes no class data archive"),
    Unprovided::new("CheckJNICalls", "bool", "false", "does not check calls of JNI"),
    Unprovided::new("NativeMemoryTracking", "ccstr", "off", "does not track native memory"),
    Unprovided::new("DTraceAllocProbes", "bool", "false", "has no DTrace probes"),
    Unprovided::new("DTraceMethodProbes", "bool", "false", "has no DTrace probes"),
    Unprovided::new("DTraceMonitorProbes", "bool", "false", "has no DTrace probes"),
    Unprovided::new("ExtendedDTraceProbes", "bool", "false", "has no DTrace probes"),
    Unprovided::new("AllocateHeapAt", "ccstr", "", "keeps its heap in ordinary memory"),
    Unprovided::new("UseCompactObjectHeaders", "bool", "false", "has one layout of objects"),
    Unprovided::new("UseCompressedClassPointers", "bool", "true", "has one layout of objects"),
    Unprovided::new("UseCompressedOops", "bool", "true", "has one layout of objects"),
    Unprovided::new("AllowUserSignalHandlers", "bool", "false", "needs its own handlers of faults"),
    Unprovided::new("ShowMessageBoxOnError", "bool", "false", "does not wait after a crash"),
    Unprovided::new("PrintFlagsRanges", "bool", "false", "does not print that"),
    Unprovided::new("AllowParallelDefineClass", "bool", "false", "keeps to the specification"),
    Unprovided::new("AlwaysLockClassLoader", "bool", "false", "keeps to the specification"),
    Unprovided::new("PreserveAllAnnotations", "bool", "false", "keeps to the specification"),
    Unprovided::new("RegisterFinalizersAtInit", "bool", "true", "keeps to the specification"),
    Unprovided::new("RelaxAccessControlCheck", "bool", "false", "keeps to the specification"),
    Unprovided::new("SelfDestructTimer", "double", "0.0", "does not end itself"),
];

/// The flags that tune or observe parts which Davit does not have. They are accepted in silence, and read back as given.
pub(crate) const MEANINGLESS: &str = include_str!("meaningless_flags.txt");
