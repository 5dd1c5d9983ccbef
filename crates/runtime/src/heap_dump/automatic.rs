//! The dumps that flags ask for: when memory runs out, and around full collections. The world is stopped for each.

use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::error_actions::expand_path;
use crate::{Thread, console, vm};

/// The first dump gets the name itself, and later ones `.1`, `.2` and so on after it.
fn next_path(chosen: Option<PathBuf>, is_compressed: bool) -> PathBuf {
    static DUMPS: AtomicU32 = AtomicU32::new(0);
    let name = format!("java_pid{}.hprof{}", std::process::id(), if is_compressed { ".gz" } else { "" });
    let path = match chosen.as_deref().map(expand_path) {
        Some(folder) if folder.is_dir() => folder.join(name),
        path => path.unwrap_or(name.into()),
    };
    match DUMPS.fetch_add(1, Relaxed) {
        0 => path,
        number => path.with_added_extension(number.to_string()),
    }
}

pub fn write_as_flags_say(caller: &Thread, threads: &[&'static Thread]) {
    let flags = vm().flags().manageable().clone();
    let (path, out) = (next_path(flags.heap_dump_path, flags.heap_dump_gzip_level > 0), console::output());
    out.write_line(format_args!("Dumping heap to {} ...", path.display()));
    let start = Instant::now();
    match super::write_stopped(caller, threads, &path, flags.heap_dump_gzip_level).and_then(|()| path.metadata()) {
        Ok(file) => {
            let seconds = start.elapsed().as_secs_f64();
            out.write_line(format_args!("Heap dump file created [{} bytes in {seconds:.3} secs]", file.len()));
        }
        Err(error) => out.write_line(format_args!("Unable to create {}: {error}", path.display())),
    }
}

pub fn write_for_full_collection(caller: &Thread, threads: &[&'static Thread]) {
    static DUMPS: AtomicU32 = AtomicU32::new(0);
    let limit = vm().flags().manageable().full_gc_heap_dump_limit;
    if limit == 0 || DUMPS.fetch_add(1, Relaxed) < limit {
        write_as_flags_say(caller, threads);
    }
}
