//! The four ways to name a program on the command line.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

use davit_flags::Options;
use davit_jdk::launch::{self, Mode};
use davit_runtime::Mutator;

#[derive(Debug, PartialEq, Eq)]
pub struct Program {
    pub mode: Mode,
    /// A class, a jar, a module with perhaps a class, or a source file.
    pub name: OsString,
}

impl Program {
    /// What `main` gets, when the command line gives the program `arguments`.
    pub fn main_arguments(&self, arguments: &[OsString]) -> Vec<OsString> {
        (self.mode == Mode::Source).then_some(&self.name).into_iter().chain(arguments).cloned().collect()
    }

    /// Why the program's jar cannot be used, in the words of `java`.
    pub fn jar_problem(&self, thread: &mut Mutator) -> davit_runtime::Result<Option<&'static str>> {
        Ok(match self.mode {
            Mode::Jar if File::open(&self.name).is_err() => Some("Unable to access jarfile"),
            Mode::Jar if !launch::is_jar(thread, &self.name)? => Some("Invalid or corrupt jarfile"),
            _ => None,
        })
    }

    /// Sets the properties that the JDK needs in order to find the program.
    pub fn configure(&self, options: &mut Options) {
        match self.mode {
            Mode::Class => {}
            Mode::Jar => options.set_property("java.class.path", &self.name),
            Mode::Module => {
                let module = self.name.as_bytes().split(|&byte| byte == b'/').next().unwrap_or_default();
                options.set_property("jdk.module.main", OsStr::from_bytes(module));
            }
            Mode::Source => {
                options.add_modules("ALL-DEFAULT");
                options.set_property("sun.java.launcher.mode", "source");
            }
        }
    }
}
