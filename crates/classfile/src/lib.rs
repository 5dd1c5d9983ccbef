//! Class file parsing and bytecode decoding.

#![forbid(unsafe_code)]

pub mod bytecode;
