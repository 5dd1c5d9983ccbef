//! Davit is a Java virtual machine that runs on the class library of an installed OpenJDK 17.
//!
//! [`launch`] is the whole `davit` command. [`Jvm`] embeds the VM in a Rust program:
//!
//! ```no_run
//! let mut jvm = davit::Jvm::start(["-Djava.class.path=classes", "-Xmx256m"])?;
//! jvm.run_main("com.example.Report", ["--year", "2024"])?;
//! jvm.shut_down();
//! # Ok::<(), davit::Error>(())
//! ```
//!
//! The JDK's native libraries link against `libjvm.so`, and the embedding executable stands in for it. So on Linux its
//! build script must pass the linker `-Wl,-soname,libjvm.so`, and `-Wl,--export-dynamic-symbol=` for each of `JVM_*`,
//! `JNI_*` and `jio_*`.

mod java_home;
mod jvm;
mod launcher;

use std::fmt;
use std::path::PathBuf;

pub use jvm::Jvm;
pub use launcher::launch;

/// Why the VM could not start, or what Java code threw.
#[derive(Debug)]
pub struct Error(String);

impl Error {
    fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// The JDK that Davit runs on unless `--java-home` names one: `JAVA_HOME`, or else that of the `java` on `PATH`.
pub fn find_java_home() -> Result<PathBuf, Error> {
    java_home::find(None)
}
