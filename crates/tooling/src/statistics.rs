//! What `--stats` prints as the VM ends: where time and memory went.

use std::fmt::{self, Display, Write as _};
use std::time::Duration;

use davit_gc::CollectionKind;
use davit_platform::resources;
use davit_runtime::console::Stream;
use davit_runtime::{seams, vm};

pub fn print_if_asked() {
    if vm().flags().stats {
        let mut text = String::new();
        report(&mut text).expect("a string takes any text");
        Stream::Error.write(text);
    }
}

fn megabytes(bytes: usize) -> String {
    format!("{:.1} MB", bytes as f64 / f64::from(1 << 20))
}

fn report(out: &mut String) -> fmt::Result {
    let (classes, compilers, heap) = (vm().classes.statistics(), seams().tiering.statistics(), &vm().heap);
    let process = resources::process_usage();
    let row = |out: &mut String, name: &str, figure: &dyn Display, note: &dyn Display| {
        writeln!(out, "{}", format!("  {name:<26}{figure:>12}   {note}").trim_end())
    };
    let time = |out: &mut String, name: &str, time: Duration, note: &dyn Display| {
        row(out, name, &format!("{:.1} ms", time.as_secs_f64() * 1e3), note)
    };

    writeln!(out, "Time")?;
    time(out, "elapsed", vm().started.elapsed(), &"")?;
    time(out, "processor", process.processor_time, &"all threads")?;
    let counts = format!("{} classes, {} unloaded", classes.loaded_classes, classes.unloaded_classes);
    time(out, "loading", classes.loading_time, &counts)?;
    time(out, "verifying", classes.verifying_time, &format!("{} classes", classes.verified_classes))?;
    for (name, tier) in ["baseline compiler", "optimizing compiler"].into_iter().zip(compilers.tiers) {
        let note = format!("{} compilations, {} of code", tier.compilations, megabytes(tier.code_bytes));
        time(out, name, tier.time, &note)?;
        if tier.reuses > 0 {
            row(out, "", &"", &format!("{} from the cache, {} of code", tier.reuses, megabytes(tier.reused_bytes)))?;
        }
    }
    for (name, kind) in [
        ("young collections", CollectionKind::Young),
        ("ends of marking", CollectionKind::Concurrent),
        ("full collections", CollectionKind::Full),
    ] {
        time(out, name, heap.totals(kind).time, &format!("{} pauses", heap.totals(kind).count))?;
    }

    if !compilers.deoptimizations.is_empty() {
        writeln!(out, "Deoptimizations")?;
        compilers.deoptimizations.iter().try_for_each(|(reason, count)| row(out, reason, count, &""))?;
    }

    writeln!(out, "Memory")?;
    row(out, "resident at most", &megabytes(process.peak_resident_bytes), &"")?;
    row(out, "allocated in all", &megabytes(heap.allocated() as usize), &"")?;
    let (now, peak) = (heap.usage(), heap.peak_usage(|_| ()));
    let spaces =
        [("eden", now.eden, peak.eden), ("survivors", now.survivor, peak.survivor), ("old", now.old, peak.old)];
    for (name, now, peak) in spaces {
        row(out, name, &megabytes(now.used), &format!("at most {}", megabytes(peak.used.max(now.used))))?;
    }
    row(out, "class metadata", &megabytes(classes.metadata_bytes), &"")?;
    row(out, "compiled code", &megabytes(compilers.code_bytes), &"")
}
