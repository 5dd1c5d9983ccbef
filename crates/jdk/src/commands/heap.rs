//! `GC.*`.

use std::fs;
use std::time::Instant;

use davit_gc::Cause;
use davit_runtime::exit::expand_path;
use davit_runtime::known::{KnownClass, KnownField, KnownMethod};
use davit_runtime::{Loadable, Mutator, Reference, Result, call, collection, strings};
use davit_tooling::{census, heap_dump};

use super::syntax::Arguments;
use super::{Source, refuse};

static SYSTEM: KnownClass = KnownClass::new("java/lang/System");
static RUN_FINALIZATION: KnownMethod = SYSTEM.method("runFinalization", "()V");
static HISTOGRAM: KnownClass = KnownClass::new("java/lang/ref/FinalizerHistogram");
static GET_HISTOGRAM: KnownMethod =
    HISTOGRAM.method("getFinalizerHistogram", "()[Ljava/lang/ref/FinalizerHistogram$Entry;");
static ENTRY: KnownClass = KnownClass::new("java/lang/ref/FinalizerHistogram$Entry");
static CLASS_NAME: KnownField<Reference> = ENTRY.field("className");
static INSTANCES: KnownField<i32> = ENTRY.field("instanceCount");

pub(super) fn collect(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    collection::collect(thread, Cause::Explicit);
    Ok(String::new())
}

pub(super) fn run_finalization(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    call(thread, &RUN_FINALIZATION, &[]).map(|_| String::new())
}

pub(super) fn info(_: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    Ok(census::heap_summary())
}

pub(super) fn class_histogram(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    if !arguments.is_on("-all") {
        collection::collect(thread, Cause::Explicit);
    }
    Ok(census::class_histogram(thread))
}

pub(super) fn finalizer_info(thread: &mut Mutator, _: &Arguments, _: Source) -> Result<String> {
    ENTRY.load(thread)?;
    let entries = call(thread, &GET_HISTOGRAM, &[])?.reference();
    let Some(entries) = thread.get_nullable(entries).filter(|entries| entries.length() > 0) else {
        return Ok("No instances waiting for finalization found\n".into());
    };
    let mut text = format!("Unreachable instances waiting for finalization\n#instances  class name\n{:-<23}\n", "");
    for entry in (0..entries.length()).filter_map(|index| entries.element(index)) {
        let name = entry.reference(&CLASS_NAME).map(strings::to_text).unwrap_or_default();
        text += &format!("{:10}  {name}\n", entry.get(&INSTANCES));
    }
    Ok(text)
}

pub(super) fn dump(thread: &mut Mutator, arguments: &Arguments, _: Source) -> Result<String> {
    let gzip_level = match arguments.integer("-gz") {
        None => 0,
        Some(level @ 1..=9) => level as u32,
        Some(level) => return Err(refuse(thread, format_args!("Compression level out of range (1-9): {level}"))),
    };
    let (path, start) = (expand_path(arguments.text("filename").as_ref()), Instant::now());
    if !arguments.is_on("-all") {
        collection::collect(thread, Cause::Explicit);
    }
    if arguments.is_on("-overwrite") && path.is_file() {
        // If it stays, making the new one says why.
        _ = fs::remove_file(&path);
    }
    let outcome = match heap_dump::write(thread, &path, gzip_level).and_then(|()| path.metadata()) {
        Ok(file) => {
            format!("Heap dump file created [{} bytes in {:.3} secs]", file.len(), start.elapsed().as_secs_f64())
        }
        Err(error) => format!("Unable to create {}: {error}", path.display()),
    };
    Ok(format!("Dumping heap to {} ...\n{outcome}\n", path.display()))
}
