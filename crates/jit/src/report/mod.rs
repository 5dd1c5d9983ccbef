//! What the compilers tell their user: the compilation log, dumps, and the pages of `--explain`.
//!
//! It only reads, and an output that cannot be written changes nothing else. It uses `options` and `code`.

pub mod explain;
pub mod log;
