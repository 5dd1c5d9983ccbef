//! The VM's half of Flight Recorder. The JDK's module `jdk.jfr` is the other: it keeps the recordings and their settings,
//! writes the code of event classes, and names the files.
//!
//! Until that module is used, nothing here runs but what event classes need as they are defined and initialized. Each
//! module uses only those before it: `format`, `classes`, `store`, `events`, `natives`, `seam`. The crate uses `tooling`,
//! `runtime` and the crates beneath them. The runtime calls it through [`Recorder`](davit_runtime::recording::Recorder),
//! and `jdk` for its natives.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

mod classes;
mod events;
mod format;
mod natives;
mod seam;
mod store;

pub use natives::find_native;
pub use seam::install;
