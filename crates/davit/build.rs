//! Makes the executables stand in for `libjvm.so`, which the JDK's native libraries link against.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-link-arg=-Wl,-soname,libjvm.so");
        for prefix in ["JVM_", "JNI_", "jio_"] {
            println!("cargo::rustc-link-arg=-Wl,--export-dynamic-symbol={prefix}*");
        }
    }
}
