//! Starts the VM with its tiers wired together, and runs code in it.

use std::ffi::{OsString, c_void};
use std::ops::Deref;

use davit_flags::Options;
use davit_interpreter::BytecodeInterpreter;
use davit_jdk::launch;
use davit_runtime::{Machine, console, report_crashes, tool_interface};

use crate::java_home::Jdk;
use crate::{Error, Java, flag_listing, java_home, option_sources};

/// The Java virtual machine of this process. The thread that starts it becomes Java's main thread.
///
/// A process can start only one. Java code that calls `System.exit` ends the process.
pub struct Jvm(Java);

impl Deref for Jvm {
    type Target = Java;

    fn deref(&self) -> &Java {
        &self.0
    }
}

impl Jvm {
    /// Boots the JDK. Each option is one argument, as for `JNI_CreateJavaVM`: `-Xmx1g`, `--add-opens=a/b=c`.
    pub fn start(options: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Error> {
        let options = option_sources::complete(options.into_iter().map(Into::into))?;
        Self::start_with(Options::parse(options).map_err(Error::new)?)
    }

    pub(crate) fn start_with(mut options: Options) -> Result<Self, Error> {
        let Jdk { home: java_home, release } = java_home::find(options.flags.java_home.as_deref())?;
        console::configure(&options.flags);
        for warning in options.warnings() {
            console::warn(warning);
        }
        let machine = Machine::fit(&mut options);
        flag_listing::print_if_asked(&options, release);
        report_crashes(&options.flags);
        let tiers = davit_jit::tiers(&options).map_err(Error::new)?;
        let interpreter = Box::leak(Box::<BytecodeInterpreter>::default());
        tool_interface::install(&davit_jvmti::Jvmti);
        launch::boot(options, machine, java_home, interpreter, tiers).map_err(Error::new)?;
        Ok(Self(Java::of_this_thread()))
    }

    /// Calls the `main` method of a class on the class path. What it throws becomes the error.
    pub fn run_main(
        &self,
        class_name: &str,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<(), Error> {
        let arguments: Vec<_> = arguments.into_iter().map(Into::into).collect();
        self.enter(|thread| {
            let class = davit_jdk::load_system_class(thread, class_name)?;
            launch::call_main(thread, launch::Main::classic(class), &arguments)
        })
    }

    /// The `JavaVM*`, through which JNI code, such as the `jni` crate, can make any call.
    pub fn java_vm(&self) -> *mut c_void {
        davit_jdk::java_vm()
    }

    /// Waits for all other threads but daemons to end, runs the shutdown hooks, and stops the daemons for good.
    pub fn shut_down(self) {
        self.in_vm(davit_jdk::destroy);
    }
}
