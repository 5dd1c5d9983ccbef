//! Makes the executable itself the `libjvm.so` that the JDK's native libraries link against, which saves loading one.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-link-arg-bins=-Wl,-soname,libjvm.so");
        for prefix in ["JVM_", "JNI_", "jio_"] {
            println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={prefix}*");
        }
    }
}
