//! The one VM of this process.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use davit_flags::{Flags, Options};
use davit_gc::{Heap, HeapError, Roots};
use davit_loader::{Annotations, Registry};

use crate::log::Log;
use crate::object::BIASED_CARD_TABLE;
use crate::{Interpreter, Linkage, Machine, Result, Thread, Tiering, collection, known, mirror, registry};

/// The parts of the VM that are built on the runtime.
#[derive(Clone, Copy)]
pub struct Seams {
    pub interpreter: &'static dyn Interpreter,
    pub tiering: &'static dyn Tiering,
    pub linkage: &'static dyn Linkage,
}

pub struct Vm {
    pub options: Options,
    pub java_home: PathBuf,
    pub heap: Heap,
    pub classes: Registry,
    pub interpreter: &'static dyn Interpreter,
    pub tiering: &'static dyn Tiering,
    pub linkage: &'static dyn Linkage,
    pub log: Log,
    pub started: Instant,
    pub machine: Machine,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("a process can have only one VM")]
    AlreadyStarted,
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
    /// Makes the VM and attaches the calling thread, which is left safe. No class is loaded yet.
    pub fn start(
        options: Options,
        machine: Machine,
        java_home: PathBuf,
        seams: Seams,
    ) -> Result<&'static mut Thread, StartError> {
        let started = Instant::now();
        let roots = Arc::new(Roots::default());
        let classes = Registry::new(loader_config(&options, &java_home, seams.tiering), roots.clone())?;
        let heap = Heap::new(heap_config(&options.flags, machine.initial_processors), roots)?;
        let log = Log::open(&options.logs)?;
        let Seams { interpreter, tiering, linkage } = seams;
        let made = Self { options, java_home, heap, classes, interpreter, tiering, linkage, log, started, machine };
        VM.set(made).map_err(|_| StartError::AlreadyStarted)?;
        BIASED_CARD_TABLE.store(vm().heap.cards().biased_base(), Relaxed);

        Ok(registry::attach()?)
    }

    /// Loads the classes that the VM itself relies on. This comes before any other use of the heap.
    pub fn load_core_classes(thread: &mut Thread) -> Result<()> {
        thread.loading(|host| vm().classes.bootstrap(host))?;
        known::load_core_classes(thread)?;
        collection::describe_core_classes();
        mirror::create_primitives(thread)
    }

    /// The VM, if it has been started.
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

fn loader_config(options: &Options, java_home: &Path, tiering: &dyn Tiering) -> davit_loader::Config {
    let patches = options.properties.iter().filter(|(name, _)| name.as_bytes().starts_with(b"jdk.module.patch."));
    let module_patches = patches.filter_map(|(_, value)| value.to_str()?.split_once('='));
    let defaults = tiering.method_defaults();
    let mut unrestricted_annotations = Annotations::empty();
    unrestricted_annotations.set(Annotations::CONTENDED, !options.flags.restrict_contended);
    unrestricted_annotations.set(Annotations::RESERVED_STACK_ACCESS, !options.flags.restrict_reserved_stack);
    davit_loader::Config {
        java_home: java_home.into(),
        boot_class_path: options.boot_class_path_append.clone(),
        module_patches: module_patches
            .flat_map(|(module, paths)| std::env::split_paths(paths).map(|path| (module.to_owned(), path)))
            .collect(),
        skip_verification: !options.flags.bytecode_verification_remote,
        verify_jdk: options.flags.bytecode_verification_local,
        enable_preview: options.enable_preview,
        unrestricted_annotations,
        enable_contended: options.flags.enable_contended,
        contended_padding: options.flags.contended_padding_width,
        max_metadata_bytes: Some(options.flags.max_metaspace_size),
        interpreter_entry: defaults.entry,
        invocation_limit: defaults.invocation_limit,
        back_edge_limit: defaults.back_edge_limit,
    }
}

fn heap_config(flags: &Flags, processors: usize) -> davit_gc::Config {
    // Beyond this many threads, memory and not processors is what a collection waits for.
    const USEFUL_THREADS: usize = 16;
    davit_gc::Config {
        threads: if flags.parallel_gc_threads == 0 {
            processors.min(USEFUL_THREADS)
        } else {
            flags.parallel_gc_threads as usize
        },
        initial_size: flags.initial_heap_size,
        young_size: Some(flags.max_new_size).filter(|&size| size != 0),
        new_ratio: flags.new_ratio as usize,
        survivor_ratio: flags.survivor_ratio as usize,
        max_tenuring_threshold: flags.max_tenuring_threshold,
        soft_reference_millis_per_megabyte: flags.soft_ref_lru_policy_ms_per_mb.into(),
        stress: flags.stress.gc,
        verify: flags.verify_heap,
        ..davit_gc::Config::with_max_size(flags.max_heap_size)
    }
}
