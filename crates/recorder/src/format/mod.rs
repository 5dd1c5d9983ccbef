//! The format of a recording: its types, the encoding of their values, and chunks.
//!
//! The JDK's parser, in `jdk.jfr.internal.consumer`, is the authority on it. It uses no other module.

pub mod chunk;
pub mod encoding;
pub mod schema;
