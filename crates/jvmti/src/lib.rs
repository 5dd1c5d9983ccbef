//! The JVM Tool Interface, through which debuggers, profilers and the JDK's `libinstrument` reach the VM.
//!
//! A function is a typed Rust function under `functions` and a row of `table`. An event is a method of the runtime's
//! [`ToolInterface`](davit_runtime::tool_interface::ToolInterface), which `seam` turns into a call of `events::post`. A
//! capability is a row of `capabilities`, and is offered only if it works.
//!
//! # Invariants
//! - Until an agent asks for an environment, nothing here runs but a few calls at the VM's start and end.
//! - A `jmethodID` comes from `method_ids`, and a `jfieldID` is the field's address. As in JNI, C code is trusted with
//!   its pointers, but null and objects of the wrong class are errors.
//! - No lock of this crate is held while a thread enters or leaves the VM, unless its comment says so.
//!
//! # What it may use
//! `jdk` and the crates beneath it. Each module uses only those before it: `error`, `memory`, `phase`, `capabilities`,
//! `tags`, `environment`, `method_ids`, `parameters`, `threads`, `events`, `debugging`, `class_file_hook`, `deferred`,
//! `heap_walk`, `agents`, `functions`, `table`, `seam`.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

mod agents;
mod capabilities;
mod class_file_hook;
mod debugging;
mod deferred;
mod environment;
mod error;
mod events;
mod functions;
mod heap_walk;
mod memory;
mod method_ids;
mod parameters;
mod phase;
mod seam;
mod table;
mod tags;
mod threads;

pub use seam::Jvmti;
