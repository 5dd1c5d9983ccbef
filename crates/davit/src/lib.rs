//! Davit is a Java virtual machine that runs on the class library of an installed OpenJDK.
//!
//! [`launch`] is the whole `davit` command. [`Jvm`] embeds the VM in a Rust program:
//!
//! ```
//! let jvm = davit::Jvm::start(["-Djava.class.path=classes", "-Xmx256m"])?;
//! let hex: String = jvm.call_static("java.lang.Integer", "toHexString", &[&255])?;
//! assert_eq!(hex, "ff");
//! let failure = jvm.call_static::<i32>("java.lang.Integer", "parseInt", &[&"ff"]).unwrap_err();
//! assert!(failure.to_string().starts_with("java.lang.NumberFormatException"));
//! jvm.shut_down();
//! # Ok::<(), davit::Error>(())
//! ```
//!
//! [`Java`] has the calls, and gives Java native methods that are Rust closures.

#![deny(clippy::print_stdout, clippy::print_stderr, reason = "they panic if the stream cannot be written")]

mod embedding;
mod error;
mod flag_listing;
mod invocation;
mod java_home;
mod jvm;
mod launcher;
mod option_sources;
mod words;

use std::path::PathBuf;

pub use embedding::{FromArguments, FromJava, Java, Object, ToJava, Value};
pub use error::Error;
pub use jvm::Jvm;
pub use launcher::launch;

/// The installed JDK that Davit runs on unless `--java-home` names one: the first there is of the one that the running
/// executable lies in, `JAVA_HOME`, that of the `java` on `PATH`, and the system's own choice. A folder made by
/// `--make-home` stands for the JDK beneath it.
pub fn find_java_home() -> Result<PathBuf, Error> {
    java_home::find(None).map(|jdk| java_home::installed_jdk(&jdk.home))
}
