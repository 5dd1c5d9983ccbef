//! Builds the library that `src/libjvm/mod.rs` carries within it.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/libjvm");
    let variable = |name| env::var(name).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["src/libjvm/jump_table.rs", "--edition=2024", "--crate-type=cdylib", "--target", &variable("TARGET")]);
    rustc.args(["-O", "-Cpanic=abort", "-Cstrip=debuginfo", "-o"]).arg(Path::new(&variable("OUT_DIR")).join("libjvm"));
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    rustc.args(flags.split('\x1f').filter(|flag| flag.starts_with("--sysroot=")));
    let linker = env::var("RUSTC_LINKER").ok();
    if let Some(linker) = &linker {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let identity: &[&str] = match variable("CARGO_CFG_TARGET_OS").as_str() {
        "macos" => &["-install_name", "@rpath/libjvm.dylib", "-compatibility_version", "1", "-current_version", "1"],
        // The JDK imports versioned symbols, which glibc takes only from a library that has some versions, such as libc's.
        _ => &["-Wl,-soname,libjvm.so", "-Wl,--no-as-needed", "-lc"],
    };
    rustc.args(identity.iter().map(|argument| format!("-Clink-arg={argument}")));
    // Apple's linker refuses a library without `libSystem`. The one that `tools/lint-macos` uses has no SDK.
    if variable("CARGO_CFG_TARGET_OS") == "macos" && linker.as_deref() != Some("rust-lld") {
        rustc.arg("-lSystem");
    }
    assert!(rustc.status().is_ok_and(|status| status.success()), "{rustc:?} failed");
}
