//! The `davit` command.
//!
//! It does without the start-up of Rust's runtime. That installs fault handlers which would then be chained, and calls
//! `signal`, at which a preloaded `libjsig` prints a warning.

#![no_main]

use std::ffi::c_int;
use std::process::ExitCode;

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    davit_platform::streams::make_harmless();
    if davit::launch(std::env::args_os()) == ExitCode::SUCCESS { 0 } else { 1 }
}
