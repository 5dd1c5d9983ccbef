//! Class file parsing and bytecode decoding.
