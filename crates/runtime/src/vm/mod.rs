//! The one VM of this process: its flags, its heap and classes, the machine that it runs on, and what it prints.
//!
//! Nothing here knows of threads or looks into an object. It uses no other folder.

pub mod caching;
mod configuration;
pub mod console;
pub mod exit;
pub mod log;
mod machine;
pub mod release;

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Instant;

use davit_flags::{Flags, Options};
use davit_gc::{Heap, HeapError, Roots};
use davit_loader::Registry;

pub use self::configuration::MethodDefaults;
use self::configuration::{heap_config, loader_config};
pub use self::exit::fatal;
use self::log::Log;
pub use self::machine::Machine;

pub struct Vm {
    pub options: Options,
    pub java_home: PathBuf,
    pub heap: Heap,
    pub classes: Registry,
    pub log: Log,
    pub started: Instant,
    pub machine: Machine,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("a process can have only one VM")]
    AlreadyStarted,
    #[error("ObjectAlignmentInBytes ({0}) must be a power of two")]
    Alignment(usize),
    #[error(transparent)]
    Heap(#[from] HeapError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

static VM: OnceLock<Vm> = OnceLock::new();

#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been started")
}

impl Vm {
    /// Makes the VM. No class is loaded yet.
    pub(crate) fn create(
        options: Options,
        machine: Machine,
        java_home: PathBuf,
        defaults: MethodDefaults,
    ) -> Result<(), StartError> {
        let started = Instant::now();
        let alignment = options.flags.object_alignment_in_bytes as usize;
        if !alignment.is_power_of_two() {
            return Err(StartError::Alignment(alignment));
        }
        if !davit_layout::compression::fix_object_alignment(alignment) {
            return Err(StartError::AlreadyStarted);
        }
        // SAFETY: the one heap of the process is made with them.
        let roots = unsafe { Roots::new() };
        let classes = Registry::new(loader_config(&options, &java_home, defaults), roots.clone())?;
        let heap = Heap::new(heap_config(&options, machine.initial_processors), roots)?;
        let log = Log::open(&options.logs)?;
        let made = Self { options, java_home, heap, classes, log, started, machine };
        VM.set(made).map_err(|_| StartError::AlreadyStarted)
    }

    /// The VM, if it has been started.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        VM.get()
    }

    #[inline]
    pub fn flags(&self) -> &Flags {
        &self.options.flags
    }

    /// The JDK's feature release, such as 17.
    #[inline]
    pub fn release(&self) -> u16 {
        self.classes.newest_class_version - 44
    }
}
