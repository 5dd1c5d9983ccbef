//! The table of command-line flags.
