//! Threads, safepoints, monitors, exceptions, class initialization and calls into Java.
//!
//! Code holds an object either as an [`Obj`], borrowed from the [`Thread`], or as a [`Handle`]. Whatever can collect
//! garbage takes `&mut Thread`, so only handles get across it. A Java exception is `Err(Thrown)`, with the object
//! pending on the thread.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

pub mod allocation;
pub mod backtrace;
mod blocking;
mod call;
pub mod collection;
pub mod console;
mod contention;
pub mod continuation;
mod crash;
mod critical;
mod error_actions;
mod event;
pub mod exception;
mod frame;
mod handle;
pub mod heap_dump;
mod host;
pub mod implicit;
mod initialization;
pub mod known;
pub mod leaves;
pub mod log;
mod machine;
pub mod mapped_memory;
pub mod method_handles;
pub mod mirror;
pub mod monitor;
pub mod native;
mod object;
mod package_access;
pub mod profile;
pub mod registry;
pub mod release;
mod reserved_stack;
pub mod resolve;
mod safepoint;
mod seams;
mod stack;
pub mod strings;
mod thread;
pub mod thread_fields;
pub mod throwables;
mod value;
mod vm;

pub use blocking::Status;
pub use call::{call, call_virtual, construct, invoke};
pub use contention::ContentionCounts;
pub use crash::{crash, fatal, report_crashes};
pub use exception::{Result, Thrown};
pub use frame::{Frame, FrameKind};
pub use handle::{Handle, HandleMark};
pub use host::array_of;
pub use initialization::{initialization_time, initialize};
pub use machine::Machine;
pub use object::{Obj, Primitive, Reference, dirty_card, dirty_cards};
pub use registry::SLOTS_RESERVE;
pub use safepoint::has_ended;
pub use seams::{
    CompilerStatistics, Interpreter, InterpreterOnly, Invoker, Linkage, LoopOutcome, MethodDefaults, ResumedFrame,
    Resumption, TierStatistics, Tiering,
};
pub use stack::{JavaFrame, is_transparent, shows_locals};
pub use thread::Thread;
pub use value::{Value, narrow};
pub use vm::{Seams, StartError, Vm, vm};
