//! Threads, safepoints, monitors, exceptions, class initialization and calls into Java.
//!
//! Code holds an object either as an [`Obj`], borrowed from the [`Mutator`], or as a [`Handle`], which lasts for a scope.
//! Whatever can collect garbage takes `&mut Mutator`, so only handles get across it. Another thread's frames are read
//! only through a [`Stopped`] or a [`World`]. `tests/misuse` holds what must not compile.
//!
//! Each folder uses only those before it: `protocol`, `vm`, `object`, `thread`, `tool_interface`, `recording`, `sync`,
//! `heap`, `java_lang`, `execution`, `lifecycle`. The crate uses `loader`, `gc` and the crates beneath them, and reaches
//! those above through [`Seams`], the [`tool_interface`] and [`recording`].

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

mod execution;
mod heap;
mod java_lang;
pub mod lifecycle;
mod object;
mod protocol;
pub mod recording;
mod sync;
mod thread;
pub mod tool_interface;
mod vm;

pub use execution::call::{call, call_virtual, construct, invoke, invoke_directly};
pub use execution::exception::{throw, throw_error, throw_new, throw_without_message};
pub use execution::initialization::{initialization_time, initialize};
pub use execution::loading::{Loadable, array_of, load_boot_class, loading};
pub use execution::package_access::is_managed;
pub use execution::redefinition::Redefinitions;
pub use execution::reserved_stack::call_in_reserve;
pub use execution::seams::{
    CompilerStatistics, Interpreter, InterpreterOnly, Invoker, Linkage, LoopOutcome, ResumedFrame, Resumption, Seams,
    TierStatistics, Tiering,
};
pub use execution::{
    construction, continuation, debugging, exception, implicit, inspection, mapped_memory, native, profile, resolve,
    seams, slow_paths,
};
pub use heap::{Observer, allocation, backtrace, collection, critical, observe, out_of_memory, references, sampling};
pub use java_lang::{method_handles, mirror, strings, threads};
pub use lifecycle::crash::{crash, crash_at_safepoint, report_crashes};
pub use object::{Obj, Primitive, Reference, known, thread_fields, throwables};
pub use sync::{Error as SyncError, blocking, monitor, virtual_thread};
pub use thread::fiber::Pinned;
pub use thread::fiber::freezer::{CompiledWords, Freezer, NoRoom};
pub use thread::fiber::frozen::{Frames, FrozenFrame, Thawing};
pub use thread::fiber::shape::{Head, RECORD_WORDS};
pub use thread::stub_support;
pub use thread::{
    CompiledFrames, CompiledRun, ContentionCounts, Frame, FrameKind, Handle, HandleMark, InNative, InterpretedFrames,
    JavaFrame, JavaStack, LockOwner, Mutator, OsThread, Permanent, Result, SLOTS_RESERVE, StackId, Status, Stopped,
    ThreadShared, Thrown, Value, World, has_ended, is_privileged_call, is_transparent, narrow, registry, shows_locals,
};
pub use vm::{Machine, MethodDefaults, StartError, Vm, caching, console, exit, fatal, log, release, vm};
