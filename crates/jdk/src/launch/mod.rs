//! Starting the VM and a program: the JDK's initialization, agents, the splash screen and `main`.
//!
//! It puts the other modules together and hands them to the runtime, so it may use them all, and none of them uses it.

mod boot;
mod linkage;
mod module_graph;
mod program;
pub mod splash;

pub use boot::{BootError, boot};
pub use program::{
    Main, Mode, call_main, describe_module, is_jar, list_modules, load_main_class, print_version, show_settings,
};
