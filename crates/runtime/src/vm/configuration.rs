//! What the flags mean for the class loader and for the heap.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use davit_flags::Options;
use davit_gc::PauseGoal;
use davit_loader::Annotations;

/// What a new method's header starts with.
#[derive(Clone, Copy, Debug)]
pub struct MethodDefaults {
    pub entry: usize,
    pub invocation_limit: u32,
    pub back_edge_limit: u32,
}

pub(super) fn loader_config(options: &Options, java_home: &Path, defaults: MethodDefaults) -> davit_loader::Config {
    let patches = options.properties.iter().filter(|(name, _)| name.as_bytes().starts_with(b"jdk.module.patch."));
    let module_patches = patches.filter_map(|(_, value)| value.to_str()?.split_once('='));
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
        allow_added_methods: options.flags.allow_redefinition_to_add_delete_methods,
        unrestricted_annotations,
        enable_contended: options.flags.enable_contended,
        contended_padding: options.flags.contended_padding_width,
        max_metadata_bytes: Some(options.flags.max_metaspace_size),
        lowest_address: options.flags.heap_base_min_address,
        interpreter_entry: defaults.entry,
        invocation_limit: defaults.invocation_limit,
        back_edge_limit: defaults.back_edge_limit,
    }
}

pub(super) fn heap_config(options: &Options, processors: usize) -> davit_gc::Config {
    // Beyond this many threads, memory and not processors is what a collection waits for.
    const USEFUL_THREADS: usize = 16;
    let flags = &options.flags;
    let chosen_or = |chosen: u32, default| if chosen == 0 { default } else { chosen as usize };
    let threads = chosen_or(flags.parallel_gc_threads, processors.min(USEFUL_THREADS));
    let pause = Duration::from_millis(flags.max_gc_pause_millis.into());
    davit_gc::Config {
        threads,
        concurrent_threads: chosen_or(flags.conc_gc_threads, threads.div_ceil(4)),
        pause_goal: if options.is_given("MaxGCPauseMillis") { PauseGoal::strict(pause) } else { PauseGoal::default() },
        lowest_address: flags.heap_base_min_address,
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
