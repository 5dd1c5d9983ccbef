//! Gives the library the name by which the JDK's native libraries link against it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let identity = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => "-install_name,@rpath/libjvm.dylib,-compatibility_version,1,-current_version,1",
        _ => "-soname,libjvm.so",
    };
    println!("cargo::rustc-cdylib-link-arg=-Wl,{identity}");
}
