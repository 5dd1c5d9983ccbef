//! The dumps that flags ask for: when memory runs out, and around full collections.

use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use davit_runtime::exit::expand_path;
use davit_runtime::{Mutator, World, console, vm};

#[derive(Default)]
pub(crate) struct Dumps {
    written: AtomicU32,
    for_full_collections: AtomicU32,
}

impl Dumps {
    /// The first dump gets the name itself, and later ones `.1`, `.2` and so on after it.
    fn next_path(&self, chosen: Option<PathBuf>, is_compressed: bool) -> PathBuf {
        let name = format!("java_pid{}.hprof{}", std::process::id(), if is_compressed { ".gz" } else { "" });
        let path = match chosen.as_deref().map(expand_path) {
            Some(folder) if folder.is_dir() => folder.join(name),
            path => path.unwrap_or(name.into()),
        };
        match self.written.fetch_add(1, Relaxed) {
            0 => path,
            number => path.with_added_extension(number.to_string()),
        }
    }

    pub fn write_as_flags_say(&self, caller: &Mutator, world: &World) {
        let flags = vm().flags().manageable().clone();
        let (path, out) = (self.next_path(flags.heap_dump_path, flags.heap_dump_gzip_level > 0), console::output());
        out.write_line(format_args!("Dumping heap to {} ...", path.display()));
        let start = Instant::now();
        match super::write_stopped(caller, world, &path, flags.heap_dump_gzip_level).and_then(|()| path.metadata()) {
            Ok(file) => {
                let seconds = start.elapsed().as_secs_f64();
                out.write_line(format_args!("Heap dump file created [{} bytes in {seconds:.3} secs]", file.len()));
            }
            Err(error) => out.write_line(format_args!("Unable to create {}: {error}", path.display())),
        }
    }

    pub fn write_for_full_collection(&self, caller: &Mutator, world: &World) {
        let limit = vm().flags().manageable().full_gc_heap_dump_limit;
        if limit == 0 || self.for_full_collections.fetch_add(1, Relaxed) < limit {
            self.write_as_flags_say(caller, world);
        }
    }
}
