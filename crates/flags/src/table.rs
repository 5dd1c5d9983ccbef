//! The one table of flags, which drives parsing, help and `-XX:+PrintFlagsFinal`.

use std::path::PathBuf;

use crate::value::{Stress, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// `-XX:+Name`, `-XX:-Name` or `-XX:Name=value`.
    HotSpot,
    /// `--name` or `--name=value`.
    Davit,
}

/// A row of the table.
pub struct Flag {
    pub name: &'static str,
    pub spelling: Spelling,
    pub type_name: &'static str,
    pub help: &'static str,
    /// The flag's value as text.
    pub get: fn(&Flags) -> String,
    /// Sets the value, or describes the values that would do.
    pub(crate) set: fn(&mut Flags, &str) -> Result<(), String>,
}

impl Flag {
    pub fn find(spelling: Spelling, name: &str) -> Option<&'static Self> {
        FLAGS.iter().find(|flag| flag.spelling == spelling && flag.name == name)
    }

    pub fn is_boolean(&self) -> bool {
        self.type_name == bool::TYPE_NAME
    }

    /// How the flag is written, as in `-XX:NewRatio=<value>`.
    pub fn usage(&self) -> String {
        match (self.spelling, self.is_boolean()) {
            (Spelling::HotSpot, true) => format!("-XX:[+-]{}", self.name),
            (Spelling::HotSpot, false) => format!("-XX:{}=<value>", self.name),
            (Spelling::Davit, true) => format!("--{}", self.name),
            (Spelling::Davit, false) => format!("--{}=<value>", self.name),
        }
    }
}

/// A flag's value in one VM.
pub struct Setting {
    pub name: &'static str,
    pub type_name: &'static str,
    pub value: String,
    /// Whether an option set it.
    pub is_given: bool,
}

macro_rules! flags {
    ($(#[doc = $help:literal] $spelling:ident $name:literal $field:ident: $type:ty = $default:expr $(, $range:expr)?;)*) => {
        #[derive(Clone, Debug)]
        pub struct Flags {
            $(#[doc = $help] pub $field: $type,)*
        }

        impl Default for Flags {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        pub static FLAGS: &[Flag] = &[$(Flag {
            name: $name,
            spelling: Spelling::$spelling,
            type_name: <$type>::TYPE_NAME,
            help: $help.trim_ascii(),
            get: |flags| flags.$field.text(),
            set: |flags, text| {
                if flags.$field.assign(text).is_some() $(&& $range.contains(&flags.$field))? {
                    return Ok(());
                }
                Err([<$type>::EXPECTED.to_owned(), $(format!("from {} to {}", $range.start(), $range.end()))?].join(" "))
            },
        },)*];
    };
}

const MEGABYTE: usize = 1 << 20;
const MAX_COUNT: u32 = i32::MAX as u32;

flags! {
    /// The largest size of the heap (-Xmx); 0 takes it from MaxRAMPercentage.
    HotSpot "MaxHeapSize" max_heap_size: usize = 0;
    /// The heap may grow this large without a full collection (-Xms); 0 leaves it to the collector.
    HotSpot "InitialHeapSize" initial_heap_size: usize = 0;
    /// A fixed size for the young generation (-Xmn); 0 lets it adapt.
    HotSpot "MaxNewSize" max_new_size: usize = 0;
    /// The memory to size the heap by; 0 asks the system and the container.
    HotSpot "MaxRAM" max_ram: usize = 0;
    /// The default largest heap, as a percentage of memory.
    HotSpot "MaxRAMPercentage" max_ram_percentage: f64 = 25.0, 0.0..=100.0;
    /// The same, on a machine with very little memory.
    HotSpot "MinRAMPercentage" min_ram_percentage: f64 = 50.0, 0.0..=100.0;
    /// The default initial heap, as a percentage of memory.
    HotSpot "InitialRAMPercentage" initial_ram_percentage: f64 = 0.0, 0.0..=100.0;
    /// The young generation takes at most one part of the heap to this many of the old.
    HotSpot "NewRatio" new_ratio: u32 = 2, 0..=MAX_COUNT;
    /// Eden's room is this many times a survivor space's.
    HotSpot "SurvivorRatio" survivor_ratio: u32 = 8, 1..=MAX_COUNT;
    /// The most young collections that an object survives before it is promoted.
    HotSpot "MaxTenuringThreshold" max_tenuring_threshold: u32 = 4, 0..=16;
    /// The most threads that a collection uses; 0 goes by the number of processors.
    HotSpot "ParallelGCThreads" parallel_gc_threads: u32 = 0, 0..=1024;
    /// How many milliseconds an unused soft reference lasts for each free megabyte.
    HotSpot "SoftRefLRUPolicyMSPerMB" soft_ref_lru_policy_ms_per_mb: u32 = 1000;
    /// Make System.gc() do nothing.
    HotSpot "DisableExplicitGC" disable_explicit_gc: bool = false;
    /// Exit with status 3 when the heap or the metadata space runs out.
    HotSpot "ExitOnOutOfMemoryError" exit_on_out_of_memory_error: bool = false;
    /// Print a line for each collection (-Xlog:gc, -verbose:gc).
    HotSpot "PrintGC" print_gc: bool = false;
    /// Write a heap dump the first time that the heap or the metadata space runs out.
    HotSpot "HeapDumpOnOutOfMemoryError" heap_dump_on_out_of_memory_error: bool = false;
    /// The file or folder for that dump; by default java_pidNUMBER.hprof in the working folder.
    HotSpot "HeapDumpPath" heap_dump_path: Option<PathBuf> = None;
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
    /// Say what was null in a NullPointerException's message.
    HotSpot "ShowCodeDetailsInExceptionMessages" show_code_details_in_exception_messages: bool = true;
    /// Show the frames of lambdas and method handles in stack traces.
    HotSpot "ShowHiddenFrames" show_hidden_frames: bool = false;
    /// The number of processors to report and use; -1 asks the system and the container.
    HotSpot "ActiveProcessorCount" active_processor_count: i32 = -1;
    /// Heed the memory and processor limits of control groups.
    HotSpot "UseContainerSupport" use_container_support: bool = true;
    /// Leave the shutdown signals alone (-Xrs).
    HotSpot "ReduceSignalUsage" reduce_signal_usage: bool = false;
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
    /// Calls before the baseline tier compiles a method.
    HotSpot "Tier3InvocationThreshold" tier3_invocation_threshold: u32 = 200, 0..=MAX_COUNT;
    /// Loop iterations before the baseline tier compiles a method.
    HotSpot "Tier3BackEdgeThreshold" tier3_back_edge_threshold: u32 = 7000, 0..=MAX_COUNT;
    /// Calls before the optimizing tier compiles a method.
    HotSpot "Tier4InvocationThreshold" tier4_invocation_threshold: u32 = 5000, 0..=MAX_COUNT;
    /// Loop iterations before the optimizing tier compiles a method.
    HotSpot "Tier4BackEdgeThreshold" tier4_back_edge_threshold: u32 = 40000, 0..=MAX_COUNT;
    /// Calls before a method is first compiled; 0 leaves it to Tier3InvocationThreshold.
    HotSpot "CompileThreshold" compile_threshold: u32 = 0, 0..=MAX_COUNT;
    /// Multiplies every compilation threshold; 0 switches compilation off.
    HotSpot "CompileThresholdScaling" compile_threshold_scaling: f64 = 1.0, 0.0..=1e9;
    /// The largest method, in bytes of bytecode, that is inlined at any call.
    HotSpot "MaxInlineSize" max_inline_size: u32 = 35, 0..=MAX_COUNT;
    /// The largest method, in bytes of bytecode, that is inlined at a hot call.
    HotSpot "FreqInlineSize" freq_inline_size: u32 = 325, 0..=MAX_COUNT;
    /// The number of compiler threads; 0 goes by the number of processors.
    HotSpot "CICompilerCount" ci_compiler_count: u32 = 0, 0..=256;
    /// exclude, dontinline or compileonly, a comma, and a pattern of methods.
    HotSpot "CompileCommand" compile_command: Vec<String> = Vec::new();
    /// The most memory for compiled code.
    HotSpot "ReservedCodeCacheSize" reserved_code_cache_size: usize = 240 * MEGABYTE, MEGABYTE..=2048 * MEGABYTE;
    /// Print a line for each compilation.
    HotSpot "PrintCompilation" print_compilation: bool = false;
    /// Print each inlining decision.
    HotSpot "PrintInlining" print_inlining: bool = false;
    /// Print the value of every flag.
    HotSpot "PrintFlagsFinal" print_flags_final: bool = false;
    /// Skip unknown options instead of refusing them.
    HotSpot "IgnoreUnrecognizedVMOptions" ignore_unrecognized_vm_options: bool = false;
    /// The JDK to run on, instead of JAVA_HOME or the java on PATH.
    Davit "java-home" java_home: Option<PathBuf> = None;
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
    /// Force rare paths: gc collects very often, deopt keeps discarding optimized code.
    Davit "stress" stress: Stress = Stress::default();
    /// Check the heap before and after each collection.
    Davit "verify-heap" verify_heap: bool = false;
}

impl Flags {
    /// The default size of a thread's stack in bytes.
    pub fn stack_size(&self) -> usize {
        match self.thread_stack_size {
            0 => MEGABYTE,
            kilobytes => kilobytes as usize * 1024,
        }
    }

    /// Fills in the heap sizes that were not given, for a process that may use `memory` bytes.
    pub fn size_heap(&mut self, memory: usize, largest_heap: usize) {
        // HotSpot's default heap on machines that are neither tiny nor large.
        const MODEST_HEAP: usize = 126 * MEGABYTE;
        let memory = if self.max_ram == 0 { memory } else { self.max_ram };
        let share = |percentage: f64| ((memory as f64 * percentage / 100.0) as usize).next_multiple_of(2 * MEGABYTE);
        if self.max_heap_size == 0 {
            let size = match share(self.min_ram_percentage) {
                tiny @ ..MODEST_HEAP => tiny,
                _ => share(self.max_ram_percentage).max(MODEST_HEAP),
            };
            self.max_heap_size = size.min(largest_heap).max(self.initial_heap_size);
        }
        if self.initial_heap_size == 0 {
            self.initial_heap_size = share(self.initial_ram_percentage).min(self.max_heap_size);
        }
    }
}
